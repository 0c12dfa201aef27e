"""Finds the code and the mutable objects that a model can reach without going into a library."""

from __future__ import annotations

import dis
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import NamedTuple

import numpy as np

from tablab.sim._errors import LIBRARIES
from tablab.sim._trace.array import Composite, Traced

NUMBERS = frozenset({bool, int, float, complex, np.bool_, np.int64, np.int32, np.float64})
ATOMS = NUMBERS | {str, bytes, type(None)}
_MOST_ELEMENTS = 1 << 16
# A larger container is taken for data, so only a change to the container itself is seen.
_MOST_CHILDREN = 1 << 10


class Attributes(NamedTuple):
    """The part of a class, a module or an object with slots that a model may change."""

    owner: object
    names: tuple[str, ...]


class Globals(NamedTuple):
    space: dict[str, object]
    names: tuple[str, ...]


class Code(NamedTuple):
    """What a function's code does, with the functions that are defined inside it."""

    parts: tuple[CodeType, ...]
    global_names: tuple[str, ...]
    names: tuple[str, ...]
    has_import: bool
    has_with: bool
    has_except: bool
    except_line: int
    # As in `flag is True`.
    has_flag_identity: bool
    # Where it takes an item from an iterator, if it does.
    next_line: int | None


@lru_cache(maxsize=1024)
def read_code(code: CodeType) -> Code:
    parts = tuple(codes_in(code))
    steps = [step for part in parts for step in dis.get_instructions(part)]
    names = tuple({name for part in parts for name in part.co_names})
    handlers = {b.opname: b.positions for a, b in pairwise(steps) if a.opname == "PUSH_EXC_INFO"}
    lines = [place.lineno for place in handlers.values() if place and place.lineno]
    taking = [step.positions for step in steps if step.argval in ("next", "send", "__next__")]
    return Code(
        parts,
        tuple({step.argval for step in steps if step.opname.endswith("_GLOBAL")}),
        names,
        has_import=any(step.opname == "IMPORT_NAME" for step in steps),
        has_with="WITH_EXCEPT_START" in handlers,
        has_except=bool(handlers.keys() - {"WITH_EXCEPT_START"}) or "suppress" in names,
        except_line=min(lines, default=code.co_firstlineno),
        has_flag_identity=any(
            type(a.argval) is bool and b.opname == "IS_OP" for a, b in pairwise(steps)
        ),
        next_line=next((place.lineno for place in taking if place), None),
    )


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@lru_cache(maxsize=1024)
def is_users(module: str | None) -> bool:
    package = str(module).partition(".")[0]
    if package == "__main__":
        return True
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_bundled = package in sys.stdlib_module_names or package in LIBRARIES
    return not is_bundled and "site-packages" not in path


def is_generator(value: object) -> bool:
    """Whether it gives random numbers."""
    return isinstance(value, random.Random) or type(value).__name__ in ("Generator", "RandomState")


class Reach:
    """The `holders` are what can change in place, and the `functions` are the user's."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.holders: list[object] = []
        self.functions: list[FunctionType] = []
        # Too costly to copy for every trace.
        self.large_arrays: list[np.ndarray] = []
        self.has_iterator = False
        # The values are kept so that no id is used twice.
        seen: dict[int, object] = {}
        self.roots, self.values = list(roots), seen.values()
        pending = self.roots.copy()
        while pending:
            value = pending.pop()
            if type(value) not in ATOMS and id(value) not in seen:
                seen[id(value)] = value
                pending += self._visit(value)

    def _visit(self, value: object) -> Iterable[object]:
        """Notes the value, and gives what it leads to."""
        if type(value) is FunctionType:
            return self._function(value)
        if isinstance(value, Traced):
            self.holders.append(value.base)
        elif isinstance(value, Composite):
            return vars(value).values()
        elif isinstance(value, np.ndarray):
            if value.flags.writeable:
                (self.large_arrays if value.size > _MOST_ELEMENTS else self.holders).append(value)
        elif isinstance(value, (dict, list, deque, set, tuple)):
            self.holders += [] if isinstance(value, tuple) else [value]
            if len(value) <= _MOST_CHILDREN:
                return value.values() if isinstance(value, dict) else value
        elif isinstance(value, CellType):
            self.holders.append(value)
            return [] if value == CellType() else [value.cell_contents]
        elif isinstance(value, (MethodType, BuiltinMethodType)):
            return [value.__self__, getattr(value, "__func__", None)]
        elif isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        elif isinstance(value, (staticmethod, classmethod, property)):
            return [value.fget if isinstance(value, property) else value.__func__]
        elif is_generator(value):
            self.holders.append(value)
        elif isinstance(value, type):
            return self._class(value) if is_users(value.__module__) else []
        elif isinstance(value, SimpleNamespace) or is_users(type(value).__module__):
            kinds = type(value).__mro__
            slots = [name for kind in kinds for name in vars(kind).get("__slots__", ())]
            own = [getattr(value, "__dict__", None), type(value)]
            return [*own, *self._attributes(value, slots)]
        elif hasattr(type(value), "__next__"):
            self.has_iterator = True
        return []

    def _function(self, function: FunctionType) -> list[object]:
        found: list[object] = [*(function.__closure__ or ())]
        space = function.__globals__
        if not is_users(space.get("__name__")):
            return [getattr(function, "__wrapped__", None)]
        self.functions.append(function)
        found += [vars(function), function.__defaults__, function.__kwdefaults__]
        code = read_code(function.__code__)
        self.holders.append(Globals(space, code.global_names))
        for value in map(space.get, code.global_names):
            if not isinstance(value, ModuleType):
                found.append(value)
            elif is_users(value.__name__):
                found += self._attributes(value, code.names)
            elif "random" in code.names or value.__name__.endswith("random"):
                # Their shared generators are the owners of these methods.
                modules = map(sys.modules.get, ("random", "numpy.random"))
                found += [module.uniform for module in modules if module]
        return found

    def _class(self, kind: type) -> list[object]:
        names = [name for name in vars(kind) if not name.startswith("__")]
        self.holders.append(Attributes(kind, tuple(names)))
        return [*kind.__bases__, *(vars(kind)[name] for name in names), vars(kind).get("__call__")]

    def _attributes(self, owner: object, names: Iterable[str]) -> list[object]:
        own = tuple(name for name in names if not name.startswith("__"))
        self.holders.append(Attributes(owner, own))
        return [getattr(owner, name, None) for name in own]
