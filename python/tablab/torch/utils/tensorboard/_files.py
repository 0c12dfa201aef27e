"""Appends to event files in batches, since in a browser each write is a trip to the server."""

from __future__ import annotations

import atexit
import threading
import time
from pathlib import Path

from tablab.torch.utils.tensorboard import _events

# What a restart of the kernel can lose.
_PAUSE_SECONDS = 0.5


class EventFiles:
    """An event that follows a pause is written at once. A timer writes those that crowd it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._held: dict[Path, bytearray] = {}
        self._timer: threading.Timer | None = None
        self._written_at = -_PAUSE_SECONDS

    def append(self, path: Path, content: bytes) -> None:
        with self._lock:
            self._held.setdefault(path.absolute(), bytearray()).extend(content)
            wait = self._written_at + _PAUSE_SECONDS - time.monotonic()
            if wait <= 0 or not (self._timer or self._start_timer(wait)):
                self.flush()

    def flush(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer = None
                atexit.unregister(self.flush)
            for path in list(self._held):
                header = b""
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    header = _events.file_header()
                with path.open("ab") as file:
                    file.write(header + self._held.pop(path))
            self._written_at = time.monotonic()

    def _start_timer(self, seconds: float) -> bool:
        timer = threading.Timer(seconds, self.flush)
        timer.daemon = True
        try:
            timer.start()
        except RuntimeError:  # This browser has no threads.
            return False
        self._timer = timer
        atexit.register(self.flush)
        return True
