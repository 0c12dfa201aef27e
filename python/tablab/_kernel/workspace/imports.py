"""Loads a package when it is first imported, and makes the stand-ins count as installed."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from tablab import __version__, _standins
from tablab._kernel.workspace import catalog, probing
from tablab._notebooks import needs

if TYPE_CHECKING:
    from importlib.metadata import Distribution, DistributionFinder

# Pyodide keeps the first apart from the standard library, and the second shares a namespace.
_OUT_OF_PLACE = {"pydoc_data": "pydoc-data", "google.protobuf": "protobuf"}


def install() -> None:
    on_demand = _OnDemand()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _BeforeBareFolders(on_demand))
    sys.meta_path.append(on_demand)


class _BeforeBareFolders:
    """A folder with no `__init__.py` yields to an installed package, so to one on demand too."""

    def __init__(self, on_demand: _OnDemand) -> None:
        self._on_demand = on_demand

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if path is None else None
        if spec is None or spec.origin is not None:
            return spec
        folders = map(Path, spec.submodule_search_locations or ())
        if name in needs.PREINSTALLED and any(any(each.glob("*.py")) for each in folders):
            return spec  # Many projects have their own `datasets`.
        with suppress(ModuleNotFoundError):  # The catalog is out of reach.
            return self._on_demand.find_spec(name, None) or spec
        return spec


class _OnDemand:
    """The last finder. Asking it costs nothing: the download waits for a real import."""

    def __init__(self) -> None:
        # A library may remember that it found one of these, and count on it while it loads.
        self._promised: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        frame = sys._getframe()
        if name not in _OUT_OF_PLACE and (path is not None or name in sys.stdlib_module_names):
            return None
        if not (name in self._promised or name == "pydoc_data" or probing.may_be_needed(frame)):
            return None
        if name in needs.PINNED:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        try:
            provider = _OUT_OF_PLACE.get(name) or catalog.provider_of(name)
        except catalog.PackageError as error:
            raise ModuleNotFoundError(f"No module named {name!r}: {error}", name=name) from None
        if provider is None or catalog.is_installed(provider):
            return None
        if name not in self._promised and name != "pydoc_data":
            if probing.is_question(frame):
                # A library that learnt of all that Colab has would go on to load it.
                if provider not in catalog.packages() and not probing.is_users_call(frame):
                    return None
            elif probing.is_optional(frame):
                return None
        self._promised.add(name)
        return ModuleSpec(name, self, loader_state=provider)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        try:
            if spec.name in needs.PINNED:
                from tablab._kernel.workspace.installer import install_packages

                install_packages(needs.PINNED[spec.name], deps=False, quiet=True)
            else:
                catalog.install([spec.loader_state])
        except catalog.PackageError as error:
            self._promised.discard(spec.name)
            message = f"{spec.name} could not be loaded: {error}"
            raise ModuleNotFoundError(message, name=spec.name) from None

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules[module.__name__]
        importlib.import_module(module.__name__)

    def find_distributions(self, context: DistributionFinder.Context) -> Iterator[Distribution]:
        if context.path is not sys.path:
            return
        for name, module in _standins.names().items():
            if name != "google" and context.name in (None, name):
                yield _distribution(name, partial(_version_in_source, module))
        # To a library, a version means that it may import the package.
        if context.name and probing.is_users_call(sys._getframe()):
            with suppress(catalog.PackageError):
                yield from _not_yet_installed(catalog.canonical(context.name))


def _not_yet_installed(name: str) -> Iterator[Distribution]:
    import importlib.metadata

    if catalog.is_installed(name):
        return
    if name in catalog.packages():
        yield _distribution(name, lambda: catalog.packages()[name]["version"])
    elif name in needs.PREINSTALLED.values():
        catalog.install([name])
        yield importlib.metadata.distribution(name)


def _version_in_source(module: str) -> str:
    """Libraries list all distributions in search of plug-ins, which must not import torch."""
    spec = importlib.util.find_spec(module)
    source = Path(spec.origin).read_text() if spec and spec.origin else ""
    found = re.search(r'^__version__ = [\w(]*"(.+?)"', source, re.MULTILINE)
    return found[1] if found else __version__


def _distribution(name: str, version: Callable[[], str]) -> Distribution:
    from importlib.metadata import Distribution

    class Described(Distribution):
        def read_text(self, filename: str) -> str | None:
            if filename != "METADATA":
                return None
            return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version()}\n"

        def locate_file(self, path: str | os.PathLike[str]) -> Path:
            return Path(path)

    return Described()
