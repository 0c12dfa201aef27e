"""The history panel's routes."""

from __future__ import annotations

import re
from typing import cast, get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tablab import _notebooks
from tablab._server.folder import Folder
from tablab._server.history import History, Reason
from tablab._server.replies import Refusal, parameter, read_json, reply


class HistoryRoutes:
    def __init__(self, folder: Folder, history: History) -> None:
        self._folder = folder
        self._history = history

    def routes(self) -> list[Route]:
        return [
            Route("/api/history", self._list),
            Route("/api/history", self._keep, methods=["POST"]),
            Route("/api/history", self._forget, methods=["DELETE"]),
            Route("/api/history/version", self._read),
        ]

    def _list(self, request: Request) -> Response:
        """Each is a `Version` of web/src/storage/types.ts."""
        with self._folder.lock:
            versions = self._history.versions(self._path(request))
        return reply([{"time": v.time, "reason": v.reason} for v in reversed(versions)])

    def _read(self, request: Request) -> Response:
        with self._folder.lock:
            return reply(self._history.read(self._path(request), parameter(request, "time")))

    def _keep(self, request: Request) -> Response:
        path = self._path(request)
        reason, time = parameter(request, "reason"), parameter(request, "time")
        if reason not in get_args(Reason) or not re.fullmatch("[0-9]{1,15}", time):
            raise Refusal("invalid", "a version needs a known reason, and a time in milliseconds")
        notebook = _notebooks.check(read_json(request, _notebooks.MAX_BYTES, "the notebook"), path)
        with self._folder.lock:
            self._history.keep(path, notebook, cast(Reason, reason), int(time))
        return reply(None)

    def _forget(self, request: Request) -> Response:
        with self._folder.lock:
            self._history.forget(self._path(request))
        return reply(None)

    def _path(self, request: Request) -> str:
        path = parameter(request, "path")
        self._folder.entry(path)
        return path
