"""Tells whether a program's sizes are changing. One whose sizes stay should pay nothing for it."""

_PER_REUSE, _ENOUGH, _MOST = 2, 4, 32
_evidence = 0


def note_plan(has_known_form: bool) -> None:
    """A new plan whose ops an earlier one had, at other sizes, is evidence. Any other is not."""
    global _evidence
    _evidence = min(_evidence + _PER_REUSE, _MOST) if has_known_form else max(_evidence - 1, 0)


def is_on() -> bool:
    return _evidence >= _ENOUGH
