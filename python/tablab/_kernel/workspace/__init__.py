"""What cells get from outside the kernel: the opened folder, packages and downloads."""

from __future__ import annotations

import importlib
import os
import site
import sys

from tablab._kernel.workspace import directory, downloads, hugging_face, imports, trees
from tablab._kernel.workspace.catalog import PackageError
from tablab._kernel.workspace.hints import add_hint
from tablab._kernel.workspace.hooks import after_import
from tablab._kernel.workspace.installer import adapt_micropip, install_packages

__all__ = [
    "PackageError",
    "add_hint",
    "after_import",
    "end_request",
    "install",
    "install_packages",
    "pip",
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
    after_import("micropip", adapt_micropip)


def end_request() -> None:
    """A system keeps what was written to a memory map even if the process dies, and so must we."""
    trees.forget_copies()
    if status := importlib.import_module("_tablab_files").flushMaps():
        print(f"tablab: a memory map was not saved: {os.strerror(-status)}", file=sys.stderr)


def pip(words: list[str]) -> None:
    """Run a pip command line. It blocks, or raises PackageError."""
    from tablab._kernel.workspace import pip_command

    pip_command.run(words)
