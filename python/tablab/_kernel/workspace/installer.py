"""Installs what the resolver chooses, from the server's cache."""

from __future__ import annotations

import dataclasses
import functools
import importlib.metadata
import json
import os
import re
import site
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tablab import _standins
from tablab._kernel.workspace import building, catalog
from tablab._kernel.workspace.catalog import PackageError
from tablab._notebooks import needs, resolving
from tablab._notebooks.resolving import Choice, Known, Listing, ResolutionError

NO_OTHER_INDEX = "a cell cannot choose the index: name it in pip's settings, or in PIP_INDEX_URL"
_LOCATION = re.compile(r"([\w+]+://|emfs:|file:|\.|[^@;]*/|[^@;]*\.(whl|tar\.gz|zip)(\[|$))")


def install_packages(
    requirements: Iterable[str],
    *,
    constraints: Iterable[str] = (),
    deps: bool = True,
    pre: bool = False,
    upgrade: bool = False,
    reinstall: bool = False,
    quiet: bool = False,
) -> None:
    """Install names, requirements, files, folders or URLs. It blocks, or raises PackageError."""
    supply = _Supply()
    resolver = resolving.Resolver(supply, deps, pre, upgrade, reinstall)
    texts, given = [], []
    try:
        for text in requirements:
            is_editable, text = text.startswith(needs.EDITABLE), text.removeprefix(needs.EDITABLE)
            if is_editable or _LOCATION.match(text):
                location, extras = re.findall(r"(.*?)(\[[\w\s,.-]*\])?$", text)[0]
                given.append(supply.from_location(location, is_editable))
                text = given[-1].name + extras
            texts.append(text)
        for text in constraints:
            resolver.constrain(text)
        # All is fetched before anything is unpacked, so that a failure leaves no half of it.
        new = [choice for choice in resolver.resolve(texts, given) if choice.filename]
    except ResolutionError as error:
        raise PackageError(str(error)) from None
    for choice in reversed(new):
        _put_in_place(choice)
    for note in resolver.notes.values():
        print(note)
    if new and not quiet:
        print("Successfully installed", *sorted(f"{each.name}-{each.version}" for each in new))


def _put_in_place(choice: Choice) -> None:
    if old := _distribution(choice.name):
        is_imported = any(f.parts[0].removesuffix(".py") in sys.modules for f in old.files or ())
        if is_imported and old.version != choice.version:
            print(
                f"{choice.name} {old.version} is imported already, and stays in use. Restart the "
                "kernel, and install before you import.",
                file=sys.stderr,
            )
        importlib.import_module("micropip").uninstall(choice.name, verbose=False)
    catalog.unpack(choice.name, choice.filename, choice.content, choice.is_library)
    # Python reads these only as it starts. An editable install is one.
    if new := _distribution(choice.name):
        for file in new.files or ():
            if file.suffix == ".pth" and len(file.parts) == 1:  # Deeper ones are models' weights.
                site.addpackage(str(new.locate_file("")), str(file), None)


def _distribution(name: str) -> importlib.metadata.Distribution | None:
    return next(
        iter(importlib.metadata.distributions(name=name, path=site.getsitepackages())), None
    )


class _Supply:
    def __init__(self) -> None:
        self.listings = functools.cache(self._listings)
        self._fetched: dict[str, Choice] = {}

    def markers(self) -> Mapping[str, str]:
        return {}

    def catalog(self) -> Mapping[str, Known]:
        return catalog.packages()

    def installed(self, name: str) -> Choice | None:
        if name in _standins.packages() or name in needs.BUILD_TOOLS:
            return Choice(name, "0", [], is_fixed=True)
        if found := _distribution(name):
            # The kernel itself runs on those that it started with.
            is_bundled = (found.read_text("INSTALLER") or "").strip() != catalog.INSTALLER
            return Choice(name, found.version, found.requires or [], is_fixed=is_bundled)
        if catalog.is_installed(name):
            return Choice(name, catalog.packages()[name]["version"], [])
        return None

    def from_catalog(self, name: str) -> Choice:
        about, content = catalog.call("packages.get", name=name)
        version = catalog.packages()[name]["version"]
        return resolving.read_known(name, version, about, bytes(content))

    def _listings(self, name: str) -> list[Listing]:
        try:
            return list(json.loads(catalog.call("packages.index", name=name).data))
        except PackageError as error:
            raise ResolutionError(str(error)) from None

    def from_index(self, listing: Listing) -> Choice:
        if listing["url"] not in self._fetched:
            self._fetched[listing["url"]] = _read(listing["filename"], _download(listing["url"]))
        return dataclasses.replace(self._fetched[listing["url"]])

    def from_location(self, location: str, is_editable: bool = False) -> Choice:
        parts = urlsplit(location)
        path = unquote(parts.path) if parts.scheme else location
        if parts.scheme.startswith("git+"):
            return building.from_git(location.removeprefix("git+"))
        if parts.scheme in ("http", "https"):
            return _read(os.path.basename(path), _download(location))
        if os.path.isdir(path):
            return building.from_folder(Path(path), is_editable)
        try:
            return _read(os.path.basename(path), Path(path).read_bytes())
        except OSError as error:
            raise PackageError(f"cannot read {path}: {error.strerror}") from None


def _download(url: str) -> bytes:
    return bytes(catalog.call("packages.download", url=url).data)


def _read(filename: str, content: bytes) -> Choice:
    if not filename.endswith(".whl"):
        return building.from_archive(filename, content)
    if not filename.endswith("-any.whl"):
        try:
            importlib.import_module("micropip._utils").check_compatible(filename)
        except ValueError as error:
            raise PackageError(f"{filename} cannot run in a browser: {error}") from None
    return resolving.read_wheel(filename, content)


async def install_as_micropip(
    requirements: str | list[str],
    keep_going: bool = False,
    deps: bool = True,
    credentials: str | None = None,
    pre: bool = False,
    index_urls: object = None,
    *,
    constraints: list[str] | None = None,
    reinstall: bool = False,
    verbose: bool | int | None = None,
) -> None:
    """`await micropip.install(...)` takes the same way as `%pip`."""
    from micropip import _package_manager_singleton as settings
    from micropip.package_index import DEFAULT_INDEX_URLS

    if index_urls or settings.index_urls != DEFAULT_INDEX_URLS:
        raise PackageError(NO_OTHER_INDEX)
    install_packages(
        [requirements] if isinstance(requirements, str) else requirements,
        constraints=constraints or settings.constraints,
        deps=deps,
        pre=pre,
        reinstall=reinstall,
        quiet=not verbose,
    )
