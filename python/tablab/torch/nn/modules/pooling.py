"""Pooling layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tablab.torch._tensor import Tensor
from tablab.torch.nn import functional as F
from tablab.torch.nn.common_types import _ratio_any_t, _size_any_opt_t, _size_any_t
from tablab.torch.nn.modules.module import Module
from tablab.torch.nn.modules.utils import _describe, _ntuple

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "FractionalMaxPool2d",
    "FractionalMaxPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]


def _by_rank(name: str, first: int = 1) -> dict[int, Callable[..., Tensor]]:
    """The public functions, which are what subclasses, modes and autocast see."""
    return {rank: getattr(F, f"{name}{rank}d") for rank in range(first, 4)}


_MAX_POOL = _by_rank("max_pool")
_AVG_POOL = _by_rank("avg_pool")
_LP_POOL = _by_rank("lp_pool")
_ADAPTIVE_AVG_POOL = _by_rank("adaptive_avg_pool")
_ADAPTIVE_MAX_POOL = _by_rank("adaptive_max_pool")
_MAX_UNPOOL = _by_rank("max_unpool")
_FRACTIONAL_MAX_POOL = _by_rank("fractional_max_pool", 2)


class _MaxPoolNd(Module):
    _rank: int

    def __init__(
        self,
        kernel_size: _size_any_t,
        stride: _size_any_t | None = None,
        padding: _size_any_t = 0,
        dilation: _size_any_t = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.dilation = dilation
        self.return_indices = return_indices
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Any:
        return _MAX_POOL[self._rank](
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )

    def extra_repr(self) -> str:
        return _describe(self, "kernel_size", "stride", "padding", "dilation", "ceil_mode")


class MaxPool1d(_MaxPoolNd):
    """The maximum of each window of sequences."""

    _rank = 1


class MaxPool2d(_MaxPoolNd):
    """The maximum of each window of images."""

    _rank = 2


class MaxPool3d(_MaxPoolNd):
    """The maximum of each window of volumes."""

    _rank = 3


class _AvgPoolNd(Module):
    _rank: int

    divisor_override: int | None = None

    def __init__(
        self,
        kernel_size: _size_any_t,
        stride: _size_any_t | None = None,
        padding: _size_any_t = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        return _AVG_POOL[self._rank](
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
        )

    def extra_repr(self) -> str:
        return _describe(self, "kernel_size", "stride", "padding")


class AvgPool1d(_AvgPoolNd):
    """The mean of each window of sequences."""

    _rank = 1

    def __init__(
        self,
        kernel_size: _size_any_t,
        stride: _size_any_t | None = None,
        padding: _size_any_t = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        steps = None if stride is None else _ntuple(1)(stride)
        super().__init__(
            _ntuple(1)(kernel_size), steps, _ntuple(1)(padding), ceil_mode, count_include_pad
        )


class AvgPool2d(_AvgPoolNd):
    """The mean of each window of images."""

    _rank = 2


class AvgPool3d(_AvgPoolNd):
    """The mean of each window of volumes."""

    _rank = 3


class _LPPoolNd(Module):
    _rank: int

    def __init__(
        self,
        norm_type: float,
        kernel_size: _size_any_t,
        stride: _size_any_t | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type = norm_type
        self.kernel_size = kernel_size
        self.stride = stride
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        return _LP_POOL[self._rank](
            input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode
        )

    def extra_repr(self) -> str:
        return _describe(self, "norm_type", "kernel_size", "stride", "ceil_mode")


class LPPool1d(_LPPoolNd):
    """The p-norm of each window of sequences."""

    _rank = 1


class LPPool2d(_LPPoolNd):
    """The p-norm of each window of images."""

    _rank = 2


class LPPool3d(_LPPoolNd):
    """The p-norm of each window of volumes."""

    _rank = 3


class _AdaptiveAvgPoolNd(Module):
    _rank: int

    def __init__(self, output_size: _size_any_opt_t) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return _ADAPTIVE_AVG_POOL[self._rank](input, self.output_size)

    def extra_repr(self) -> str:
        return _describe(self, "output_size")


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Averages sequences down to a given size."""

    _rank = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Averages images down to a given size."""

    _rank = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Averages volumes down to a given size."""

    _rank = 3


class _AdaptiveMaxPoolNd(Module):
    _rank: int

    def __init__(self, output_size: _size_any_opt_t, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size = output_size
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        return _ADAPTIVE_MAX_POOL[self._rank](input, self.output_size, self.return_indices)

    def extra_repr(self) -> str:
        return _describe(self, "output_size")


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Max-pools sequences down to a given size."""

    _rank = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Max-pools images down to a given size."""

    _rank = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Max-pools volumes down to a given size."""

    _rank = 3


class _MaxUnpoolNd(Module):
    _rank: int

    def __init__(
        self, kernel_size: _size_any_t, stride: _size_any_t | None = None, padding: _size_any_t = 0
    ) -> None:
        super().__init__()
        self.kernel_size = _ntuple(self._rank)(kernel_size)
        self.stride = _ntuple(self._rank)(kernel_size if stride is None else stride)
        self.padding = _ntuple(self._rank)(padding)

    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        return _MAX_UNPOOL[self._rank](
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )

    def extra_repr(self) -> str:
        return _describe(self, "kernel_size", "stride", "padding")


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts the maxima of pooled sequences back in their places."""

    _rank = 1


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts the maxima of pooled images back in their places."""

    _rank = 2


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts the maxima of pooled volumes back in their places."""

    _rank = 3


class _FractionalMaxPoolNd(Module):
    _rank: int

    def __init__(
        self,
        kernel_size: _size_any_t,
        output_size: _size_any_t | None = None,
        output_ratio: _ratio_any_t | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.output_size = output_size
        self.output_ratio = output_ratio
        self.return_indices = return_indices
        self.register_buffer("_random_samples", _random_samples)
        if (output_size is None) == (output_ratio is None):
            raise ValueError("exactly one of output_size and output_ratio must be specified")

    def forward(self, input: Tensor) -> Any:
        return _FRACTIONAL_MAX_POOL[self._rank](
            input,
            self.kernel_size,
            self.output_size,
            self.output_ratio,
            self.return_indices,
            self._random_samples,
        )


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """Max-pools images with randomly spaced windows."""

    _rank = 2


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """Max-pools volumes with randomly spaced windows."""

    _rank = 3
