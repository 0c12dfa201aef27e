"""Builds python/tablab/_assets. Each step is skipped while its inputs are unchanged."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WEB = ROOT / "web"
PACKAGE = ROOT / "python" / "tablab"
ASSETS = PACKAGE / "_assets"
REQUIREMENTS = ROOT / "packaging" / "kernel-requirements.txt"
PYODIDE_FILES = (
    "pyodide.mjs",
    "pyodide.asm.mjs",
    "pyodide.asm.wasm",
    "python_stdlib.zip",
    "pyodide-lock.json",
)
UNUSED_FOLDERS = {"tests", "third_party"}


def run(program: str, *arguments: str | Path) -> None:
    found = shutil.which(program)
    if found is None:
        raise SystemExit(f"building tablab needs {program}: install Node.js 20 or later")
    subprocess.run([found, *map(str, arguments)], cwd=WEB, check=True)


def when_changed(stamp: Path, inputs: Iterable[Path], step: Callable[[], None]) -> None:
    digest = hashlib.sha256()
    for path in sorted(inputs):
        digest.update(path.name.encode() + path.read_bytes())
    if not stamp.exists() or stamp.read_text() != digest.hexdigest():
        step()
        stamp.write_text(digest.hexdigest())


def copy_pyodide() -> None:
    (ASSETS / "pyodide").mkdir(parents=True, exist_ok=True)
    for name in PYODIDE_FILES:
        shutil.copyfile(WEB / "node_modules" / "pyodide" / name, ASSETS / "pyodide" / name)


def compile_and_zip(folder: Path, archive: Path, pattern: str = "*") -> None:
    """Pyodide makes the bytecode itself, since it is another Python version than ours."""
    run("node", WEB / "compile-bytecode.mjs", folder)
    with zipfile.ZipFile(archive, "w") as bundle:
        for path in sorted(folder.rglob(pattern)):
            if path.is_file():
                bundle.write(path, path.relative_to(folder))


def bundle_packages() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        wheels, site = Path(scratch, "wheels"), Path(scratch, "site")
        run(
            sys.executable,
            *("-m", "pip", "download", "--quiet", "--no-deps", "--require-hashes"),
            *("--only-binary=:all:", "--python-version=3.14"),
            *("--platform=pyemscripten_2026_0_wasm32", "-r", REQUIREMENTS, "-d", wheels),
        )
        for wheel in wheels.iterdir():
            with zipfile.ZipFile(wheel) as archive:
                for name in archive.namelist():
                    if UNUSED_FOLDERS.isdisjoint(name.split("/")) and not name.endswith(".pyi"):
                        archive.extract(name, site)
        compile_and_zip(site, ASSETS / "packages.zip")


def bundle_own_bytecode() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        ignore = shutil.ignore_patterns("_assets", "__pycache__")
        shutil.copytree(PACKAGE, Path(scratch, "tablab"), ignore=ignore)
        compile_and_zip(Path(scratch), ASSETS / "bytecode.zip", "*.pyc")


def main() -> None:
    ASSETS.mkdir(exist_ok=True)
    lock = WEB / "package-lock.json"
    script = Path(__file__)
    when_changed(
        WEB / "node_modules" / ".stamp", [lock], lambda: run("npm", "ci", "--no-audit", "--no-fund")
    )
    copy_pyodide()
    when_changed(ASSETS / ".packages-stamp", [REQUIREMENTS, script], bundle_packages)
    when_changed(ASSETS / ".bytecode-stamp", PACKAGE.rglob("*.py"), bundle_own_bytecode)
    run("node", "build.mjs")


if __name__ == "__main__":
    main()
