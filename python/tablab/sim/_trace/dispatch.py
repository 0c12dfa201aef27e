"""Joins NumPy's functions and ufuncs to their forms for traced arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tablab._algorithms import numpy_api
from tablab._algorithms.numpy_api.primitives import Forms, NoFormError
from tablab.sim._errors import refusal
from tablab.sim._trace import aliases, complex_numbers, functions, linear_algebra, reductions
from tablab.sim._trace import labels as labels
from tablab.sim._trace import lookups as lookups
from tablab.sim._trace.array import (
    VARYING,
    Traced,
    apply,
    concrete,
    has_labels,
    holds_traced,
    is_complex,
    new_array,
    traced,
    varies,
)
from tablab.sim._trace.primitives import TRACED
from tablab.sim._trace.ufuncs import UFUNCS as UFUNCS

# By their paths below `numpy`.
FUNCTIONS: Forms = {
    **{name: partial(form, TRACED) for name, form in numpy_api.FUNCTIONS.items()},
    **functions.FUNCTIONS,
    **linear_algebra.FUNCTIONS,
    **lookups.FUNCTIONS,
    **reductions.FUNCTIONS,
}
# NumPy's own forms of these take more arguments, or less time, so they serve where nothing varies.
_LEFT_TO_NUMPY = {
    *("block", "insert", "fill_diagonal", "meshgrid", "fft.fftshift", "fft.ifftshift"),
    *("piecewise", "nan_to_num", "isclose", "searchsorted", "digitize", "argmin", "argmax"),
    *("trapezoid", "average", "convolve", "correlate", "bincount", "cumprod", "count_nonzero"),
    *("ptp", "tensordot", "inner", "kron", "vdot"),
    *(name for name in FUNCTIONS if name.startswith(("nan", "linalg.")) and name != "linalg.norm"),
}
# Where a result has no axes, these give a view or a new array, and all others a scalar.
_VIEWS = frozenset({"reshape", "squeeze", "transpose", "swapaxes", "moveaxis", "real"})
_MAKERS = {"where", "select", "piecewise", "copy", "tensordot"}
_MAKERS |= {f"{kind}_like" for kind in ("zeros", "ones", "empty", "full")}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any]) -> Any:
    name = ufunc.__name__
    label = name if method == "__call__" else f"{name}.{method}"
    if is_complex(inputs):
        return complex_numbers.call_ufunc(f"{name}.{method}" if options else label, *inputs)
    if method != "at" and any(map(has_labels, inputs)):
        return labels.combine(lambda *values: call_ufunc(ufunc, method, values, options), *inputs)
    (out,) = options.pop("out", (None,))
    if out is not None and not isinstance(out, Traced) and varies(inputs):
        raise refusal(
            f"This changes a real NumPy array in place, by {VARYING}.",
            "Write `a = a + b` for `a += b`.",
        )
    is_traced = name in UFUNCS and varies((*inputs, options.get("where")))
    is_masked = method == "__call__" and list(options) == ["where"] and out is not None
    if is_traced and method == "__call__" and not options:
        result = UFUNCS[name](*inputs)
    elif is_masked and (is_traced or (name in UFUNCS and isinstance(out, Traced))):
        result = apply("where", options["where"], UFUNCS[name](*inputs), out)
    elif is_traced and method == "outer" and not options:
        a, b = map(traced, inputs)
        result = UFUNCS[name](a[(..., *[None] * b.ndim)], b)
    elif is_traced and method == "at" and name in ("add", "subtract"):
        return reductions.add_at(inputs[0], inputs[1], UFUNCS[name](0, inputs[2]))
    elif method == "reduce" and name in _REDUCTIONS:
        result = FUNCTIONS[_REDUCTIONS[name]](*inputs, **{"axis": 0, **options})
    else:
        result = _on_known(label, getattr(ufunc, method), inputs, options)
    return _delivered(result, out)


def call_function(function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    if is_complex(args):
        return complex_numbers.call_function(name, FUNCTIONS, args, options)
    if name == "clip" and any(map(has_labels, args)):
        return labels.combine(lambda *values: call_function(function, values, options), *args)
    is_left = name in _LEFT_TO_NUMPY and not varies((args, [*options.values()]))
    out = options.get("out")
    if name in FUNCTIONS and not is_left and (out is None or isinstance(out, Traced)):
        others = {key: value for key, value in options.items() if key != "out"}
        try:
            return _delivered(call_form(name, *args, **others), out)
        except NoFormError:
            return _on_known(function.__name__, function, args, options, " with these arguments")
    return _on_known(function.__name__, function, args, options)


def call_form(name: str, /, *args: object, **options: object) -> Any:
    result = FUNCTIONS[name](*args, **options)
    if type(result) is not Traced or result.shape or name in _VIEWS:
        return result
    return new_array(result.node) if name in _MAKERS else Traced(result.node)


def _delivered(result: object, out: Any) -> Any:
    if out is None:
        return result
    out[...] = result
    return out


def _on_known(
    name: str, function: Callable[..., Any], args: Any, options: dict[str, Any], detail: str = ""
) -> Any:
    """Any NumPy function works on values that are the same at every step."""
    if varies(args) or varies(list(options.values())) or holds_traced(options.get("out")):
        detail = detail or (f" with `{'`, `'.join(options)}`" if options else "")
        raise refusal(
            f"`{name}`{detail} is not supported on {VARYING}.",
            "Write it with arithmetic, slices, `np.where` and the elementwise functions.",
        )
    copies = concrete(args)
    result = function(*copies, **{key: concrete(value) for key, value in options.items()})
    # Some work in place, as np.fill_diagonal does.
    for arg, copy in zip(args, copies, strict=True):
        if isinstance(arg, Traced) and not np.array_equal(concrete(arg), copy, equal_nan=True):
            arg[...] = copy
        for each in result if isinstance(result, (list, tuple)) else [result]:
            is_real = isinstance(arg, Traced) and type(each) is np.ndarray
            if is_real and np.may_share_memory(each, copy):
                aliases.lend(arg.base, each)
    return result
