"""`when` equations as the solver's events.

What a `when` assigns is a state that stands still. So are the count of each `sample`, and the
moment of a `terminate`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial, reduce

from tablab.sim._modelica import terms
from tablab.sim._modelica.flatten import Action, When
from tablab.sim._modelica.syntax import ModelicaError, unsupported
from tablab.sim._modelica.terms import ONE, TIME, ZERO, Equation, Read, Step, Term, Variable, apply

_MOST_CONDITIONS = 100
# A relation that is just on its limit is moved to the side that its `<` or `<=` says.
_TINY = terms.constant(1e-30)
# In shares of an interval: ticks this close are one, and a tick waits this long, so that it
# cannot fall between two pieces of a live run.
_SAME_TICK, _DELAY = terms.constant(1e-4), terms.constant(1e-9)


def _hidden(name: str, line: int) -> Read:
    return terms.read(Variable(name, (), line))


def _next_tick(sample: Term, count: Term) -> Term:
    start, interval = sample.args
    return apply("add", start, apply("multiply", count, interval))


class Events:
    """`flags[i]` says whether `conditions[i]` has just become true. Equal conditions are one."""

    def __init__(self, whens: Sequence[When]) -> None:
        self.conditions: list[Term] = []
        self.flags: list[Read] = []
        # For the conditions that come before an `elsewhen`: whether another event of this same
        # moment sets their flag.
        self.rivals: dict[int, Read] = {}
        # The number of ticks so far, for each condition that is a `sample`.
        self.counts: dict[int, Read] = {}
        # What holds at an event, for each variable that changes only then.
        self.equations: list[Equation] = []
        self.reinits: list[Action] = []
        self._numbers: dict[Hashable, int] = {}
        self._stops: list[Action] = []
        for when in whens:
            self._add(when)
        for i, count in self.counts.items():
            self._hold(count, self.flags[i], apply("add", count.of(count.variable.pre), ONE))
        self.ending: Term | None = None
        if self._stops:
            line = self._stops[0].line
            stops = reduce(partial(apply, "logical_or"), [each.guard for each in self._stops])
            done, moment = _hidden("terminate.done", line), _hidden("terminate.time", line)
            self._hold(done, stops, ONE)
            self._hold(moment, stops, TIME)
            since = apply("subtract", apply("subtract", TIME, moment), _TINY)
            self.ending = apply("where", done, since, terms.constant(-1))

    def _hold(self, target: Read, flag: Term, value: Term) -> None:
        right = apply("where", flag, value, target.of(target.variable.pre))
        self.equations.append(Equation(target, right, target.variable.line))

    def _add(self, when: When) -> None:
        assigned: dict[Hashable, Equation] = {}
        is_free: Term = ONE
        for count, (condition, equations, actions, line) in enumerate(when.branches, 1):
            i = self._number(condition, line)
            fires = apply("logical_and", is_free, self.flags[i])
            if count < len(when.branches):
                rival = self.rivals.setdefault(i, _hidden("when", line))
                is_taken = apply("logical_or", self.flags[i], rival)
                is_free = apply("logical_and", is_free, apply("logical_not", is_taken))
            seen = set()
            for left, right, place, _ in (one for e in equations for one in terms.one_by_one(e)):
                if not isinstance(left, Read) or left.variable.role != "variable":
                    raise ModelicaError("in `when`, the left side must be a variable", place)
                if left.key in seen:
                    raise ModelicaError(f"{left.variable.name} is assigned twice", place)
                if any(each.key == left.key for each in terms.reads(right)):
                    raise ModelicaError("this depends on its own new value: use pre()", place)
                seen.add(left.key)
                old = (
                    assigned[left.key].right if left.key in assigned else left.of(left.variable.pre)
                )
                assigned[left.key] = Equation(left, apply("where", fires, right, old), place)
            for action in actions:
                guarded = action._replace(guard=apply("logical_and", fires, action.guard))
                (self.reinits if action.kind == "reinit" else self._stops).append(guarded)
        self.equations += assigned.values()

    def _number(self, condition: Term, line: int) -> int:
        i = self._numbers.setdefault(terms.signature(condition), len(self.flags))
        if i == _MOST_CONDITIONS:
            raise unsupported(f"a model with over {_MOST_CONDITIONS} `when` conditions", line)
        if i == len(self.flags):
            _check_condition(condition, line)
            self.conditions.append(condition)
            self.flags.append(_hidden("when", line))
            if condition.op == "sample":
                self.counts[i] = _hidden(f"sample.count{len(self.counts) + 1}", line)
        return i

    def starts(self) -> list[Step]:
        """Ticks from before the start do not happen."""
        steps = []
        for i, count in self.counts.items():
            start, interval = self.conditions[i].args
            passed = apply("divide", apply("subtract", TIME, start), interval)
            first = apply("maximum", apply("ceil", apply("subtract", passed, _SAME_TICK)), ZERO)
            steps.append(Step(count, first, count.variable.line))
        return steps

    def due(self) -> dict[int, Term]:
        """Whether each `sample` ticks now."""
        return {
            i: apply("less", self._tick(i, apply("negative", _SAME_TICK)), TIME)
            for i in self.counts
        }

    def source(self, i: int) -> tuple[int, Term]:
        """The number of the event that sets a flag, and whether a hit of it now does so."""
        crossing = [each for each in range(len(self.flags)) if each not in self.counts]
        if i not in self.counts:
            return crossing.index(i), ONE
        has_ticked = apply("less", TIME, self._tick(i, apply("subtract", _SAME_TICK, ONE)))
        has_ticked = apply("logical_and", has_ticked, apply("less", ZERO, self.counts[i]))
        return len(crossing), apply("logical_or", self.due()[i], has_ticked)

    def _tick(self, i: int, share: Term) -> Term:
        return _next_tick(self.conditions[i], apply("add", self.counts[i], share))

    def crossings(self, steps: Sequence[Step]) -> list[tuple[Term, dict[int, Term]]]:
        """Each event's number that rises through zero, and the flags that it sets."""
        formulas = {step.target.key: step.value for step in steps}
        found: list[tuple[Term, dict[int, Term]]] = [
            (_distance(condition, formulas.get), {i: ONE})
            for i, condition in enumerate(self.conditions)
            if i not in self.counts
        ]
        ticks = [self._tick(i, _DELAY) for i in self.counts]
        clock = [apply("subtract", TIME, reduce(partial(apply, "minimum"), ticks))] if ticks else []
        return [*found, *((each, self.due()) for each in clock)]

    def touched_by(self, changed: Iterable[Variable], steps: Sequence[Step]) -> list[int]:
        """The conditions that a jump of these variables may make true."""
        moved = set(changed)

        def moves(term: Term) -> bool:
            return any({r.variable, r.variable.origin} & moved for r in terms.reads(term))

        for step in steps:
            moved |= {step.target.variable} if moves(step.value) else set()
        return [i for i, each in enumerate(self.conditions) if i not in self.counts and moves(each)]


def _check_condition(condition: Term, line: int) -> None:
    variables = {each.variable for each in terms.reads(condition)}
    if any(each.role == "pre" and each.origin in variables for each in variables):
        raise unsupported("a condition that compares a variable with its `pre`", line)
    for term in terms.walk([condition]):
        if term.op == "equal":
            moving = [r for r in terms.reads(term) if not r.variable.is_given]
            if TIME in terms.walk([term]) or any(r.variable.type_name == "Real" for r in moving):
                raise ModelicaError("`==` would miss its moment: use `>=` or `<=`", line)


def _distance(condition: Term, formula: Callable[[Hashable], Term | None]) -> Term:
    """Positive where it is true. A smooth one lets the solver see that a ball has bounced."""
    if isinstance(condition, Read) and (written := formula(condition.key)):
        return _distance(written, formula)
    if condition.op in ("less", "less_equal"):
        gap = apply("subtract", *condition.args[::-1])
        # The solver sees the comparison too, and so takes no step over a window of time.
        return apply("where", condition, apply("add", gap, _TINY), apply("subtract", gap, _TINY))
    joins: Mapping[str, str] = {"logical_and": "minimum", "logical_or": "maximum"}
    if op := {**joins, "logical_not": "negative"}.get(condition.op):
        return apply(op, *(_distance(arg, formula) for arg in condition.args))
    return apply("subtract", condition, terms.constant(0.5))
