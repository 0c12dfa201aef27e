"""A browser peer: one page, in a browser of its own that starts with the same flags as ours."""

from __future__ import annotations

import json
import queue
import secrets
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from bench.runtimes.base import (
    BENCH,
    Message,
    Runtime,
    RuntimeLostError,
    await_reply,
    program_sources,
)
from tablab._cli.browser import HeadlessBrowser
from tablab._server.assets import ASSETS

PEERS = BENCH / "peers"
_OUR_ASSETS = ("pyodide/", "kernel/")


class _Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.prefix = f"/{secrets.token_urlsafe(16)}/"
        self.requests: queue.Queue[Message] = queue.Queue()
        self.replies: queue.Queue[Message] = queue.Queue()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that we end drops its connections, which is no error."""


class _Handler(SimpleHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        if not self.path.startswith(self.server.prefix):
            self.send_error(403)
            return
        self.path = self.path.removeprefix(self.server.prefix)
        self.directory = str(ASSETS if self.path.startswith(_OUR_ASSETS) else PEERS)
        if self.path == "programs.json":
            self._send_json(program_sources())
        else:
            super().do_GET()

    def do_POST(self) -> None:
        """Takes the last reply, and holds the connection until there is another request."""
        if self.path != self.server.prefix + "exchange":
            self.send_error(403)
            return
        reply = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if reply is not None:
            self.server.replies.put(reply)
        self._send_json(self.server.requests.get())

    def end_headers(self) -> None:
        # Isolation gives the peers fine timers and threads, as our own page has.
        self.send_header("Cross-Origin-Opener-Policy", "same-origin")
        self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _send_json(self, value: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


class PeerRuntime(Runtime):
    def __init__(self, name: str) -> None:
        if not (PEERS / "vendor").is_dir():
            raise RuntimeLostError("the peers are not installed: run `python -m bench.peers`")
        self._name = name
        self._server = _Server()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{self._server.server_port}"
        self._browser = HeadlessBrowser(f"{origin}{self._server.prefix}page.html#{name}")

    def exchange(self, request: Message, limit: float) -> Message:
        if self._name == "onnxruntime" and request["command"] == "prepare":
            try:
                from bench.peers import onnx_models
            except ImportError as error:
                return {"error": f"its models are built with the onnx package: {error}"}
            model = list(onnx_models.build(request["entry"], request["size"]))
            request = {**request, "size": {**request["size"], "model": model}}
        self._server.requests.put(request)
        return await_reply(self._server.replies, limit, self._browser.exit_reason)

    def close(self) -> None:
        self._browser.close()
        self._server.shutdown()
        self._server.server_close()
