"""What cells get from outside the kernel: the opened folder, packages and downloads."""

from __future__ import annotations

import importlib
import os
import site
import sys
from types import ModuleType

from tablab._kernel.workspace import directory, downloads, hidden, hugging_face, imports, trees
from tablab._kernel.workspace.catalog import PackageError
from tablab._kernel.workspace.hints import add_hint
from tablab._kernel.workspace.hooks import after_import

__all__ = [
    "PackageError",
    "add_hint",
    "after_import",
    "end_request",
    "install",
    "pip",
    "save_maps",
]


def install() -> None:
    directory.enter()
    # As in Jupyter, the user's modules come after the standard library and before packages.
    sys.path[:] = [entry for entry in sys.path if entry]
    sys.path.insert(sys.path.index(site.getsitepackages()[0]), "")
    sys.dont_write_bytecode = True
    downloads.install()
    imports.install()
    hugging_face.install()
    trees.install()
    hidden.install()
    after_import("micropip", _adapt_micropip)


def _adapt_micropip(micropip: ModuleType) -> None:
    # The installer imports micropip, so it is not loaded until a call needs it.
    def install(*arguments: object, **options: object) -> object:
        installer = importlib.import_module(f"{__name__}.installer")
        return installer.install_as_micropip(*arguments, **options)

    vars(micropip).update(install=install)


def save_maps() -> None:
    """A system keeps what was written to a memory map even if the process dies, and so must we."""
    if status := importlib.import_module("_tablab_files").flushMaps():
        error = OSError(-status, f"{os.strerror(-status)}, while saving a memory map")
        add_hint(error)
        raise error


def end_request() -> None:
    # A cell that was stopped has not saved its maps.
    try:
        save_maps()
    except OSError as error:
        print("tablab:", error, *getattr(error, "__notes__", ()), file=sys.stderr)
    hidden.report_unentered()


def pip(words: list[str]) -> None:
    """Run a pip command line. It blocks, or raises PackageError."""
    from tablab._kernel.workspace import pip_command

    pip_command.run(words)
