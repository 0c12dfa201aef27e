"""Tells whether a model can be called without anyone noticing."""

from __future__ import annotations

from types import BuiltinFunctionType, FunctionType, ModuleType

from tablab.sim._trace.memory import Memory
from tablab.sim._trace.reach import is_users, read_code

# These packages keep no log and show nothing, and the state of `random` is restored.
_QUIET = frozenset(
    {"numpy", "scipy", "math", "cmath", "builtins", "operator", "functools", "itertools", "bisect"}
    | {"collections", "copy", "dataclasses", "enum", "typing", "types", "abc", "numbers", "random"}
)
_LOUD_NAMES = frozenset(
    {"print", "input", "open", "display", "get_ipython", "breakpoint", "exec", "eval", "globals"}
    | {"__import__", "save", "savez", "savetxt", "tofile", "rvs"}
)
# They hide a function or their contents.
_OPAQUE_TYPES = frozenset({"vectorize", "_lru_cache_wrapper", "bytearray"})
# Imported by name, these cannot be made to give the zeros that they give in a trace.
_UNSET = frozenset({"empty", "empty_like"})


def undoable_memory(memory: Memory) -> Memory | None:
    """With that of the special methods of its classes. None if a call could do more than this."""
    classes = [each for each in memory.values if isinstance(each, type)]
    members = [
        each for kind in classes if is_users(kind.__module__) for each in vars(kind).values()
    ]
    if methods := [each for each in members if type(each) is FunctionType]:
        memory = Memory([*methods, *memory.roots])
    values = [*memory.values]
    for function in memory.functions:
        code = read_code(function.__code__)
        if code.has_import or _LOUD_NAMES & {*code.names} or _UNSET & {*code.global_names}:
            return None
        values += map(function.__globals__.get, code.global_names)
    return memory if not memory.has_iterator and all(map(_is_quiet, values)) else None


def _is_quiet(value: object) -> bool:
    if type(value) is ModuleType:
        home = value.__name__
    elif isinstance(value, (type, FunctionType, BuiltinFunctionType)):
        if value.__name__ in _LOUD_NAMES:
            return False
        home = value.__module__ or "builtins"
    else:
        home = type(value).__module__
    is_known = home.partition(".")[0].lstrip("_") in _QUIET or home.startswith("tablab.sim._")
    return (is_known or is_users(home)) and type(value).__name__ not in _OPAQUE_TYPES
