"""Joins NumPy's functions to their GPU forms, and runs NumPy itself where there is none."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tablab._algorithms.numpy_api.primitives import NoFormError as NoFormError
from tablab._engine import elementwise, fallback, views
from tablab._engine.dtypes import Values
from tablab.numpy import _types
from tablab.numpy._array import host_view, ndarray, upload
from tablab.numpy._types import HELD_AS

_Form = TypeVar("_Form", bound=Callable[..., Any])
_FORMS: dict[object, Callable[..., Any]] = {}


def implements(*functions: Any) -> Callable[[_Form], _Form]:
    """Register a form. NumPy takes any call with an argument that the form does not have."""

    def register(form: _Form) -> _Form:
        for function in functions:
            _FORMS[function] = _guarded(function, form)
        return form

    return register


def lookup(function: Any) -> Callable[..., Any]:
    """Our form of one of NumPy's functions, or else a stand-in that leaves it to NumPy."""
    if function not in _FORMS:
        _FORMS[function] = _named(functools.partial(on_host, function), function, function)
    return _FORMS[function]


def check_shapes(operands: Any) -> None:
    """Raises NumPy's error for shapes that do not broadcast, in place of the engine's."""
    np.broadcast_shapes(*(getattr(operand, "shape", ()) for operand in operands))


def check_writable(target: ndarray) -> None:
    if not target._writable:
        raise ValueError("assignment destination is read-only")


def deliver(result: ndarray, out: Any) -> Any:
    """Put a result in an `out` argument, which may be a NumPy array."""
    if isinstance(out, ndarray):
        out[...] = result
    else:
        np.copyto(out, host_view(result), casting="unsafe")
    return out


def on_host(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Run a NumPy function on downloads, upload its results, and copy back what it changed."""
    lent: dict[int, tuple[ndarray, Values, bytes | None]] = {}

    def lend(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(lend, value))
        if not isinstance(value, ndarray):
            return value
        if id(value) not in lent:
            memory = host_view(value)
            memory.flags.writeable = value._writable
            is_copy = value._array.layout.resident and value._writable
            lent[id(value)] = value, memory, memory.tobytes() if is_copy else None
        return lent[id(value)][1]

    def take_back(value: object) -> Any:
        if isinstance(value, (list, tuple)):
            return getattr(value, "_make", type(value))(map(take_back, value))
        if not isinstance(value, (np.ndarray, np.generic)) or value.dtype not in HELD_AS:
            return value
        is_writable = isinstance(value, np.ndarray)
        for original, memory, _ in lent.values():
            if value is memory:
                return original
            if isinstance(value, np.ndarray) and np.may_share_memory(value, memory):
                if value.dtype == memory.dtype and memory.strides == original.strides:
                    return _as_view(value, memory, original)
                # It can only be a copy, so a write must raise and not be lost.
                is_writable = False
        outs = kwargs.get("out")
        if any(value is out for out in (outs if isinstance(outs, tuple) else [outs])):
            return value
        array = upload(np.asarray(value, _types.resolve(value.dtype)))
        array._writable = is_writable
        return array

    # An array that `lend` cannot reach, as in a deque, would send the call back here for ever.
    undispatched = getattr(function, "_implementation", function)
    result = undispatched(*lend(args), **{name: lend(value) for name, value in kwargs.items()})
    for original, memory, before in lent.values():
        if before is not None and memory.tobytes() != before:
            elementwise.assign(original._array, upload(memory)._array)
    result = take_back(result)
    arrays = [original for original, _, _ in lent.values()]
    if any(array._array.layout.gpu for array in arrays):
        involved = [*arrays, result] if isinstance(result, ndarray) else arrays
        held = [array._array.layout.dtype for array in involved]
        fallback.note(f"numpy.{getattr(function, '__qualname__', function.__name__)}", *held)
    return result


def _as_view(values: Values, memory: Values, original: ndarray) -> ndarray:
    """The view of `original` that `values` is of its lent memory, so that writes reach it."""
    held, size = original._array, original.itemsize
    start, origin = (each.__array_interface__["data"][0] for each in (values, memory))
    strides = tuple(stride // size for stride in values.strides)
    view = views.restride(held, values.shape, strides, held.offset + (start - origin) // size)
    return ndarray(view, original.dtype, values.flags.writeable)


def _guarded(function: Callable[..., Any], form: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        options, out = kwargs, None
        if "out" in kwargs:
            options = dict(kwargs)
            out = options.pop("out")
        try:
            result = form(*args, **options)
        except (NoFormError, OverflowError):
            # A Python integer that does not fit is an error in only some of NumPy's functions.
            return on_host(function, *args, **kwargs)
        except TypeError:
            if _accepts(form, args, options):
                raise
            return on_host(function, *args, **kwargs)
        if out is None:
            return result
        if (out.shape, out.dtype) == (result.shape, result.dtype):
            return deliver(result, out)
        return on_host(function, *args, **kwargs)

    # A form that passes its arguments on has no signature of its own to show.
    passes_on = form.__code__.co_flags & inspect.CO_VARARGS
    return _named(call, function, function if passes_on else form)


def _accepts(form: Callable[..., Any], args: Any, kwargs: Any) -> bool:
    try:
        inspect.signature(form).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _named(call: Any, function: Callable[..., Any], signed: Any) -> Callable[..., Any]:
    call.__name__ = call.__qualname__ = getattr(function, "__name__", "function")
    call.__module__ = f"tablab.{getattr(function, '__module__', 'numpy')}"
    call.__doc__, call.__wrapped__ = function.__doc__, signed
    return call  # type: ignore[no-any-return]
