"""The tables that hold a module's parameters, buffers and children."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable
from typing import Any

TABLES = ("_parameters", "_buffers", "_modules")


def _forgetting(method: Callable[..., Any]) -> Callable[..., Any]:
    def change(self: Members, *args: Any, **kwargs: Any) -> Any:
        self.forget()
        return method(self, *args, **kwargs)

    return change


class Members(dict[str, Any]):
    """A table whose entries may be cached among its owner's attributes.

    `Module.__getattr__` costs about as much as a small op, so it caches what it finds. Libraries
    write to `module._parameters` directly, so it is the table that drops the cache on a change.
    """

    __slots__ = ("cached", "owner")

    def __init__(self, entries: Any = (), owner: Any = None) -> None:
        super().__init__(entries)
        # A strong reference would keep a deleted model's GPU memory until the next collection.
        self.owner = None if owner is None else weakref.ref(owner)
        self.cached: tuple[str, ...] = ()

    def cache(self, module: Any, name: str) -> None:
        attributes = module._own_dict
        if self.owner is not None and self.owner() is module:
            attributes[name] = self[name]
            self.cached += (name,)

    def forget(self) -> None:
        if self.cached and self.owner is not None and (module := self.owner()) is not None:
            attributes = module._own_dict
            for name in self.cached:
                if attributes.get(name) is self.get(name):
                    attributes.pop(name, None)
        self.cached = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    __setitem__ = _forgetting(dict.__setitem__)
    __delitem__ = _forgetting(dict.__delitem__)
    __ior__ = _forgetting(dict.__ior__)
    pop = _forgetting(dict.pop)
    popitem = _forgetting(dict.popitem)
    clear = _forgetting(dict.clear)
    update = _forgetting(dict.update)


def show_to_inspect(instance_dict: property) -> None:
    """Let `inspect.getattr_static`, and so a `Protocol`, look in this `__dict__`.

    It skips any that a class has replaced, and has no public way to make an exception.
    """
    private: Any = inspect
    replacement_of = private._shadowed_dict

    def other_replacement_of(kind: type) -> object:
        found = replacement_of(kind)
        return private._sentinel if found is instance_dict else found

    private._shadowed_dict = other_replacement_of
