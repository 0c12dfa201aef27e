"""The packages that an `import` can load: those of the mirror, then of Pyodide's distribution."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from tablab._server.packages import wheels
from tablab._server.packages.cache import Cache, gather
from tablab._server.packages.sources import Source
from tablab._server.replies import Refusal

_MANIFEST = "SHA256SUMS"
_MANIFEST_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *]?(?:\./)?([^/\\]+)")
_MANIFEST_FRESH_SECONDS = 3600


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    filename: str
    sha256: str
    imports: list[str]
    source: Source
    # None means that the wheel's own metadata says.
    depends: list[str] | None = None
    is_library: bool = False


def load_catalog(distribution: Source, mirror: Source | None, cache: Cache) -> dict[str, Package]:
    catalog = {
        str(canonicalize_name(name)): Package(
            canonicalize_name(name),
            entry["version"],
            entry["file_name"],
            entry["sha256"],
            entry["imports"],
            distribution,
            [canonicalize_name(needed) for needed in entry["depends"]],
            entry["install_dir"] == "dynlib",
        )
        for name, entry in wheels.pyodide_lock()["packages"].items()
    }
    if mirror:
        mirrored = _mirrored(mirror, _manifest(mirror, cache), catalog)
        in_order = sorted(mirrored, key=lambda package: Version(package.version))
        catalog.update({package.name: package for package in in_order})
    return catalog


def _mirrored(mirror: Source, manifest: str, known: dict[str, Package]) -> Iterator[Package]:
    by_hash = {package.sha256: package for package in known.values()}
    for number, line in enumerate(manifest.splitlines(), 1):
        found = _MANIFEST_LINE.fullmatch(line.strip())
        if not found:
            if line.strip() and not line.startswith("#"):
                raise Refusal("broken", f"line {number} of the mirror's {_MANIFEST} is malformed")
            continue
        sha256, filename = found[1].lower(), found[2]
        if same := by_hash.get(sha256):
            yield replace(same, source=mirror, filename=filename)
        elif wheels.rank(filename) is not None:
            name, version, *_ = parse_wheel_filename(filename)
            imports = known[name].imports if name in known else []
            if mirror.folder and not imports:
                imports = wheels.import_names(mirror.folder / filename)
            imports = imports or [name.replace("-", "_")]
            yield Package(name, str(version), filename, sha256, imports, mirror)


def _manifest(mirror: Source, cache: Cache) -> str:
    key = f"{mirror.location}/{_MANIFEST}"
    if mirror.folder is None and (fresh := cache.recall(key, _MANIFEST_FRESH_SECONDS)):
        return str(fresh)
    try:
        text = gather(mirror.chunks(_MANIFEST), _MANIFEST).decode("utf-8-sig", "replace")
    except Refusal as refusal:
        if mirror.folder is None and (stale := cache.recall(key)):
            return str(stale)
        raise Refusal("failed", f"TABLAB_PACKAGE_MIRROR cannot be used: {refusal}") from None
    if mirror.folder is None:
        cache.note(key, text)
    return text
