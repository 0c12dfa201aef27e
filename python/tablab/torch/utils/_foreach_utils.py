"""What optimizers of other libraries use to prepare the lists of `torch._foreach_*`."""

from __future__ import annotations

from collections.abc import Sequence

from tablab._engine.dtypes import DType
from tablab.torch._device import device
from tablab.torch._tensor import Tensor

_Group = tuple[list[list[Tensor | None]], list[int]]


def _group_tensors_by_device_and_dtype(
    tensorlistlist: Sequence[Sequence[Tensor | None]], with_indices: bool = False
) -> dict[tuple[device, DType], _Group]:
    """Split parallel lists by the first one's tensors. An empty list is empty in every group."""
    groups: dict[tuple[device, DType], _Group] = {}
    for index, leader in enumerate(tensorlistlist[0]):
        if leader is None:
            raise RuntimeError("the first list must hold only tensors")
        blank: _Group = [[] for _ in tensorlistlist], []
        lists, indices = groups.setdefault((leader.device, leader.dtype), blank)
        for own, whole in zip(lists, tensorlistlist, strict=True):
            if whole:
                own.append(whole[index])
        if with_indices:
            indices.append(index)
    return groups
