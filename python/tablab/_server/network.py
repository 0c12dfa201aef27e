"""The only code that reaches other machines. It checks the permission and logs every request."""

from __future__ import annotations

import http.client
import os
import socket
import ssl
import time
import urllib.error
import urllib.request
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any, Literal
from urllib.parse import urljoin

import truststore

from tablab import __version__
from tablab._server.addresses import Target, is_private, parse_url
from tablab._server.permissions import Permission, PermissionNeeded, Permissions
from tablab._server.replies import Refusal

Purpose = Literal["download", "package"]

TIMEOUT_SECONDS = 60
_LOG_LENGTH = 10_000
_LOGGED_URL_LENGTH = 2000
_MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_CHUNK_BYTES = 1 << 20
# These say where a request goes and where it ends, so they are never a cell's to choose.
_OWN_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "upgrade", "expect"}


@dataclass
class LogEntry:
    """An `OutsideRequest` of web/src/storage/types.ts."""

    time: float
    method: str
    url: str
    purpose: Purpose
    outcome: str = "pending"
    sent: int = 0
    received: int = 0


class Reply:
    """An answer whose body is still to be read."""

    def __init__(self, response: http.client.HTTPResponse, target: Target, entry: LogEntry) -> None:
        self.status, self.reason, self.headers = response.status, response.reason, response.headers
        self.url = target.url
        self.close = response.close
        self._response = response
        self._host = target.host
        self._entry = entry

    def read_some(self) -> bytes:
        """The next bytes to arrive, or none at the end. A body that is cut short is an error."""
        try:
            chunk = self._response.read1(_CHUNK_BYTES)
            if not chunk and self._response.length:
                raise ConnectionError(f"the answer stopped {self._response.length:,} bytes short")
        except (OSError, http.client.HTTPException) as error:
            raise _failure(self._entry, self._host, error) from None
        self._entry.received += len(chunk)
        return chunk

    def chunks(self) -> Iterator[bytes]:
        with closing(self):
            yield from iter(self.read_some, b"")


class Network:
    def __init__(self, permissions: Permissions) -> None:
        self._permissions = permissions
        self._log: deque[LogEntry] = deque(maxlen=_LOG_LENGTH)
        # Kept apart, so that refused requests cannot push real ones out of the log.
        self._refused: deque[LogEntry] = deque(maxlen=_LOG_LENGTH // 10)

    def log(self) -> list[dict[str, object]]:
        entries = sorted([*self._log, *self._refused], key=lambda entry: entry.time)
        return [asdict(entry) for entry in entries]

    def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes = b"",
        *,
        purpose: Purpose = "download",
        is_trusted: bool = False,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Reply:
        """Make one request. A redirect is not followed, so the next hop is checked afresh."""
        try:
            target = parse_url(url)
        except ValueError as error:
            raise Refusal("network", f"cannot fetch {url[:200]!r}: {error}") from None
        entry = LogEntry(time.time() * 1000, method, target.url[:_LOGGED_URL_LENGTH], purpose)
        try:
            if not is_trusted:
                self._require_permission(target, is_private(target.host))
            self._log.append(entry)
            if is_offline() and not is_private(target.host):
                raise ConnectionError("TABLAB_OFFLINE is set")
            proxy = _proxy_for(target)
            addresses = [] if proxy else _resolve(target)
            if not is_trusted and any(map(is_private, addresses)):
                self._require_permission(target, True)
            kept = {
                name: text for name, text in headers.items() if name.lower() not in _OWN_HEADERS
            }
            data = body if body or method in ("POST", "PUT", "PATCH") else None
            request = urllib.request.Request(target.url, data, kept, method=method)
            entry.sent = len(body)
            response = _opener(target, proxy, addresses).open(request, timeout=timeout)
        except PermissionNeeded:
            entry.outcome = "not allowed"
            if not any(logged is entry for logged in list(self._log)[-100:]):
                self._refused.append(entry)
            raise
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise _failure(entry, target.host, error) from None
        entry.outcome = str(response.status)
        return Reply(response, target, entry)

    def get_package(
        self, url: str, headers: Mapping[str, str], is_trusted: bool, purpose: Purpose = "package"
    ) -> Reply:
        """GET with redirects. A trusted source is one that the user's settings name."""
        for _ in range(_MAX_REDIRECTS):
            reply = self.send("GET", url, headers, purpose=purpose, is_trusted=is_trusted)
            if reply.status == http.client.OK:
                return reply
            reply.close()
            if reply.status not in _REDIRECTS or "Location" not in reply.headers:
                kind = "missing" if reply.status == http.client.NOT_FOUND else "network"
                raise Refusal(kind, f"{reply.url} answered {reply.status} {reply.reason}")
            url = urljoin(reply.url, reply.headers["Location"])
            is_trusted = is_trusted and may_lead_to(reply.url, url)
            headers = {name: text for name, text in headers.items() if name != "Authorization"}
        raise Refusal("network", f"{url} redirects more than {_MAX_REDIRECTS} times")

    def is_allowed(self, url: str) -> bool:
        try:
            target = parse_url(url)
        except ValueError:
            return False
        return self._permissions.allows_host(target, is_private(target.host))

    def _require_permission(self, target: Target, private: bool) -> None:
        if self._permissions.allows_host(target, private):
            return
        if private:
            permission = Permission("private-host", target.host_and_port)
            subject = f"{target.host_and_port}, which is on this computer or a private network"
        else:
            permission, subject = Permission("host", target.host), target.host
        raise PermissionNeeded(
            "not-allowed",
            f"cells may not connect to {subject}: allow it when the page asks, or start tablab "
            f"with --allow-{permission.kind} {permission.target}",
            permission,
            f"Let cells connect to {subject}? They could then send it anything in this folder.",
        )


def is_offline() -> bool:
    return os.environ.get("TABLAB_OFFLINE", "") not in ("", "0")


def may_lead_to(source_url: str, url: str) -> bool:
    """A trusted source passes its trust on, but not into a private network that it is not in."""
    try:
        source, target = parse_url(source_url), parse_url(url)
    except ValueError:
        return False
    return not is_private(target.host) or source.host_and_port == target.host_and_port


def _proxy_for(target: Target) -> str | None:
    if is_private(target.host) or urllib.request.proxy_bypass(target.host):
        return None
    return urllib.request.getproxies().get(target.scheme)


def _resolve(target: Target) -> list[str]:
    found = socket.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


def _opener(
    target: Target, proxy: str | None, addresses: list[str]
) -> urllib.request.OpenerDirector:
    opener = urllib.request.OpenerDirector()
    opener.addheaders = [("User-Agent", f"tablab/{__version__}")]
    if proxy:
        opener.add_handler(urllib.request.ProxyHandler({target.scheme: proxy}))
    opener.add_handler(_PinnedHandler(addresses))
    return opener


class _PinnedHandler(urllib.request.AbstractHTTPHandler):
    """Connects to the addresses that were checked, since a second look-up could give others."""

    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_

    def __init__(self, addresses: list[str]) -> None:
        super().__init__()
        self._addresses = addresses

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        def connection(host: str, **options: Any) -> http.client.HTTPConnection:
            made = http.client.HTTPConnection(host, **options)
            if request.type == "https":
                # The system's certificates, which Python on macOS does not use by itself.
                context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                made = http.client.HTTPSConnection(host, context=context, **options)
            if self._addresses:
                made._create_connection = self._connect  # type: ignore[attr-defined]
            return made

        return self.do_open(connection, request)

    https_open = http_open

    def _connect(self, named: tuple[str, int], timeout: float, source: object) -> socket.socket:
        for address in self._addresses[:-1]:
            try:
                return socket.create_connection((address, named[1]), timeout)
            except OSError:
                continue
        return socket.create_connection((self._addresses[-1], named[1]), timeout)


def _failure(entry: LogEntry, host: str, error: Exception) -> Refusal:
    cause = getattr(error, "reason", None) if isinstance(error, urllib.error.URLError) else error
    entry.outcome = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
    kind = "timeout" if isinstance(cause, TimeoutError) else "network"
    return Refusal(kind, f"the request to {host} failed: {entry.outcome}")
