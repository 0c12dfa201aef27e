"""`files.upload()` and `files.download()`."""

from __future__ import annotations

import importlib
import itertools
import os
from pathlib import Path
from typing import Any


def upload(target_dir: str = "") -> dict[str, bytes]:
    """Let the user choose files, save them, and give each saved name with its content."""
    reply = _call("choose_files")
    contents, position = {}, 0
    for file in reply.value:
        content = bytes(reply.data[position : position + file["size"]])
        position += file["size"]
        path = _unused_path(Path(target_dir, Path(file["name"]).name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        print(f"Saving {file['name']} to {path}")
        contents[str(path)] = content
    return contents


def download(filename: str | os.PathLike[str]) -> None:
    """Hand a file to the browser's downloads."""
    _call("offer_file", Path(filename).read_bytes(), name=Path(filename).name)


def _unused_path(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem} ({number})") for number in itertools.count(1))
    return next(choice for choice in itertools.chain([path], numbered) if not choice.exists())


def _call(*arguments: object, **options: object) -> Any:
    # The kernel stands above this layer, and is always there when a stand-in is in use.
    return importlib.import_module("tablab._kernel.host").call(*arguments, **options)
