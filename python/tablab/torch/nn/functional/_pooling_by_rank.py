"""The public pooling functions, one for each number of spatial axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tablab.torch._tensor import Tensor
from tablab.torch.nn.common_types import _ratio_any_t, _size_any_opt_t, _size_any_t
from tablab.torch.nn.functional import _pooling


def max_pool1d(
    input: Tensor,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    padding: _size_any_t = 0,
    dilation: _size_any_t = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window of sequences, and optionally where it was."""
    return _pooling.max_pool(
        1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices
    )


def max_pool2d(
    input: Tensor,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    padding: _size_any_t = 0,
    dilation: _size_any_t = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window of images, and optionally where it was."""
    return _pooling.max_pool(
        2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices
    )


def max_pool3d(
    input: Tensor,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    padding: _size_any_t = 0,
    dilation: _size_any_t = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window of volumes, and optionally where it was."""
    return _pooling.max_pool(
        3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices
    )


def avg_pool1d(
    input: Tensor,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    padding: _size_any_t = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of sequences."""
    return _pooling.avg_pool(
        1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, None
    )


def avg_pool2d(
    input: Tensor,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    padding: _size_any_t = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of images."""
    return _pooling.avg_pool(
        2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


def avg_pool3d(
    input: Tensor,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    padding: _size_any_t = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of volumes."""
    return _pooling.avg_pool(
        3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


def lp_pool1d(
    input: Tensor,
    norm_type: float,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The p-norm of each window of sequences."""
    return _pooling.lp_pool(1, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool2d(
    input: Tensor,
    norm_type: float,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The p-norm of each window of images."""
    return _pooling.lp_pool(2, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool3d(
    input: Tensor,
    norm_type: float,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The p-norm of each window of volumes."""
    return _pooling.lp_pool(3, input, norm_type, kernel_size, stride, ceil_mode)


def adaptive_avg_pool1d(input: Tensor, output_size: _size_any_opt_t) -> Tensor:
    """Average sequences down to a given size."""
    return _pooling.adaptive_avg_pool(1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: _size_any_opt_t) -> Tensor:
    """Average images down to a given size."""
    return _pooling.adaptive_avg_pool(2, input, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: _size_any_opt_t) -> Tensor:
    """Average volumes down to a given size."""
    return _pooling.adaptive_avg_pool(3, input, output_size)


def adaptive_max_pool1d(
    input: Tensor, output_size: _size_any_opt_t, return_indices: bool = False
) -> Any:
    """Max-pool sequences down to a given size."""
    return _pooling.adaptive_max_pool(1, input, output_size, return_indices)


def adaptive_max_pool2d(
    input: Tensor, output_size: _size_any_opt_t, return_indices: bool = False
) -> Any:
    """Max-pool images down to a given size."""
    return _pooling.adaptive_max_pool(2, input, output_size, return_indices)


def adaptive_max_pool3d(
    input: Tensor, output_size: _size_any_opt_t, return_indices: bool = False
) -> Any:
    """Max-pool volumes down to a given size."""
    return _pooling.adaptive_max_pool(3, input, output_size, return_indices)


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: _size_any_t,
    output_size: _size_any_t | None = None,
    output_ratio: _ratio_any_t | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Max-pool images with randomly spaced windows."""
    return _pooling.fractional_max_pool(
        2, input, kernel_size, output_size, output_ratio, return_indices, _random_samples
    )


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: _size_any_t,
    output_size: _size_any_t | None = None,
    output_ratio: _ratio_any_t | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Max-pool volumes with randomly spaced windows."""
    return _pooling.fractional_max_pool(
        3, input, kernel_size, output_size, output_ratio, return_indices, _random_samples
    )


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    padding: _size_any_t = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the maxima from `max_pool1d` back in their places, with zeros between."""
    return _pooling.max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    padding: _size_any_t = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the maxima from `max_pool2d` back in their places, with zeros between."""
    return _pooling.max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: _size_any_t,
    stride: _size_any_t | None = None,
    padding: _size_any_t = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the maxima from `max_pool3d` back in their places, with zeros between."""
    return _pooling.max_unpool(3, input, indices, kernel_size, stride, padding, output_size)
