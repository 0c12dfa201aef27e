"""Follows both arms of a Python `if` on the state, by running the model once for each path."""

from __future__ import annotations

import dis
import math
from collections.abc import Callable
from types import TracebackType
from typing import Any, Generic, TypeVar

from tablab.sim._errors import NoValueError, TraceError, is_library, places_of, refusal, source_line
from tablab.sim._trace import build
from tablab.sim._trace.node import Node, literal

MAX_PATHS = 64
_MAX_DEPTH = 48

Result = TypeVar("Result")


class ForkError(Exception):
    """Some path failed, or two could not be joined."""


class _Explorer(Generic[Result]):
    def __init__(
        self, run: Callable[[], Result], join: Callable[[Node, Result, Result], Result]
    ) -> None:
        self._run, self._join = run, join
        self.paths = 1
        self._script: tuple[bool, ...] = ()
        self._taken: tuple[bool, ...] = ()
        self._conditions: list[Node] = []
        self._numbers: dict[tuple[tuple[bool, ...], int, float, bool], Node] = {}
        self._inner: dict[tuple[tuple[bool, ...], int], _Explorer[Any]] = {}
        self._count = 0

    def nest(self, inner: _Explorer[Any]) -> None:
        """Paths with a common start also share the numbers of the branches that merge in it."""
        self._count += 1
        earlier = self._inner.setdefault((self._taken, self._count), inner)
        inner._numbers, inner._inner = earlier._numbers, earlier._inner

    def explore(self, script: tuple[bool, ...]) -> Result:
        """The result over all paths that start with these decisions."""
        self._script, self._taken, self._conditions, self._count = script, (), [], 0
        result = self._run()
        taken, conditions = self._taken, self._conditions
        for depth in reversed(range(len(script), len(taken))):
            result = self._join(conditions[depth], result, self.explore((*taken[:depth], False)))
        return result

    def decide(self, condition: Node) -> bool:
        depth = len(self._taken)
        is_new = depth >= len(self._script)
        self.paths += is_new
        if self.paths > MAX_PATHS or depth >= _MAX_DEPTH:
            raise refusal(
                "The model takes too many paths that depend on the time or the state.",
                "Write `np.where(condition, a, b)` for `if`, `np.maximum` and `np.minimum` for "
                "`max` and `min`, and give a `while` loop a fixed number of turns.",
            )
        self._conditions.append(condition)
        self._taken += (is_new or self._script[depth],)
        return self._taken[-1]

    def number(self, node: Node) -> Node:
        # Paths share the nodes of their common start. Equal numbers stay apart otherwise, or the
        # program would depend on the values of the parameters.
        self._count += 1
        return self._numbers.setdefault(
            (self._taken, self._count, node.detail, node.is_whole), node
        )


_active: list[_Explorer[Any]] = []


def every_path(run: Callable[[], Result], join: Callable[[Node, Result, Result], Result]) -> Result:
    """Once there is more than one path, any error becomes the cause of a `ForkError`."""
    explorer = _Explorer(run, join)
    if _active:
        _active[-1].nest(explorer)
    _active.append(explorer)
    try:
        return explorer.explore(())
    except Exception as error:
        if explorer.paths == 1:
            raise
        raise ForkError from error
    finally:
        _active.pop()


def all_paths(run: Callable[[], Node]) -> tuple[Node, list[Exception]]:
    """The result, which is NaN on the paths that end in an error, and those errors.

    Such a path is the model's own guard, or cannot happen, as after `if x < 0 ... elif x >= 0`.
    """
    dead_ends: list[Exception] = []

    def attempt() -> Node | None:
        try:
            return run()
        except Exception as error:
            if not is_dead_end(error, error.__traceback__):
                raise
            dead_ends.append(error)
            return None

    _active.append(explorer := _Explorer(attempt, _join))
    try:
        result = explorer.explore(())
    finally:
        _active.pop()
    if result is None:
        raise dead_ends[0]
    return result, dead_ends


def describe(dead_end: Exception) -> str:
    """Without the error's message, whose numbers would make each trace a new one."""
    places = places_of(dead_end)
    if not places:
        return "returns None"
    return f"raises {type(dead_end).__name__} at `{source_line(places[-1])}`"


def decide(condition: Node) -> bool:
    if not _active:
        raise TraceError("a value from inside a model has no truth value outside it")
    return _active[-1].decide(condition)


def number(value: float) -> Node:
    node = Node("known", (), (), float(value), False, isinstance(value, int))
    return _active[-1].number(node) if _active else node


def _join(condition: Node, chosen: Node | None, otherwise: Node | None) -> Node | None:
    if chosen is None and otherwise is None:
        return None
    # A number and an array of one number count as alike.
    if chosen and otherwise and (chosen.shape or (1,)) != (otherwise.shape or (1,)):
        raise TraceError(
            f"the arms of an `if` give results of shapes {chosen.shape} and {otherwise.shape}"
        )
    missing = literal(math.nan)
    return build.elementwise("where", condition, chosen or missing, otherwise or missing)


def is_dead_end(error: BaseException, last: TracebackType | None) -> bool:
    """Whether real numbers would meet the same error on this path."""
    if isinstance(error, (NoValueError, UnboundLocalError, ZeroDivisionError)):
        return True
    if type(error) is NameError and "free variable" in str(error):
        return True
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or is_library(last.tb_frame):
        return False
    is_raised = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return is_raised or (type(error) is TypeError and "NoneType" in str(error))
