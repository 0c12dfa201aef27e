"""Lets a model fill `np.zeros(3)` with its states and call `math.sin` on them.

Neither function has a hook for foreign arrays, so they are replaced while a model is traced.
Other threads, and NumPy's and SciPy's own code, keep getting what the originals give.

A model that fails so is traced again with wider patches, which cost more time: further array
makers, SciPy's objects, and in its own modules the imported names and some builtins.
"""

from __future__ import annotations

import bisect
import math
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from typing import Any

import numpy as np

from tablab.sim._errors import is_library
from tablab.sim._trace import build, scipy_forms
from tablab.sim._trace.array import (
    Traced,
    apply,
    as_int,
    holds_traced,
    is_complex,
    lift,
    new_array,
    python_number,
    traced,
    varies,
)
from tablab.sim._trace.complex_numbers import stand_in
from tablab.sim._trace.dispatch import FUNCTIONS, UFUNCS
from tablab.sim._trace.python_values import are_python_numbers

Namespace = dict[str, Any]
_Function = Callable[..., Any]

_MATH_NAMES = {
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "erf", "erfc")},
    **{name: name for name in ("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "hypot")},
    **{name: name for name in ("floor", "ceil", "trunc", "fmod", "fabs", "copysign")},
    **{name: name for name in ("radians", "degrees", "isnan", "isinf", "isfinite")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "pow": "power",
    "gamma": "gamma",
    "lgamma": "gammaln",
}

_lock = threading.RLock()
_tracing_threads: list[int] = []


def _called_by_model() -> bool:
    return threading.get_ident() in _tracing_threads and not is_library(sys._getframe(2))


def _creator(original: _Function, fill: float | None = None) -> _Function:
    def create(*args: Any, **options: Any) -> Any:
        result = original(*args, **options)
        if (
            type(result) is not np.ndarray
            or result.dtype.kind not in "fc"
            or not _called_by_model()
        ):
            return result
        if fill is None or result.dtype.kind == "c":
            return stand_in(result if fill is None else np.full_like(result, fill))
        return new_array(build.filled(result.shape, fill))

    return create


def _converter(original: _Function, copies: bool, sources: Any = list | tuple) -> _Function:
    """What is made from `sources` may be filled with states later, so it is traced too."""

    def convert(*args: Any, **options: Any) -> Any:
        if not args or not _called_by_model():
            return original(*args, **options)
        if not holds_traced(args[0]):
            result = original(*args, **options)
            is_new = isinstance(args[0], sources) and result.dtype.kind == "f"
            return new_array(build.known(result)) if is_new else result
        is_copy = options.get("copy", copies)
        if is_complex(args[0]):
            return stand_in(args[0]) if is_copy or isinstance(args[0], (list, tuple)) else args[0]
        is_kept = not is_copy and type(args[0]) is Traced and args[0].is_array
        array = args[0] if is_kept else new_array(lift(args[0]))
        array = array[(None,) * (options["ndmin"] - array.ndim)] if "ndmin" in options else array
        dtype = args[1] if len(args) > 1 else options.get("dtype")
        if dtype is not None and np.dtype(dtype) == object:
            dtype = float if array.node.is_int else None
        is_same = dtype is None or np.dtype(dtype) == array.dtype
        return array if is_same else array.astype(dtype)

    return convert


def _full(original: _Function) -> _Function:
    def full(shape: Any, fill_value: Any, dtype: Any = None, *args: Any, **options: Any) -> Any:
        if varies(fill_value):
            array = new_array(build.broadcast(lift(fill_value), np.broadcast_shapes(shape)))
            return array if dtype is None else array.astype(dtype, copy=False)
        result = original(shape, fill_value, dtype, *args, **options)
        is_traced = result.dtype.kind == "f" and _called_by_model()
        return new_array(lift(result)) if is_traced else result

    return full


def _math(original: _Function, name: str) -> _Function:
    def call(*args: Any) -> Any:
        if not varies(args):
            return original(*args)
        if name == "log" and len(args) == 2:
            return python_number(UFUNCS["log"](args[0]) / UFUNCS["log"](args[1]))
        if name == "hypot":
            return python_number(sum(arg**2 for arg in args) ** 0.5)
        result = UFUNCS[name](*args)
        is_int = name in ("floor", "ceil", "trunc")
        is_kept = result.node.is_bool
        return python_number(result if is_kept else Traced(build.retyped(result.node, is_int)))

    return call


def _type(value: object, *rest: Any) -> type:
    """In the model's module, `int` and `float` are ours too."""
    kind = value.__class__ if isinstance(value, Traced) else type(value, *rest)
    is_own = isinstance(value, Traced) and kind is np.float64 and are_python_numbers([value.node])
    return _Int if kind is int else _Float if kind is float or is_own else kind


def _for_traced(original: _Function, form: _Function) -> _Function:
    """NumPy does not look for foreign arrays inside a list, and SciPy does not look at all."""

    def call(*args: Any, **options: Any) -> Any:
        if not holds_traced(args):
            return original(*args, **options)
        return form(traced(args[0]), *args[1:], **options)

    return call


def _extreme(original: _Function, replaces: _Function) -> _Function:
    """Python's `min` or `max` as a choice, since each of their comparisons doubles the paths."""

    def choose(*args: Any, **options: Any) -> Any:
        items = args if len(args) != 1 else list(args[0])
        if options or not varies(items) or any(np.size(item) != 1 for item in items):
            return original(items, **options)
        return reduce(lambda best, item: apply("where", replaces(item, best), item, best), items)

    return choose


class _LikeBase(type):
    """Makes a class pass for the builtin one that it derives from."""

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.__bases__)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.__bases__)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.__base__

    __hash__ = type.__hash__


class _Float(float, metaclass=_LikeBase):
    """`float`, but `float(x)` lets a traced number pass."""

    dtype = np.dtype(float)

    def __new__(cls, value: Any = 0.0) -> Any:
        return python_number(apply("positive", value.item())) if varies(value) else float(value)


class _Int(int, metaclass=_LikeBase):
    dtype = np.dtype(int)

    def __new__(cls, value: Any = 0, *base: int) -> Any:
        return (
            python_number(as_int(apply("trunc", value.item())))
            if varies(value)
            else int(value, *base)
        )


def _bisect(original: _Function, side: str) -> _Function:
    def search(points: Any, x: object, *args: Any, **options: Any) -> Any:
        if args or options or not varies(x):
            return original(points, x, *args, **options)
        return python_number(FUNCTIONS["searchsorted"](points, x, side))

    return search


_USUAL: list[tuple[Namespace, dict[str, _Function]]] = [
    (
        vars(np),
        {
            "zeros": _creator(np.zeros, 0.0),
            "empty": _creator(np.empty, 0.0),
            "ones": _creator(np.ones, 1.0),
            "eye": _creator(np.eye),
            "full": _full(np.full),
            "array": _converter(np.array, copies=True),
            "asarray": _converter(np.asarray, copies=False),
        },
    ),
    (vars(math), {name: _math(getattr(math, name), ufunc) for name, ufunc in _MATH_NAMES.items()}),
]
_WIDER_CREATORS = ("zeros_like", "empty_like", "ones_like", "full_like", "identity", "diag", "copy")
_WIDER_CONVERTERS = ("asanyarray", "ascontiguousarray")
_OF_LISTS = ("mean", "sum", "cumsum", "diff", "any", "all", "count_nonzero")
_BUILTINS = {
    "min": _extreme(min, partial(apply, "less")),
    "max": _extreme(max, lambda item, best: apply("less", best, item)),
    "float": _Float,
    "int": _Int,
    "type": _type,
}


@contextmanager
def patched(namespaces: Collection[Namespace]) -> Iterator[None]:
    """`namespaces` are the globals of the modules that need the wider patches."""
    with _lock:
        patches = _wider(namespaces) if namespaces else _USUAL
        originals = [
            (space, {name: space[name] for name in new if name in space}) for space, new in patches
        ]
        try:
            _tracing_threads.append(threading.get_ident())
            for space, replacements in patches:
                space.update(replacements)
            with scipy_forms.patched_methods() if namespaces else nullcontext():
                yield
        finally:
            for (space, replacements), (_, before) in zip(patches, originals, strict=True):
                space.update(before)
                if len(before) < len(replacements):
                    for name in replacements.keys() - before.keys():
                        del space[name]
            _tracing_threads.pop()


def _wider(namespaces: Collection[Namespace]) -> list[tuple[Namespace, dict[str, _Function]]]:
    numpy = {name: _creator(getattr(np, name)) for name in _WIDER_CREATORS}
    numpy |= {name: _converter(getattr(np, name), False) for name in _WIDER_CONVERTERS}
    numpy["array"] = _converter(np.array, copies=True, sources=object)
    sides = {"bisect": "right", "bisect_right": "right", "bisect_left": "left"}
    searches = {name: _bisect(getattr(bisect, name), side) for name, side in sides.items()}
    patches = [*_USUAL, (vars(np), numpy), (vars(bisect), searches)]
    solvers = {name: FUNCTIONS[f"linalg.{name}"] for name in ("solve", "inv", "det")}
    for module, forms in (
        ("numpy", {name: FUNCTIONS[name] for name in _OF_LISTS}),
        ("numpy.linalg", solvers),
        ("scipy.linalg", solvers),
        ("scipy.signal", {"square": scipy_forms.square, "sawtooth": scipy_forms.sawtooth}),
    ):
        if module in sys.modules:
            space = vars(sys.modules[module])
            patches.append((space, {n: _for_traced(space[n], form) for n, form in forms.items()}))
    by_original = {id(space[name]): new[name] for space, new in patches for name in new}
    for space in namespaces:
        imported = {n: by_original[id(v)] for n, v in space.copy().items() if id(v) in by_original}
        patches.append((space, {n: v for n, v in _BUILTINS.items() if n not in space} | imported))
    return patches
