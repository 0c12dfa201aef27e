"""A `Model` whose first state follows its parameters, and whose defaults are the experiment's."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tablab.sim import _arguments, _tensors
from tablab.sim._model import Model
from tablab.sim._modelica import instances, terms
from tablab.sim._modelica.evaluate import numbers_of
from tablab.sim._modelica.solution import ModelicaSolution
from tablab.sim._modelica.source import Source
from tablab.sim._modelica.start import Start
from tablab.sim._modelica.syntax import at_line
from tablab.sim._modelica.system import Params
from tablab.sim._pieces import Run
from tablab.sim._problem import Outcome, Problem
from tablab.sim._solution import Solution
from tablab.sim._trace import build
from tablab.sim._trace.equations import Equations
from tablab.sim._trace.node import Array, Node
from tablab.sim._tracer import SealedTracer, Tracer

_INTERVALS = 500
_TOLERANCE = 1e-6
# Without an Interval, fewer times are saved if they would take more numbers than this.
_MOST_SAVED = 1 << 24


class ModelicaModel(Model):
    _solution_type = ModelicaSolution

    def __init__(self, source: Source, options: Mapping[str, Any]) -> None:
        _check_options(options)
        self._source, self._system = source, source.compile()
        system = self._system
        with source.quoting():
            self._start = Start(system)
            self._nominal = self._start.nominal()
            self._experiment = self._read_experiment()
        f, self._whens = system.functions()
        begin = self._experiment.get("StartTime", 0.0)
        span = (begin, self._experiment.get("StopTime", begin + 1))
        params = {
            **self._plain_parameters(options.get("sweep") or {}),
            **(options.get("params") or {}),
        }
        chosen = {
            "t_span": span,
            **options,
            "params": params,
            "events": options.get("events"),
            "mass": system.mass,
        }
        # What the user has said, as against our defaults and the first states that we work out.
        self._chosen: dict[str, Any] = {}
        self._start_key: object = None
        self._span = float(np.ptp(chosen["t_span"]))
        self._check(params, chosen.get("sweep") or {})
        self._has_own_start = "y0" in chosen or "y0" in (chosen.get("sweep") or ())
        self._own_sweep = dict(chosen.get("sweep") or {})
        if not self._has_own_start:
            self._start_key = self._key(chosen["t_span"], params)
            chosen |= self._first_states(chosen["t_span"], params, self._own_sweep)
        super().__init__(f, chosen.pop("t_span"), chosen.pop("y0", None), **chosen)

    def _read_experiment(self) -> dict[str, float]:
        """The settings that the language defines. Others are hints to particular tools."""
        expressions, found = self._system.expressions, {}
        for owner in expressions.top.classes:
            for each in owner.experiment:
                if each.value and each.path[0] in (
                    "StartTime",
                    "StopTime",
                    "Interval",
                    "Tolerance",
                ):
                    with at_line(each.line):
                        value = expressions.value(
                            each.value, instances.Scope(expressions.top, owner), {}
                        )
                        found[each.path[0]] = terms.uniform(expressions.fixed(value.term))
        return found

    def _plain_parameters(self, sweep: Params) -> dict[str, object]:
        """Those that can change and follow no other."""
        expressions = self._system.expressions
        return {
            name: self._default_of(name, {})
            for name, variable in self._system.variables.items()
            if name not in sweep and self._is_free(name) and variable not in expressions.structural
            if not terms.reads(*(step.value for step in expressions.definition(variable)))
        }

    def _is_free(self, name: str) -> bool:
        variable = self._system.variables.get(name)
        if variable is None or variable.role not in ("parameter", "input"):
            return False
        return not self._system.expressions.declared[variable].setting.is_final

    def _default_of(self, name: str, params: Params | None = None) -> Any:
        self._check_name(name)
        variable = self._system.variables[name]
        values = self._system.blank(build.known(0.0), self.params if params is None else params)
        found = numbers_of(values.of(variable))
        kind = {"Real": float, "Integer": int, "Boolean": bool}[variable.type_name]
        return found if found.ndim else kind(found)

    def _check_name(self, name: str) -> None:
        if not self._is_free(name):
            free = [each for each in self._system.variables if self._is_free(each)]
            close = ", ".join(difflib.get_close_matches(name, free, 8, 0)) or "none"
            raise TypeError(f"the model has no parameter or input {name!r} to set; it has {close}")

    def _check(self, params: Params, sweep: Params) -> None:
        expressions = self._system.expressions
        if "y0" in self._system.variables and np.ndim(sweep.get("y0")) == 1:  # type: ignore[arg-type]
            raise ValueError('sweep["y0"] means the whole first state: rename the parameter y0')
        for name in (*params, *(sweep.keys() - {"y0"})):
            self._check_name(name)
            if (variable := self._system.variables[name]) in expressions.structural:
                built = numbers_of(expressions.values.of(variable))
                if name in sweep or np.any(built != params[name]):
                    raise ValueError(
                        f"{name} decides the model's sizes or equations, so it can be set only "
                        "in from_modelica(params=...)"
                    )

    def _key(self, t_span: ArrayLike, params: Params) -> object:
        """Equal for runs that have the same first state."""
        inputs = sorted(self._start.inputs & params.keys())
        self._refuse_tensors({name: params[name] for name in inputs})
        return np.ravel(t_span)[0], [(n, np.asarray(params[n], float).tobytes()) for n in inputs]

    def _refuse_tensors(self, inputs: Params) -> None:
        for name in filter(lambda name: _tensors.holds_tensor(inputs[name]), inputs):
            raise TypeError(f"{name} moves the first state: for its gradient, pass y0 as a tensor")

    def _first_states(self, t_span: ArrayLike, params: Params, sweep: Params) -> dict[str, object]:
        swept = {name: sweep[name] for name in self._start.inputs & sweep.keys()}
        self._refuse_tensors(swept)
        _arguments.read_sweep(swept, {}, (), np.dtype(float))
        numbers = {name: _tensors.as_numbers(value) for name, value in params.items()}
        with self._source.quoting():
            states = self._start.states(float(np.ravel(t_span)[0]), numbers, _members_last(swept))
        if swept:
            return {"y0": None, "sweep": {**sweep, "y0": np.moveaxis(states, -1, 0)}}
        return {"y0": states[..., 0], "sweep": sweep}

    def _with_start(self, changes: dict[str, Any]) -> dict[str, Any]:
        _check_options(changes)
        params = {**self.params, **(changes.get("params") or {})}
        sweep = changes.get("sweep", self._own_sweep) or {}
        self._check(params, sweep)
        for name in () if "sweep" in changes else sweep.keys() & (changes.get("params") or ()):
            raise ValueError(f"{name!r} is swept in this model, so params cannot set it")
        if self._has_own_start or "y0" in changes or "y0" in sweep:
            return changes
        t_span = changes.get("t_span", self._options["t_span"])
        if "sweep" not in changes and self._key(t_span, params) == self._start_key:
            return changes
        self._key(t_span, params)
        return changes | self._first_states(t_span, params, sweep)

    def solve(self, **changes: Any) -> Solution:
        """Run, with any arguments changed for this run alone. `params` adds to the model's."""
        return super().solve(**self._with_start(changes))

    def _solution(
        self, started: float, problem: Problem, outcome: Outcome, seed: int | None
    ) -> Solution:
        solution = super()._solution(started, problem, outcome, seed)
        vars(solution).update(_source=self._source, _system=self._system)
        if lines := sorted({each.line for each in self._system.flat.asserts}):
            solution._dead_end = f"fails the assert of line {' or '.join(map(str, lines))}"
        return solution

    def start(self) -> Run:
        """A run at the start of `t_span`, which `advance` takes on piece by piece, without end."""
        changes = self._with_start({})
        return _Run(self._with(changes) if changes else self)

    def _change(self, changes: dict[str, Any]) -> None:
        chosen = self._chosen = self._chosen | changes
        if changes.keys() & {"t_span", "dt", "method", "sweep", "rtol"}:
            changes = {n: v for n, v in self._defaults().items() if n not in chosen} | changes
        if "events" in changes:
            own = [changes["events"]] if callable(changes["events"]) else changes["events"] or ()
            changes = changes | {
                "events": [*self._whens, *(e for e in own if e not in self._whens)]
            }
        super()._change(changes)

    def _new_tracer(self, equations: Equations) -> Tracer:
        is_sealed = equations.noise is None and equations.events == self._whens
        return SealedTracer(equations) if is_sealed else Tracer(equations)

    def _defaults(self) -> dict[str, object]:
        chosen, experiment = self._chosen, self._experiment
        begin, end = map(float, chosen["t_span"])
        members = max(map(len, (chosen.get("sweep") or {}).values()), default=1)
        count = max(1, min(_INTERVALS, _MOST_SAVED // (members * self._system.layout.size)))
        times = np.linspace(begin, end, count + 1)
        if (interval := experiment.get("Interval", 0)) > 0 and "t_eval" not in chosen:
            if (count := math.ceil(abs(end - begin) / interval - 1e-9)) > _MOST_SAVED:
                raise ValueError(f"an Interval of {interval:g} saves {count:,} times: pass t_eval")
            times = np.append(begin + math.copysign(interval, end - begin) * np.arange(count), end)
        method = chosen.get("method") or ("rosenbrock" if self._system.implicit else None)
        is_noisy, shape = chosen.get("noise") is not None, self._system.layout.shape
        if _arguments.read_method(method, chosen.get("dt"), is_noisy, shape).error is None:
            return {"t_eval": times, "rtol": None, "atol": None, "max_step": None}
        longest = max(self._span, abs(end - begin)) / _INTERVALS
        tolerance = chosen.get("rtol") or experiment.get("Tolerance", _TOLERANCE)
        return {
            "t_eval": times,
            "rtol": tolerance,
            "atol": tolerance if self._nominal is None else tolerance * self._nominal,
            # A long step could pass over a moment at which a condition holds.
            "max_step": longest if self._system.switches else None,
        }


class _Run(Run):
    """New parameters move the first state, or later on they may make a condition true."""

    _model: ModelicaModel
    _used: Params
    _first: Array | None

    def advance(
        self, duration: float, params: Params | None = None, t_eval: ArrayLike | None = None
    ) -> Solution:
        model, now = self._model, {**self.params, **(params or {})}
        if any(np.any(value != self._used.get(name)) for name, value in now.items()):
            model._check(now, {})
            swept = {name: each for name, each in model._own_sweep.items() if name != "y0"}
            self.y = self._changed(now, _members_last(swept))
        self._used, self._first = now, None
        return super().advance(duration, params, t_eval)

    def _changed(self, params: Params, swept: Mapping[str, Array]) -> Array:
        model, is_many = self._model, self._model._sweep.is_ensemble
        states = np.moveaxis(self.y, 0, -1) if is_many else self.y[..., None]

        def formula(t: Node, state: Node, new: Params) -> Node:
            earlier = {**self._used, **{name: new[name] for name in swept}}
            return model._system.after_change(earlier, t, state, new)

        if self._first is not None and np.array_equal(self.y, self._first):
            with model._source.quoting():
                states = np.array(model._start.states(self.t, params, swept))
        elif model._system.events.flags:
            if self._clocks(params) != self._clocks(self._used):
                raise ValueError("the times of `sample` cannot change during a run: reset it first")
            states = model._system.compute(formula, np.array([self.t]), states, params, swept)
        return np.moveaxis(states, -1, 0) if is_many else states[..., 0]

    def _clocks(self, params: Params) -> list[float]:
        system = self._model._system
        values, events = system.blank(build.known(0.0), params), system.events
        times = [term for i in events.counts for term in events.conditions[i].args]
        return [float(numbers_of(values.term(term))) for term in times]

    def reset(self) -> None:
        super().reset()
        self._used = dict(self.params)
        self._first = None if self._model._has_own_start else self.y.copy()


def _check_options(options: Params) -> None:
    for name in options.keys() & {"mass", "names", "delays", "history"}:
        raise TypeError(f"a Modelica model takes no {name}: its text says that")


def _members_last(sweep: Params) -> dict[str, Array]:
    return {name: np.moveaxis(np.asarray(values, float), 0, -1) for name, values in sweep.items()}
