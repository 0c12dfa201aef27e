"""Finds the comparisons at which a model's derivative jumps, since their moments have gradients.

Most comparisons only make a kink, as in a clamp or a table. Bisection tells the two apart: across
an ever shorter line, only a jump keeps its size.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tablab.sim._problem import Problem
from tablab.sim._trace import build, indexing
from tablab.sim._trace.array import Traced, apply
from tablab.sim._trace.evaluate import Evaluator
from tablab.sim._trace.node import Array, Node, leaves_of, literal, rebuilt

MOST_SWITCHES = 24

_TESTS = ("less", "less_equal", "sign")
_LINES_PER_TEST = 8
_MOST_VALUES = 1 << 16
_HALVINGS = 22
_ZERO, _HALF, _TWO, _PI = (Traced(literal(value)) for value in (0, 0.5, 2, np.pi))


class Switch(NamedTuple):
    """The derivative is `below` where `level` is negative, and `above` where it is positive."""

    level: Node
    below: Node
    above: Node
    # Of the two numbers that are compared.
    size: Node


Switches = tuple[Switch, ...]


def switches_of(problem: Problem) -> Switches | None:
    """Those whose moments the states or the swept parameters can move, unless they are too many."""
    system = problem.system
    if Switch not in system.programs:
        derivative = _with_comparisons(system.derivative)
        system.programs[Switch] = derivative, tuple(_movable(derivative, _TESTS)), None, ()
    derivative, tests, key, switches = system.programs[Switch]
    numbers = tests and [np.asarray(each).tobytes() for each in problem.constants]
    if tests and numbers != key:
        with np.errstate(all="ignore"):
            groups = _jumps(problem, derivative, tests)
        switches = None if groups is None else _made(derivative, tests, groups)
        system.programs[Switch] = derivative, tests, numbers, switches
    return None if switches is None else tuple(switches)


def _movable(derivative: Node, ops: Collection[str]) -> list[Node]:
    return [
        node
        for node, reads in leaves_of([derivative]).items()
        if node.op in ops and "noise" not in reads
        if "state" in reads or reads >= {"time", "swept"}
    ]


def _floor(x: Traced) -> Traced:
    """With a comparison that changes at each whole number."""
    nearest = apply("rint", x)
    is_odd = apply("remainder", nearest, _TWO)
    return apply("subtract", nearest, apply("logical_xor", apply("sin", _PI * x) < _ZERO, is_odd))


def _trunc(x: Traced) -> Traced:
    return apply("copysign", _floor(abs(x)), x)


def _signed(size: Traced, like: Traced) -> Traced:
    return apply("where", like < _ZERO, -size, size)


# These jump with no comparison in sight.
_JUMPING: dict[str, Callable[..., Traced]] = {
    "floor": _floor,
    "trunc": _trunc,
    "ceil": lambda x: -_floor(-x),
    "rint": lambda x: _floor(x + _HALF),
    "floor_divide": lambda a, b: _floor(a / b),
    "remainder": lambda a, b: a - b * _floor(a / b),
    "fmod": lambda a, b: a - b * _trunc(a / b),
    "copysign": lambda a, b: _signed(abs(a), b),
    "arctan2": lambda a, b: _signed(apply("arctan2", abs(a), b), a),
}


def _with_comparisons(derivative: Node) -> Node:
    jumping = set(_movable(derivative, _JUMPING))

    def change(old: Node, new: Node) -> Node:
        return _JUMPING[old.op](*map(Traced, new.args)).node if old in jumping else new

    return rebuilt(derivative, change)


def _levels(tests: tuple[Node, ...], op: str = "subtract") -> Node:
    sides = [build.elementwise(op, *(*test.args, literal(0))[:2]) for test in tests]
    return build.concat([build.reshape(side, (side.size,)) for side in sides], 0)


# The levels that pass zero together, each with whether it runs against the first.
_Group = tuple[tuple[int, bool], ...]


def _jumps(
    problem: Problem, derivative: Node, tests: tuple[Node, ...]
) -> tuple[_Group, ...] | None:
    levels, system, schedule = _levels(tests), problem.system, problem.settings.schedule
    evaluate = Evaluator([levels, derivative], problem.constants)
    random = np.random.default_rng(0)
    # A fit may start from values at which both arms happen to agree.
    swept = problem.sweep.table[:, :1].astype(np.float64)
    swept = swept * random.uniform(0.9, 1.1, swept.shape) + 1e-3 * (swept == 0)

    def at(points: Array) -> list[Array]:
        inputs = {"time": points[0], "state": points[1:], "swept": swept}
        found = evaluate(inputs | {"noise": np.zeros((system.noises, 1))})
        return [each.reshape(-1, points.shape[1]) for each in found]

    most = min(max(_MOST_VALUES // (system.size + levels.size), 4), 1024)
    start = np.append(schedule.start, problem.starts(slice(1)))[:, None]
    unit = np.append(schedule.span, np.where(start[1:] == 0, 1, abs(start[1:])))[:, None]
    reach = 10 ** random.choice([-1, 0, 0, 0.5, 1, 2, 4, 7], (2, 1, most))
    ends = start + unit * reach * random.uniform(-1, 1, (2, len(start), most))
    first, second = (at(each)[0] for each in ends)
    is_crossed = first * second < 0
    turn = is_crossed.cumsum(1)
    rows, lines = np.nonzero(is_crossed & (turn <= _LINES_PER_TEST))
    # Each level gets one line before any gets a second.
    chosen = np.argsort(turn[rows, lines] + random.random(len(rows)))[:most]
    rows, lines, columns = rows[chosen], lines[chosen], np.arange(len(chosen))
    if not len(rows):
        return ()
    low, high = np.where(first[rows, lines] < 0, ends[..., lines], ends[::-1, :, lines])
    gaps = []
    for _ in range(2):
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            is_below = at(middle)[0][rows, columns] < 0
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        (below, before), (above, after) = at(low), at(high)
        gaps.append((abs(above - below), abs(after - before)))
    (wide_level, wide), (narrow_level, narrow) = gaps
    is_jump = ((narrow > wide / 2) & (narrow > 1e-7 * abs(before))).any(0)
    # A level that leaps over zero only follows another switch.
    passes = (np.sign(below) != np.sign(above)) & (narrow_level < wide_level / 2)
    groups: dict[int, _Group] = {}
    for line in np.flatnonzero(is_jump & passes[rows, columns]):
        together = np.flatnonzero(passes[:, line]).tolist()
        falls = (above < below)[together, line]
        groups[together[0]] = tuple(zip(together, (falls != falls[0]).tolist(), strict=True))
    may_have_more = groups and np.count_nonzero(turn[:, -1]) > most
    return None if may_have_more or len(groups) > MOST_SWITCHES else tuple(sorted(groups.values()))


@lru_cache(maxsize=64)
def _made(derivative: Node, tests: tuple[Node, ...], groups: tuple[_Group, ...]) -> list[Switch]:
    """The same groups give the same nodes, and so the same program."""
    firsts = dict(zip(tests, np.cumsum([0, *(t.size for t in tests)]).tolist(), strict=False))

    def side(group: _Group, is_above: bool) -> Node:
        signs = np.zeros(sum(test.size for test in tests))
        for place, is_opposite in group:
            signs[place] = 1 if is_above != is_opposite else -1

        def hold(old: Node, new: Node) -> Node:
            if old not in firsts or not (own := signs[firsts[old] :][: old.size]).any():
                return new
            own = own.reshape(old.shape)
            held = own if old.op == "sign" else own < 0
            return build.elementwise("where", literal(own), literal(held), new)

        return rebuilt(derivative, hold)

    def element(group: _Group, op: str) -> Node:
        return indexing.read(_levels(tests, op), (group[0][0],))

    return [
        Switch(
            element(each, "subtract"), side(each, False), side(each, True), element(each, "hypot")
        )
        for each in groups
    ]
