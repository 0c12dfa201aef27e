"""Places below `.tablab`, where the trash and the history are."""

from __future__ import annotations

import os
from pathlib import Path

from tablab._server.folder import OWN_FOLDER, Folder
from tablab._server.replies import Refusal


def own_path(folder: Folder, name: str) -> Path:
    """A stranger's folder may come with links there, and none is followed."""
    path = folder.root / OWN_FOLDER / name
    if os.path.realpath(path).casefold() != str(path).casefold():
        raise Refusal("refused", f"{OWN_FOLDER}/{name} is behind a link, so it cannot be used")
    return path


def make_own_folder(folder: Folder, name: str) -> None:
    """Git ignores what is put there."""
    ignore = own_path(folder, f"{name}/.gitignore")
    if not ignore.exists():
        ignore.parent.mkdir(parents=True, exist_ok=True)
        ignore.write_text("*\n")
