"""The one route that the kernel's token opens. Every argument comes from cell code."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tablab._server.replies import Refusal, load_json, parameter, read_body

MAX_BODY_BYTES = 256 << 20
_LARGEST_NUMBER = 1 << 53


class Call(NamedTuple):
    arguments: dict[str, Any]
    data: bytes

    def has(self, name: str) -> bool:
        return self.arguments.get(name) is not None

    def text(self, name: str) -> str:
        value = self.arguments.get(name)
        if not isinstance(value, str):
            raise Refusal("invalid", f"{name} must be text")
        return value

    def number(self, name: str) -> int:
        value = self.arguments.get(name)
        if not isinstance(value, int | float) or not 0 <= value < _LARGEST_NUMBER:
            raise Refusal("invalid", f"{name} must be a number from 0 to 2**53")
        return int(value)


class Answer(NamedTuple):
    """`value` travels in a header, so anything long belongs in `data`."""

    value: object = None
    data: bytes = b""


Handler = Callable[[Call], Answer]


def file_info(info: os.stat_result) -> dict[str, object]:
    """A `FileInfo` of web/src/workspace/calls.ts."""
    kind = stat.S_IFDIR if stat.S_ISDIR(info.st_mode) else stat.S_IFREG
    return {
        "mode": kind | stat.S_IMODE(info.st_mode),
        "size": info.st_size,
        "modified": info.st_mtime_ns // 1_000_000,
        "identity": str(info.st_ino),
    }


def kernel_route(handlers: Mapping[str, Handler]) -> Route:
    async def answer(request: Request) -> Response:
        handler = handlers.get(request.path_params["call"])
        arguments = load_json([parameter(request, "arguments")])
        if handler is None or not isinstance(arguments, dict):
            raise Refusal("invalid", "there is no such call")
        call = Call(arguments, await read_body(request, MAX_BODY_BYTES, "the data to send"))
        value, data = await run_in_threadpool(handler, call)
        headers = {"Tablab-Value": json.dumps(value)}
        return Response(data, headers=headers, media_type="application/octet-stream")

    return Route("/api/kernel/{call}", answer, methods=["POST"])
