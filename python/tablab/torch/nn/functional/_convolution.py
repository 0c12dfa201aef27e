"""Linear maps and convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tablab.torch._facade import meets_first_duck
from tablab.torch._ops import products, windows
from tablab.torch._tensor import Tensor, widened
from tablab.torch.nn.common_types import _size_any_t
from tablab.torch.nn.functional._arguments import is_batched, per_axis, require_tensor, with_rank
from tablab.torch.nn.functional._padding import pad

__all__ = [
    "bilinear",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "linear",
]


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`."""
    try:
        return products.linear(input, weight, bias)
    except AttributeError:
        if meets_first_duck(input, weight, bias):
            return linear(input, weight, bias)
        require_tensor(input, "linear")
        raise
    except NotImplementedError:
        if not (input._is_sparse or weight._is_sparse):
            raise
    rows = input if input.ndim == 2 else input.reshape(-1, input.shape[-1])
    product: Tensor = rows @ weight.t()
    if input.ndim != 2:
        product = product.reshape(*input.shape[:-1], len(weight))
    return product if bias is None else product + bias


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output feature k."""
    outputs, first, second = weight.shape
    batch = tuple(input1.shape[:-1])
    if input1.shape != (*batch, first) or input2.shape != (*batch, second):
        raise RuntimeError(
            f"bilinear(): inputs of sizes {list(input1.shape)} and {list(input2.shape)} "
            f"do not match a weight of size {list(weight.shape)}"
        )
    partial = linear(widened(input2), widened(weight).reshape(outputs * first, second))
    result = (partial.reshape(*batch, outputs, first) * input1.unsqueeze(-2)).sum(-1)
    return (result if bias is None else result + bias).to(input1.dtype)


def padding_pairs(
    padding: Any, kernel: Sequence[int], dilation: Sequence[int]
) -> list[tuple[int, int]]:
    """The padding before and after each spatial axis."""
    if padding == "same":
        totals = [step * (size - 1) for size, step in zip(kernel, dilation, strict=True)]
        return [(total // 2, total - total // 2) for total in totals]
    if padding == "valid":
        return [(0, 0)] * len(kernel)
    if isinstance(padding, str):
        raise RuntimeError(f"Invalid padding string: '{padding}'")
    return [(side, side) for side in per_axis(padding, len(kernel), "padding")]


def _check_weight(weight: Tensor, rank: int) -> None:
    if weight.ndim != rank + 2:
        raise RuntimeError(
            f"Expected a {rank + 2}-dimensional weight, but got one of size {list(weight.shape)}"
        )


def conv(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: _size_any_t = 1,
    padding: Any = 0,
    dilation: _size_any_t = 1,
    groups: int = 1,
) -> Tensor:
    """Convolution over sequences, images or volumes. `padding` may be "same" or "valid"."""
    if not is_batched(input, rank, "conv"):
        return conv(
            rank, input.unsqueeze(0), weight, bias, stride, padding, dilation, groups
        ).squeeze(0)
    _check_weight(weight, rank)
    stride = per_axis(stride, rank, "stride")
    dilation = per_axis(dilation, rank, "dilation")
    if isinstance(padding, str):
        if padding == "same" and any(step != 1 for step in stride):
            raise RuntimeError("padding='same' is not supported for strided convolutions")
        pairs = padding_pairs(padding, weight.shape[2:], dilation)
        uneven = [side for before, after in reversed(pairs) for side in (0, after - before)]
        if any(uneven):
            input = pad(input, uneven)
        padding = [before for before, _ in pairs]
    padding = per_axis(padding, rank, "padding")
    return windows.convolution(
        input, weight, bias, stride, padding, dilation, False, (0,) * rank, groups
    )


def conv_transpose(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: _size_any_t = 1,
    padding: _size_any_t = 0,
    output_padding: _size_any_t = 0,
    groups: int = 1,
    dilation: _size_any_t = 1,
) -> Tensor:
    """The transpose of a convolution, which spreads each input over a window."""
    batched = is_batched(input, rank, "conv_transpose")
    _check_weight(weight, rank)
    result = windows.convolution(
        input if batched else input.unsqueeze(0),
        weight,
        bias,
        per_axis(stride, rank, "stride"),
        per_axis(padding, rank, "padding"),
        per_axis(dilation, rank, "dilation"),
        True,
        per_axis(output_padding, rank, "output_padding"),
        groups,
    )
    return result if batched else result.squeeze(0)


conv1d = with_rank(conv, 1)
conv2d = with_rank(conv, 2)
conv3d = with_rank(conv, 3)
conv_transpose1d = with_rank(conv_transpose, 1)
conv_transpose2d = with_rank(conv_transpose, 2)
conv_transpose3d = with_rank(conv_transpose, 3)
