"""Remembers each folder's port and secret, so that its tabs and drafts outlive a restart."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tablab._server.application import folder_id
from tablab._server.packages.cache import cache_folder


class Memory(NamedTuple):
    port: int = 0
    secret: str | None = None


def recall(folder: Path) -> Memory:
    try:
        stored = json.loads(_path(folder).read_bytes())
        return Memory(int(stored["port"]), str(stored["secret"]))
    except (OSError, ValueError, LookupError, TypeError):
        return Memory()


def remember(folder: Path, memory: Memory) -> None:
    with suppress(OSError):  # Without it, the user opens the new link.
        _path(folder).parent.mkdir(0o700, parents=True, exist_ok=True)
        descriptor = os.open(_path(folder), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with open(descriptor, "w") as file:
            json.dump(memory._asdict(), file)


def _path(folder: Path) -> Path:
    return cache_folder() / "folders-1" / f"{folder_id(folder.resolve())}.json"
