"""What a wheel's name and metadata say, as seen from the kernel's Python and not from ours."""

from __future__ import annotations

import email
import functools
import io
import json
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO, cast

from packaging.markers import default_environment
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from packaging import tags
from tablab._notebooks import needs
from tablab._server.assets import ASSETS
from tablab._server.replies import Refusal


@functools.cache
def pyodide_lock() -> dict[str, Any]:
    return dict(json.loads((ASSETS / "pyodide" / "pyodide-lock.json").read_bytes()))


def rank(filename: str) -> int | None:
    """Lower is a better fit for the kernel. None means that it cannot be used."""
    try:
        found = parse_wheel_filename(filename)[3]
    except InvalidWheelFilename:
        return None
    return min((_tag_ranks()[tag] for tag in found if tag in _tag_ranks()), default=None)


def accepts_kernel_python(requires_python: str | None) -> bool:
    try:
        return SpecifierSet(requires_python or "").contains(pyodide_lock()["info"]["python"])
    except InvalidSpecifier:
        return True


def requirements(content: bytes, filename: str, extras: Collection[str] = ()) -> list[Requirement]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as wheel:
            names = (name for name in wheel.namelist() if name.count("/") == 1)
            metadata = wheel.read(next(n for n in names if n.endswith(".dist-info/METADATA")))
        lines = email.message_from_bytes(metadata).get_all("Requires-Dist", [])
        declared = [found for found in map(Requirement, lines) if applies(found, extras)]
    except (zipfile.BadZipFile, StopIteration, InvalidRequirement) as error:
        raise Refusal("broken", f"{filename} is not a valid wheel: {error}") from None
    return needs.dependencies(canonicalize_name(filename.partition("-")[0]), declared, Requirement)


def applies(requirement: Requirement, extras: Collection[str] = ()) -> bool:
    marker = requirement.marker
    return not marker or any(marker.evaluate({**_markers(), "extra": e}) for e in ("", *extras))


def import_names(file: Path | BinaryIO) -> list[str]:
    try:
        with zipfile.ZipFile(file) as wheel:
            code = (name for name in wheel.namelist() if name.endswith((".py", ".so")))
            tops = (name.partition("/")[0] if "/" in name else name.split(".")[0] for name in code)
            return sorted({top for top in tops if top.isidentifier()})
    except (OSError, zipfile.BadZipFile):
        return []


@functools.cache
def _tag_ranks() -> dict[tags.Tag, int]:
    info = pyodide_lock()["info"]
    major, minor = map(int, info["python"].split(".")[:2])
    kinds = (f"pyemscripten_{info['abi_version']}", f"pyodide_{info['abi_version']}")
    platforms = [f"{kind}_wasm32" for kind in (*kinds, info["platform"])]
    interpreter = f"cp{major}{minor}"
    ordered = [
        *tags.cpython_tags((major, minor), [interpreter], platforms),
        *tags.compatible_tags((major, minor), interpreter, platforms),
    ]
    return {tag: index for index, tag in enumerate(ordered)}


@functools.cache
def _markers() -> dict[str, str]:
    version = pyodide_lock()["info"]["python"]
    return {
        **cast(dict[str, str], default_environment()),
        "implementation_name": "cpython",
        "implementation_version": version,
        "os_name": "posix",
        "platform_machine": "wasm32",
        "platform_python_implementation": "CPython",
        "platform_system": "Emscripten",
        "python_full_version": version,
        "python_version": version.rpartition(".")[0],
        "sys_platform": "emscripten",
    }
