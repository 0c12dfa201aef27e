"""The page's kernel in a headless browser, driven from Python (web/src/runner is the other end)."""

from __future__ import annotations

import asyncio
import queue
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tablab._cli.browser import HeadlessBrowser
from tablab._cli.errors import KernelError
from tablab._server import Server

Message = dict[str, Any]
Listener = Callable[[Message], None]

_BOOT_SECONDS = 180
_POLL_SECONDS = 0.25


class HeadlessKernel:
    def __init__(
        self, folder: Path, device: str = "auto", environment: Mapping[str, str] | None = None
    ) -> None:
        self._requests: queue.Queue[Message] = queue.Queue()
        self._messages: queue.Queue[Message] = queue.Queue()
        options = {"device": device, "environment": dict(environment or {})}
        routes = [
            Route("/api/runner/options", lambda _: JSONResponse(options)),
            Route("/api/runner/requests", self._hand_out_requests),
            Route("/api/runner/messages", self._take_messages, methods=["POST"]),
        ]
        self.server = Server(folder, extra_routes=routes)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.server)
            self._browser = HeadlessBrowser(self.server.url("headless"))
            stack.callback(self._browser.close)
            self._wait_for("kernel_ready", None, _BOOT_SECONDS)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def request(
        self,
        name: str,
        content: Mapping[str, object],
        listener: Listener | None = None,
        timeout: float | None = None,
    ) -> Message:
        """Send `<name>_request`, pass its outputs to `listener`, and return the reply's content."""
        self._requests.put({"msg_type": f"{name}_request", "content": content})
        return self._wait_for(f"{name}_reply", listener, timeout)

    def interrupt(self) -> None:
        self._requests.put({"msg_type": "interrupt_request", "content": {}})

    def _wait_for(self, msg_type: str, listener: Listener | None, timeout: float | None) -> Message:
        started = time.monotonic()
        while timeout is None or time.monotonic() - started < timeout:
            try:
                message = self._messages.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if reason := self._browser.exit_reason():
                    raise KernelError(reason) from None
                continue
            if message["msg_type"] == msg_type:
                return dict(message["content"])
            if message["msg_type"] == "kernel_died":
                raise KernelError(f"the kernel died: {message['content']['reason']}")
            if listener:
                listener(message)
        raise KernelError(f"timed out after {timeout:g} s")

    async def _hand_out_requests(self, request: Request) -> Response:
        try:
            return JSONResponse([await asyncio.to_thread(self._requests.get, timeout=_POLL_SECONDS)])
        except queue.Empty:
            return JSONResponse([])

    async def _take_messages(self, request: Request) -> Response:
        for message in await request.json():
            self._messages.put(message)
        return Response(status_code=204)
