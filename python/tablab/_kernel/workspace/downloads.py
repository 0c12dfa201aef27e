"""Sends HTTP through the server. The kernel has no sockets, so `http.client` gets a stand-in."""

from __future__ import annotations

import io
from contextlib import suppress
from types import ModuleType
from typing import Any

from tablab._kernel import host
from tablab._kernel.workspace.hooks import after_import

_BLOCKING_FSSPEC = "fsspec.implementations.http_sync"
# Each origin that was denied: during which request of the page, and the message.
_denials: dict[str, tuple[str | None, str]] = {}


class _DeniedError(ConnectionError):
    """The user has not allowed the host."""


def install() -> None:
    after_import("http.client", _adapt_http_client)
    after_import("requests.adapters", _adapt_requests)
    after_import("httpx", _adapt_httpx)
    after_import("httpx2", _adapt_httpx)
    after_import("fsspec", _adapt_fsspec)
    after_import(_BLOCKING_FSSPEC, _adapt_blocking_fsspec)


def _call(method: str, payload: bytes | None = None, /, **arguments: object) -> host.Reply:
    try:
        return host.call(method, payload, **arguments)
    except host.HostError as error:
        kinds = {"timeout": TimeoutError, "not-allowed": _DeniedError}
        raise kinds.get(error.kind, ConnectionError)(str(error)) from None


def denial_of(url: str) -> str | None:
    """It holds for the rest of the cell, or a library that retries would ask on and on."""
    request, message = _denials.get(_origin_of(url), (None, None))
    return message if request == host.parent_id else None


def _origin_of(url: str) -> str:
    scheme, _, rest = url.partition("://")
    usual_port = ":443" if scheme == "https" else ":80"
    return f"{scheme}://{rest.partition('/')[0].removesuffix(usual_port)}"


def _open(url: str, body: bytes, **arguments: object) -> host.Reply:
    if denial := denial_of(url):
        raise ConnectionError(denial)
    try:
        return _call("network.open", body, url=url, **arguments)
    except _DeniedError as error:
        _denials[_origin_of(url)] = host.parent_id, str(error)
        raise ConnectionError(str(error)) from None


class _Body(io.RawIOBase):
    """The answer as it would come off the wire."""

    def __init__(self, handle: str, head: bytearray) -> None:
        self._handle: str | None = handle
        self._unread = memoryview(head)
        self._is_broken = False

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        while not self._unread and self._handle:
            # The bytes of a call that failed or was stopped are lost, so there is no going on.
            if self._is_broken:
                raise ConnectionError("the download was interrupted")
            self._is_broken = True
            progress, data = _call("network.read", handle=self._handle)
            self._is_broken = False
            self._unread = memoryview(data)
            if progress["isLast"]:
                self._handle = None
        count = min(len(target), len(self._unread))
        target[:count] = self._unread[:count]
        self._unread = self._unread[count:]
        return count

    def close(self) -> None:
        handle, self._handle = self._handle, None
        if handle:
            with suppress(OSError):
                _call("network.close", handle=handle)
        super().close()


class _Socket:
    """Collects a request, and sends it whole when the answer is wanted."""

    def __init__(self, origin: str, timeout: object) -> None:
        self._origin = origin
        self._timeout = timeout
        self._request = io.BytesIO()

    def sendall(self, data: bytes) -> None:
        self._request.write(data)

    def makefile(self, mode: str) -> io.BufferedReader:
        import http.client

        request, self._request = self._request, io.BytesIO()
        request.seek(0)
        method, path, _ = request.readline().decode("latin-1").split(" ")
        headers = http.client.parse_headers(request)
        is_chunked = headers.get("Transfer-Encoding", "").lower() == "chunked"
        handle, head = _open(
            self._origin + path if path.startswith("/") else path,
            _join_chunks(request) if is_chunked else request.read(),
            method=method,
            headers={name: ", ".join(headers.get_all(name, [])) for name in headers},
            timeout_ms=self._timeout * 1000 if isinstance(self._timeout, (int, float)) else None,
        )
        return io.BufferedReader(_Body(handle, head))

    def settimeout(self, timeout: object) -> None:
        self._timeout = timeout

    def close(self) -> None:
        """The answer outlives the connection."""


def _join_chunks(request: io.BytesIO) -> bytes:
    body = bytearray()
    while size := int(request.readline(), 16):
        body += request.read(size)
        request.readline()
    return bytes(body)


def _adapt_http_client(client: Any) -> None:
    def connect(connection: Any) -> None:
        scheme = "https" if isinstance(connection, client.HTTPSConnection) else "http"
        name = f"[{connection.host}]" if ":" in connection.host else connection.host
        connection.sock = _Socket(f"{scheme}://{name}:{connection.port}", connection.timeout)

    client.HTTPConnection.connect = client.HTTPSConnection.connect = connect
    # A request fails while its answer is being made, whose finalizer would then print an error.
    client.HTTPResponse.fp = None
    after_import("urllib.request", _adapt_urllib)


def _adapt_urllib(request: Any) -> None:
    do_open = request.AbstractHTTPHandler.do_open

    # On a real socket a refused connection fails early, which urllib reports as URLError.
    def open_or_raise_url_error(*arguments: Any, **options: Any) -> Any:
        try:
            return do_open(*arguments, **options)
        except ConnectionError as error:
            raise request.URLError(error) from None

    request.AbstractHTTPHandler.do_open = open_or_raise_url_error


def _adapt_httpx(httpx: Any) -> None:
    from tablab._kernel.workspace import httpx_transports

    httpx_transports.adapt(httpx)


def _adapt_fsspec(fsspec: ModuleType) -> None:
    """Its usual client, aiohttp, needs sockets."""
    for scheme in ("http", "https"):
        fsspec.register_implementation(scheme, f"{_BLOCKING_FSSPEC}.HTTPFileSystem", clobber=True)


def _adapt_blocking_fsspec(module: ModuleType) -> None:
    """Under Pyodide, it would use the browser's own requests, which the kernel may not."""
    import requests

    vars(module).update(RequestsSessionShim=requests.Session)


def _adapt_requests(adapters: Any) -> None:
    """Under Pyodide, urllib3 would use the browser's own fetch, which the kernel may not."""
    import http.client
    from urllib.parse import urlsplit

    def send(
        adapter: Any,
        request: Any,
        stream: bool = False,
        timeout: Any = None,
        verify: object = True,
        cert: object = None,
        proxies: object = None,
    ) -> Any:
        from requests import exceptions
        from urllib3.response import HTTPResponse

        if cert or proxies:
            raise ValueError("cert and proxies are not supported: the tablab server connects")
        url = urlsplit(request.url)
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        seconds = timeout[1] if isinstance(timeout, tuple) else timeout
        connection = kind(url.netloc.rpartition("@")[2], timeout=seconds)
        body = request.body.encode() if isinstance(request.body, str) else request.body
        try:
            headers = dict(request.headers)
            is_chunked = "Transfer-Encoding" in request.headers
            connection.request(
                request.method, request.path_url, body, headers, encode_chunked=is_chunked
            )
            answer = connection.getresponse()
        except OSError as error:
            is_late = isinstance(error, TimeoutError)
            failure = exceptions.ReadTimeout if is_late else exceptions.ConnectionError
            raise failure(error, request=request) from None
        raw = HTTPResponse(
            answer,
            answer.getheaders(),  # type: ignore[arg-type]
            answer.status,
            reason=answer.reason,
            preload_content=False,
            decode_content=False,
            original_response=answer,
            request_method=request.method,
        )
        return adapter.build_response(request, raw)

    adapters.HTTPAdapter.send = send
