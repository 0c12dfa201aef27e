"""Stops a loop of the user's own that would copy a folder without what its listing left out.

A loop counts as copying a whole folder when it comes to the last of the files that were listed.
"""

from __future__ import annotations

import errno
import fnmatch
import functools
import glob
import importlib
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from tablab._kernel.workspace import trees
from tablab._kernel.workspace.hints import MOUNT_POINT
from tablab._kernel.workspace.hooks import after_import

_ROOT = PurePosixPath()
_copied: defaultdict[PurePosixPath, set[str]] = defaultdict(set)
# Where this cell has searched, whether below there too, and which names it would have taken.
_searches: dict[tuple[PurePosixPath, bool, str], Callable[[str], bool]] = {}
_unlisted = functools.cache(trees.unlisted)


def install() -> None:
    check = functools.partial(trees.check_first, covers_inner=False)
    check(shutil, "copyfile", lambda given: _note_copy(given["src"]))
    check(shutil, "move", lambda given: _note_copy(given["src"]))
    check(shutil, "copyfileobj", lambda given: _note_copy(getattr(given["fsrc"], "name", None)))
    check(Path, "copy", lambda given: _note_copy(given["self"]))
    after_import(
        "zipfile", lambda z: check(z.ZipFile, "write", lambda g: _note_copy(g["filename"]))
    )
    after_import("tarfile", lambda t: check(t.TarFile, "add", lambda g: _note_copy(g["name"])))
    check(os, "walk", lambda given: _note_search(given["top"], "**/*", True))
    check(Path, "walk", lambda given: _note_search(given["self"], "**/*", True))
    check(Path, "glob", lambda given: _note_search(given["self"], given["pattern"], True))
    check(glob, "iglob", _note_glob)


def forget() -> None:
    _copied.clear()
    _searches.clear()
    _unlisted.cache_clear()


def _note_glob(given: Mapping[str, Any]) -> None:
    _note_search(
        given.get("root_dir") or ".", given["pathname"], given.get("include_hidden", False)
    )


def _note_search(base: trees.Name, pattern: trees.Name, takes_dots: bool) -> None:
    parts = PurePosixPath(os.fsdecode(base), os.fsdecode(pattern)).parts
    fixed = next((i for i, part in enumerate(parts) if glob.has_magic(part)), len(parts))
    if fixed < len(parts) and (top := trees.in_folder(PurePosixPath(*parts[:fixed]))) is not None:
        last, is_deep = parts[-1], "**" in parts or fixed < len(parts) - 1
        may_be_hidden = takes_dots or last.startswith(".")
        _searches[PurePosixPath(top), is_deep, f"{may_be_hidden}{last}"] = lambda name: (
            (may_be_hidden or not name.startswith(".")) and fnmatch.fnmatchcase(name, last)
        )


def _note_copy(source: object) -> None:
    path = trees.in_folder(source) if isinstance(source, str | bytes | os.PathLike) else None
    if not path:
        return
    folder, name = PurePosixPath(path).parent, PurePosixPath(path).name
    if _listed(folder) and name not in _copied[folder] and os.path.isfile(f"{MOUNT_POINT}/{path}"):
        _copied[folder].add(name)
        if _is_done(folder):
            _check(folder)


def _check(done: PurePosixPath) -> None:
    top = done
    while top != _ROOT and _is_done(top.parent):
        top = top.parent
    left_out = [path for path in _unlisted(_text(top)) if _is_missed(PurePosixPath(path))]
    if not left_out:
        return
    names = ", ".join(left_out[:3]) + ", ..." * (len(left_out) > 3)
    # The loop may catch the error.
    trees.warn(f"This loop would leave out {names}, which listings do not show.")
    trees.ask_for(left_out, _text(top))
    forget()
    advice = "Listings now show it, so run the loop again"
    raise OSError(errno.EAGAIN, advice, f"{MOUNT_POINT}/{left_out[0]}")


def _is_missed(path: PurePosixPath) -> bool:
    folder = path.parent
    tests = [
        takes
        for (base, is_deep, _), takes in _searches.items()
        if base == folder or (is_deep and base in folder.parents)
    ]
    if tests and not any(takes(path.name) for takes in tests):
        return False
    if _listed(folder):
        return _is_done(folder)
    # No copy will come from a folder that shows no files. Does the loop go through it?
    if not tests and sum(folder in each.parents for each in _copied if _copied[each]) < 2:
        return False
    return not any(entry.is_file() for entry in Path(MOUNT_POINT, folder).iterdir())


def _is_done(folder: PurePosixPath) -> bool:
    return _listed(folder) == len(_copied.get(folder, ()))


def _listed(folder: PurePosixPath) -> int | None:
    """How many files the folder showed, if this cell has listed it."""
    count: int | None = importlib.import_module("_tablab_files").filesListed(_text(folder))
    return count


def _text(path: PurePosixPath) -> str:
    return "/".join(path.parts)
