"""SciPy's `solve_ivp` and `odeint`, on our solvers."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tablab.sim import _methods, _scipy_jacobian, _tensors
from tablab.sim._errors import warn
from tablab.sim._model import Model
from tablab.sim._problem import SMALL_SYSTEM, Settings
from tablab.sim._scipy_result import DenseSolution, Result, result_of, result_without_steps
from tablab.sim._trace.array import Traced, python_number
from tablab.sim._trace.equations import Function, name_of
from tablab.sim._trace.node import Array

_SERVED_BY = {
    "RK23": "rk23",
    "RK45": "rk45",
    "DOP853": "tsit5",
    "Radau": "rosenbrock",
    "BDF": "rosenbrock",
    "LSODA": "tsit5",
}
_OPTIONS = {"rtol", "atol", "first_step", "max_step", "jac_sparsity", "lband", "uband", "jac"}
_NOT_NEEDED = {"min_step"}
_NUMBER = (float, int, complex)
_NEVER = 1e30
_LEAST_RTOL = 100 * 2.0**-52
_HIT_VALUES = 1 << 20
_ODEINT_TOLERANCE = 1.49012e-8


class _Call(Model):
    """A model with the settings that only SciPy's calls have."""

    def __init__(self, f: Function, extras: Mapping[str, Any], *args: Any, **options: Any) -> None:
        self._extras = extras
        super().__init__(f, *args, **options)

    def _read_settings(self, options: Mapping[str, Any]) -> Settings:
        settings = super()._read_settings(options)
        if not self._sweep.is_ensemble and settings.event_slots > 1:
            room = _HIT_VALUES // (self._y0.size * len(self._events))
            settings = replace(settings, event_slots=max(settings.event_slots, room))
        return replace(settings, counts_start=True, **self._extras)


def solve_ivp(
    fun: Function,
    t_span: Sequence[float],
    y0: ArrayLike,
    method: str | type = "RK45",
    t_eval: ArrayLike | None = None,
    dense_output: bool = False,
    events: Function | Sequence[Function] | None = None,
    vectorized: bool = False,
    args: Sequence[object] | None = None,
    *,
    sweep: Mapping[str, ArrayLike] | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    **options: Any,
) -> Result:
    """As `scipy.integrate.solve_ivp`, in float64 on the CPU.

    With `sweep`, `dtype` or `device`, precision and device are chosen as by `solve`. A sweep
    names parameters of `fun`, or "y0", and adds a first axis of members to the results.
    """
    name = method if isinstance(method, str) else method.__name__
    if name not in _SERVED_BY:
        raise ValueError(f"`method` must be one of {', '.join(_SERVED_BY)}, got {method!r}")
    if unknown := options.keys() - _OPTIONS - _NOT_NEEDED - {"tcrit"}:
        warn(f"These arguments have no effect: {', '.join(sorted(unknown))}")
    start, end = map(float, t_span)
    end = math.copysign(_NEVER, end) if math.isinf(end) else end
    state = _checked_state(y0, sweep)
    params, names = _named(fun, args, sweep or {})
    if t_eval is not None:
        t_eval = np.asarray(_tensors.as_numbers(t_eval), np.float64)
        if ((t_eval < min(start, end)) | (t_eval > max(start, end))).any():
            raise ValueError("Values in `t_eval` are not within `t_span`.")
    first_step = options.get("first_step")
    if first_step is not None and first_step > abs(end - start):
        raise ValueError("`first_step` exceeds bounds.")
    watched = [events] if callable(events) else list(events or ())
    if start == end or not state.size:
        times = np.array([start, end]) if t_eval is None else t_eval
        return result_without_steps(times, state, dense_output, None if events is None else watched)
    if dense_output and sweep:
        raise ValueError("a sweep has no dense_output; pass the times that you need as t_eval")

    is_like_scipy = not sweep and dtype is None and device is None
    has_tensors = bool(_tensors.found_in({"y0": y0, "params": params, "sweep": sweep}))
    ours = _SERVED_BY[name]
    extras: dict[str, Any] = {
        "keeps_steps": dense_output,
        "keeps_writes": name not in ("LSODA", "BDF"),
        "sparsity": _scipy_jacobian.sparsity(options, state.size),
    }
    if not sweep:
        extras["jacobian"] = _scipy_jacobian.jacobian(
            options, [*params.values()], state, name == "LSODA"
        )
    if name == "LSODA" and is_like_scipy:
        extras["when_stiff"] = _methods.find_method("rosenbrock")
    elif name == "LSODA":
        ours = "rosenbrock"
    if is_like_scipy and not has_tensors:
        # A trace pays only where it shows the sparsity of a large Jacobian.
        may_be_stiff = ours == "rosenbrock" or name == "LSODA"
        extras["prefers_plain"] = not may_be_stiff or state.size <= SMALL_SYSTEM
    stops = np.abs(np.ravel(options.get("tcrit", ())) - start)
    if len(stops := np.unique(stops[(stops > 0) & (stops < abs(end - start))])):
        extras["stops"] = tuple(stops.tolist())

    rtol = float(np.min(options.get("rtol", 1e-3)))
    if is_like_scipy and 0 <= rtol < _LEAST_RTOL:
        rtol = _LEAST_RTOL
        warn(f"At least one element of `rtol` is too small. It is now {rtol:.3g}.", UserWarning)
    # Our steps are longer than theirs, and so less accurate in between. And Radau's error is well
    # below its tolerance, the more so the tighter. Its users count on that.
    margin = 0.5 if ours == "rosenbrock" and is_like_scipy and rtol >= 1e-12 else 1.0
    margin *= min(rtol / 1e-3, 1) ** 0.125 if name == "Radau" and margin < 1 else 1.0

    bind = partial(_bound, names=names, swept=[key for key in sweep or () if key != "y0"])
    model = _Call(
        bind(fun, result="columns" if vectorized else "array"),
        extras,
        (start, end),
        y0,
        method=ours,
        dt=first_step,
        params=params,
        sweep=sweep,
        t_eval=t_eval,
        rtol=rtol * margin,
        atol=np.multiply(options.get("atol", 1e-6), margin),
        events=[bind(event) for event in watched],
        dtype=np.float64 if is_like_scipy else dtype,
        device=device or "auto",
        max_step=options.get("max_step"),
        max_steps=2**32 - 1 if is_like_scipy else None,
    )
    solution = model.solve()
    result = result_of(solution, _methods.find_method(ours), first_step is None, events is not None)
    if not sweep and not len(result.t) and result.success:
        result.update(t=[], y=[])
    if dense_output:
        result["sol"] = DenseSolution(solution)
    return result


def odeint(
    func: Function,
    y0: ArrayLike,
    t: ArrayLike,
    args: object = (),
    Dfun: Function | None = None,
    col_deriv: int = 0,
    full_output: int = 0,
    ml: int | None = None,
    mu: int | None = None,
    rtol: ArrayLike | None = None,
    atol: ArrayLike | None = None,
    tcrit: ArrayLike | None = None,
    h0: float = 0.0,
    hmax: float = 0.0,
    hmin: float = 0.0,
    ixpr: int = 0,
    mxstep: int = 0,
    mxhnil: int = 0,
    mxordn: int = 12,
    mxords: int = 5,
    printmessg: int = 0,
    tfirst: bool = False,
    *,
    sweep: Mapping[str, ArrayLike] | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Any:
    """As `scipy.integrate.odeint`: `func` takes `(y, t)`, and the result is (times, states).

    `sweep`, `dtype` and `device` are as in `solve_ivp`. After a failure the states are NaN.
    """
    times = np.asarray(_tensors.as_numbers(t), np.float64)
    in_float32 = np.dtype(dtype or (np.float32 if sweep or device else np.float64)) == np.float32
    result = solve_ivp(
        _as_in_odeint(func, tfirst),
        (times[0], times[-1]),
        y0 if _tensors.holds_tensor(y0) or y0 is None else np.atleast_1d(y0),
        "LSODA",
        times,
        bool(full_output) and not (sweep or dtype or device) and times[0] != times[-1],
        args=args if isinstance(args, tuple) else (args,),
        sweep=sweep,
        dtype=dtype,
        device=device,
        rtol=(1e-6 if in_float32 else _ODEINT_TOLERANCE) if rtol is None else rtol,
        atol=_ODEINT_TOLERANCE if atol is None else atol,
        first_step=min(abs(h0), abs(times[-1] - times[0])) or None,
        max_step=hmax or None,
        jac=Dfun and partial(_odeint_jacobian, _as_in_odeint(Dfun, tfirst), col_deriv),
        lband=ml,
        uband=mu,
        tcrit=() if tcrit is None else tcrit,
    )
    states = result.y.swapaxes(-1, -2)
    if missing := len(times) - states.shape[-2]:
        states = np.pad(_tensors.as_numbers(states), ((0, missing), (0, 0)), constant_values=np.nan)
    if isinstance(states, np.ndarray) and states.size:
        # The first row is as it was given, even if `func` has written to it.
        given = np.reshape((sweep or {}).get("y0", y0), (-1, states.shape[-1]))
        states[..., 0, :] = given
    if not full_output:
        return states
    message = "Integration successful." if result.success else result.message
    info = {"message": message, "nfe": np.array([result.nfev]), "nje": np.array([result.njev])}
    return states, info | (result.sol._progress_at(times[1:]) if result.sol else {})


def _checked_state(y0: ArrayLike | None, sweep: Mapping[str, Any] | None) -> Array:
    if y0 is None and sweep and "y0" in sweep:
        return np.atleast_1d(_tensors.as_numbers(sweep["y0"][0]))
    state = np.asarray(_tensors.as_numbers(y0))
    if state.ndim != 1:
        raise ValueError("`y0` must be 1-dimensional.")
    if not np.isfinite(state).all():
        raise ValueError("All components of the initial state `y0` must be finite.")
    return state


def _named(
    fun: Function, args: Sequence[object] | None, sweep: Mapping[str, object]
) -> tuple[dict[str, object], list[str]]:
    """`args` as parameters, less those that the sweep takes over, and the names of them all."""
    try:
        values = [] if args is None else [*args]
    except TypeError:
        raise TypeError(f"Supplied 'args' cannot be unpacked. Pass args=({args},)") from None
    own = list(inspect.signature(fun).parameters.values())[2:] if sweep else []
    names = [each.name for each in own if each.kind == each.POSITIONAL_OR_KEYWORD][: len(values)]
    names += [f"argument {i}" for i in range(len(names), len(values))]
    return {n: value for n, value in zip(names, values, strict=True) if n not in sweep}, names


def _bound(function: Function, names: list[str], swept: list[str], result: str = "") -> Function:
    """A function of `solve`'s kind, which passes `args` on by position."""
    keywords = [name for name in swept if name not in names]
    if not result and keywords:
        keywords = [name for name in keywords if name in inspect.signature(function).parameters]
    bound = partial(_call, function, names, keywords, result)
    own = {name: getattr(function, name, None) for name in ("terminal", "direction", "reset")}
    vars(bound).update({name: value for name, value in own.items() if value is not None})
    if own["reset"] is not None:
        vars(bound)["reset"] = _bound(own["reset"], names, swept)
    vars(bound)["__name__"] = name_of(function).strip("`")
    return bound


def _call(
    function: Function,
    names: list[str],
    keywords: list[str],
    result: str,
    t: float,
    y: Array,
    /,
    **params: object,
) -> object:
    state = y[:, None] if result == "columns" else y
    if keywords:
        function = partial(function, **{name: params[name] for name in keywords})
    value = function(t, state, *map(params.get, names))
    if result == "columns":
        return np.ravel(value) if hasattr(value, "shape") else [np.ravel(row)[0] for row in value]
    # SciPy spreads one number over all states.
    return value + 0 * y if result and isinstance(value, _NUMBER) else value


def _odeint_jacobian(function: Function, by_columns: int, *arguments: object) -> Array:
    matrix = np.asarray(function(*arguments))
    return matrix.T if by_columns else matrix


def _as_in_odeint(function: Function, tfirst: bool) -> Function:
    call = partial(_call_as_odeint, function, tfirst)
    vars(call).update(__wrapped__=function, __name__=name_of(function).strip("`"))
    return call


def _call_as_odeint(
    function: Function,
    tfirst: bool,
    t: float | Traced,
    y: Array,
    /,
    *args: object,
    **params: object,
) -> object:
    # Its time is Python's float, so `(t > 1) + (t > 2)` counts, where NumPy's truth values do not.
    t = python_number(t) if isinstance(t, Traced) else float(t)
    return function(t, y, *args, **params) if tfirst else function(y, t, *args, **params)
