"""The one gate before every route: exact Host and Origin, a token, and the isolation headers."""

from __future__ import annotations

import hmac
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tablab._server import policies

_KERNEL_ROUTES = "/api/kernel/"
_FRAME = "/assets/web/frame.html"


class Tokens:
    """`page` opens the page's routes. `kernel` opens only those that act for cell code.

    Both are new at every start. They derive from a public nonce and the folder's `secret`, so that
    a tab which outlives its server can work out the next one's without sending the secret.
    """

    def __init__(self, port: int, secret: str | None = None) -> None:
        self.secret = secret or secrets.token_hex(32)
        self.nonce = secrets.token_hex(16)
        self.page = self._derive(f"page {port} {self.nonce}")
        self.kernel = self._derive(f"kernel {port} {self.nonce}")

    def _derive(self, message: str) -> str:
        return hmac.new(self.secret.encode(), message.encode(), "sha256").hexdigest()


class Gate:
    def __init__(self, app: ASGIApp, port: int, tokens: Tokens) -> None:
        self._app = app
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._tokens = tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        headers = Headers(scope=scope)
        refusal = self._refusal(scope["path"], headers)
        policy = policies.DATA if refusal else _policy(scope["path"], headers["host"])

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                response_headers = MutableHeaders(scope=message)
                response_headers.update(policies.HEADERS)
                if scope["path"] == _FRAME:
                    response_headers.update(policies.FRAME_HEADERS)
                response_headers.setdefault("Content-Security-Policy", policy)
                response_headers.setdefault("Cache-Control", "no-store")
            await send(message)

        app = JSONResponse(refusal, 403) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> dict[str, str] | None:
        host = headers.get("host")
        if host not in self._hosts:
            return {"kind": "refused", "message": "this server answers only to its own address"}
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return {"kind": "refused", "message": "requests from another origin are refused"}
        if _is_public(path):
            return None
        token = self._tokens.kernel if path.startswith(_KERNEL_ROUTES) else self._tokens.page
        offered = headers.get("authorization", "").encode()
        if not secrets.compare_digest(offered, f"Bearer {token}".encode()):
            message = "the token is missing or wrong: open the link that tablab printed"
            return {"kind": "unauthorized", "message": message, "nonce": self._tokens.nonce}
        return None


def _is_public(path: str) -> bool:
    """The program's own files hold nothing of the user's, and a browser loads them tokenless."""
    return path in ("/", "/headless") or path.startswith("/assets/")


def _policy(path: str, host: str) -> str:
    if path == _FRAME:
        policy = policies.FRAME
    elif path.startswith("/assets/"):
        policy = policies.SCRIPT
    else:
        policy = policies.PAGE if _is_public(path) else policies.DATA
    return policy.format(base=f"http://{host}/")
