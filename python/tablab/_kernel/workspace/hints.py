"""Adds to a cell's error what a browser makes different about files, packages and arrays."""

from __future__ import annotations

import errno
import os
import re
import sys
from contextlib import suppress

from tablab._kernel.workspace import catalog

# Where web/src/workspace/mount.ts puts the opened folder.
MOUNT_POINT = "/content"

_STAND_IN = "/(hidden files)"
_IN_MEMORY = ("/tmp/", "/home/pyodide/", "/lib/python")
_READ_ONLY = re.compile("read-only|not write?able|must be .*write?able")
_NO_WASM_BUILD = {"cupy", "jax", "jaxlib", "numba", "ray", "tensorflow", "triton"}


def add_hint(error: BaseException | None) -> None:
    hint = None
    if isinstance(error, ModuleNotFoundError) and str(error) == f"No module named {error.name!r}":
        hint = _about_module(str(error.name))
    elif isinstance(error, OSError) and "does not support processes" in str(error):
        hint = "A browser's Python has no processes. Use a thread or a pool, or call the function."
    elif isinstance(error, OSError):
        hint = _about_file(error)
    elif isinstance(error, MemoryError) and "unbounded read" in str(error):
        hint = "In a browser that is under 2 GiB. Read a part at a time, or loop over the lines."
    elif isinstance(error, (ValueError, TypeError, RuntimeError)):
        hint = _about_array(error)
    if error and hint:
        # Pyodide's own note advises calls that the kernel may not make.
        notes = [note for note in getattr(error, "__notes__", ()) if "micropip" not in note]
        error.__notes__ = notes if hint in notes else [*notes, hint]


def _about_module(name: str) -> str | None:
    if "." in name or name in sys.stdlib_module_names:
        return None
    if name in _NO_WASM_BUILD:
        return f"{name} has no wasm build, so it cannot run in a browser."
    with suppress(catalog.PackageError):
        if catalog.provider_of(name):
            return f"A library needs {name} without declaring it: run `import {name}` first."
    return f"If it is a package, install it with %pip install {name}"


def _about_array(error: Exception) -> str | None:
    downloads = sys.modules.get("tablab.numpy._downloads")
    message = " ".join(each for each in error.args if isinstance(each, str))
    if downloads and downloads.has_locked and _READ_ONLY.search(message):
        return (
            "np.asarray and np.nditer see a read-only copy of a GPU array, since a write to it "
            "would be lost. Write to the GPU array itself, or take your own copy with np.array."
        )
    return None


def _about_file(error: OSError) -> str | None:
    if error.errno == errno.ESTALE:
        return "The file was replaced or deleted while it was open. Open it again."
    if error.errno == errno.EBUSY and error.filename is None:
        return (
            "Two memory maps of a file overlap, and there was no room for them to share memory. "
            "The file has what was written through one, but the other showed old bytes until now. "
            "Delete the earlier map, or map the file's whole final size first."
        )
    if not isinstance(error.filename, str):
        return None
    named = error.filename2 if error.errno == errno.EACCES else None
    path = os.path.realpath(named if isinstance(named, str) else error.filename)
    is_inside = f"{path}/".startswith(f"{MOUNT_POINT}/")
    is_beyond = not is_inside and not path.startswith(_IN_MEMORY)
    if error.errno in (errno.ENOENT, errno.EACCES) and is_beyond:
        return (
            f"Cells read and write only the opened folder, which is at {MOUNT_POINT}. Use a path "
            "in it, or open a wider one: `tablab FOLDER`, or `tablab run --folder FOLDER`. "
            "/tmp and ~ are scratch space, which a restart empties."
        )
    if error.errno == errno.ENOENT and is_inside and path.endswith(_STAND_IN):
        return "It stood for a hidden folder's files, which are listed from now on. Run this again."
    if error.errno == errno.EACCES and is_inside:
        if "/." in path:
            return "Hidden files need permission: allow it when the page asks, or --allow-hidden."
        return "The file is protected, or is a link to a hidden file or out of the opened folder."
    if error.errno == errno.ENOTEMPTY and is_inside:
        return "If it looks empty, it holds .ipynb_checkpoints or ._ files: use shutil.rmtree."
    if error.errno == errno.EIO and is_inside:
        return "The tablab server may have stopped. Files work again once it is back."
    return None
