"""Arithmetic with a pandas Series gives a Series, which is aligned and indexed by its labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from tablab.sim._errors import refusal
from tablab.sim._trace.array import Traced, has_labels, matmul, varies

_TOTALS = frozenset({"sum", "prod", "mean", "min", "max"})
# These do to a Series what they do to its values.
_BY_POSITION = _TOTALS | {"dot", "outer", "norm", "interp", "where", "diff", "roll", "append"}
_BY_POSITION |= {"concatenate", "stack", "hstack", "vstack", "zeros_like", "shape", "ndim", "size"}


def _refuse(*_: object) -> NoReturn:
    raise refusal("This depends on the labels or the rules of pandas.", "Add `.to_numpy()`.")


def _keeping(name: str) -> Any:
    def method(self: Labelled, *args: object) -> Any:
        return combine(lambda values: getattr(values, name)(*args), self)

    return method


class Labelled(Traced):
    __slots__ = ("index",)
    index: Any

    @classmethod
    def of(cls, values: Traced, index: Any) -> Labelled:
        labelled = values.seen_as(cls)
        labelled.index = index
        return labelled

    def to_numpy(self) -> Traced:
        return self.seen_as(Traced)

    values = iloc = property(lambda self: self.to_numpy())
    copy, astype, transpose = map(_keeping, ("copy", "astype", "transpose"))
    __neg__, __pos__, __abs__ = map(_keeping, ("__neg__", "__pos__", "__abs__"))
    __invert__, __round__ = map(_keeping, ("__invert__", "__round__"))
    __setitem__ = __contains__ = __copy__ = _refuse

    @property
    def __iter__(self) -> Callable[[], Iterator[Traced]]:
        return self.to_numpy().__iter__

    def __getitem__(self, key: object) -> Traced:
        if varies(key) or not isinstance(key, (str, int)) or not self.index.is_unique:
            _refuse()
        return self.to_numpy()[self.index.get_loc(key)]

    def __getattr__(self, name: str) -> Any:
        if name not in _TOTALS:
            raise AttributeError(f"a Series inside a model has no attribute {name!r}")
        return getattr(self.to_numpy(), name)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self.to_numpy().__array__(dtype, copy)

    def __array_function__(self, function: Any, types: object, args: Any, options: Any) -> Any:
        if function.__name__ not in _BY_POSITION and function is not np.clip:
            _refuse()
        args = args if function is np.clip else [*map(_values, args)]
        return super().__array_function__(function, types, args, options)


def combine(form: Callable[..., Any], *operands: Any) -> Any:
    """An operation that pandas does by position if all labels agree."""
    first, *others = labelled = [*filter(has_labels, operands)]
    is_frame = first.ndim > 1
    if is_frame and (others or form is not matmul or first is operands[0]):
        _refuse()
    # Its sums skip NaN.
    has_gaps = any(np.any(each.isna()) for each in labelled if type(each) is not Labelled)
    if has_gaps or not all(each.ndim == 1 and each.index.equals(first.index) for each in others):
        _refuse()
    result, index = form(*map(_values, operands)), first.columns if is_frame else first.index
    is_series = isinstance(result, Traced) and result.shape == (len(index),)
    return Labelled.of(result, index) if is_series else result


def _values(value: Any) -> Any:
    return value.to_numpy() if has_labels(value) else value
