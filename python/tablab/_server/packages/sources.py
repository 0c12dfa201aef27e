"""Where packages come from. Only the user's settings decide it, never a cell."""

from __future__ import annotations

import base64
import json
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from tablab._server.assets import ASSETS
from tablab._server.network import Network, Reply
from tablab._server.packages import pip_settings
from tablab._server.replies import Refusal

_CHUNK_BYTES = 1 << 20


class Source:
    """A folder or a URL that holds files."""

    def __init__(self, location: str, network: Network) -> None:
        parts = urlsplit(location)
        self._network = network
        self._headers = {}
        self.folder: Path | None = None
        if parts.scheme in ("http", "https"):
            location = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
            if parts.username:
                login = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
                self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        else:
            self.folder = Path(url2pathname(parts.path) if parts.scheme == "file" else location)
        self.location = location.rstrip("/")

    def chunks(self, name: str) -> Iterator[bytes]:
        if self.folder is None:
            yield from self.request(f"{self.location}/{name}").chunks()
            return
        try:
            with (self.folder / name).open("rb") as file:
                yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
        except OSError as error:
            raise Refusal(
                "missing", f"cannot read {self.folder / name}: {error.strerror}"
            ) from None

    def request(self, url: str, accept: str = "*/*") -> Reply:
        """`url` must be this source's own, or one that it has listed."""
        is_own = urlsplit(url)[:2] == urlsplit(self.location)[:2]
        headers = {"Accept": accept, **(self._headers if is_own else {})}
        return self._network.get_package(url, headers, is_trusted=True)


def mirror(network: Network) -> Source | None:
    location = os.environ.get("TABLAB_PACKAGE_MIRROR")
    return Source(location, network) if location else None


def distribution(network: Network) -> Source:
    return Source(os.environ.get("TABLAB_PYODIDE_PACKAGES") or _defaults()["distribution"], network)


def indexes(network: Network) -> list[Source]:
    """The first that has a name serves it, so a public package cannot pose as a private one."""
    main = pip_settings.urls("index-url")[:1] or [_defaults()["index"]]
    extra = [url for url in pip_settings.urls("extra-index-url") if url.startswith("http")]
    return [Source(url, network) for url in (*extra, *main)]


def bundled() -> set[str]:
    """The names of the packages that every kernel starts with."""
    return set(json.loads((ASSETS / "package-sources.json").read_bytes())["bundled"])


def bundled_modules() -> set[str]:
    """What every kernel can import besides the standard library."""
    with zipfile.ZipFile(ASSETS / "kernel" / "library.zip") as library:
        paths = [name.removeprefix("site-packages/") for name in library.namelist()]
    return {"js", "pyodide_js", "tablab", *(re.split(r"[./]", path)[0] for path in paths)}


def _defaults() -> dict[str, str]:
    """Pyodide's and micropip's own, noted when tablab was built."""
    return dict(json.loads((ASSETS / "package-sources.json").read_bytes()))
