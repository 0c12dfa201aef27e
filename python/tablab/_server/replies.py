"""What all routes share: JSON answers, bounded request bodies, and refusals that name a cause."""

from __future__ import annotations

import codecs
import errno
import json
from collections.abc import AsyncIterator, Iterable
from typing import Any

from anyio import from_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from tablab._notebooks import NotebookError, pieces

_STATUS = {
    "refused": 403,
    "missing": 404,
    "gone": 404,
    "exists": 409,
    "too-large": 413,
    "broken": 422,
}
_STRICT = json.JSONEncoder(allow_nan=False)
_KIND_OF_ERRNO = {errno.ENOENT: "missing", errno.EEXIST: "exists", errno.EACCES: "refused"}


class Refusal(Exception):
    """A request that will not be met. The page shows the message as it is."""

    def __init__(self, kind: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.kind = kind
        self.details = details


def reply(value: object, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


def to_json(value: object) -> str:
    """In ASCII, so that a file name or output with half a surrogate pair still gets through."""
    try:
        return _STRICT.encode(value)
    except ValueError:  # Python writes NaN and Infinity into notebooks; a browser refuses them.
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def parameter(request: Request, name: str) -> str:
    if name not in request.query_params:
        raise Refusal("invalid", f"the request has no {name!r}")
    return request.query_params[name]


def has_body(request: Request) -> bool:
    headers = request.headers
    return headers.get("content-length", "0") != "0" or "transfer-encoding" in headers


async def body_chunks(request: Request, limit: int, what: str) -> AsyncIterator[bytes]:
    too_large = Refusal("too-large", f"{what} is over the limit of {limit >> 20:,} MiB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise too_large
        yield chunk


async def read_body(request: Request, limit: int, what: str) -> bytes:
    return b"".join([chunk async for chunk in body_chunks(request, limit, what)])


def load_json(text: Iterable[str]) -> Any:
    try:
        return pieces.load(text)
    except (ValueError, RecursionError) as error:
        raise Refusal("invalid", f"the request is not usable JSON: {error}") from None


def read_json(request: Request, limit: int, what: str) -> Any:
    """Parse the body as it arrives. Call it from a route that is not async."""
    chunks = body_chunks(request, limit, what)

    async def next_piece() -> bytes:
        batch, size = [], 0
        while size < pieces.PIECE_LENGTH and (chunk := await anext(chunks, None)) is not None:
            batch.append(chunk)
            size += len(chunk)
        return b"".join(batch)

    return load_json(codecs.iterdecode(iter(lambda: from_thread.run(next_piece), b""), "utf-8"))


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        subject = request.query_params.get("path") or request.query_params.get("from")
        cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror or str(error)
        kind = _KIND_OF_ERRNO.get(error.errno or 0, "failed")
        error = Refusal(kind, f"{subject}: {cause}" if subject else cause)
    elif not isinstance(error, Refusal):
        error = Refusal("broken", str(error))
    content = {"kind": error.kind, "message": str(error), **error.details}
    return reply(content, _STATUS.get(error.kind, 400))


EXCEPTION_HANDLERS = dict.fromkeys((Refusal, NotebookError, OSError, ClientDisconnect), _refuse)
