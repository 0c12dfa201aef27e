"""Runs the application on a loopback port, in a thread."""

from __future__ import annotations

import socket
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import uvicorn
from starlette.routing import BaseRoute

from tablab._server.application import create_application
from tablab._server.folder import Folder
from tablab._server.gate import Gate, Tokens
from tablab._server.permissions import Permission, Permissions


class Server:
    """Serves `folder` inside a `with` block. Port 0 takes any free port."""

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        extra_routes: Sequence[BaseRoute] = (),
        *,
        permissions: Iterable[Permission] = (),
        secret: str | None = None,
    ) -> None:
        self.folder = folder.resolve()
        self._socket = socket.create_server(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self.tokens = Tokens(self.port, secret)
        self.permissions = Permissions(permissions)
        opened = Folder(folder, self.permissions)
        self.app = create_application(opened, self.permissions, self.tokens, extra_routes)
        config = uvicorn.Config(
            Gate(self.app, self.port, self.tokens),
            log_level="critical",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            # A request that meets a connection just as it is closed fails for no reason.
            timeout_keep_alive=600,
            timeout_graceful_shutdown=1,
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._uvicorn.run, args=([self._socket],), daemon=True
        )

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def url(self, page: str = "") -> str:
        """The token is in the fragment, which a browser sends to nobody."""
        return f"{self.origin}/{page}#token={self.tokens.page}"

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._uvicorn.should_exit = True
        self._thread.join()
        self._socket.close()
