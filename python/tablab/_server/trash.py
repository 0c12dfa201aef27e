"""The trash. `.tablab/trash/BATCH/` holds one file or folder, and `BATCH.from` its old path."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tablab._server.folder import OWN_FOLDER, Folder, join
from tablab._server.history import History
from tablab._server.own_files import make_own_folder, own_path
from tablab._server.replies import Refusal
from tablab._server.whereabouts import Whereabouts

_BATCH = re.compile(r"[0-9a-f-]+")


class Trashed(NamedTuple):
    batch: str
    path: str
    content: Path


class Trash:
    """Call its methods with the folder's lock held."""

    def __init__(self, folder: Folder, whereabouts: Whereabouts, history: History) -> None:
        self._folder = folder
        self._whereabouts = whereabouts
        self._history = history

    def add(self, path: str) -> str:
        source = self._folder.entry(path)
        source.lstat()
        make_own_folder(self._folder, "trash")
        batch = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(4)}"
        self._place(batch).mkdir()
        self._note(batch).write_bytes(os.fsencode(path))
        shutil.move(source, self._place(batch) / source.name)
        self._whereabouts.note_move(path, _path_while_trashed(batch))
        return batch

    def contents(self) -> Iterator[Trashed]:
        for place in own_path(self._folder, "trash").glob("*"):
            with suppress(Refusal):
                yield self._find(place.name)

    def restore(self, batch: str) -> str:
        """Gives the path, which has a number added if the old one is taken."""
        trashed = self._find(batch)
        parent, _, name = trashed.path.rpartition("/")
        path = self._folder.free_path(parent, name)
        target = self._folder.entry(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(trashed.content, target)
        self._whereabouts.note_move(_path_while_trashed(batch), path)
        with suppress(OSError):  # Whatever else the user has put there stays.
            self._note(batch).unlink(missing_ok=True)
            self._place(batch).rmdir()
        return path

    def delete(self, batch: str) -> None:
        self._find(batch)
        shutil.rmtree(self._place(batch))
        self._note(batch).unlink(missing_ok=True)
        self._history.forget(_path_while_trashed(batch))

    def _find(self, batch: str) -> Trashed:
        found = self._place(batch).glob("*") if _BATCH.fullmatch(batch) else []
        content = next((path for path in found if path.name != ".DS_Store"), None)
        if content is None:
            raise Refusal("missing", "that is no longer in the trash")
        parent = ""
        with suppress(FileNotFoundError):  # The first release wrote no note.
            parent = os.fsdecode(self._note(batch).read_bytes()).rpartition("/")[0]
        return Trashed(batch, join(parent, content.name), content)

    def _place(self, batch: str) -> Path:
        return own_path(self._folder, f"trash/{batch}")

    def _note(self, batch: str) -> Path:
        return own_path(self._folder, f"trash/{batch}.from")


def _path_while_trashed(batch: str) -> str:
    return f"{OWN_FOLDER}/{batch}"
