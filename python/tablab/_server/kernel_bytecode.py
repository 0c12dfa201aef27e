"""Keeps the bytecode that a kernel compiled from its packages.

A cell could send any code as that. So each opened folder has its own, and a notebook gains no more
than it would by writing a module there.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from tablab._notebooks import replacing
from tablab._server.kernel_routes import Answer, Call, Handler
from tablab._server.packages.cache import cache_folder, digest

# For all folders together. What was used longest ago goes first.
MAX_BYTES = 512 << 20
MAX_FILES = 4096
_DIGEST_LENGTH = 64


class KernelBytecode:
    def __init__(self, folder_id: str) -> None:
        self._folder_id = folder_id
        self._store = cache_folder() / "bytecode-1"

    def handlers(self) -> dict[str, Handler]:
        return {"bytecode.get": self._get, "bytecode.put": self._put}

    def _get(self, call: Call) -> Answer:
        path = self._path(call)
        with suppress(OSError):
            stored = path.read_bytes()
            content = stored[_DIGEST_LENGTH:]
            # Damaged bytecode would end the kernel.
            if stored.startswith(digest(content).encode()):
                path.touch()
                return Answer(data=content)
        return Answer()

    def _put(self, call: Call) -> Answer:
        path = self._path(call)
        with suppress(OSError):  # Without it, the next import is only slower.
            self._store.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(digest(call.data).encode() + call.data)
            self._trim()
        return Answer()

    def _trim(self) -> None:
        kept = [(path.stat(), path) for path in self._store.glob("*.marshal")]
        total = 0
        for count, (status, path) in enumerate(sorted(kept, key=lambda each: -each[0].st_mtime)):
            total += status.st_size
            if total > MAX_BYTES or count >= MAX_FILES:
                path.unlink()

    def _path(self, call: Call) -> Path:
        key = f"{self._folder_id} {call.text('package')}"
        return self._store / f"{digest(key.encode(errors='replace'))}.marshal"
