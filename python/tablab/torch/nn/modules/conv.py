"""Convolution layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tablab.torch._tensor import Tensor
from tablab.torch.nn import functional as F
from tablab.torch.nn.common_types import _size_any_t
from tablab.torch.nn.functional._convolution import padding_pairs
from tablab.torch.nn.modules.lazy import LazyModuleMixin
from tablab.torch.nn.modules.linear import _reset_by_fan_in
from tablab.torch.nn.modules.module import Module
from tablab.torch.nn.modules.utils import _describe, _new_parameter, _ntuple
from tablab.torch.nn.parameter import UninitializedParameter

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")
_CONVOLUTIONS = {1: F.conv1d, 2: F.conv2d, 3: F.conv3d}
_TRANSPOSED = {1: F.conv_transpose1d, 2: F.conv_transpose2d, 3: F.conv_transpose3d}


class _ConvNd(Module):
    _rank: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _size_any_t,
        stride: _size_any_t,
        padding: _size_any_t | str,
        dilation: _size_any_t,
        transposed: bool,
        output_padding: _size_any_t,
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if padding_mode not in _PADDING_MODES:
            raise ValueError(
                f"padding_mode must be one of {_PADDING_MODES}, but got {padding_mode!r}"
            )
        per_axis = _ntuple(self._rank)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = per_axis(kernel_size)
        self.stride = per_axis(stride)
        self.padding: Any = padding if isinstance(padding, str) else per_axis(padding)
        self.dilation = per_axis(dilation)
        self.transposed = transposed
        self.output_padding = per_axis(output_padding)
        self.groups = groups
        self.padding_mode = padding_mode
        if isinstance(padding, str):
            if padding not in ("same", "valid"):
                raise ValueError(f"Invalid padding string {padding!r}, should be 'same' or 'valid'")
            if padding == "same" and any(step != 1 for step in self.stride):
                raise ValueError("padding='same' is not supported for strided convolutions")
        # For the other padding modes. As in PyTorch, it does not follow a change of `padding`.
        self._reversed_padding_repeated_twice = self._sides()
        self.weight: Any = _new_parameter(self._weight_shape(), device, dtype)
        self.register_parameter(
            "bias", _new_parameter(out_channels, device, dtype) if bias else None
        )
        self.reset_parameters()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # A stored layer may have only its `padding`.
        vars(self).setdefault("_reversed_padding_repeated_twice", self._sides())

    def _sides(self) -> list[int]:
        pairs = padding_pairs(self.padding, self.kernel_size, self.dilation)
        return [side for pair in pairs[::-1] for side in pair]

    def _weight_shape(self) -> tuple[int, ...]:
        if self.groups <= 0:
            raise ValueError("groups must be a positive integer")
        for name in ("in_channels", "out_channels"):
            if getattr(self, name) % self.groups:
                raise ValueError(f"{name} must be divisible by groups")
        if self.transposed:
            return self.in_channels, self.out_channels // self.groups, *self.kernel_size
        return self.out_channels, self.in_channels // self.groups, *self.kernel_size

    def reset_parameters(self) -> None:
        _reset_by_fan_in(self.weight, self.bias)

    def extra_repr(self) -> str:
        defaults = {
            "padding": (0,) * self._rank,
            "dilation": (1,) * self._rank,
            "output_padding": (0,) * self._rank,
            "groups": 1,
        }
        changed = [name for name, default in defaults.items() if getattr(self, name) != default]
        text = f"{self.in_channels}, {self.out_channels}, "
        text += _describe(self, "kernel_size", "stride", *changed)
        if self.bias is None:
            text += ", bias=False"
        if self.padding_mode != "zeros":
            text += f", padding_mode={self.padding_mode}"
        return text


class _Conv(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _size_any_t,
        stride: _size_any_t = 1,
        padding: _size_any_t | str = 0,
        dilation: _size_any_t = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        geometry = (kernel_size, stride, padding, dilation, False, 0)
        super().__init__(
            in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype
        )

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
            padding = 0
        conv = _CONVOLUTIONS[self._rank]
        return conv(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _size_any_t,
        stride: _size_any_t = 1,
        padding: _size_any_t = 0,
        output_padding: _size_any_t = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: _size_any_t = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ValueError(f'Only "zeros" padding mode is supported for {type(self).__name__}')
        geometry = (kernel_size, stride, padding, dilation, True, output_padding)
        super().__init__(
            in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype
        )

    def _padding_to_reach(self, input: Tensor, output_size: Sequence[int]) -> tuple[int, ...]:
        if len(output_size) not in (self._rank, input.ndim):
            raise ValueError(
                f"output_size must have {self._rank} or {input.ndim} elements (got "
                f"{len(output_size)})"
            )
        extras = []
        for axis in range(-self._rank, 0):
            span = self.dilation[axis] * (self.kernel_size[axis] - 1) + 1
            least = (input.shape[axis] - 1) * self.stride[axis] - 2 * self.padding[axis] + span
            if not least <= output_size[axis] < least + self.stride[axis]:
                raise ValueError(
                    f"requested an output size of {output_size}, but valid sizes of dimension "
                    f"{axis} range from {least} to {least + self.stride[axis] - 1}"
                )
            extras.append(output_size[axis] - least)
        return tuple(extras)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = (
            self.output_padding
            if output_size is None
            else self._padding_to_reach(input, output_size)
        )
        geometry = (self.stride, self.padding, extra, self.groups, self.dilation)
        return _TRANSPOSED[self._rank](input, self.weight, self.bias, *geometry)


class _LazyConv(LazyModuleMixin, _ConvNd):
    """Takes the arguments of the layer that it becomes, without `in_channels`."""

    def __init__(self, out_channels: int, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, 0, *args, **kwargs)
        self.out_channels = out_channels
        place = {"device": self.weight.device, "dtype": self.weight.dtype}
        self.weight = UninitializedParameter(**place)
        if self.bias is not None:
            self.register_parameter("bias", UninitializedParameter(**place))

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        if input.ndim not in (self._rank + 1, self._rank + 2):
            raise RuntimeError(
                f"Expected {self._rank + 1}D (unbatched) or {self._rank + 2}D (batched) input to "
                f"{type(self).__name__}, but got input of size: {input.shape}"
            )
        self.in_channels = input.shape[-self._rank - 1]
        if self.has_uninitialized_params():
            self.weight.materialize(self._weight_shape())
            if self.bias is not None:
                self.bias.materialize((self.out_channels,))
            self.reset_parameters()


class Conv1d(_Conv):
    """Convolution over sequences."""

    _rank = 1


class Conv2d(_Conv):
    """Convolution over images."""

    _rank = 2


class Conv3d(_Conv):
    """Convolution over volumes."""

    _rank = 3


class ConvTranspose1d(_ConvTransposeNd):
    """Transposed convolution over sequences."""

    _rank = 1


class ConvTranspose2d(_ConvTransposeNd):
    """Transposed convolution over images."""

    _rank = 2


class ConvTranspose3d(_ConvTransposeNd):
    """Transposed convolution over volumes."""

    _rank = 3


class LazyConv1d(_LazyConv, Conv1d):
    """A `Conv1d` that takes `in_channels` from its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyConv, Conv2d):
    """A `Conv2d` that takes `in_channels` from its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyConv, Conv3d):
    """A `Conv3d` that takes `in_channels` from its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyConv, ConvTranspose1d):
    """A `ConvTranspose1d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConv, ConvTranspose2d):
    """A `ConvTranspose2d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConv, ConvTranspose3d):
    """A `ConvTranspose3d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose3d
