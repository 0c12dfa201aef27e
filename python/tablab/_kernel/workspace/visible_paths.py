"""Keeps a library from making hidden files in the opened folder, where each needs a permission.

The library's modules get an `os.path.join` and a `Path` that put `_` for the dot of a name that
they add. A path that is built in some other way stays hidden, so the folder asks or raises.
"""

from __future__ import annotations

import os
import pathlib
from collections.abc import Mapping
from types import ModuleType

from tablab._kernel.workspace.hints import MOUNT_POINT

_Part = str | os.PathLike[str]


def adapt(library: ModuleType, renamed: Mapping[str, str]) -> None:
    """`renamed` has the hidden names that become something else."""

    def visible(name: str) -> str:
        is_hidden = name.startswith(".") and name not in (".", "..")
        return renamed.get(name, f"_{name[1:]}") if is_hidden else name

    def join(base: _Part, *added: _Part) -> str:
        path = os.fspath(base)
        for part in (os.fspath(each) for each in added):
            is_inside = os.path.isabs(path) and f"{path}/".startswith(f"{MOUNT_POINT}/")
            is_added = is_inside and not os.path.isabs(part)
            path = os.path.join(path, "/".join(map(visible, part.split("/"))) if is_added else part)
        return path

    class AnyPath(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, pathlib.Path)

    class Path(pathlib.PosixPath, metaclass=AnyPath):
        def with_segments(self, *segments: _Part) -> Path:
            return Path(join(*segments) if segments else "")

    replacements = {"os": _copy(os, path=_copy(os.path, join=join)), "Path": Path}
    vars(library).update({name: new for name, new in replacements.items() if name in vars(library)})


def _copy(module: ModuleType, **changes: object) -> ModuleType:
    copy = ModuleType(module.__name__)
    vars(copy).update(changes, __getattr__=lambda name: getattr(module, name))
    return copy
