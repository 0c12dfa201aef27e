"""The two ways to run a model: once, or again and again with its data kept on the GPU."""

from __future__ import annotations

import copy
import inspect
import secrets
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tablab.sim import _arguments, _calls, _tensors
from tablab.sim._audit import Series
from tablab.sim._device.ensemble import EnsembleRun
from tablab.sim._errors import report_float32
from tablab.sim._names import StateNames, check_names
from tablab.sim._pieces import Run
from tablab.sim._problem import SMALL_SYSTEM, Outcome, Problem, Settings, Sweep
from tablab.sim._progress import ProgressBar
from tablab.sim._repeat import Rerun
from tablab.sim._runner import HeadStart, Runner
from tablab.sim._solution import Details, Solution
from tablab.sim._trace.equations import Equations, Function
from tablab.sim._trace.node import Array
from tablab.sim._tracer import Tracer

if TYPE_CHECKING:
    from tablab.sim._fitting import Fit


class Options(TypedDict, total=False):
    """The keywords of `solve` and `Model`. docs/simulation.md describes each."""

    method: str | None
    dt: float | None
    params: Mapping[str, Any] | None
    sweep: Mapping[str, Any] | None
    t_eval: Any
    rtol: float | None
    atol: Any
    events: Function | Sequence[Function] | None
    dtype: Any
    device: str
    mass: ArrayLike | None
    delays: ArrayLike | None
    history: Callable[[float], ArrayLike] | None
    noise: Function | None
    seed: int | None
    names: Sequence[str] | str | None
    max_step: float | None
    max_steps: int | None
    max_events: int | None
    progress: bool
    client: Any


_DEFAULTS = dict.fromkeys(Options.__annotations__) | {"device": "auto", "progress": True}
_REPORTED = ("method", "device", "dtype", "dt", "rtol", "atol", "max_steps", "seed")
# A run can change these without checking and uploading the others again.
_CHEAP = frozenset({"params", "seed", "progress", "client"})
_KEPT_TRACERS = 4
_HINTS = {
    "args": 'pass params={"name": value}, or call sim.solve_ivp',
    "first_step": "pass dt",
    "dense_output": "pass the times that you need as t_eval, or call sim.solve_ivp",
    "jac": 'method="rosenbrock" derives the Jacobian from f',
    "vectorized": "leave it out",
}


def solve(f: Function, t_span: Any, y0: Any, **options: Unpack[Options]) -> Solution:
    """Solve dy/dt = f(t, y, **params) over `t_span`, starting from `y0`.

    `f` is written in NumPy syntax. It is traced and runs on the GPU, with the time loop inside
    the kernel. With a tensor in `y0`, `params` or `sweep`, `sol.y` is a tensor with gradients.

    method      "rk45", "tsit5" and "rosenbrock" (stiff) choose their steps. "euler", "heun",
                "rk4", "verlet" (symplectic) and "euler-maruyama" step by `dt`. The default is
                "rk4" when `dt` is given, else "rk45".
    dt          The step, of which only the last is shortened; for adaptive methods the first.
    params      Keyword arguments of `f`, shared by all members.
    sweep       Arrays of parameters, or of "y0", with an entry for each member of an ensemble.
    t_eval      The times to save. The default is every step, or for an adaptive ensemble or
                large system the two ends.
    rtol, atol  Tolerances of adaptive methods: 1e-3 and 1e-6 unless given.
    events      Functions g(t, y) with optional attributes `terminal`, `direction` and `reset`.
    dtype       "float32", or "float64", which runs on the CPU. The default is float32 unless
                its rounding spoils the run.
    device      "auto", "gpu" or "cpu".
    mass        A constant M for M dy/dt = f. Where it is singular, the equations are algebraic.
    delays, history   `f` also gets `past`, the state each delay ago. `history(t)` gives it
                before the start, where it is otherwise `y0`.
    noise, seed g(t, y) of the Ito equation dy = f dt + g dW, and the seed of W.
    names       Names of the states, when `f` does not unpack them.
    max_step, max_steps, max_events   Limits on a step's size, on steps and on recorded hits.
    progress    Whether a run of over a second shows a bar.
    client      A Dask client, whose workers share the sweep.
    """
    return _SingleCall(f, t_span, y0, **options).solve()


class Model:
    """A problem that keeps its compiled program, its sweep and its save times on the GPU.

    It takes the arguments of `solve`, and copies all arrays but those in `params`.
    """

    _solution_type = Solution
    # A tensor among these leaves the reading of all arguments to the run.
    _read_late: tuple[str, ...] = ("y0", "sweep")
    # Of the pieces that a live run makes with its own copy of the model.
    _series: Series | None = None
    # Of the last run, if the next will likely be the same.
    _rerun: Rerun | None = None

    def __init__(self, f: Function, t_span: Any, y0: Any, **options: Unpack[Options]) -> None:
        _arguments.check_function(f)
        self._f = f
        self._options: dict[str, Any] = {**_DEFAULTS, "t_span": None, "y0": None}
        # Copies share these, so a run with changed arguments finds its tracer and its fit again.
        self._tracers: deque[Tracer] = deque(maxlen=_KEPT_TRACERS)
        self._fits: dict[object, Fit] = {}
        self._is_read = False
        self._sweep: Sweep
        # The shared parameters that need gradients, and y0. They are treated as if swept.
        self._learned: dict[str, Array] = {}
        self._change({"t_span": t_span, "y0": y0, "sweep": None, **options})

    @property
    def params(self) -> dict[str, Any]:
        """The shared parameters. Changes to this dictionary apply to later runs."""
        params: dict[str, Any] = self._options["params"]
        return params

    def solve(self, **changes: Any) -> Solution:
        """Run, with any arguments changed for this run alone. `params` adds to the model's."""
        started = time.perf_counter()
        if self._rerun and not changes:
            if solution := self._rerun.solve(self._options, self._events, started):
                return solution
            self._rerun = None
        model = self._with(changes) if changes else self
        if tensors := _tensors.found_in(model._options):
            return _with_gradients()(model, tensors, changes, started)
        series = model._series or Series(is_single=True)
        problem, solution = model._run(started, not changes.get("params"), series)
        outcome, is_same = solution._outcome, not (changes or problem.system.noises)
        is_cleared = series.is_single and not series.is_doubtful
        if is_same and is_cleared and self._tracer.steady and isinstance(outcome, EnsembleRun):
            unread = self._solution(started, problem, outcome, None)
            self._rerun = Rerun(self._tracer, outcome.launch, unread)
        return solution

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_rerun": None, "_fits": {}}

    def _with(self, changes: dict[str, Any], learned: dict[str, Array] | None = None) -> Self:
        model = object.__new__(type(self))
        vars(model).update(vars(self), _learned=learned or {}, _rerun=None)
        model._change(changes)
        return model

    def start(self) -> Run:
        """A run at the start of `t_span`, which `advance` takes on piece by piece, without end."""
        return Run(self)

    def _default_of(self, name: str) -> float | None:
        """The value that a parameter has unless a run changes it."""
        parameter = inspect.signature(self._f).parameters.get(name)
        has_default = parameter is not None and parameter.default is not parameter.empty
        value: float | None = self.params.get(
            name, parameter.default if parameter and has_default else None
        )
        return value

    def _change(self, changes: dict[str, Any]) -> None:
        for name in changes.keys() - self._options.keys():
            hint = _HINTS.get(name, f"the options are {', '.join(_DEFAULTS)}")
            raise TypeError(f"there is no option {name!r}; {hint}")
        for name in ("params", "sweep"):
            if not isinstance(changes.get(name), (Mapping, type(None))):
                kind = type(changes[name]).__name__
                raise TypeError(f'{name} must be a dict, as in {{"rho": ...}}, not a {kind}')
        for name in () if "sweep" in changes else changes.get("params") or ():
            if name in (self._options["sweep"] or ()):
                raise ValueError(f"{name!r} is swept in this model, so params cannot set it")
        params = {**(self._options["params"] or {}), **(changes.get("params") or {})}
        options = self._options = {**self._options, **changes, "params": params}
        sweep = options["sweep"] or {}
        if "y0" in sweep and "y0" in changes and "sweep" not in changes:
            raise ValueError("y0 is swept in this model, so a new y0 would have no effect")
        # Tensors are read at each run, since an optimizer changes them in between.
        if any(kind in self._read_late for kind, _ in _tensors.found_in(options)):
            self._is_read = False
        elif not self._is_read or not changes.keys() <= _CHEAP:
            self._read(changes.keys() if self._is_read else options.keys())
            self._is_read = True

    def _read(self, changes: Collection[str]) -> None:
        options = self._options
        sweep = options["sweep"] or {}
        dtype = _arguments.read_dtype(options["dtype"])
        if options["y0"] is None and "y0" in sweep:
            options["y0"] = sweep["y0"][0]
        if "y0" in changes or "sweep" in changes:
            self._is_complex = np.iscomplexobj(sweep.get("y0", options["y0"]))
        self._count = len(np.atleast_1d(options["y0"]))
        check_names(options["names"], self._count)
        options.update(y0=_copied(options["y0"]), t_eval=copy.copy(options["t_eval"]))
        if self._is_complex:
            options = _arguments.in_real_numbers(options)
            sweep = options["sweep"]
        if "sweep" in changes:
            self._wide_sweep = _arguments.beyond_float32({f"sweep[{n!r}]": sweep[n] for n in sweep})
        too_wide = self._wide_sweep or _arguments.beyond_float32({"y0": options["y0"]})
        if too_wide and dtype == np.float32:
            dtype = _arguments.widen(too_wide, options)
        self._y0 = _arguments.read_state(options["y0"], dtype)
        if "sweep" in changes:
            self._sweep = _arguments.read_sweep(sweep, self._learned, self._y0.shape, dtype)
            self._whole_types = _arguments.whole_types(sweep)
            self._is_too_alike = _arguments.are_too_alike(self._sweep)
        may_widen = options["dtype"] is None and dtype == np.float32
        if self._is_too_alike and dtype == np.float32:
            report_float32(
                "float32 can hardly tell the members apart", may_widen, options["device"]
            )
            dtype = np.dtype(np.float64) if may_widen else dtype
        events = options["events"]
        self._events = [events] if callable(events) else list(events or ())
        self._settings = self._read_settings({**options, "dtype": dtype, "may_widen": may_widen})
        swept = {name: rows for name, rows in self._sweep.rows.items() if name != "y0"}
        is_light = not self._sweep.is_ensemble and self._y0.size <= SMALL_SYSTEM
        equations = Equations(
            self._f,
            options["noise"],
            self._events,
            self._y0.shape,
            swept,
            self._whole_types,
            delays=len(self._settings.delays),
            refuses_logs=is_light and options["device"] != "gpu" and not self._learned,
            is_complex=self._is_complex,
            write_time=None if self._settings.keeps_writes else self._settings.schedule.start,
        )
        known = [tracer for tracer in self._tracers if tracer.equations == equations]
        self._tracer = known[0] if known else self._new_tracer(equations)
        self._tracers.extend(() if known else [self._tracer])

    def _new_tracer(self, equations: Equations) -> Tracer:
        return Tracer(equations)

    def _read_settings(self, options: Mapping[str, Any]) -> Settings:
        return _arguments.read_settings(options, self._events, self._y0.shape, self._sweep)

    def _run(
        self,
        started: float,
        is_steady: bool,
        series: Series,
        must_trace: bool = False,
        head_start: HeadStart | None = None,
    ) -> tuple[Problem, Solution]:
        if tuple(map(_arguments.read_event, self._events)) != self._settings.events:
            self._change({"events": self._events})
        options, seed, key = self._options, None, [0, 0]
        if options["noise"] is not None:
            seed = secrets.randbits(63) if options["seed"] is None else options["seed"]
            key = np.random.SeedSequence(seed).generate_state(2).tolist()
        bar = ProgressBar(options["progress"])
        runner = Runner(
            self._tracer,
            self.params,
            self._y0,
            self._sweep,
            self._settings,
            (key[0], key[1]),
            options["client"],
            bar,
            series,
            must_trace,
            head_start,
        )
        try:
            problem, outcome = runner.run(self._tracer.steady if is_steady else None)
        finally:
            bar.close()
        solution = self._solution(started, problem, outcome, seed)
        outcome.when_known(solution._warn_of_failures)
        return problem, solution

    def _solution(
        self, started: float, problem: Problem, outcome: Outcome, seed: int | None
    ) -> Solution:
        options, settings = self._options, self._settings
        is_adaptive = settings.method.error is not None
        details = Details(
            method=settings.method.name,
            device=outcome.device,
            layout=outcome.layout,
            dtype="float32" if outcome.dtype.itemsize == 4 else "float64",
            dt=None if is_adaptive else settings.schedule.dt,
            last_dt=None if is_adaptive else settings.schedule.last_dt,
            rtol=settings.rtol if is_adaptive else None,
            atol=settings.atol.tolist() if is_adaptive else None,
            max_steps=settings.max_steps,
            seed=seed,
            seconds=time.perf_counter() - started,
            requested={name: options[name] for name in _REPORTED},
        )
        names = partial(StateNames, self._f, options["names"], self._count)
        params = dict(self.params)
        return self._solution_type(problem, outcome, details, params, names, self._is_complex)


class _SingleCall(Model):
    """A loop that calls `solve` with the tensors that it trains is a fit too."""

    _read_late = ("y0", "params", "sweep")

    def __init__(self, f: Function, t_span: Any, y0: Any, **options: Unpack[Options]) -> None:
        super().__init__(f, t_span, y0, **options)
        if not self._is_read:
            self._fits = _calls.fits_for(f, self._options)


@cache
def _with_gradients() -> Callable[..., Solution]:
    """Only a model with tensors needs the engine."""
    from tablab.sim._gradients import solve_with_gradients

    return solve_with_gradients


def _copied(y0: object) -> object:
    return None if y0 is None else np.array(y0)
