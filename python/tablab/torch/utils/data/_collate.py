"""Turning a list of samples into a batch of tensors."""

from __future__ import annotations

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab.torch._tensor import Tensor


def _mapping_like(original: Mapping[Any, Any], items: dict[Any, Any]) -> Any:
    if not isinstance(original, MutableMapping):
        return items
    rebuilt = copy.copy(original)
    rebuilt.update(items)
    return rebuilt


def _sequence_like(original: Sequence[Any], items: list[Any]) -> Any:
    """Named tuples keep their type. Other sequences become lists, as in PyTorch."""
    return type(original)(*items) if hasattr(original, "_fields") else items


def _is_numeric(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind not in "SUO"


def default_convert(data: Any) -> Any:
    """Turn the NumPy values of one sample into tensors."""
    if _is_numeric(data):
        return torch.as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, (str, bytes)):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data


def _stack_arrays(batch: Sequence[Any]) -> Tensor:
    first = batch[0]
    if all(_is_numeric(x) and x.shape == first.shape and x.dtype == first.dtype for x in batch):
        return torch.as_tensor(np.array(batch))
    return torch.stack([torch.as_tensor(array) for array in batch])


def default_collate(batch: Sequence[Any]) -> Any:
    first = batch[0]
    if isinstance(first, Tensor):
        return torch.stack(list(batch))
    if _is_numeric(first):
        return _stack_arrays(batch)
    if isinstance(first, float):
        return torch.tensor(batch, dtype=torch.float64)
    if isinstance(first, int):
        return torch.tensor(batch)
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, Mapping):
        columns = {key: default_collate([sample[key] for sample in batch]) for key in first}
        return _mapping_like(first, columns)
    if isinstance(first, Sequence):
        if any(len(sample) != len(first) for sample in batch):
            raise RuntimeError("each element in list of batch should be of equal size")
        return _sequence_like(first, [default_collate(c) for c in zip(*batch, strict=True)])
    found = first.dtype if isinstance(first, np.ndarray) else type(first)
    raise TypeError(
        "default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; "
        f"found {found}"
    )
