"""Writes the files that commands download or unpack."""

from __future__ import annotations

import io
import itertools
import os
import shutil

_CHUNK_BYTES = 4 << 20


def save_whole(source: io.BufferedIOBase, path: str) -> None:
    """A source that breaks off leaves nothing under the name that a later run would trust."""
    partial = path if path == os.devnull else unused_name(f"{path}.part")
    try:
        with open(partial, "wb") as file:
            shutil.copyfileobj(source, file, _CHUNK_BYTES)
        if partial != path:
            os.replace(partial, path)
    finally:
        if partial != path and os.path.exists(partial):
            os.remove(partial)


def unused_name(path: str) -> str:
    names = itertools.chain([path], (f"{path}.{number}" for number in itertools.count(1)))
    return next(name for name in names if not os.path.exists(name))
