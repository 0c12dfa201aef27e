"""Loads a package when it is first imported, and makes the stand-ins count as installed."""

from __future__ import annotations

import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, FrameType, ModuleType
from typing import Any

from tablab import __version__, _standins
from tablab._kernel.workspace import catalog
from tablab._kernel.workspace.installer import install_packages
from tablab._notebooks import needs

_LIBRARY_CODE = ("/lib/", "<frozen")
_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "tablab._kernel.workspace")
# They look for optional packages while they format, complete and inspect.
_TOOLS = ("IPython.core.completer", "pydoc", "pygments", "stack_data", "executing")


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
        if path is not None or name in sys.stdlib_module_names:
            return None
        if name not in self._promised and not _is_wanted(sys._getframe()):
            return None
        if name in needs.PINNED:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        try:
            provider = catalog.provider_of(name)
        except catalog.PackageError as error:
            raise ModuleNotFoundError(f"No module named {name!r}: {error}", name=name) from None
        if provider is None or catalog.is_installed(provider):
            return None
        self._promised.add(name)
        return ModuleSpec(name, self, loader_state=provider)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        try:
            if spec.name in needs.PINNED:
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

    def find_distributions(self, context: Any) -> Iterator[Any]:
        if context.path is not sys.path:
            return
        for name, module in _standins.names().items():
            if name != "google" and context.name in (None, name):
                yield _stand_in_distribution(name, module)


def _is_wanted(frame: FrameType) -> bool:
    """False while a library is loading: it then only tries which optional packages are there."""
    for depth, (module, code) in enumerate(_callers(frame)):
        if depth == 0 and module.startswith(_TOOLS):
            return False
        if module.startswith("tablab.") or not code.co_filename.startswith(_LIBRARY_CODE):
            return True
        if code.co_name == "<module>":
            return False
    return False


def _callers(frame: FrameType | None) -> Iterator[tuple[str, CodeType]]:
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if not module.startswith(_IMPORT_MACHINERY):
            yield module, frame.f_code
        frame = frame.f_back


def _stand_in_distribution(name: str, module: str) -> Any:
    from importlib.metadata import Distribution
    from pathlib import Path

    class StandIn(Distribution):
        def read_text(self, filename: str) -> str | None:
            if filename != "METADATA":
                return None
            # Libraries list all distributions in search of plug-ins, which must not import torch.
            spec = importlib.util.find_spec(module)
            source = Path(spec.origin).read_text() if spec and spec.origin else ""
            found = re.search(r'^__version__ = [\w(]*"(.+?)"', source, re.MULTILINE)
            version = found[1] if found else __version__
            return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"

        def locate_file(self, path: Any) -> Any:
            return Path(path)

    return StandIn()
