"""Variables that have one value in a DataLoader worker, and another in the main program."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import CellType

_UNSET = object()


class Variable:
    """`value` is the one that is not in force. It starts as the one that is."""

    def __init__(
        self,
        key: tuple[int, str],
        get: Callable[[], object],
        set: Callable[[object], object],
        delete: Callable[[], object],
    ) -> None:
        self.key = key
        self._get, self._set, self._delete = get, set, delete
        self.value = get()

    def can_be_set(self) -> bool:
        """A frozen object or a compiled class refuses, and a swap must never fail halfway."""
        try:
            if self.value is not _UNSET:
                self._set(self.value)
        except (AttributeError, TypeError):
            return False
        return True

    def swap(self) -> None:
        wanted, self.value = self.value, self._get()
        if wanted is self.value:
            return
        if wanted is _UNSET:
            self._delete()
        else:
            self._set(wanted)


def module_global(namespace: dict[str, object], name: str) -> Variable:
    get, set = partial(namespace.get, name, _UNSET), partial(namespace.__setitem__, name)
    return Variable((id(namespace), name), get, set, partial(namespace.pop, name))


def attribute(owner: object, name: str) -> Variable:
    get, set = partial(getattr, owner, name, _UNSET), partial(setattr, owner, name)
    return Variable((id(owner), name), get, set, partial(delattr, owner, name))


def cell_content(cell: CellType) -> Variable:
    def get() -> object:
        try:
            return cell.cell_contents
        except ValueError:
            return _UNSET

    set = partial(setattr, cell, "cell_contents")
    return Variable((id(cell), ""), get, set, partial(delattr, cell, "cell_contents"))
