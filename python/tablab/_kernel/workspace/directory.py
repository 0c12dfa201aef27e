"""The working directory, which is the notebook's folder and follows it."""

from __future__ import annotations

import os
import sys
from pathlib import PurePosixPath

from tablab._kernel import host
from tablab._kernel.workspace.hints import MOUNT_POINT


def enter() -> None:
    """No other folder stands in for a missing one, since cells would overwrite its files."""
    os.chdir(PurePosixPath(MOUNT_POINT, host.call("files.directory").value))


def follow(old: str, new: str, is_whole: bool) -> None:
    """The notebook has gone from the folder `old` to `new`, alone or with the whole folder."""
    source, target = PurePosixPath(MOUNT_POINT, old), PurePosixPath(MOUNT_POINT, new)

    def moved(name: str) -> str:
        path = PurePosixPath(name)
        return str(target / path.relative_to(source)) if path.is_relative_to(source) else name

    if is_whole:
        sys.path[:] = [moved(entry) if isinstance(entry, str) else entry for entry in sys.path]
    if is_whole or os.getcwd() == str(source):
        os.chdir(moved(os.getcwd()))
