"""What a wheel's name and metadata say, as seen from the kernel's Python and not from ours."""

from __future__ import annotations

import functools
import json
import zipfile
from pathlib import Path
from typing import Any, BinaryIO, cast

from packaging.markers import default_environment
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from packaging import tags
from tablab._notebooks import needs, resolving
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


def requirements(content: bytes, filename: str) -> list[Requirement]:
    """What the wheel needs without extras."""
    try:
        wheel = resolving.read_wheel(filename, content)
        declared = list(map(Requirement, wheel.requires))
    except (resolving.ResolutionError, InvalidRequirement) as error:
        raise Refusal("broken", str(error)) from None
    environment = {**markers(), "extra": ""}
    needed = [each for each in declared if not each.marker or each.marker.evaluate(environment)]
    return needs.dependencies(wheel.name, needed, Requirement)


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
def markers() -> dict[str, str]:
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
