"""Overlaps of boxes, and the suppression of those that a better one covers."""

from __future__ import annotations

import math

import numpy as np

import tablab.torch as torch
from tablab.torch._tensor import Tensor

# How many boxes are settled in one round. On the GPU a round costs two reads.
_ROUND = {"cpu": 128, "cuda": 1024}
_MOST_PAIRS = 1 << 24


def widened(tensor: Tensor) -> Tensor:
    """Half precision is too coarse for coordinates and long sums."""
    return tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor


def _covers(first: Tensor, second: Tensor, threshold: float) -> Tensor:
    """Of two tables of boxes (4, N), which pairs overlap by more than the threshold."""
    left, top, right, bottom = first[:, :, None]
    other_left, other_top, other_right, other_bottom = second
    width = (right.minimum(other_right) - left.maximum(other_left)).clamp(min=0)
    height = (bottom.minimum(other_bottom) - top.maximum(other_top)).clamp(min=0)
    shared = width * height
    other_area = (other_right - other_left) * (other_bottom - other_top)
    return shared / ((right - left) * (bottom - top) + other_area - shared) > threshold


def _check_boxes(boxes: Tensor, scores: Tensor) -> None:
    if boxes.dim() != 2:
        raise RuntimeError(f"boxes should be a 2d tensor, got {boxes.dim()}D")
    if boxes.size(1) != 4:
        raise RuntimeError(f"boxes should have 4 elements in dimension 1, got {boxes.size(1)}")
    if scores.dim() != 1:
        raise RuntimeError(f"scores should be a 1d tensor, got {scores.dim()}D")
    if len(boxes) != len(scores):
        raise RuntimeError(
            "boxes and scores should have same number of elements in dimension 0, "
            f"got {len(boxes)} and {len(scores)}"
        )


def nms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Each round settles the best boxes that are left, and drops all that its winners cover."""
    _check_boxes(dets, scores)
    device, table = dets.device, widened(dets.detach()).t()
    threshold = float(iou_threshold)
    if table.dtype is torch.float32 and float(np.float32(threshold)) > threshold:
        # torchvision compares a float32 overlap with a float64 threshold.
        threshold = float(np.nextafter(np.float32(threshold), np.float32(-math.inf)))
    remaining = scores.detach().cpu().argsort(descending=True, stable=True).numpy()
    kept = [remaining[:0]]

    def at(indices: np.ndarray) -> Tensor:
        return table.index_select(1, torch.from_numpy(indices).to(device))

    while len(remaining):
        count = min(_ROUND[device.type], max(_MOST_PAIRS // len(remaining), 1))
        best, remaining = remaining[:count], remaining[count:]
        boxes = at(best)
        spared = ~np.triu(_covers(boxes, boxes, threshold).cpu().numpy(), 1)
        wins = np.ones(len(best), bool)
        for position in np.flatnonzero(~spared.all(1)).tolist():
            if wins[position]:
                wins &= spared[position]
        kept.append(best[wins])
        if len(remaining):
            covered = _covers(at(kept[-1]), at(remaining), threshold).any(0)
            remaining = remaining[~covered.cpu().numpy()]
    return torch.from_numpy(np.concatenate(kept)).to(device)


def box_iou_rotated(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """Boxes are (x, y, width, height, degrees), about their centres.

    The outline of the first is seen from the second's frame, and pressed onto the second. What
    it then encloses is their intersection. Shared edges need no special case that way.
    """
    for boxes in (boxes1, boxes2):
        if boxes.shape[1:] != (5,):
            raise RuntimeError(f"boxes should have shape (N, 5), got {list(boxes.shape)}")
    x, y, width, height, angle = widened(boxes1).t()[:, :, None, None]
    x2, y2, width2, height2, angle2 = widened(boxes2).t()[:, None, :, None]
    signs = x.new_tensor([[-0.5, 0.5, 0.5, -0.5], [-0.5, -0.5, 0.5, 0.5]])
    centre = _turned(x - x2, y - y2, angle2)
    corners = _turned(signs[0] * width, signs[1] * height, angle2 - angle)
    start = torch.stack([centre[0] + corners[0], centre[1] + corners[1]])[..., None]
    step = start.roll(-1, -2) - start
    reach = torch.stack([width2, height2])[..., None] / 2
    # Pressing bends an edge only where it crosses a line of the second box.
    crossings = (torch.cat([-reach, reach], -1) - start) / step.where(step != 0, 1)
    shares = torch.cat([*crossings, torch.zeros_like(start[0])], -1).clamp(0, 1).sort().values
    across, down = (start + shares * step).clamp(-reach, reach).flatten(-2)
    shared = (across * down.roll(-1, -1) - across.roll(-1, -1) * down).sum(-1).abs() / 2
    area, area2 = (width * height)[..., 0], (width2 * height2)[..., 0]
    overlap = (shared / (area + area2 - shared)).where(area.minimum(area2) >= 1e-14, 0)
    return overlap.clamp(0, 1).float()


def _turned(x: Tensor, y: Tensor, degrees: Tensor) -> tuple[Tensor, Tensor]:
    cosine, sine = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    return x * cosine - y * sine, x * sine + y * cosine
