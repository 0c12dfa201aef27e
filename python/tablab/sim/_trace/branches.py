"""Follows both arms of a Python `if` on the state, by running the model once for each path."""

from __future__ import annotations

from collections.abc import Callable

from tablab.sim._errors import TraceError, refusal
from tablab.sim._trace import build
from tablab.sim._trace.node import Node

MAX_PATHS = 64
_MAX_DEPTH = 32


class _Explorer:
    def __init__(self, run: Callable[[], Node]) -> None:
        self._run = run
        self._paths = 1
        self._script: tuple[bool, ...] = ()
        self._taken: tuple[bool, ...] = ()
        self._conditions: list[Node] = []
        self._numbers: dict[tuple[tuple[bool, ...], int, float], Node] = {}
        self._count = 0

    def explore(self, script: tuple[bool, ...]) -> Node:
        """The result over all paths that start with these decisions."""
        self._script, self._taken, self._conditions, self._count = script, (), [], 0
        result = self._run()
        taken, conditions = self._taken, self._conditions
        for depth in reversed(range(len(script), len(taken))):
            other = self.explore((*taken[:depth], False))
            if other.shape != result.shape:
                raise TraceError(
                    f"the arms of an `if` give results of shapes {result.shape} and {other.shape}"
                )
            result = build.elementwise("where", conditions[depth], result, other)
        return result

    def decide(self, condition: Node) -> bool:
        depth = len(self._taken)
        is_new = depth >= len(self._script)
        self._paths += is_new
        if self._paths > MAX_PATHS or depth >= _MAX_DEPTH:
            raise refusal(
                "The model takes too many paths that depend on the time or the state.",
                "Write `np.where(condition, a, b)` for `if`, `np.maximum` and `np.minimum` for "
                "`max` and `min`, and give a `while` loop a fixed number of turns.",
            )
        self._conditions.append(condition)
        self._taken += (is_new or self._script[depth],)
        return self._taken[-1]

    def number(self, value: float) -> Node:
        # Paths share the nodes of their common start. Equal numbers stay apart otherwise, or the
        # program would depend on the values of the parameters.
        self._count += 1
        key = (self._taken, self._count, value)
        return self._numbers.setdefault(key, Node("known", (), (), value))


_active: list[_Explorer] = []


def all_paths(run: Callable[[], Node]) -> Node:
    _active.append(_Explorer(run))
    try:
        return _active[-1].explore(())
    finally:
        _active.pop()


def decide(condition: Node) -> bool:
    if not _active:
        raise TraceError("a value from inside a model has no truth value outside it")
    return _active[-1].decide(condition)


def number(value: float) -> Node:
    return _active[-1].number(value) if _active else Node("known", (), (), value)
