"""Makes the kernel's Stop wait for work that must not be cut in half, such as an optimizer step."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
# The work may be the user's own, and never end.
_PATIENCE_SECONDS = 10

_is_held = False
# When Stop came, and what raises it.
_waiting: tuple[float, Callable[[], None]] | None = None


def whole(
    action: Callable[_Arguments, _Result],
    /,
    *arguments: _Arguments.args,
    **options: _Arguments.kwargs,
) -> _Result:
    """A Stop during the call is raised after it."""
    global _is_held
    was_held, _is_held = _is_held, True
    try:
        return action(*arguments, **options)
    finally:
        _is_held = was_held
        if _waiting and not was_held:
            _deliver()


def stoppable(action: Callable[[], _Result]) -> _Result:
    """A part of a `whole` call in which Stop does no harm."""
    global _is_held
    was_held, _is_held = _is_held, False
    try:
        _deliver()
        return action()
    finally:
        _is_held = was_held


def swap_hold(is_held: bool) -> bool:
    """For a change of threads: put this one's state in force, and give the other's."""
    global _is_held
    was_held, _is_held = _is_held, is_held
    return was_held


def postpone(raise_stop: Callable[[], None]) -> bool:
    """Whether Stop must wait. If so, `raise_stop` is called when it may go on."""
    global _waiting
    since = _waiting[0] if _waiting else time.monotonic()
    must_wait = _is_held and time.monotonic() - since < _PATIENCE_SECONDS
    _waiting = (since, raise_stop) if must_wait else None
    return must_wait


def _deliver() -> None:
    global _waiting
    waiting, _waiting = _waiting, None
    if waiting:
        waiting[1]()
