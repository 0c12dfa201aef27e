"""Hands out packages, to a kernel and to the commands that collect them ahead of time."""

from __future__ import annotations

import functools
import json
from urllib.parse import urldefrag

from packaging.utils import canonicalize_name

from tablab._notebooks.resolving import Known, Listing
from tablab._server.kernel_routes import Answer, Call, Handler
from tablab._server.network import Network
from tablab._server.packages import sources, wheels
from tablab._server.packages.cache import Cache, digest
from tablab._server.packages.catalog import Package, load_catalog
from tablab._server.packages.index import SHA256, list_files
from tablab._server.replies import Refusal


class Packages:
    def __init__(self, network: Network) -> None:
        self.cache = Cache()
        self._network = network
        # The index's own files need no permission, since a cell cannot make up their addresses.
        self._listed: dict[str, tuple[Listing, sources.Source]] = {}

    @functools.cached_property
    def catalog(self) -> dict[str, Package]:
        network = self._network
        return load_catalog(sources.distribution(network), sources.mirror(network), self.cache)

    @functools.cached_property
    def _indexes(self) -> list[sources.Source]:
        return sources.indexes(self._network)

    def handlers(self) -> dict[str, Handler]:
        return {
            "packages.catalog": lambda _: _json(summarize(self.catalog)),
            "packages.get": self._answer_get,
            "packages.index": lambda call: _json(self.index(call.text("name"))),
            "packages.download": lambda call: Answer(data=self.download(call.text("url"))),
        }

    def get(self, name: str) -> tuple[dict[str, object], bytes]:
        """A package of the catalog: how to install it, and its file."""
        package = self.catalog.get(name)
        if package is None:
            raise Refusal("missing", f"{name} is in neither Pyodide's distribution nor the mirror")
        content = self.cache.get(package.sha256)
        if content is None:
            try:
                chunks = package.source.chunks(package.filename)
                content = self.cache.add(chunks, package.filename, package.sha256)
            except Refusal as refusal:
                raise Refusal(refusal.kind, f"{name} is not in the cache, and {refusal}") from None
        depends = package.depends
        if depends is None:
            needed = wheels.requirements(content, package.filename)
            depends = [canonicalize_name(requirement.name) for requirement in needed]
        about = {"filename": package.filename, "depends": depends, "isLibrary": package.is_library}
        return dict(about), content

    def index(self, name: str) -> list[Listing]:
        files, source = list_files(canonicalize_name(name), self._indexes, self.cache)
        self._listed.update({file["url"]: (file, source) for file in files})
        return files

    def download(self, link: str) -> bytes:
        """A wheel by its URL, which may end in `#sha256=...`."""
        url, fragment = urldefrag(link)
        listed, source = self._listed.get(url, (None, None))
        sha256 = listed["hashes"].get("sha256") if listed else None
        if not sha256 and fragment.startswith("sha256="):
            sha256 = fragment.removeprefix("sha256=").lower()
            if not SHA256.fullmatch(sha256):
                raise Refusal("invalid", f"{sha256!r} is not a SHA-256")
        known = sha256 or self.cache.recall(f"file at {url}")
        if known and (content := self.cache.get(known)) is not None:
            return content
        if source:
            reply = source.request(url)
        else:
            reply = self._network.get_package(url, {}, is_trusted=False)
        content = self.cache.add(reply.chunks(), url.rpartition("/")[2], sha256)
        self.cache.note(f"file at {url}", digest(content))
        return content

    def _answer_get(self, call: Call) -> Answer:
        return Answer(*self.get(call.text("name")))


def summarize(catalog: dict[str, Package]) -> dict[str, Known]:
    return {
        name: Known(version=p.version, imports=p.imports, isCompiled="-any.whl" not in p.filename)
        for name, p in catalog.items()
    }


def _json(value: object) -> Answer:
    return Answer(data=json.dumps(value).encode())
