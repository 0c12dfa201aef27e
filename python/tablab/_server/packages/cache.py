"""The disk cache. A file is named by its SHA-256, and checked against it on every use."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import platformdirs

from tablab._notebooks import replacing
from tablab._server.replies import Refusal

MAX_PACKAGE_BYTES = 1 << 30
_FORMAT = "packages-1"


class Cache:
    def __init__(self) -> None:
        self.folder = cache_folder() / _FORMAT

    def get(self, sha256: str) -> bytes | None:
        try:
            content = (self.folder / "files" / sha256).read_bytes()
        except OSError:
            return None
        return content if digest(content) == sha256 else None

    def add(self, chunks: Iterable[bytes], name: str, sha256: str | None) -> bytes:
        content = gather(chunks, name)
        actual = digest(content)
        if sha256 not in (None, actual):
            raise Refusal("broken", f"{name} has the SHA-256 {actual}, but {sha256} was expected")
        self._write(self.folder / "files" / actual, content)
        return content

    def recall(self, key: str, max_age: float = float("inf")) -> Any:
        """What `note` stored, if it is no older than `max_age` seconds, or else None."""
        path = self._note_path(key)
        try:
            is_fresh = time.time() - path.stat().st_mtime <= max_age
            return json.loads(path.read_bytes()) if is_fresh else None
        except (OSError, ValueError):
            return None

    def note(self, key: str, value: object) -> None:
        self._write(self._note_path(key), json.dumps(value).encode())

    def _note_path(self, key: str) -> Path:
        return self.folder / "notes" / f"{digest(key.encode(errors='replace'))}.json"

    def _write(self, path: Path, content: bytes) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(content)
        except OSError as error:
            raise Refusal(
                "failed",
                f"cannot write to the package cache in {self.folder}: {error.strerror} "
                "(TABLAB_CACHE moves it)",
            ) from None


def cache_folder() -> Path:
    return Path(os.environ.get("TABLAB_CACHE") or platformdirs.user_cache_dir("tablab", False))


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def gather(chunks: Iterable[bytes], name: str) -> bytes:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > MAX_PACKAGE_BYTES:
            raise Refusal("too-large", f"{name} is over the limit of {MAX_PACKAGE_BYTES >> 20} MiB")
    return bytes(content)
