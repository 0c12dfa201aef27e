"""Activation functions. Each takes the same side as PyTorch for the gradient at a kink."""

from __future__ import annotations

import warnings
from typing import Any

import tablab.torch as torch
from tablab._algorithms.primitives import along
from tablab.torch._facade import one_op
from tablab.torch._graph import user_level
from tablab.torch._ops import neural, normalization
from tablab.torch._ops.derivatives import (
    ELU,
    HARDSWISH,
    HARDTANH,
    LEAKY_RELU,
    LOG_SIGMOID,
    SILU,
    SOFTPLUS,
)
from tablab.torch._tensor import Tensor
from tablab.torch.nn.functional._arguments import apply, require_floating

__all__ = [
    "celu",
    "celu_",
    "elu",
    "elu_",
    "gelu",
    "glu",
    "gumbel_softmax",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "hardtanh_",
    "leaky_relu",
    "leaky_relu_",
    "log_softmax",
    "logsigmoid",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "relu_",
    "rrelu",
    "rrelu_",
    "selu",
    "selu_",
    "sigmoid",
    "silu",
    "softmax",
    "softmin",
    "softplus",
    "softshrink",
    "softsign",
    "tanh",
    "tanhshrink",
    "threshold",
    "threshold_",
]

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805


@one_op()
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`."""
    return input.relu_() if inplace else input.relu()


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`value` where the input is at most `threshold`."""
    mask = input <= threshold
    return input.masked_fill_(mask, value) if inplace else input.masked_fill(mask, value)


@one_op()
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Clamp to a range, with no gradient at its ends."""
    if min_val > max_val:
        raise ValueError("min_val cannot be greater than max_val")
    if not input.is_floating_point():
        return (input.clamp_ if inplace else input.clamp)(int(min_val), int(max_val))
    return (HARDTANH.in_place if inplace else HARDTANH.call)(input, min_val, max_val)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`min(max(input, 0), 6)`."""
    return hardtanh(input, 0, 6, inplace)


@one_op()
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """ReLU with a slope for negative inputs."""
    require_floating(input, "leaky_relu")
    return (LEAKY_RELU.in_place if inplace else LEAKY_RELU.binary)(input, negative_slope)


@one_op("PreluKernelBackward0")
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """ReLU with a learned negative slope, shared or per channel."""
    channels = input.shape[1] if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels):
        raise RuntimeError(
            "Mismatch of parameter numbers and input channel size. "
            f"Found parameter numbers = {weight.numel()} and channel size = {channels}."
        )
    slope = weight.reshape(()) if weight.numel() == 1 else along(weight, 1, input.ndim)
    return LEAKY_RELU.binary(input, slope)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """Leaky ReLU with random slopes in training, and their mean otherwise."""
    if lower > upper:
        raise RuntimeError("Lower bound should be less than or equal to the upper bound")
    if not training:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    negative = input <= 0
    if input.is_cuda:
        slopes = torch.where(negative, torch.empty_like(input).uniform_(lower, upper), 1.0)
    else:
        # PyTorch's CPU stream advances by one double for each negative element.
        draws = torch.empty(int(negative.sum()), dtype=torch.float64, device="cpu")
        slopes = torch.ones_like(input)
        slopes[negative] = draws.uniform_(lower, upper).to(input.dtype)
    return input.mul_(slopes) if inplace else input * slopes


@one_op()
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`alpha * (exp(input) - 1)` for negative inputs."""
    require_floating(input, "elu")
    return (ELU.in_place if inplace else ELU.call)(input, float(alpha), 1.0)


@one_op("CeluBackward0")
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`alpha * (exp(input / alpha) - 1)` for negative inputs."""
    if alpha == 0:
        raise RuntimeError("ZeroDivisionError: alpha cannot be 0 for CELU")
    require_floating(input, "celu")
    return (ELU.in_place if inplace else ELU.call)(input, float(alpha), 1 / float(alpha))


@one_op("EluBackward0")
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """The self-normalising scaled ELU."""
    return apply(lambda x: elu(x, _SELU_ALPHA) * _SELU_SCALE, input, inplace)


@one_op()
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """The input times its normal CDF, exact or in the "tanh" form."""
    return neural.gelu(input, approximate)


@one_op("SiluBackward0")
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    require_floating(input, "silu")
    if input.dtype.is_complex:
        return apply(lambda x: x * x.sigmoid(), input, inplace)
    return (SILU.in_place if inplace else SILU.unary)(input)


@one_op()
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, and the input itself above `threshold`."""
    require_floating(input, "softplus")
    return SOFTPLUS.call(input, float(beta), float(threshold))


@one_op("MishBackward0")
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return apply(lambda x: x * softplus(x).tanh(), input, inplace)


@one_op()
def logsigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(input))` without overflow."""
    require_floating(input, "logsigmoid")
    return LOG_SIGMOID.unary(input)


@one_op("HardsigmoidBackward0")
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """`relu6(input + 3) / 6`."""
    require_floating(input, "hardsigmoid")
    return apply(lambda x: (hardtanh(x, -3, 3) + 3) / 6, input, inplace)


@one_op()
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    require_floating(input, "hardswish")
    return (HARDSWISH.in_place if inplace else HARDSWISH.unary)(input)


@one_op("HardshrinkBackward0")
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Zero within `lambd` of zero."""
    return input.masked_fill(input.abs() <= lambd, 0)


@one_op("SoftshrinkBackward0")
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move every value `lambd` towards zero."""
    if lambd < 0:
        raise RuntimeError(f"lambda must be greater or equal to 0, but found to be {lambd}.")
    return apply(lambda x: torch.where(x.abs() <= lambd, 0, x - x.sign() * lambd), input)


def tanhshrink(input: Tensor) -> Tensor:
    """`input - tanh(input)`."""
    return input - input.tanh()


def softsign(input: Tensor) -> Tensor:
    """`input / (1 + |input|)`."""
    return input / (input.abs() + 1)


@one_op()
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return input.tanh()


@one_op()
def sigmoid(input: Tensor) -> Tensor:
    """The logistic function."""
    return input.sigmoid()


@one_op("GluBackward0")
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half of `dim`, gated by the sigmoid of the second."""
    if input.ndim == 0:
        raise RuntimeError("glu does not support scalars because halving size must be even")
    half, odd = divmod(input.size(dim), 2)
    if odd:
        raise RuntimeError(
            f"Halving dimension must be even, but dimension {dim} is size {input.size(dim)}"
        )
    return apply(lambda x: x.narrow(dim, 0, half) * x.narrow(dim, half, half).sigmoid(), input)


def _implicit_dim(name: str, input: Tensor) -> int:
    warnings.warn(
        f"Implicit dimension choice for {name} has been deprecated. "
        "Change the call to include dim=X as an argument.",
        stacklevel=user_level(),
    )
    return 0 if input.ndim in (0, 1, 3) else 1


@one_op()
def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """Exponentials scaled to sum to one along `dim`."""
    if dim is None:
        dim = _implicit_dim("softmax", input)
    return normalization.softmax(input if dtype is None else input.to(dtype), dim)


@one_op()
def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """The softmax of the negated input."""
    return softmax(-input, dim, dtype=dtype)


@one_op()
def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """The logarithm of softmax, without overflow."""
    if dim is None:
        dim = _implicit_dim("log_softmax", input)
    return normalization.log_softmax(input if dtype is None else input.to(dtype), dim)


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A differentiable categorical sample; one-hot with a straight-through gradient if `hard`."""
    noise = logits.new_empty(logits.shape).exponential_().log()
    soft = softmax((logits - noise) / tau, dim)
    if not hard:
        return soft
    one_hot = torch.zeros_like(soft).scatter(dim, soft.argmax(dim, keepdim=True), 1.0)
    return one_hot - soft.detach() + soft


def relu_(input: Tensor) -> Tensor:
    """`relu` in place."""
    return input.relu_()


def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    """`threshold` in place."""
    return input.masked_fill_(input <= threshold, value)


def hardtanh_(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """`hardtanh` in place."""
    return hardtanh(input, min_val, max_val, inplace=True)


def leaky_relu_(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """`leaky_relu` in place."""
    return leaky_relu(input, negative_slope, inplace=True)


def rrelu_(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False
) -> Tensor:
    """`rrelu` in place."""
    return rrelu(input, lower, upper, training, inplace=True)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`elu` in place."""
    return elu(input, alpha, inplace=True)


def celu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`celu` in place."""
    return celu(input, alpha, inplace=True)


def selu_(input: Tensor) -> Tensor:
    """`selu` in place."""
    return selu(input, inplace=True)
