"""Earlier versions of notebooks. Those of `a/b.ipynb` are in `.tablab/history/a/b.ipynb/`."""

from __future__ import annotations

import gzip
import hashlib
import itertools
import json
import os
import re
import shutil
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from tablab import _notebooks
from tablab._notebooks import Notebook
from tablab._notebooks.windows import patiently
from tablab._server.folder import Folder
from tablab._server.own_files import make_own_folder, own_path
from tablab._server.replies import Refusal, to_json

# What came after a version: another save, or one of the ways to lose text.
Reason = Literal["saved", "deletion", "outside", "restore"]

MOST_VERSIONS = 200
MOST_BYTES = 32 << 20
MOST_BYTES_IN_ALL = 256 << 20
# Every save writes a version, so a large notebook's has the text alone.
LARGEST_WITH_OUTPUTS = 2 << 20

_MINUTE = 60_000
_DAY = 24 * 60 * _MINUTE
_NOT_THINNED_FOR = {"saved": 0, "deletion": _DAY, "outside": 30 * _DAY, "restore": 30 * _DAY}
_AGE_PER_GAP = 8
_NAME = re.compile(rf"([0-9]+)-({'|'.join(_NOT_THINNED_FOR)})-([0-9a-f]+)\.ipynb\.gz")


class Version(NamedTuple):
    """`time` is in milliseconds since 1970, and `digest` is that of the cells' text."""

    time: int
    reason: str
    digest: str
    folder: Path

    @property
    def file(self) -> Path:
        return self.folder / f"{self.time}-{self.reason}-{self.digest}.ipynb.gz"


class History:
    """Call its methods with the folder's lock held, and with paths that the folder accepts."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._last_sweep = 0

    def versions(self, path: str) -> list[Version]:
        """Oldest first."""
        return _versions_in(self._place(path))

    def read(self, path: str, moment: str) -> Notebook:
        version = next((v for v in self.versions(path) if str(v.time) == moment), None)
        if version is None:
            raise Refusal("missing", f"that version of {path} is no longer kept")
        with gzip.open(version.file) as file:
            try:
                content = file.read(_notebooks.MAX_BYTES + 1)
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise Refusal("broken", f"that version of {path} is damaged") from None
        return _notebooks.parse(content, "the version").notebook

    def keep(self, path: str, notebook: Notebook, reason: Reason, as_of: int | None = None) -> None:
        """Keep `notebook`, which is about to be replaced."""
        digest = _digest(notebook)
        if same := [version for version in self.versions(path) if version.digest == digest]:
            _mark(same[-1], reason)
        else:
            self._add(path, notebook, reason, as_of)

    def note_found(self, path: str, found: Notebook) -> bool:
        """Whether the file holds the newest version. If not, something else has replaced that."""
        with suppress(OSError, Refusal):
            for newest in self.versions(path)[-1:]:
                if newest.digest == _digest(found):
                    return True
                _mark(newest, "outside")
        return False

    def note_save(self, path: str, before: Notebook | None, after: Notebook) -> None:
        """The saved text is kept at once, since another program gives no warning before it writes.

        A history that cannot be written must not fail the save.
        """
        with suppress(OSError, Refusal):
            if before and not self.note_found(path, before):
                self._add(path, before, "saved")
            if before and _filled_cells(after) < _filled_cells(before):
                _mark(self.versions(path)[-1], "deletion")
            self._add(path, after, "saved")

    def move(self, old: str, new: str) -> None:
        """Follow a notebook, or a folder of them."""
        with suppress(OSError, Refusal):
            source = self._place(old)
            for file in [file for file in source.rglob("*") if file.is_file()]:
                os.renames(file, self._place(f"{new}/{file.relative_to(source).as_posix()}"))

    def forget(self, path: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._place(path))

    def _place(self, path: str) -> Path:
        return own_path(self._folder, f"history/{path}")

    def _add(self, path: str, notebook: Notebook, reason: Reason, as_of: int | None = None) -> None:
        make_own_folder(self._folder, "history")
        place, older = self._place(path), self.versions(path)
        place.mkdir(parents=True, exist_ok=True)
        taken = {version.time for version in older}
        now = max([time.time_ns() // 1_000_000, *taken])
        moment = next(m for m in itertools.count(min(as_of or now, now)) if m not in taken)
        added = Version(moment, reason, _digest(notebook), place)
        with _notebooks.replacing(added.file) as file:
            file.write(gzip.compress(_content(notebook), compresslevel=1))
        if older and (older[-1].digest, older[-1].reason) == (added.digest, "saved"):
            older.pop().file.unlink()
        kept = _thinned(sorted([*older, added]), now)
        for version in {*older, added} - set(kept):
            version.file.unlink()
        _shrink(kept, MOST_BYTES, MOST_VERSIONS, now)
        if now - self._last_sweep > _MINUTE:
            self._last_sweep = now
            places = (Path(inner) for inner, _, _ in os.walk(own_path(self._folder, "history")))
            everything = sorted(version for inner in places for version in _versions_in(inner))
            _shrink(everything, MOST_BYTES_IN_ALL, len(everything), now)


def _versions_in(place: Path) -> list[Version]:
    if not place.is_dir():
        return []
    with os.scandir(place) as entries:
        names = [_NAME.fullmatch(e.name) for e in entries if e.is_file(follow_symlinks=False)]
    return sorted(Version(int(name[1]), name[2], name[3], place) for name in names if name)


def _mark(version: Version, reason: Reason) -> None:
    if _NOT_THINNED_FOR[reason] > _NOT_THINNED_FOR[version.reason]:
        patiently(os.rename, version.file, version._replace(reason=reason).file)


def _is_protected(version: Version, now: int) -> bool:
    return now - version.time < _NOT_THINNED_FOR[version.reason]


def _thinned(versions: list[Version], now: int) -> list[Version]:
    """A version goes if the gap that it leaves is small for its age. So a session's last stays."""
    kept = versions[:1]
    for version, following in zip(versions[1:], [*versions[2:], None], strict=False):
        allowed = max(_MINUTE, (now - version.time) // _AGE_PER_GAP)
        if not following or _is_protected(version, now) or following.time - kept[-1].time > allowed:
            kept.append(version)
    return kept


def _shrink(versions: list[Version], most_bytes: int, most_versions: int, now: int) -> None:
    """The oldest go first, the protected ones last, and the newest never."""
    sizes = {version: version.file.stat().st_size for version in versions}
    total = sum(sizes.values())
    for version in sorted(versions[:-1], key=lambda version: _is_protected(version, now)):
        if total <= most_bytes and len(sizes) <= most_versions:
            return
        total -= sizes.pop(version)
        version.file.unlink()


def _digest(notebook: Notebook) -> str:
    texts = [(cell["cell_type"], cell["source"]) for cell in notebook["cells"]]
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


def _filled_cells(notebook: Notebook) -> int:
    return sum(bool(cell["source"]) for cell in notebook["cells"])


def _content(notebook: Notebook) -> bytes:
    room = LARGEST_WITH_OUTPUTS
    for cell in notebook["cells"]:
        room -= len(to_json(cell.get("outputs")))
        if room < 0:
            bare: dict[str, object] = {"outputs": [], "execution_count": None}
            cells = [c | bare if c["cell_type"] == "code" else c for c in notebook["cells"]]
            return to_json({**notebook, "cells": cells}).encode()
    return to_json(notebook).encode()
