"""Lets a model fill `np.zeros(3)` with its states and call `math.sin` on them.

Neither function has a hook for foreign arrays, so they are replaced while a model is traced.
Other threads, and NumPy's and SciPy's own code, keep getting the originals.
"""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tablab.sim._errors import is_library
from tablab.sim._trace import build
from tablab.sim._trace.array import UFUNCS, Traced, holds_traced, lift, varies
from tablab.sim._trace.functions import traced

_Function = Callable[..., Any]

_MATH_NAMES = {
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "erf", "sqrt")},
    **{name: name for name in ("exp", "expm1", "log", "log1p", "log2", "log10", "hypot", "fabs")},
    **{name: name for name in ("floor", "ceil", "fmod", "copysign", "radians", "degrees")},
    **{"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2", "pow": "power"},
}

_lock = threading.RLock()
_tracing_threads: list[int] = []


def _called_by_model() -> bool:
    return threading.get_ident() in _tracing_threads and not is_library(sys._getframe(2))


def _creator(original: _Function, fill: float | None) -> _Function:
    def create(*args: Any, **options: Any) -> Any:
        result = original(*args, **options)
        if type(result) is not np.ndarray or result.dtype.kind != "f" or not _called_by_model():
            return result
        return Traced(build.known(result) if fill is None else build.filled(result.shape, fill))

    return create


def _converter(original: _Function, copies: bool) -> _Function:
    def convert(*args: Any, **options: Any) -> Any:
        if not args or not _called_by_model():
            return original(*args, **options)
        if not holds_traced(args[0]):
            result = original(*args, **options)
            is_new = isinstance(args[0], list | tuple) and result.dtype.kind == "f"
            return Traced(build.known(result)) if is_new else result
        array = Traced(lift(args[0])) if copies else traced(args[0])
        array = array[(None,) * (options["ndmin"] - array.ndim)] if "ndmin" in options else array
        dtype = args[1] if len(args) > 1 else options.get("dtype")
        is_same = dtype is None or np.dtype(dtype).kind in (array.dtype.kind, "O")
        return array if is_same else array.astype(dtype)

    return convert


def _full(original: _Function) -> _Function:
    def full(shape: Any, fill_value: Any, *args: Any, **options: Any) -> Any:
        if varies(fill_value):
            return Traced(build.broadcast(lift(fill_value), np.broadcast_shapes(shape)))
        result = original(shape, fill_value, *args, **options)
        return traced(result) if result.dtype.kind == "f" and _called_by_model() else result

    return full


def _math(original: _Function, name: str) -> _Function:
    def call(*args: Any) -> Any:
        if not varies(args):
            return original(*args)
        if name == "log" and len(args) == 2:
            return UFUNCS["log"](args[0]) / UFUNCS["log"](args[1])
        if name == "hypot":
            return sum(arg**2 for arg in args) ** 0.5
        return UFUNCS[name](*args)

    return call


_REPLACEMENTS: list[tuple[dict[str, Any], dict[str, _Function]]] = [
    (
        vars(np),
        {
            "zeros": _creator(np.zeros, 0.0),
            "empty": _creator(np.empty, 0.0),
            "ones": _creator(np.ones, 1.0),
            "eye": _creator(np.eye, None),
            "full": _full(np.full),
            "array": _converter(np.array, copies=True),
            "asarray": _converter(np.asarray, copies=False),
        },
    ),
    (vars(math), {name: _math(getattr(math, name), ufunc) for name, ufunc in _MATH_NAMES.items()}),
]


@contextmanager
def patched() -> Iterator[None]:
    with _lock:
        originals = [
            (module, {name: module[name] for name in new}) for module, new in _REPLACEMENTS
        ]
        try:
            _tracing_threads.append(threading.get_ident())
            for module, replacements in _REPLACEMENTS:
                module.update(replacements)
            yield
        finally:
            for module, functions in originals:
                module.update(functions)
            _tracing_threads.pop()
