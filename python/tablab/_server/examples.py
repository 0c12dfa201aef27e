"""The gallery of example notebooks. Each one's first Markdown cell gives its title and summary."""

from __future__ import annotations

import re
from pathlib import Path

from tablab import _notebooks
from tablab._server.replies import Refusal

_PACKAGE = Path(__file__).resolve().parents[1]
_INSTALLED = _PACKAGE / "_examples"
_FOLDER = _INSTALLED if _INSTALLED.is_dir() else _PACKAGE.parents[1] / "examples"
_FIRST = "welcome.ipynb"


def gallery() -> list[dict[str, str]]:
    return [_describe(path) for path in _paths().values()]


def content(name: str) -> bytes:
    if name not in _paths():
        raise Refusal("missing", f"there is no example named {name!r}")
    return _paths()[name].read_bytes()


def _paths() -> dict[str, Path]:
    found = sorted(_FOLDER.glob("*.ipynb"), key=lambda path: (path.name != _FIRST, path.name))
    return {path.name: path for path in found}


def _describe(path: Path) -> dict[str, str]:
    cells = _notebooks.read(path).notebook["cells"]
    prose = next((cell["source"] for cell in cells if cell["cell_type"] == "markdown"), "")
    heading = re.match(r"\s*#+ +(.+)", prose)
    paragraph = prose[heading.end() if heading else 0 :].strip().partition("\n\n")[0]
    plain = re.sub(r"\[(.*?)\]\(.*?\)|`|\*\*", r"\1", " ".join(paragraph.split()))
    return {
        "name": path.name,
        "title": heading[1].replace("`", "") if heading else path.stem,
        "summary": re.split(r"(?<=[.!?]) (?=[A-Z])", plain)[0],
    }
