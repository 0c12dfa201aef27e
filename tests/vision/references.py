"""torchvision's compiled ops from their definitions, a value at a time, on real PyTorch."""

import itertools
import math

import torch


def nms(boxes, scores, threshold):
    area = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    sides = boxes[:, None, 2:].minimum(boxes[:, 2:]) - boxes[:, None, :2].maximum(boxes[:, :2])
    shared = sides.clamp(min=0).prod(2)
    covers = (shared / (area[:, None] + area - shared)).double() > threshold
    kept = []
    for index in scores.argsort(descending=True, stable=True).tolist():
        if not covers[index, kept].any():
            kept.append(index)
    return torch.tensor(kept, dtype=torch.int64)


def _sampled(start, end, bin, bins, size, ratio):
    """The weight of each pixel along one axis: the mean of the samples' tents."""
    step = (end - start) / bins
    count = ratio if ratio > 0 else math.ceil(step)
    weights = torch.zeros(size)
    for sample in range(count):
        place = start + step * (bin + (sample + 0.5) / count)
        if -1 <= place <= size:
            weights += (
                1 - (torch.arange(size) - min(max(place, 0), size - 1)).abs()
            ).relu() / count
    return weights


def _each_bin(input, rois, size, scale, pool):
    size = (size, size) if isinstance(size, int) else size
    values = [
        pool(input[int(image)], [edge * scale for edge in box], row, column, *size)
        for image, *box in rois.tolist()
        for row, column in itertools.product(*map(range, size))
    ]
    return torch.stack(values).view(len(rois), *size, -1).permute(0, 3, 1, 2)


def _own_channels(pooled):
    rows, columns = pooled.shape[2:]
    return torch.einsum("kcpqpq->kcpq", pooled.unflatten(1, (-1, rows, columns)))


def roi_align(input, rois, output_size, spatial_scale=1.0, sampling_ratio=-1, aligned=False):
    def pool(image, box, row, column, rows, columns):
        left, top, right, bottom = (edge - 0.5 * aligned for edge in box)
        if not aligned:
            right, bottom = max(right, left + 1), max(bottom, top + 1)
        down = _sampled(top, bottom, row, rows, image.size(1), sampling_ratio)
        return down @ image @ _sampled(left, right, column, columns, image.size(2), sampling_ratio)

    return _each_bin(input, rois, output_size, spatial_scale, pool)


def ps_roi_align(input, rois, **options):
    return _own_channels(roi_align(input, rois, aligned=True, **options))


def _window(start, end, bin, bins, extra):
    start, step = round(start), max(round(end) - round(start) + extra, 1) / bins
    first, stop = start + math.floor(bin * step), start + math.ceil((bin + 1) * step)
    return slice(max(first, 0), max(stop, 0))


def _pooling(reduce, extra):
    def pool(image, box, row, column, rows, columns):
        down = _window(box[1], box[3], row, rows, extra)
        pixels = image[:, down, _window(box[0], box[2], column, columns, extra)].flatten(1)
        return reduce(pixels, 1) if pixels.numel() else pixels.sum(1)

    return pool


def roi_pool(input, rois, output_size, spatial_scale):
    return _each_bin(input, rois, output_size, spatial_scale, _pooling(torch.amax, 1))


def ps_roi_pool(input, rois, output_size, spatial_scale):
    # torchvision never reads the last row and column.
    inner, pool = input[..., :-1, :-1], _pooling(torch.mean, 0)
    return _own_channels(_each_bin(inner, rois, output_size, spatial_scale, pool))


def deform_conv2d(input, offset, weight, bias, stride, padding, dilation, mask):
    kernel, size = weight.shape[2:], offset.shape[2:]
    shifts = offset.unflatten(1, (-1, *kernel, 2))
    planes, mask = input.unflatten(1, (shifts.size(1), -1)), mask.unflatten(1, (-1, 1, *kernel))
    output = bias[:, None, None]
    for tap in itertools.product(*map(range, kernel)):
        tents = []
        for axis, place in enumerate(torch.meshgrid(*map(torch.arange, size), indexing="ij")):
            place = place * stride[axis] - padding[axis] + tap[axis] * dilation[axis]
            place = place + shifts[:, :, *tap, axis]
            tents.append((1 - (place[..., None] - torch.arange(input.size(2 + axis))).abs()).relu())
        sampled = torch.einsum("ngchw,ngyxh,ngyxw->ngcyx", planes, *tents) * mask[:, :, :, *tap]
        groups = input.size(1) // weight.size(1)
        taken = weight[:, :, *tap, None, None]
        output = output + torch.conv2d(sampled.flatten(1, 2), taken, groups=groups)
    return output
