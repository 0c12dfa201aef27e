"""The layers and box functions that detectors' Python code uses. Boxes are (x1, y1, x2, y2)."""

from __future__ import annotations

from typing import Any

import numpy as np

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn import Module


class FrozenBatchNorm2d(Module):
    def __init__(self, num_features: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        for name, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            self.register_buffer(name, torch.full((num_features,), float(value)))

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *arguments: Any) -> None:
        state_dict.pop(f"{prefix}num_batches_tracked", None)
        super()._load_from_state_dict(state_dict, prefix, *arguments)

    def forward(self, x: Tensor) -> Tensor:
        scale = self.weight * (self.running_var + self.eps).rsqrt()
        shift = self.bias - self.running_mean * scale
        return x * scale.view(-1, 1, 1) + shift.view(-1, 1, 1)  # type: ignore[no-any-return]

    def extra_repr(self) -> str:
        return f"{len(self.weight)}, eps={self.eps}"


def box_area(boxes: Tensor) -> Tensor:
    wide = boxes.to(torch.promote_types(boxes.dtype, _least_dtype(boxes)))
    return (wide[..., 2] - wide[..., 0]) * (wide[..., 3] - wide[..., 1])


def _least_dtype(boxes: Tensor) -> Any:
    """Areas would overflow anything narrower."""
    return torch.float32 if boxes.is_floating_point() else torch.int32


def box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    first, second = boxes1[..., :, None, :], boxes2[..., None, :, :]
    start = first[..., :2].maximum(second[..., :2])
    end = first[..., 2:].minimum(second[..., 2:]).maximum(start)
    overlap = box_area(torch.cat([start, end], -1))
    return overlap / (box_area(first) + box_area(second) - overlap)


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    return batched_nms(boxes, scores, torch.zeros_like(scores), iou_threshold)


def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    """Each choice depends on those before it, so this runs on the CPU."""
    corners, groups = boxes.detach().cpu(), idxs.cpu()
    remaining = scores.detach().cpu().argsort(descending=True, stable=True)
    kept = []
    while len(remaining):
        best, remaining = remaining[0], remaining[1:]
        kept.append(int(best))
        covered = box_iou(corners[best][None], corners[remaining])[0] > iou_threshold
        remaining = remaining[~(covered & (groups[remaining] == groups[best]))]
    return torch.from_numpy(np.array(kept, np.int64)).to(boxes.device)
