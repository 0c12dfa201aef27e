"""Installs packages of Pyodide's distribution and of the mirror. It blocks, as `import` must."""

from __future__ import annotations

import functools
import importlib
import io
import json
import re
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tablab import _standins
from tablab._kernel import host
from tablab._notebooks import needs

if TYPE_CHECKING:
    from tablab._notebooks.resolving import Known

INSTALLER = "micropip"
# Where Pyodide's loader looks for shared libraries.
_LIBRARY_FOLDER = Path("/usr/lib")

_installed_libraries: set[str] = set()


class PackageError(RuntimeError):
    """A package cannot be had. The message says why."""


def call(method: str, /, **arguments: object) -> host.Reply:
    try:
        return host.call(method, None, **arguments)
    except host.HostError as error:
        raise PackageError(str(error)) from None


@functools.cache
def packages() -> dict[str, Known]:
    return dict(json.loads(call("packages.catalog").data))


def provider_of(module: str) -> str | None:
    providers = (name for name, about in packages().items() if module in about["imports"])
    return min(providers, key=len, default=needs.PREINSTALLED.get(module))


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def is_installed(name: str) -> bool:
    if name in _installed_libraries or name in _standins.packages():
        return True
    folders = _site_packages().glob("*.dist-info")
    return any(canonical(folder.name.partition("-")[0]) == name for folder in folders)


def _fetch(names: list[str]) -> tuple[dict[str, host.Reply], list[str]]:
    """The files that the names still need, and the names that only the index can have."""
    fetched: dict[str, host.Reply] = {}
    from_index = []
    wanted = list(names)
    while wanted:
        name = wanted.pop()
        if name in fetched or is_installed(name):
            continue
        if name in packages():
            fetched[name] = call("packages.get", name=name)
            wanted += fetched[name].value["depends"]
        else:
            from_index.append(name)
    return fetched, from_index


def install(names: list[str]) -> None:
    """All is fetched before anything is unpacked, so that a failure leaves no half of it."""
    fetched, from_index = _fetch(names)
    if from_index:
        from tablab._kernel.workspace import installer

        installer.install_packages(from_index, quiet=True)
    for name, (about, content) in reversed(fetched.items()):
        unpack(name, about["filename"], content, about["isLibrary"], is_known=True)


def unpack(
    name: str, filename: str, content: bytes | bytearray, is_library: bool, is_known: bool = False
) -> None:
    """A file that `is_known` by its hash is sound, so each member can wait until it is read."""
    import zipfile

    from pyodide._package_loader import install_datafiles, set_wheel_metadata

    folder = _LIBRARY_FOLDER if is_library else _site_packages()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, _writing_anywhere():
        if is_known and not (is_library or archive.comment):
            importlib.import_module("_tablab_archives").mount(content, str(folder))
        else:
            # The metadata comes last: after a Stop, what is half there must not count as installed.
            archive.extractall(folder, sorted(archive.namelist(), key=lambda n: ".dist-info/" in n))
        if filename.endswith(".whl"):
            install_datafiles(filename, archive, folder)
            set_wheel_metadata(filename, archive, folder, {"INSTALLER": INSTALLER})
    if is_library:
        _installed_libraries.add(name)
    importlib.invalidate_caches()


@contextmanager
def _writing_anywhere() -> Iterator[None]:
    files = importlib.import_module("_tablab_files")
    files.allowSystemWrites(True)
    try:
        yield
    finally:
        files.allowSystemWrites(False)


def _site_packages() -> Path:
    return Path(site.getsitepackages()[0])
