"""Normalisation layers, norms and distances."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import tablab.torch as torch
from tablab._algorithms.primitives import along
from tablab.torch._checks import shape_argument
from tablab.torch._facade import one_op
from tablab.torch._ops import normalization
from tablab.torch._tensor import Tensor, widened
from tablab.torch.nn.functional._padding import pad

__all__ = [
    "batch_norm",
    "cosine_similarity",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "local_response_norm",
    "normalize",
    "pairwise_distance",
    "pdist",
    "rms_norm",
]


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel over the batch, or by the running statistics."""
    if training:
        shape = input.shape
        if shape[0] == 1 and math.prod(shape[2:]) == 1:
            raise ValueError(
                f"Expected more than 1 value per channel when training, got input size {shape}"
            )
    elif running_mean is None or running_var is None:
        raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
    if input.numel() == 0 and input.ndim < 2:
        return input.clone()
    if eps < 0:
        raise ValueError(f"batch_norm eps must be non-negative, but got {eps}")
    return normalization.batch_norm(
        input, running_mean, running_var, weight, bias, bool(training), momentum, eps
    )


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise over the last dimensions."""
    return normalization.layer_norm(input, shape_argument(normalized_shape), weight, bias, eps)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Divide by the root mean square over the last dimensions."""
    shape = tuple(normalized_shape)
    if not shape or input.shape[-len(shape) :] != shape:
        raise RuntimeError(
            f"Given normalized_shape={list(shape)}, expected input with shape [*, "
            f"{', '.join(map(str, shape))}], but got input of size{list(input.shape)}"
        )
    if weight is not None and weight.shape != shape:
        raise RuntimeError(f"Expected weight of shape {list(shape)}, but got {list(weight.shape)}")
    wide = widened(input)
    if eps is None:
        eps = torch.finfo(wide.dtype).eps
    mean_square = (wide * wide).mean(tuple(range(-len(shape), 0)), keepdim=True)
    result = wide * (mean_square + eps).rsqrt()
    return (result if weight is None else result * weight).to(input.dtype)


def _scale_channels(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    for vector in (weight, bias):
        if vector is not None and vector.shape != (input.shape[1],):
            raise RuntimeError(
                "Expected weight and bias to be vectors with one value for each channel, but got "
                f"shape {list(vector.shape)} and input of shape {list(input.shape)}"
            )
    if weight is not None:
        input = input * along(weight, 1, input.ndim)
    return input if bias is None else input + along(bias, 1, input.ndim)


@one_op("NativeGroupNormBackward0")
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample over groups of channels."""
    if input.ndim < 2:
        raise RuntimeError(
            f"Expected at least 2 dimensions for input tensor but received {input.ndim}"
        )
    if num_groups <= 0 or input.shape[1] % num_groups:
        raise RuntimeError(
            "Expected number of channels in input to be divisible by num_groups, but got input "
            f"of shape {list(input.shape)} and num_groups={num_groups}"
        )
    size = math.prod(input.shape[1:]) // operator.index(num_groups)
    groups = widened(input).reshape(input.shape[0], num_groups, size)
    normal = normalization.layer_norm(groups, (size,), None, None, eps).reshape(input.shape)
    return _scale_channels(normal, weight, bias).to(input.dtype)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each sample."""
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
    if math.prod(input.shape[2:]) == 1:
        raise ValueError(
            f"Expected more than 1 spatial element when training, got input size {input.shape}"
        )
    result = group_norm(input, max(input.shape[1], 1), weight, bias, eps)
    # These come last, so that a checkpoint's second run can stop before them.
    with torch.no_grad():
        for running, statistic in ((running_mean, "mean"), (running_var, "var")):
            if running is not None:
                observed = getattr(widened(input).flatten(2), statistic)(2)
                running.copy_((widened(running) * (1 - momentum) + observed * momentum).mean(0))
    return result


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """Divide by a power of the mean square of `size` neighbouring channels."""
    if input.ndim < 3:
        raise ValueError(
            f"Expected 3D or higher dimensionality input (got {input.ndim} dimensions)"
        )
    if input.numel() == 0:
        return input
    sides = (0, 0) * (input.ndim - 2) + (size // 2, (size - 1) // 2)
    squares = pad(input * input, sides).unfold(1, size, 1)
    energy = squares.mean(-1) if input.is_floating_point() else squares.sum(-1) // size
    return input / (energy * alpha + k).pow(beta)


@one_op()
def normalize(
    input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """Scale to unit `p`-norm along `dim`."""
    length = torch.linalg.vector_norm(input, p, dim, keepdim=True).clamp(min=eps)
    return input / length if out is None else torch.div(input, length, out=out)


@one_op()
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `dim`."""

    def direction(x: Tensor) -> Tensor:
        length: Tensor = torch.linalg.vector_norm(x, 2, dim, keepdim=True)
        # The floor changes the value but not the gradient.
        return x / (length + (eps - length.detach()).clamp(min=0))

    dtype = torch.result_type(x1, x2)
    first, second = torch.broadcast_tensors(x1.to(dtype), x2.to(dtype))
    return (direction(first) * direction(second)).sum(dim)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` along the last dimension."""
    distance: Tensor = torch.linalg.vector_norm(x1 - x2 + eps, p, -1, keepdim=keepdim)
    return distance


def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The distance between every pair of rows."""
    if input.ndim != 2:
        raise RuntimeError(f"pdist only supports 2D tensors, got: {input.ndim}D")
    if p < 0:
        raise RuntimeError("pdist only supports non-negative p values")
    rows, columns = torch.triu_indices(len(input), len(input), 1, device=input.device)
    distances = torch.cdist(input, input, p, "donot_use_mm_for_euclid_dist")
    return distances.flatten().index_select(0, rows * len(input) + columns)
