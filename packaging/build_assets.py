"""Builds python/tablab/_assets. Each step is skipped while its inputs are unchanged."""

import hashlib
import json
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

import kernel_image
import notices
import torch_libraries
from steps import ASSETS, PACKAGE, PYODIDE, WEB, check_node, digest, run

NOT_FOR_THE_KERNEL = {"_assets", "_cli", "_server"}


def when_changed(stamp: Path, inputs: str, step: Callable[[], None]) -> None:
    if not stamp.exists() or stamp.read_text() != inputs:
        step()
        stamp.write_text(inputs)


def install_node_packages() -> None:
    run(
        "npm",
        "install",
        "--no-save",
        "--no-audit",
        "--no-fund",
        "--prefer-offline",
        "--loglevel=error",
    )


def install_kernel() -> None:
    image = kernel_image.build()
    for name in ("pyodide", "kernel"):
        shutil.rmtree(ASSETS / name, ignore_errors=True)
        shutil.copytree(image / name, ASSETS / name)
    torch_libraries.install(ASSETS / "kernel" / "library.zip")


def note_package_sources() -> None:
    """The server fetches packages for the kernel, from where Pyodide and micropip would."""
    version = json.loads((PYODIDE / "package.json").read_bytes())["version"]
    loader = (PYODIDE / "pyodide.mjs").read_text(encoding="utf-8")
    before, after = re.findall(r"`(https://[^`$]+/pyodide/v)\$\{\w+\}(/full/)`", loader)[0]
    with zipfile.ZipFile(ASSETS / "kernel" / "library.zip") as library:
        micropip = library.read("site-packages/micropip/package_index.py").decode()
        names = re.findall(
            r"site-packages/(\w+)-.*\.dist-info/METADATA", "\n".join(library.namelist())
        )
    sources = {
        "distribution": before + version + after,
        "index": re.findall(r'^PYPI_URL = "(.+)"', micropip, re.MULTILINE)[0],
        "bundled": sorted(name.lower().replace("_", "-") for name in names),
    }
    note = ASSETS / "package-sources.json"
    if not note.exists() or json.loads(note.read_bytes()) != sources:
        note.write_text(json.dumps(sources))


def bundle_own_bytecode(image: str) -> None:
    """Compiles the edited files alone: an entry's comment is the hash of what it was made from."""
    archive = ASSETS / "bytecode.zip"
    sources = {
        hashlib.sha256(f"{image}{name}".encode() + path.read_bytes()).hexdigest().encode(): name
        for path in PACKAGE.rglob("*.py")
        if NOT_FOR_THE_KERNEL.isdisjoint((name := path.relative_to(PACKAGE.parent)).parts)
    }
    compiled: dict[bytes, tuple[str, bytes]] = {}
    if archive.exists():
        with zipfile.ZipFile(archive) as old:
            compiled = {
                entry.comment: (entry.filename, old.read(entry)) for entry in old.infolist()
            }
    if compiled.keys() == sources.keys():
        return
    edited = {key: name for key, name in sources.items() if key not in compiled}
    with tempfile.TemporaryDirectory() as scratch:
        for name in edited.values():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(PACKAGE.parent / name, Path(scratch, name))
        run("node", "compile-bytecode.mjs", scratch)
        for key, name in edited.items():
            for path in Path(scratch, name).parent.glob(f"__pycache__/{name.stem}.*.pyc"):
                compiled[key] = path.relative_to(scratch).as_posix(), path.read_bytes()
    with zipfile.ZipFile(archive, "w") as bundle:
        for key in sorted(sources.keys() & compiled.keys()):
            entry = zipfile.ZipInfo(compiled[key][0])
            entry.comment = key
            bundle.writestr(entry, compiled[key][1])


def bundle_page() -> None:
    run("node", "build.mjs")
    notices.write()


def main() -> None:
    check_node()
    ASSETS.mkdir(exist_ok=True)
    lock = digest([WEB / "package-lock.json"])
    when_changed(WEB / "node_modules" / ".stamp", lock, install_node_packages)
    image = kernel_image.identity()
    kernel = image + torch_libraries.identity()
    when_changed(ASSETS / ".kernel-stamp", kernel, install_kernel)
    note_package_sources()
    bundle_own_bytecode(image)
    sources = sorted(path for path in (WEB / "src").rglob("*") if path.is_file())
    page = digest([*sources, WEB / "build.mjs", *notices.INPUTS]) + lock + kernel
    when_changed(ASSETS / "web" / ".stamp", page, bundle_page)


if __name__ == "__main__":
    main()
