"""Deformable convolution: the input is sampled where the offsets say, and then multiplied."""

from __future__ import annotations

import itertools

import tablab.torch as torch
from tablab._standins._torchvision.boxes import widened
from tablab.torch._tensor import Tensor


def _neighbours(place: Tensor, size: int) -> list[tuple[Tensor, Tensor]]:
    """The two pixels around each place and their weights. Outside the image there are zeros."""
    low = place.detach().floor()
    return [
        (pixel.nan_to_num().clamp(0, size - 1).int(), weight * ((pixel >= 0) & (pixel < size)))
        for pixel, weight in ((low, 1 - (place - low)), (low + 1, place - low))
    ]


def _undeformed(like: Tensor, kernel: int, count: int, stride: int, pad: int, gap: int) -> Tensor:
    """Where each tap of each output lies along one axis."""
    taps, outputs = (torch.arange(n, dtype=like.dtype, device=like.device) for n in (kernel, count))
    return taps[:, None] * gap + (outputs * stride - pad)


def _expect(name: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if tuple(tensor.shape) != shape:
        raise RuntimeError(f"{name} should have shape {shape}, but got {tuple(tensor.shape)}")


def deform_conv2d(
    input: Tensor,
    weight: Tensor,
    offset: Tensor,
    mask: Tensor,
    bias: Tensor,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    groups: int,
    offset_groups: int,
    use_mask: bool,
) -> Tensor:
    count, channels, height, width = input.shape
    filters, group_channels, kernel_h, kernel_w = weight.shape
    rows = (height + 2 * pad_h - dilation_h * (kernel_h - 1) - 1) // stride_h + 1
    columns = (width + 2 * pad_w - dilation_w * (kernel_w - 1) - 1) // stride_w + 1
    if min(rows, columns) < 1:
        raise RuntimeError(f"Calculated output size too small - out_h: {rows} out_w: {columns}")
    if group_channels * groups != channels or filters % groups or channels % offset_groups:
        raise RuntimeError(
            f"{channels} channels do not fit a weight of shape {tuple(weight.shape)} "
            f"and {offset_groups} groups of offsets"
        )
    taps = kernel_h * kernel_w
    _expect("offset", offset, (count, 2 * offset_groups * taps, rows, columns))
    if use_mask:
        _expect("mask", mask, (count, offset_groups * taps, rows, columns))
    shifts = widened(offset).reshape(count, offset_groups, kernel_h, kernel_w, 2, rows, columns)
    down, across = shifts.unbind(4)
    y = down + _undeformed(down, kernel_h, rows, stride_h, pad_h, dilation_h)[:, None, :, None]
    x = across + _undeformed(down, kernel_w, columns, stride_w, pad_w, dilation_w)[:, None, :]
    flat = (count, offset_groups, 1, taps * rows * columns)
    planes = widened(input).reshape(count, offset_groups, channels // offset_groups, height * width)
    sampled = planes.new_zeros(())
    corners = itertools.product(_neighbours(y, height), _neighbours(x, width))
    for (row, row_weight), (column, column_weight) in corners:
        index = (row * width + column).reshape(flat).expand(-1, -1, planes.size(2), -1)
        sampled = sampled + planes.gather(3, index) * (row_weight * column_weight).reshape(flat)
    if use_mask:
        sampled = sampled * mask.reshape(flat)
    patches = sampled.reshape(count, groups, group_channels * taps, rows * columns)
    with torch.autocast(input.device.type, enabled=False):
        product = widened(weight).reshape(groups, filters // groups, -1) @ patches
    return (product.reshape(count, filters, rows, columns) + bias[:, None, None]).to(input.dtype)
