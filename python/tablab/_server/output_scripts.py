"""The scripts that outputs take from the web, for web/src/page/outputs/sandbox.ts."""

from __future__ import annotations

import math

from tablab._server.kernel_routes import Answer, Call, Handler
from tablab._server.network import Network
from tablab._server.packages.cache import Cache, digest, gather
from tablab._server.permissions import PermissionNeeded
from tablab._server.replies import Refusal

# An address such as `vega@6` leads to later releases in time.
_FRESH_SECONDS = 7 * 24 * 3600


class OutputScripts:
    def __init__(self, network: Network) -> None:
        self._network = network

    def handlers(self) -> dict[str, Handler]:
        return {"network.script": self._get}

    def _get(self, call: Call) -> Answer:
        """The value is the address at which the redirects ended."""
        url = call.text("url")
        if call.arguments.get("isData"):
            reply = self._network.get_package(url, {}, False, "download")
            return Answer(reply.url, gather(reply.chunks(), url))
        try:
            return self._cached(url, _FRESH_SECONDS) or self._fetched(url)
        except Refusal as refusal:
            if isinstance(refusal, PermissionNeeded) or not (old := self._cached(url, math.inf)):
                raise
            return old

    def _cached(self, url: str, max_age: float) -> Answer | None:
        """The cache serves all folders, so even a copy needs this one's permission."""
        cache = Cache()
        note = cache.recall(f"script {url}", max_age) if self._network.is_allowed(url) else None
        if not note or (content := cache.get(note["sha256"])) is None:
            return None
        return Answer(note["url"], content)

    def _fetched(self, url: str) -> Answer:
        cache, reply = Cache(), self._network.get_package(url, {}, False, "download")
        content = cache.add(reply.chunks(), url, None)
        cache.note(f"script {url}", {"url": reply.url, "sha256": digest(content)})
        return Answer(reply.url, content)
