"""Sees and undoes what a model stores, so that one traced path cannot leak into the next."""

from __future__ import annotations

import operator
import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any

import numpy as np

from tablab.sim._trace.array import Traced
from tablab.sim._trace.node import Node
from tablab.sim._trace.reach import ATOMS, NUMBERS, Attributes, Globals, Reach, is_generator

# What a holder has in it: a dict or a list of its values, an array, a node, or a generator's state.
Contents = Any
# The new contents of the holders that have changed, by their numbers.
Changes = dict[int, Contents]

_MANY_CALLS = 1000


class Memory(Reach):
    """All that the roots can reach, with its contents as they are now."""

    def __init__(self, roots: Iterable[object]) -> None:
        super().__init__(roots)
        self.before = [_read(holder) for holder in self.holders]

    def keep_large_arrays(self) -> None:
        self.holders += self.large_arrays
        self.before += map(_read, self.large_arrays)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A write to an array that has no copy fails instead."""
        try:
            for array in self.large_arrays:
                array.flags.writeable = False
            yield
        finally:
            # A view can be written only once its owner can.
            for array in sorted(self.large_arrays, key=lambda each: each.base is not None):
                array.flags.writeable = True

    def changes(self) -> Changes:
        now = enumerate(map(_read, self.holders))
        return {i: contents for i, contents in now if not _is_alike(contents, self.before[i])}

    def apply(self, changes: Changes) -> None:
        for i, contents in changes.items():
            _write(self.holders[i], contents)

    def undo(self) -> Changes:
        changes = self.changes()
        self.apply({i: self.before[i] for i in changes})
        return changes

    def draws_numbers(self, changes: Changes) -> bool:
        return any(is_generator(self.holders[i]) for i in changes)

    def after_many_calls(self, changes: Changes) -> Changes:
        """The changes with each new number unknown, and with a list that grew grown much more."""
        unknown = Traced(Node("time", (), ()))

        def blur(value: object, old: object = None) -> object:
            return unknown if type(value) in NUMBERS and not is_same(value, old) else value

        later = dict(changes)
        for i, new in changes.items():
            old = self.before[i]
            if isinstance(new, dict):
                later[i] = {key: blur(value, old.get(key)) for key, value in new.items()}
            elif isinstance(new, list) and not isinstance(self.holders[i], set):
                repeats = 1 if isinstance(self.holders[i], CellType) else _MANY_CALLS
                later[i] = [*map(blur, new, old), *[*map(blur, new[len(old) :])] * repeats]
        return later

    def kind_of(self, changes: Changes) -> str:
        """Equal for changes that differ only in their numbers, or in how long a list is."""
        kinds = []
        for i, new in changes.items():
            old, detail = self.before[i], None
            if isinstance(new, dict):
                detail = [(k, _kind(v)) for k, v in new.items() if not is_same(v, old.get(k))]
            elif isinstance(new, list):
                pairs = enumerate(zip(new, old, strict=False))
                detail = [(k, _kind(a)) for k, (a, b) in pairs if not is_same(a, b)]
            elif isinstance(new, np.ndarray):
                detail = [(0, new.tobytes().hex())]
            holder = self.holders[i]
            kinds.append((id(holder[0] if isinstance(holder, tuple) else holder), detail))
        return repr(kinds)


def is_same(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and type(a) in ATOMS and bool(a == b))


def _kind(value: object) -> str:
    return value if type(value) is str else type(value).__name__


def _is_alike(a: Contents, b: Contents) -> bool:
    if type(a) is dict:
        return list(a) == list(b) and _is_alike([*a.values()], [*b.values()])
    if type(a) is list:
        return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(is_same, a, b)))
    return a.tobytes() == b.tobytes() if isinstance(a, np.ndarray) else is_same(a, b)


def _read(holder: Any) -> Contents:
    if type(holder) is Globals:
        return {name: holder.space[name] for name in holder.names if name in holder.space}
    if type(holder) is Attributes:
        owner, names = holder
        if hasattr(owner, "__dict__") and all(name in vars(owner) for name in names):
            return {name: vars(owner)[name] for name in names}
        return {name: getattr(owner, name) for name in names if hasattr(owner, name)}
    if type(holder) is Traced:
        return holder.node
    if isinstance(holder, dict):
        return dict(holder)
    if isinstance(holder, np.ndarray):
        return np.array(holder.view(np.ndarray), subok=True)
    if isinstance(holder, CellType):
        return [] if holder == CellType() else [holder.cell_contents]
    if isinstance(holder, (list, deque, set)):
        return list(holder)
    if hasattr(holder, "bit_generator"):
        return pickle.dumps(holder.bit_generator.state)
    return pickle.dumps(holder.getstate() if hasattr(holder, "getstate") else holder.get_state())


def _write(holder: Any, contents: Contents) -> None:
    if type(holder) is Globals:
        for name in _read(holder).keys() - contents.keys():
            del holder.space[name]
        holder.space.update(contents)
    elif type(holder) is Attributes:
        now = _read(holder)
        for name in now.keys() - contents.keys():
            delattr(holder.owner, name)
        for name, value in contents.items():
            if value is not now.get(name):
                setattr(holder.owner, name, value)
    elif type(holder) is Traced:
        holder.node = contents
    elif isinstance(holder, np.ndarray):
        holder.view(np.ndarray)[...] = contents
    elif isinstance(holder, CellType):
        if contents:
            holder.cell_contents = contents[0]
        else:
            del holder.cell_contents
    elif isinstance(holder, (dict, set)):
        holder.clear()
        holder.update(contents)
    elif isinstance(holder, (list, deque)):
        holder.clear()
        holder.extend(contents)
    elif hasattr(holder, "bit_generator"):
        holder.bit_generator.state = pickle.loads(contents)
    else:
        restore = holder.setstate if hasattr(holder, "setstate") else holder.set_state
        restore(pickle.loads(contents))
