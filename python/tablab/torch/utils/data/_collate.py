"""Turning a list of samples into a batch of tensors."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab.torch._tensor import Tensor

_Rules = dict[type | tuple[type, ...], Callable[..., Any]]
# Finds text or objects in a NumPy dtype's code.
np_str_obj_array_pattern = re.compile("[OSU]")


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


def collate_tensor_fn(batch: Sequence[Any], *, collate_fn_map: _Rules | None = None) -> Tensor:
    return torch.stack(list(batch))


def _collate_numpy(batch: Sequence[Any], *, collate_fn_map: _Rules | None = None) -> Tensor:
    first = batch[0]
    if not _is_numeric(first):
        raise _refusal(first.dtype)
    if all(_is_numeric(x) and x.shape == first.shape and x.dtype == first.dtype for x in batch):
        return torch.as_tensor(np.array(batch))
    return torch.stack([torch.as_tensor(array) for array in batch])


def _refusal(found: object) -> TypeError:
    return TypeError(
        "default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; "
        f"found {found}"
    )


# Programs add their own types to it.
default_collate_fn_map: _Rules = {
    Tensor: collate_tensor_fn,
    np.ndarray: _collate_numpy,
    (np.bool_, np.number): _collate_numpy,
    float: lambda batch, **_: torch.tensor(batch, dtype=torch.float64),
    int: lambda batch, **_: torch.tensor(batch),
    str: lambda batch, **_: batch,
    bytes: lambda batch, **_: batch,
}


def collate(batch: Sequence[Any], *, collate_fn_map: _Rules | None = None) -> Any:
    """Use the rule for the samples' own type, or the first that fits, or else go inside them."""
    first, rules = batch[0], collate_fn_map or {}
    if rule := rules.get(type(first)):
        return rule(batch, collate_fn_map=rules)
    for kind, rule in rules.items():
        if isinstance(first, kind):
            return rule(batch, collate_fn_map=rules)
    if isinstance(first, Mapping):
        columns = {
            key: collate([sample[key] for sample in batch], collate_fn_map=rules) for key in first
        }
        return _mapping_like(first, columns)
    if isinstance(first, Sequence):
        if any(len(sample) != len(first) for sample in batch):
            raise RuntimeError("each element in list of batch should be of equal size")
        fields = [collate(each, collate_fn_map=rules) for each in zip(*batch, strict=True)]
        return _sequence_like(first, fields)
    raise _refusal(type(first))


def default_collate(batch: Sequence[Any]) -> Any:
    return collate(batch, collate_fn_map=default_collate_fn_map)
