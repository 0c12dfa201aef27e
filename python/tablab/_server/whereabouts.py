"""Follows the notebooks that tabs have open through renames, moves and the trash."""

from __future__ import annotations

import itertools
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tablab._server.folder import OWN_FOLDER, Folder
from tablab._server.history import History
from tablab._server.replies import Refusal

# What a rename leaves unchanged: the inode, the size and the time of the last write.
_Stamp = tuple[int, int, int]

_MOST_FOLDERS_SEARCHED = 5000


@dataclass
class Place:
    """One tab's notebook. `written` is the version that this tab saved last."""

    path: str
    stamp: _Stamp | None = None
    written: str | None = None


class Whereabouts:
    """A tab names its notebook by a handle of its own making. Hold the folder's lock."""

    def __init__(self, folder: Folder, history: History) -> None:
        self._folder = folder
        self._history = history
        self._places: dict[str, Place] = {}
        self._moves: list[tuple[str, str]] = []

    def attach(self, handle: str, path: str) -> Place:
        """From now on, `handle` stands for the file that is at `path`."""
        place, stamp = Place(path), _stamp(self._folder.resolve(path))
        for other in self._places.values():
            if stamp and other.stamp == stamp and self._is_missing(other.path):
                self.note_move(other.path, path)
        if handle:
            self._places[handle] = place
        self.note_write(path)
        return place

    def find(self, handle: str, last_path: str) -> Place:
        """Refuses as "gone" if the notebook has been deleted, or moved out of sight."""
        self._folder.resolve(last_path)
        place = self._places.get(handle)
        if place is None:
            place = Place(last_path)
            if handle:  # Its tab is older than this server, and so than all the moves.
                for old, new in self._moves:
                    place.path = _moved(place.path, old, new)
                self._places[handle] = place
        if place.path.startswith(f"{OWN_FOLDER}/"):
            raise Refusal("gone", f"{last_path} has been moved to the trash")
        if self._is_missing(place.path):
            found = self._search(place)
            if found is None:
                raise Refusal("gone", f"{place.path} has been deleted or moved away")
            self.note_move(place.path, found)
        self.note_write(place.path)
        return place

    def note_write(self, path: str) -> None:
        stamp = _stamp(self._folder.resolve(path))
        for place in self._places.values():
            if place.path == path:
                place.stamp = stamp

    def note_move(self, old: str, new: str) -> None:
        self._moves.append((old, new))
        self._history.move(old, new)
        for place in self._places.values():
            place.path = _moved(place.path, old, new)

    def _is_missing(self, path: str) -> bool:
        try:
            return not self._folder.resolve(path).exists()
        except Refusal:
            return False

    def _search(self, place: Place) -> str | None:
        """Where another program or a cell has moved the file. A copy of it does not count."""
        if place.stamp is None:
            return None
        root, suffix = self._folder.root, os.path.splitext(place.path)[1]
        for parent, folders, names in itertools.islice(os.walk(root), _MOST_FOLDERS_SEARCHED):
            folders[:] = [name for name in folders if not name.startswith(".")]
            for name in names:
                is_candidate = name.endswith(suffix) and not name.startswith(".")
                if is_candidate and _stamp(Path(parent, name)) == place.stamp:
                    return Path(parent, name).relative_to(root).as_posix()
        return None


def _moved(path: str, old: str, new: str) -> str:
    return new + path[len(old) :] if f"{path}/".startswith(f"{old}/") else path


def _stamp(real: Path) -> _Stamp | None:
    with suppress(OSError):
        info = real.lstat()
        return info.st_ino, info.st_size, info.st_mtime_ns
    return None
