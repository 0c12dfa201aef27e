"""Whose variables and generators are in force: the main process's, or a DataLoader worker's."""

from __future__ import annotations

from typing import Protocol


class Process(Protocol):
    def swap(self) -> None:
        """Exchange its own state with the one that is in force."""


# None is the main process.
current: Process | None = None


def switch_to(wanted: Process | None) -> Process | None:
    """It gives the one that was in force."""
    global current
    before, current = current, wanted
    if before is not wanted:
        for process in filter(None, (before, wanted)):
            process.swap()
    return before
