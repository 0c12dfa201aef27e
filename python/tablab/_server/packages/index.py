"""Reads a package index's simple API, and keeps the files that the kernel can use."""

from __future__ import annotations

import json
import re
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from packaging.utils import parse_sdist_filename

from tablab._notebooks.resolving import SOURCE_SUFFIX, Listing
from tablab._server.network import may_lead_to
from tablab._server.packages import wheels
from tablab._server.packages.cache import Cache, gather
from tablab._server.packages.sources import Source
from tablab._server.replies import Refusal

_JSON = "application/vnd.pypi.simple.v1+json"
_FRESH_SECONDS = 24 * 3600
_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,99}")
SHA256 = re.compile(r"[0-9a-f]{64}")


def list_files(name: str, indexes: list[Source], cache: Cache) -> tuple[list[Listing], Source]:
    if not _NAME.fullmatch(name):
        raise Refusal("missing", f"{name!r} is not a package name")
    for index in indexes:
        if files := _files_in(index, name, cache):
            return files, index
        if files is not None:
            raise Refusal(
                "missing",
                f"{name} has no wasm build: it offers neither a pure Python wheel nor one for "
                "Pyodide, so it cannot run in a browser",
            )
    raise Refusal("missing", f"the package index has no package named {name}")


def _files_in(index: Source, name: str, cache: Cache) -> list[Listing] | None:
    """The last answer serves for a day, and after that whenever the index is out of reach."""
    url = f"{index.location}/{name}/"
    if files := cache.recall(url, _FRESH_SECONDS):
        return list(files)
    try:
        files = _fetch(url, index)
    except Refusal as refusal:
        if refusal.kind == "missing":
            cache.note(url, False)
            return None
        if (files := cache.recall(url)) is None:
            raise Refusal(refusal.kind, f"{name} is not in the cache, and {refusal}") from None
        return None if files is False else list(files)
    cache.note(url, files)
    return files


def _fetch(url: str, index: Source) -> list[Listing]:
    reply = index.request(url, f"{_JSON}, text/html;q=0.1")
    text = gather(reply.chunks(), url).decode(errors="replace")
    try:
        files = json.loads(text)["files"] if "json" in reply.headers.get_content_type() else None
        files = _Links(text).files if files is None else files
        # A project that has ever built a wheel for a platform is not pure Python.
        names = [file["filename"] for file in files]
        is_pure = all(name.endswith("-any.whl") for name in names if name.endswith(".whl"))
        usable = [
            _listing(file, reply.url)
            for file, name in zip(files, names, strict=True)
            if (wheels.rank(name) is not None or (is_pure and _is_source(name)))
            and wheels.accepts_kernel_python(file.get("requires-python"))
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal("broken", f"{url} is not a package index page: {error!r}") from None
    return [file for file in usable if may_lead_to(reply.url, file["url"])]


def _is_source(filename: str) -> bool:
    try:
        return bool(parse_sdist_filename(filename)) and filename.endswith(SOURCE_SUFFIX)
    except ValueError:
        return False


def _listing(file: dict[str, Any], page_url: str) -> Listing:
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
        self.files: list[dict[str, Any]] = []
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
