"""Recognises the calls of `solve` that are steps of one fit, so that they share a model's work.

They have equal arguments, but for `params` and for tensors that come from the same leaves. Other
leaves may hold anything, and so get all the checks of a first step.
"""

from __future__ import annotations

import weakref
from types import FunctionType, MethodType, NoneType
from typing import TYPE_CHECKING, Any

import numpy as np

from tablab.sim._tensors import as_numbers, holds_tensor, is_tensor, leaf_of

if TYPE_CHECKING:
    from tablab.sim._fitting import Fit

# A loss may sum over several experiments.
_MOST_CALLS = 16
_MOST_BYTES = 1 << 20
_PLAIN = frozenset({NoneType, bool, int, float, str, type, FunctionType, MethodType})

_recent: dict[object, tuple[dict[object, Fit], list[weakref.ref[object]]]] = {}


class _UnknownValueError(Exception):
    """An argument could change unseen, or is too large to compare."""


def fits_for(f: object, options: dict[str, Any]) -> dict[object, Fit]:
    """They are kept while their leaves live."""
    leaves: list[object] = []
    # Each step reads its tensors and its other parameters afresh.
    params = {name: each for name, each in options["params"].items() if holds_tensor(each)}
    inputs = [options["y0"], params, options["sweep"]]
    others = [f, *(options | dict.fromkeys(("y0", "params", "sweep"))).values()]
    try:
        key = _frozen(inputs, leaves), _frozen(others, None)
    except _UnknownValueError:
        return {}
    if not leaves:
        return {}
    forget = _recent.pop
    _recent[key] = known = forget(key, None) or (
        {},
        [weakref.ref(leaf, lambda _: forget(key, None)) for leaf in leaves],
    )
    if len(_recent) > _MOST_CALLS:
        forget(next(iter(_recent)), None)
    return known[0]


def _frozen(value: Any, leaves: list[object] | None) -> object:
    """Without a list for their `leaves`, tensors count by their values."""
    if type(value) in _PLAIN or isinstance(value, (np.number, np.dtype)):
        return type(value), value
    if isinstance(value, (list, tuple)):
        return tuple([each if each is None else _frozen(each, leaves) for each in value])
    if isinstance(value, dict):
        return dict, *value, _frozen([*value.values()], leaves)
    if type(value) is np.ndarray and value.nbytes <= _MOST_BYTES and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    if not is_tensor(value):
        raise _UnknownValueError
    if leaves is None:
        return _frozen(as_numbers(value), None)
    if not value.requires_grad:
        return "tensor"
    leaves.append(leaf := leaf_of(value))
    return id(leaf)
