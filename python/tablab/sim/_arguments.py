"""Checks what the user asked for, before anything runs."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tablab.sim import _methods
from tablab.sim._errors import report_float32, warn
from tablab.sim._problem import SMALL_SYSTEM, UNRESOLVED, Entries, Event, Settings, Sweep
from tablab.sim._schedule import Schedule
from tablab.sim._trace.equations import Function, name_of
from tablab.sim._trace.node import Array, Shape

# Below these, an error estimate measures rounding.
_RTOL_FLOOR = {"float32": 1e-6, "float64": 1e-14}

_TIME_NAMES = ("t", "time")
_DEFAULT_MAX_STEPS = 100_000
_MOST_EVENT_SLOTS = 4096
_COMPARED_MEMBERS = 256
_EVENT_LOG_VALUES = 1 << 24


def check_function(f: Any) -> None:
    if not callable(f):
        raise TypeError(f"f must be a function of (t, y), got {f!r}")
    code = getattr(f, "__code__", None)
    names = list(code.co_varnames[inspect.ismethod(f) : code.co_argcount]) if code else []
    if len(names) > 1 and names[1] in _TIME_NAMES and names[0] not in _TIME_NAMES:
        warn(
            f"{name_of(f)} takes ({names[0]}, {names[1]}), as for SciPy's odeint, but here the "
            "time comes first. Swap its first two arguments."
        )


def read_dtype(dtype: Any) -> np.dtype[Any]:
    found: np.dtype[Any] = np.dtype(np.float32 if dtype is None else dtype)
    if found.char not in "fd":
        raise ValueError(f"dtype must be float32 or float64, got {found}")
    return found


def beyond_float32(arrays: Mapping[str, object]) -> str | None:
    """The name of the first array that float32 would make infinite, or all zero."""
    limits = np.finfo(np.float32)
    for name, values in arrays.items():
        array = np.asarray(values)
        if array.dtype == np.float64 and array.size:
            largest = max(array.max(), -array.min())
            if 0 < largest < limits.tiny or limits.max < largest < math.inf:
                return name
    return None


def widen(name: str, options: Mapping[str, object]) -> np.dtype[np.float64]:
    problem = f"{name} is beyond the range of float32"
    if options["device"] == "gpu" or options["dtype"] is not None:
        raise ValueError(f'{problem}. Change the units, or pass dtype="float64".')
    report_float32(problem, True, options["device"])
    return np.dtype(np.float64)


def are_too_alike(sweep: Sweep) -> bool:
    """Whether float32 would merge many of the members, or blur all that tells them apart."""
    if sweep.table.dtype == np.float32 or sweep.members == 1:
        return False
    sample = sweep.table[:, :: -(-sweep.members // _COMPARED_MEMBERS)]
    if not np.isfinite(sample).all():
        sample = np.nan_to_num(sample, posinf=0, neginf=0)
    # Differences that are finer still are float64's own rounding.
    fine, coarse = (_distinct(sample.view(np.uint64) + (1 << n - 1) >> n) for n in (6, 29))
    is_blurred = (np.ptp(sample, 1) <= UNRESOLVED * abs(sample[:, 0])).all()
    return fine > 1 and bool(is_blurred or 4 * coarse <= 3 * fine)


def _distinct(columns: Array) -> int:
    weights = np.cumprod(np.full((len(columns), 1), 0x9E3779B97F4A7C15, np.uint64), 0)
    return len(set((columns * weights).sum(0).tolist()))


def _exact_type(arrays: Iterable[Array], dtype: np.dtype[Any]) -> np.dtype[Any]:
    is_narrow = all(np.can_cast(each.dtype, np.float32) for each in arrays)
    return dtype if is_narrow else np.dtype(np.float64)


def read_state(y0: Any, dtype: np.dtype[Any]) -> Array:
    if y0 is None:
        raise TypeError('y0 can be None only when sweep has a "y0"')
    state = np.atleast_1d(_numbers(y0, "y0"))
    state = state.astype(_exact_type([state], dtype))
    if not state.size:
        raise ValueError("y0 is empty")
    _require_finite(state, "y0")
    return state


def in_real_numbers(options: Mapping[str, Any]) -> dict[str, Any]:
    """For a complex state: the same options, with a new first axis for its two parts."""
    is_partitioned = str(options["method"]).lower() in _methods.PARTITIONED
    if is_partitioned or any(options[name] is not None for name in ("noise", "mass", "delays")):
        raise ValueError("complex states cannot have noise, mass, delays or a symplectic method")
    y0, sweep = np.atleast_1d(options["y0"]), dict(options["sweep"] or {})
    if "y0" in sweep:
        starts = np.asarray(sweep["y0"])
        starts = starts[:, None] if starts.ndim == 1 else starts
        sweep["y0"] = np.stack([starts.real, starts.imag], 1)
    atol = [options["atol"]] * 2 if np.ndim(options["atol"]) else options["atol"]
    return {**options, "y0": np.stack([y0.real, y0.imag]), "sweep": sweep, "atol": atol}


def read_sweep(
    sweep: Mapping[str, Any], shared: Mapping[str, Array], shape: Shape, dtype: np.dtype[Any]
) -> Sweep:
    """The `shared` values get rows too, which are the same for all members."""
    arrays = {name: _numbers(values, f"sweep[{name!r}]") for name, values in sweep.items()}
    lengths = {name: len(values) if values.ndim else 0 for name, values in arrays.items()}
    members = min(lengths.values(), default=1)
    if not members or members != max(lengths.values(), default=1):
        raise ValueError(
            f"a sweep has one entry for each member in every array, but the lengths are {lengths}. "
            "For all combinations, pass the flattened arrays of np.meshgrid."
        )
    arrays |= {name: np.broadcast_to(each, (members, *each.shape)) for name, each in shared.items()}
    height = sum(values.size for values in arrays.values()) // members
    table = np.empty((height, members), _exact_type(arrays.values(), dtype))
    rows: dict[str, tuple[int, Shape]] = {}
    row = 0
    for name, values in arrays.items():
        size = values.size // members
        rows[name] = (row, values.shape[1:])
        table[row : row + size] = values.reshape(members, size).T
        if name == "y0":
            if (values.shape[1:] or (1,)) != shape:
                raise ValueError(f'sweep["y0"] needs shape {(members, *shape)}, got {values.shape}')
            _require_finite(table[row : row + size].T, 'sweep["y0"]')
        row += size
    return Sweep(table, rows, is_ensemble=bool(sweep))


def whole_types(sweep: Mapping[str, Any]) -> dict[str, type]:
    """Of the swept parameters that are no floats. Python's own truth values add up as integers."""
    found: dict[str, type] = {}
    for name, values in sweep.items():
        if (kind := np.asarray(values).dtype.kind) in "biu":
            found[name] = bool if kind == "b" and type(next(iter(values))) is not bool else int
    return found


def read_settings(
    options: Mapping[str, Any], events: Sequence[Function], shape: Shape, sweep: Sweep
) -> Settings:
    dtype, device, dt = read_dtype(options["dtype"]), options["device"], options["dt"]
    if device not in ("auto", "gpu", "cpu"):
        raise ValueError(f'device must be "auto", "gpu" or "cpu", got {device!r}')
    if device == "gpu" and dtype == np.float64:
        raise ValueError('WebGPU has no float64: use device="cpu", or dtype="float32"')
    dt = None if dt is None else _positive(dt, "dt")
    size = math.prod(shape)
    mass = None if options["mass"] is None else _read_mass(options["mass"], shape)
    name = options["method"] or ("rosenbrock" if mass else None)
    method = read_method(name, dt, options["noise"] is not None, shape)
    if mass and not method.rosenbrock:
        raise ValueError(f'a mass matrix needs method="rosenbrock", not {method.name!r}')
    is_adaptive = method.error is not None
    schedule = Schedule(
        options["t_span"],
        None if is_adaptive else dt,
        options["t_eval"],
        saves_each_step=not sweep.is_ensemble and size <= SMALL_SYSTEM,
    )
    if options["noise"] is not None and schedule.direction < 0:
        raise ValueError("an equation with noise cannot run backward in time")
    if not is_adaptive:
        for name in ("rtol", "atol", "max_step"):
            if options[name] is not None:
                warn(f"{name} has no effect on {method.name}, which steps by dt")
    max_steps = _count(options["max_steps"], "max_steps", _DEFAULT_MAX_STEPS)
    if options["max_steps"] is not None and schedule.steps > max_steps:
        raise ValueError(f"dt={dt} takes {schedule.steps} steps, but max_steps is {max_steps}")
    max_step = math.inf if options["max_step"] is None else options["max_step"]
    delays = _read_delays(options, schedule)
    kinds = tuple(read_event(event) for event in events)
    slots = _count(options["max_events"], "max_events", _event_slots(kinds, sweep.members, size))
    return Settings(
        method=method,
        schedule=schedule,
        dtype=dtype,
        device=device,
        first_step=dt or 0.0,
        max_step=_positive(min(max_step, schedule.span, *delays), "max_step"),
        max_steps=max_steps,
        rtol=_read_rtol(options["rtol"], dtype),
        atol=_read_atol(options["atol"], shape),
        events=kinds,
        event_slots=slots,
        mass=mass,
        delays=delays,
        history=options["history"],
        may_widen=options["may_widen"],
        stops=_echoes(delays, schedule.span) if is_adaptive else (),
    )


def read_matrix(matrix: Any, size: int, name: str) -> Entries:
    """From an array or from any of SciPy's sparse matrices."""
    is_sparse = hasattr(matrix, "tocoo")
    matrix = matrix.tocsr().tocoo() if is_sparse else _numbers(matrix, name)
    if matrix.shape != (size, size):
        raise ValueError(f"{name} must have shape {(size, size)}, got {matrix.shape}")
    rows, columns = matrix.nonzero()
    values = matrix.data[matrix.data != 0] if is_sparse else matrix[rows, columns]
    return Entries(rows.astype(np.intp), columns.astype(np.intp), values.astype(np.float64))


def _read_mass(mass: Any, shape: Shape) -> Entries:
    if np.shape(mass) == shape:
        diagonal = _numbers(mass, "mass").ravel().astype(np.float64)
        places = np.flatnonzero(diagonal)
        entries = Entries(places, places, diagonal[places])
    else:
        entries = read_matrix(mass, math.prod(shape), "mass, unless it has the shape of y0,")
    if not np.isfinite(entries.values).all():
        raise ValueError("mass must be finite")
    return entries


def _read_delays(options: Mapping[str, Any], schedule: Schedule) -> tuple[float, ...]:
    history = options["history"]
    if options["delays"] is None:
        if history is not None:
            raise ValueError("history has no effect without delays")
        return ()
    delays = tuple(_positive(delay, "a delay") for delay in np.ravel(options["delays"]).tolist())
    if history is not None and not callable(history):
        raise TypeError(f"history must be a function of t, got {history!r}")
    if schedule.direction < 0:
        raise ValueError("an equation with delays cannot run backward in time")
    if not delays or schedule.dt > min(delays):
        raise ValueError(f"there must be delays, and none shorter than dt, got {delays}")
    return delays


def _echoes(delays: tuple[float, ...], span: float) -> tuple[float, ...]:
    """The kink at the start comes back after each delay, one derivative smoother each time."""
    orders = range(1, 5 if len(delays) < 8 else 2)
    sums = {
        sum(each) for n in orders for each in itertools.combinations_with_replacement(delays, n)
    }
    return tuple(sorted(total for total in sums if total < span))


def read_method(name: Any, dt: float | None, has_noise: bool, shape: Shape) -> _methods.Method:
    default = "euler-maruyama" if has_noise else "rk45" if dt is None else "rk4"
    method = _methods.find_method(default if name is None else name)
    if has_noise != (method is _methods.EULER_MARUYAMA):
        raise ValueError('method="euler-maruyama" and noise=g(t, y) must be given together')
    if method.error is None and dt is None:
        raise ValueError(f"{method.name} takes fixed steps, so it needs dt")
    if len(method.tables) == 2 and shape[0] % 2:
        raise ValueError(
            f"{method.name} needs y0 to hold positions and then as many velocities, "
            f"but its shape is {shape}"
        )
    return method


def read_event(event: Function) -> Event:
    if not callable(event):
        raise TypeError(f"an event must be a function of (t, y), got {event!r}")
    terminal = getattr(event, "terminal", None) or 0
    if terminal < 0 or terminal != int(terminal):
        raise ValueError(f"The `terminal` attribute of {name_of(event)} must be a bool or a count")
    return Event(int(np.sign(getattr(event, "direction", 0))), int(terminal))


def _event_slots(events: Sequence[Event], members: int, size: int) -> int:
    needed = max((event.terminal or _MOST_EVENT_SLOTS for event in events), default=0)
    affordable = _EVENT_LOG_VALUES // (members * (size + 2) * (len(events) or 1))
    return min(needed, max(affordable, 1))


def _read_rtol(rtol: Any, dtype: np.dtype[Any]) -> float:
    if rtol is None:
        return 1e-3
    if _numbers(rtol, "rtol").ndim or not 0 <= rtol < math.inf:
        raise ValueError(f"rtol must be one number that is not negative, got {rtol!r}")
    floor = _RTOL_FLOOR[dtype.name]
    if rtol < floor:
        remedy = ' Pass dtype="float64" for more.' if dtype == np.float32 else ""
        warn(f"rtol={rtol:g} is beyond {dtype.name}; using rtol={floor:g}.{remedy}")
    return max(float(rtol), floor)


def _read_atol(atol: Any, shape: Shape) -> Array:
    values = _numbers(1e-6 if atol is None else atol, "atol").astype(np.float64)
    if values.shape not in ((), shape) or not (values >= 0).all():
        raise ValueError(f"atol must be one number or an array of shape {shape}, and not negative")
    return values


def _numbers(values: Any, name: str) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got {array.dtype}")
    return array


def _require_finite(values: Array, name: str) -> None:
    if not np.isfinite(values).all():
        index = np.argwhere(~np.isfinite(values))[0].tolist()
        raise ValueError(
            f"{name}{index} is {values[tuple(index)]} in {values.dtype}; "
            "an initial state must be finite"
        )


def _positive(value: Any, name: str) -> float:
    if _numbers(value, name).ndim:
        raise TypeError(f"{name} must be one number, got {value!r}")
    if not 0 < value < math.inf:
        hint = " To go backward, reverse t_span." if value < 0 else ""
        raise ValueError(f"{name} must be positive and finite, got {value!r}.{hint}")
    return float(value)


def _count(value: Any, name: str, default: int) -> int:
    if value is None:
        return default
    if not 1 <= value < 2**32 or value != int(value):
        raise ValueError(f"{name} must be a whole number from 1 to 2**32 - 1, got {value!r}")
    return int(value)
