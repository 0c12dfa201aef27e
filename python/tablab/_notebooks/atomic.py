"""Replaces a file so that a crash at any moment leaves the old one or the new one, whole."""

from __future__ import annotations

import errno
import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tablab._notebooks.windows import extended, patiently

TEMPORARY_PREFIX = ".tablab-saving-"
_ABANDONED_AFTER_SECONDS = 24 * 3600


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a file to write. It takes the place of `path` only if the block ends without error."""
    path = Path(extended(os.path.realpath(path)))
    mode = _mode_to_keep(path)
    temporary = path.with_name(TEMPORARY_PREFIX + secrets.token_hex(8))
    try:
        with temporary.open("xb") as file:
            if mode is not None:
                with suppress(OSError):  # Some network and FAT drives have no modes.
                    temporary.chmod(mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        patiently(os.replace, temporary, path)
    finally:
        with suppress(OSError):
            temporary.unlink()
    _sync_folder(path.parent)


def remove_abandoned(folder: Path) -> None:
    """Delete what a killed process left of its saves."""
    for path in folder.glob(f"{TEMPORARY_PREFIX}*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink()


def _mode_to_keep(path: Path) -> int | None:
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise OSError(errno.EISDIR, "it is not a plain file", str(path))
    # A rename needs no right to the file itself, so it would go through a read-only one.
    if not mode & 0o222 or not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only", str(path))
    return stat.S_IMODE(mode)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
