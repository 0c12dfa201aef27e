"""A Modelica model as what the solver needs: a state, its derivative, and events."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce

import numpy as np

from tablab.sim._modelica import terms
from tablab.sim._modelica.evaluate import Values, numbers_of
from tablab.sim._modelica.events import Events
from tablab.sim._modelica.expressions import Expressions
from tablab.sim._modelica.flatten import Flat
from tablab.sim._modelica.layout import Layout, marked
from tablab.sim._modelica.sorting import Sorter
from tablab.sim._modelica.syntax import Class, ModelicaError, unsupported
from tablab.sim._modelica.terms import ZERO, Equation, Read, Step, Term, Variable
from tablab.sim._trace import build, indexing
from tablab.sim._trace.array import Traced, lift
from tablab.sim._trace.equations import HITS, Function
from tablab.sim._trace.node import Array, Node

Params = Mapping[str, object]
Masks = dict[Variable, Array]
# What is computed from a time, a state and the parameters.
Formula = Callable[[Node, Node, Params], Node]

# How often one event may set off another at the same moment. Past that, the state is NaN.
_LONGEST_CHAIN = 3


def masks_of(reads: Iterable[Read]) -> Masks:
    found: Masks = {}
    for each in reads:
        if each.variable not in found:
            found[each.variable] = np.zeros(each.variable.size, bool)
        found[each.variable][each.positions] = True
    return found


def covers(masks: Masks, term: Read) -> bool:
    return term.variable in masks and bool(masks[term.variable][term.positions].all())


class System:
    """`states` marks the elements that have a `der`, and `held` those that a `when` assigns."""

    def __init__(self, top: Class, given: Params) -> None:
        self.expressions = Expressions(top, given)
        self.flat = flat = Flat(self.expressions)
        self.events = events = Events(flat.whens)
        self.variables = {each.name: each for each in flat.variables}
        self._check_pre()
        equations = [*flat.equations, *flat.initial, *events.equations]
        roots = [side for each in equations for side in each[:2]] + events.conditions
        roots += [t for each in (*flat.asserts, *events.reinits) for t in (each.guard, *each.args)]
        slopes = [each for each in terms.reads(*roots) if each.variable.role == "der"]
        self.states = masks_of(each.of(each.variable.origin or each.variable) for each in slopes)
        self.held = masks_of(each.left for each in events.equations if isinstance(each.left, Read))
        self._check_events()
        unknown = {variable.der: mask for variable, mask in self.states.items()}
        for each in flat.variables:
            if not each.is_given:
                known = self.states.get(each, False) | self.held.get(each, False)
                unknown[each] = ~np.broadcast_to(known, each.size)
        sorter = Sorter(unknown)
        sorter.sort(flat.equations)
        self.steps, self.implicit = sorter.steps, sorter.implicit
        self._lay_out()
        used = terms.walk(step.value for step in (*self.steps, *self.implicit))
        self.switches = bool(events.flags) or terms.TIME in used
        self._instant = self._sort_instant() if events.flags else []

    def _check_pre(self) -> None:
        for left, right, line, _ in self.flat.equations:
            if any(each.variable.role == "pre" for each in terms.reads(left, right)):
                raise unsupported("`pre` outside `when`", line)

    def _check_events(self) -> None:
        seen = set()
        for left, _, line, _ in self.events.equations:
            if terms.signature(left) in seen or (
                isinstance(left, Read) and covers(self.states, left)
            ):
                raise ModelicaError("this variable has a `der` or another `when` already", line)
            seen.add(terms.signature(left))
        for action in self.events.reinits:
            if not isinstance(action.args[0], Read) or not covers(self.states, action.args[0]):
                raise ModelicaError("only a variable that has a `der` can be reinit", action.line)
        for i in self.events.counts:
            if numbers_of(self.expressions.values.term(self.events.conditions[i].args[1])) <= 0:
                line = self.events.flags[i].variable.line
                raise ModelicaError("the interval of `sample` must be positive", line)

    def _lay_out(self) -> None:
        variables = dict.fromkeys([*self.flat.variables, *self.held])
        moving = [marked(v, self.states[v]) for v in variables if v in self.states]
        still = [marked(v, self.held[v]) for v in variables if v in self.held]
        self._rates: list[Term] = [each.of(each.variable.der) for each in moving]
        self._rates += [ZERO] * len(still) + [each.value for each in self.implicit]
        parts = [*moving, *still, *(each.target for each in self.implicit)]
        if not parts:
            parts, self._rates = [terms.read(Variable("no.state", (), 0))], [ZERO]
        self.layout = Layout(parts)
        self.mass = None
        if self.implicit:
            self.mass = np.zeros(self.layout.shape)
            self.mass.flat[: sum(each.positions.size for each in moving + still)] = 1

    def _sort_instant(self) -> list[Step]:
        """At an event, what `when` assigns and what follows from it are found together."""
        if self.implicit:
            raise unsupported(
                "`when` in a model with this implicit equation", self.implicit[0].line
            )
        equations = [Equation(*each, each.target.axes) for each in self.steps]
        equations = self.events.equations + equations
        sorter = Sorter(masks_of(each.left for each in equations if isinstance(each.left, Read)))
        if rest := sorter.take_first(equations, is_explicit=True):
            raise ModelicaError("this depends on its own new value: use pre()", rest[0].line)
        return sorter.steps

    def blank(self, t: Node, params: Params, before: Values | None = None) -> Values:
        return Values(self.expressions.definition, {**self.expressions.given, **params}, t, before)

    def values(self, t: Node, state: Node, params: Params) -> Values:
        values = self.blank(t, params)
        for part, node in zip(self.layout.parts, self.layout.unpack(state), strict=True):
            values.write(part, node)
        values.run(self.steps)
        return values

    def derivative(self, t: Node, state: Node, params: Params) -> Node:
        values = self.values(t, state, params)
        pairs = zip(self._rates, self.layout.parts, strict=True)
        slope = self.layout.pack([values.along(rate, part.axes) for rate, part in pairs])
        failures = [
            build.reduce("maximum", values.term(a.guard), None, False) for a in self.flat.asserts
        ]
        return _undefined_if(failures, slope)

    def functions(self) -> tuple[Function, list[Function]]:
        """The model and the events, for `solve`."""
        events = []
        for crossing, flags in self.events.crossings(self.steps):
            event = _traceable(partial(self._value, crossing))
            reset = _traceable(partial(self.reset, flags))
            vars(reset)[HITS] = bool(self.events.rivals)
            vars(event).update(direction=1, reset=reset)
            events.append(event)
        if self.events.ending:
            events.append(_traceable(partial(self._value, self.events.ending)))
            vars(events[-1]).update(direction=1, terminal=True)
        return _traceable(self.derivative), events

    def _value(self, term: Term, t: Node, state: Node, params: Params) -> Node:
        return self.values(t, state, params).term(term)

    def reset(self, flags: Mapping[int, Term], t: Node, state: Node, params: Params) -> Node:
        old = self.values(t, state, params)
        rivals = {}
        # The ticks at the very start are no hits of the solver's.
        for i, rival in self.events.rivals.items() if HITS in params else ():
            event, is_set = self.events.source(i)
            has_hit = indexing.read(lift(params[HITS]), (event,))
            rivals[rival] = build.elementwise("logical_and", has_hit, old.term(is_set))
        own = {i: old.term(flag) for i, flag in flags.items()}
        return self._settle(own, rivals, old, t, params)

    def after_change(self, earlier: Params, t: Node, state: Node, params: Params) -> Node:
        """The state after the events that new inputs have set off."""
        old, new = self.values(t, state, earlier), self.values(t, state, params)
        given = [each for each in self.expressions.declared if each.is_given]
        flags = self._edges(self.events.touched_by(given, self.steps), old, new, {})
        return self._settle(flags, {}, new, t, params)

    def _settle(
        self,
        flags: Mapping[int, Node],
        rivals: Mapping[Read, Node],
        old: Values,
        t: Node,
        params: Params,
    ) -> Node:
        reinits = [
            each.args[0].variable for each in self.events.reinits if isinstance(each.args[0], Read)
        ]
        exposed = self.events.touched_by([*self.held, *reinits], self.steps)
        exposed = exposed if len(self.events.flags) > 1 else []
        for _ in range(1 + min(len(exposed), _LONGEST_CHAIN)):
            state = self._fire(flags, rivals, old, t, params)
            new = self.values(t, state, params)
            flags, rivals, old = self._edges(exposed, old, new, flags), {}, new
        return _undefined_if([*flags.values()], state)

    def _edges(
        self, numbers: Sequence[int], old: Values, new: Values, fired: Mapping[int, Node]
    ) -> dict[int, Node]:
        flags = {}
        for i in numbers:
            was = old.term(self.events.conditions[i])
            was = build.elementwise("logical_or", was, fired[i]) if i in fired else was
            flags[i] = build.elementwise("less", was, new.term(self.events.conditions[i]))
        return flags

    def _fire(
        self,
        flags: Mapping[int, Node],
        rivals: Mapping[Read, Node],
        old: Values,
        t: Node,
        params: Params,
    ) -> Node:
        values = self.blank(t, params, before=old)
        for part in self.layout.parts:
            if covers(self.states, part):
                values.write(part, old.read(part))
        for i, node in flags.items():
            values.write(self.events.flags[i], node)
        for rival, node in rivals.items():
            values.write(rival, node)
        values.run(self._instant)
        changes = [
            (target, values.term(guard), values.along(new, target.axes))
            for _, guard, _, (target, new) in self.events.reinits
        ]
        for target, guard, new in changes:
            assert isinstance(target, Read)
            values.write(target, build.elementwise("where", guard, new, values.read(target)))
        return self.layout.state_of(values)

    def compute(
        self, formula: Formula, t: Array, states: Array, params: Params, swept: Mapping[str, Array]
    ) -> Array:
        """The times, the states, each swept array and the result have a last axis of cases."""
        time, state = Node("time", (), ()), Node("state", (), self.layout.shape)
        own = {name: Node("swept", (), values.shape[:-1]) for name, values in swept.items()}
        leaves = {time: t, state: states, **{own[name]: swept[name] for name in own}}
        wide = {leaf: np.asarray(values, np.float64) for leaf, values in leaves.items()}
        return numbers_of(formula(time, state, {**params, **own}), wide)


def _undefined_if(failures: Sequence[Node], node: Node) -> Node:
    if not failures:
        return node
    failed = reduce(partial(build.elementwise, "logical_or"), failures)
    return build.elementwise("where", failed, build.known(np.nan), node)


def _traceable(formula: Formula) -> Function:
    # The tracer does not look into a function of ours, and so spends no time on the equations.
    def modelica(t: object, y: object, /, **params: object) -> object:
        node = formula(lift(t), lift(y), params)
        return Traced(node) if isinstance(y, Traced) else numbers_of(node)

    return modelica
