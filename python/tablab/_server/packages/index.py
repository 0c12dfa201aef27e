"""Reads a package index's simple API, and keeps the wheels that the kernel can use."""

from __future__ import annotations

import json
import re
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from tablab._server.network import may_lead_to
from tablab._server.packages import wheels
from tablab._server.packages.cache import Cache, gather
from tablab._server.packages.sources import Source
from tablab._server.replies import Refusal

# A file of the index's JSON form: filename, url, hashes and yanked.
Listing = dict[str, Any]

_JSON = "application/vnd.pypi.simple.v1+json"
_FRESH_SECONDS = 24 * 3600
_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,99}")
SHA256 = re.compile(r"[0-9a-f]{64}")


def list_wheels(name: str, index: Source, cache: Cache) -> list[Listing]:
    """The last answer serves for a day, and after that whenever the index is out of reach."""
    if not _NAME.fullmatch(name):
        raise Refusal("missing", f"{name!r} is not a package name")
    url = f"{index.location}/{name}/"
    files = cache.recall(url, _FRESH_SECONDS)
    if not files:
        try:
            files = _fetch(url, index)
            cache.note(url, files)
        except Refusal as refusal:
            if refusal.kind == "missing":
                raise Refusal("missing", f"the package index has no package named {name}") from None
            if (files := cache.recall(url)) is None:
                raise Refusal(refusal.kind, f"{name} is not in the cache, and {refusal}") from None
    if not files:
        raise Refusal(
            "missing",
            f"{name} has no wasm build: it offers neither a pure Python wheel nor one for Pyodide, "
            "so it cannot run in a browser",
        )
    return list(files)


def _fetch(url: str, index: Source) -> list[Listing]:
    reply = index.request(url, f"{_JSON}, text/html;q=0.1")
    text = gather(reply.chunks(), url).decode(errors="replace")
    try:
        files = json.loads(text)["files"] if "json" in reply.headers.get_content_type() else None
        usable = [
            _listing(file, reply.url)
            for file in (_Links(text).files if files is None else files)
            if wheels.rank(file["filename"]) is not None
            and wheels.accepts_kernel_python(file.get("requires-python"))
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal("broken", f"{url} is not a package index page: {error!r}") from None
    return [file for file in usable if may_lead_to(reply.url, file["url"])]


def _listing(file: Listing, page_url: str) -> Listing:
    sha256 = file["hashes"].get("sha256", "").lower()
    return {
        "filename": file["filename"],
        "url": urldefrag(urljoin(page_url, file["url"])).url,
        "hashes": {"sha256": sha256} if SHA256.fullmatch(sha256) else {},
        "yanked": file.get("yanked", False),
    }


class _Links(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.files: list[Listing] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "a" and (link := attributes.get("href")):
            url, fragment = urldefrag(link)
            algorithm, _, value = fragment.partition("=")
            file = {
                "filename": unquote(url.partition("?")[0].rpartition("/")[2]),
                "url": url,
                "hashes": {algorithm: value},
                "requires-python": attributes.get("data-requires-python"),
                "yanked": "data-yanked" in attributes,
            }
            self.files.append(file)
