"""What the steps of the asset build share."""

import hashlib
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WEB = ROOT / "web"
PYODIDE = WEB / "node_modules" / "pyodide"
PACKAGE = ROOT / "python" / "tablab"
ASSETS = PACKAGE / "_assets"
_OLDEST_NODE = (20, 11)
_NODE_ADVICE = "building tablab needs Node.js {}.{} or later".format(*_OLDEST_NODE)


def run(program: str, *arguments: str | Path) -> None:
    subprocess.run([_find(program), *map(str, arguments)], cwd=WEB, check=True)


def output_of(program: str, *arguments: str, given: bytes = b"") -> bytes:
    return subprocess.check_output([_find(program), *arguments], cwd=WEB, input=given)


def check_node() -> None:
    version = output_of("node", "--version").decode().strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_NODE:
        raise SystemExit(f"{_find('node')} is {version}, which is too old: {_NODE_ADVICE}")


def _find(program: str) -> str:
    found = shutil.which(program)
    if found is None:
        raise SystemExit(f"{program} was not found: {_NODE_ADVICE}")
    return found


def digest(inputs: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in inputs:
        total.update(path.name.encode() + path.read_bytes())
    return total.hexdigest()
