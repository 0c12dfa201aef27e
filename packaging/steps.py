"""What the steps of the asset build share."""

import hashlib
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WEB = ROOT / "web"
PYODIDE = WEB / "node_modules" / "pyodide"
PACKAGE = ROOT / "python" / "tablab"
ASSETS = PACKAGE / "_assets"


def run(program: str, *arguments: str | Path) -> None:
    found = shutil.which(program)
    if found is None:
        raise SystemExit(f"building tablab needs {program}: install Node.js 20 or later")
    subprocess.run([found, *map(str, arguments)], cwd=WEB, check=True)


def digest(inputs: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in inputs:
        total.update(path.name.encode() + path.read_bytes())
    return total.hexdigest()
