"""Transports for httpx and httpx2 that go through the server. The two have one interface."""

from __future__ import annotations

import asyncio
import http.client
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

_CHUNK_BYTES = 1 << 20
_NOT_SUPPORTED = ("cert", "proxy", "uds", "local_address")


def adapt(httpx: Any) -> None:
    """Its own transports need sockets or the browser's fetch, and the kernel has neither."""

    class Stream(_Stream, httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        pass

    def send(request: Any, content: bytes) -> Any:
        answer = _send(httpx, request, content)
        return httpx.Response(
            answer.status,
            headers=[(n.encode("latin-1"), v.encode("latin-1")) for n, v in answer.getheaders()],
            stream=Stream(httpx, answer),
            extensions={"reason_phrase": answer.reason.encode("latin-1")},
        )

    class HTTPTransport(_Options, httpx.BaseTransport):  # type: ignore[misc]
        def handle_request(self, request: Any) -> Any:
            return send(request, b"".join(request.stream))

    class AsyncHTTPTransport(_Options, httpx.AsyncBaseTransport):  # type: ignore[misc]
        async def handle_async_request(self, request: Any) -> Any:
            return send(request, b"".join([part async for part in request.stream]))

    for client, kind in ((httpx.Client, HTTPTransport), (httpx.AsyncClient, AsyncHTTPTransport)):
        setattr(httpx, kind.__name__, kind)
        _make_default(client, kind)


def _make_default(client: Any, kind: type[_Options]) -> None:
    def choose(self: Any, transport: object = None, **options: object) -> object:
        return kind(**options) if transport is None else transport

    client._init_transport = choose
    client._init_proxy_transport = lambda self, proxy, **options: kind(proxy=proxy)


class _Options:
    def __init__(self, verify: object = True, cert: object = None, **options: object) -> None:
        options["cert"] = cert
        if given := [name for name in _NOT_SUPPORTED if options.get(name)]:
            raise ValueError(f"{given[0]} is not supported: the tablab server connects")


class _Stream:
    def __init__(self, httpx: Any, answer: http.client.HTTPResponse) -> None:
        self._httpx = httpx
        self._answer = answer

    def __iter__(self) -> Iterator[bytes]:
        with _raising(self._httpx.ReadError, self._httpx.ReadTimeout):
            while chunk := self._answer.read1(_CHUNK_BYTES):
                yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk
            # Each read blocks, so this is where other tasks run and a cancellation arrives.
            await asyncio.sleep(0)

    def close(self) -> None:
        self._answer.close()

    async def aclose(self) -> None:
        self.close()


def _send(httpx: Any, request: Any, content: bytes) -> http.client.HTTPResponse:
    url = request.url
    if url.scheme not in ("http", "https"):
        raise httpx.UnsupportedProtocol(f"{url} does not begin with http:// or https://")
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    seconds = request.extensions.get("timeout", {}).get("read")
    connection = kind(url.netloc.decode(), timeout=seconds)
    connection.putrequest(request.method, url.raw_path.decode(), skip_accept_encoding=True)
    try:
        for name, value in request.headers.raw:
            if name.lower() != b"transfer-encoding":
                connection.putheader(name, value)
    except ValueError as error:
        raise httpx.LocalProtocolError(str(error)) from None
    with _raising(httpx.ConnectError, httpx.ReadTimeout):
        connection.endheaders(content)
        return connection.getresponse()


@contextmanager
def _raising(failure: type[Exception], lateness: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (OSError, http.client.HTTPException) as error:
        raise (lateness if isinstance(error, TimeoutError) else failure)(str(error)) from None
