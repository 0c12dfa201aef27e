"""HTTP for cell code (tablab/_kernel/workspace/downloads.py is the other end)."""

from __future__ import annotations

import re
import secrets
import threading
import time

from tablab._server.kernel_routes import Answer, Call, Handler
from tablab._server.network import TIMEOUT_SECONDS, Network, Reply
from tablab._server.replies import Refusal

_MAX_OPEN = 64
_READ_BYTES = 4 << 20
# Short enough for a progress bar to move.
_READ_SECONDS = 0.1
_LONGEST_TIMEOUT_SECONDS = 600
_METHOD = re.compile(r"(?!CONNECT$)[A-Z]{1,20}")


class KernelDownloads:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._open: dict[str, Reply] = {}
        self._lock = threading.Lock()

    def handlers(self) -> dict[str, Handler]:
        return {
            "network.open": self._send,
            "network.read": self._read,
            "network.close": self._close,
        }

    def _send(self, call: Call) -> Answer:
        method, headers = call.text("method"), call.arguments.get("headers")
        if not _METHOD.fullmatch(method):
            raise Refusal("network", f"the method {method!r} is not supported")
        if not isinstance(headers, dict) or not all(isinstance(v, str) for v in headers.values()):
            raise Refusal("invalid", "headers must map names to text")
        seconds = call.number("timeout_ms") / 1000 if call.has("timeout_ms") else TIMEOUT_SECONDS
        timeout = min(max(seconds, 0.001), _LONGEST_TIMEOUT_SECONDS)
        reply = self._network.send(method, call.text("url"), headers, call.data, timeout=timeout)
        handle = secrets.token_hex(16)
        with self._lock:
            self._open[handle] = reply
            # A kernel that was restarted closes nothing.
            oldest = self._open.pop(next(iter(self._open))) if len(self._open) > _MAX_OPEN else None
        if oldest:
            oldest.close()
        lines = [f"HTTP/1.1 {reply.status} {reply.reason}"]
        lines += [f"{n}: {v}" for n, v in reply.headers.items() if n.lower() != "transfer-encoding"]
        return Answer(handle, "\r\n".join([*lines, "", ""]).encode("latin-1", "replace"))

    def _read(self, call: Call) -> Answer:
        handle = call.text("handle")
        with self._lock:
            if handle not in self._open:
                raise Refusal("network", f"the download was closed: only {_MAX_OPEN} can be open")
            reply = self._open[handle] = self._open.pop(handle)
        deadline = time.monotonic() + _READ_SECONDS
        data = bytearray()
        while chunk := reply.read_some():
            data += chunk
            if len(data) >= _READ_BYTES or time.monotonic() > deadline:
                return Answer({"isLast": False}, bytes(data))
        self._close(call)
        return Answer({"isLast": True}, bytes(data))

    def _close(self, call: Call) -> Answer:
        with self._lock:
            reply = self._open.pop(call.text("handle"), None)
        if reply:
            reply.close()
        return Answer()
