"""Writes NOTICES.txt: everything that the wheel embeds, each with its licence."""

import email
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from steps import ASSETS, PYODIDE, ROOT, WEB

_RUNTIME_NOTICE = ROOT / "packaging" / "runtime-notice.txt"
INPUTS = (Path(__file__), _RUNTIME_NOTICE)
_LICENCE_FILE = re.compile(r"(licen[cs]e|copying|notice|copyright|ofl)", re.IGNORECASE)


def write() -> None:
    sections = [_runtime(), *_python_packages(), *_javascript_packages()]
    text = "tablab embeds the following software, each under its own licence.\n\n"
    (ASSETS / "NOTICES.txt").write_text(text + "\n".join(sections), encoding="utf-8")


def _section(name: str, version: str, licence: str, texts: list[str]) -> str:
    if not licence and not texts:
        raise SystemExit(f"{name} would be embedded, but it states no licence")
    heading = f"{name} {version}" + (f" ({licence})" if licence else "")
    return "\n".join(["=" * 100, heading, "=" * 100, "", *texts, ""])


def _runtime() -> str:
    manifest = json.loads((PYODIDE / "package.json").read_text(encoding="utf-8"))
    notice = _RUNTIME_NOTICE.read_text(encoding="utf-8")
    return _section("Pyodide", manifest["version"], manifest["license"], [notice])


def _python_packages() -> Iterator[str]:
    with zipfile.ZipFile(ASSETS / "kernel" / "library.zip") as library:
        names = [name for name in library.namelist() if ".dist-info/" in name]
        for record in (name for name in names if name.endswith(".dist-info/METADATA")):
            metadata = email.message_from_string(library.read(record).decode())
            folder = record.removesuffix("METADATA")
            texts = [
                library.read(name).decode(errors="replace")
                for name in names
                if name.startswith(folder) and _LICENCE_FILE.search(name.removeprefix(folder))
            ]
            licence = metadata["License-Expression"] or (metadata["License"] or "").split("\n")[0]
            yield _section(metadata["Name"], metadata["Version"], licence, texts)


def _javascript_packages() -> Iterator[str]:
    for folder in json.loads((ASSETS / "web" / "packages.json").read_text()):
        manifest = json.loads(Path(WEB, folder, "package.json").read_text(encoding="utf-8"))
        texts = [
            path.read_text(encoding="utf-8", errors="replace")
            for path in sorted(Path(WEB, folder).iterdir())
            if path.is_file() and _LICENCE_FILE.match(path.name)
        ]
        yield _section(manifest["name"], manifest["version"], manifest.get("license", ""), texts)
