"""Writes a static site: the page, the kernel, a folder's files and the packages that they need.

The folder's files are stored under their hashes with no type of their own, so that a host never
serves one as a page. web/src/storage/site reads the result.
"""

from __future__ import annotations

import hashlib
import json
import shutil
import time
from pathlib import Path

from tablab import _notebooks
from tablab._server import assets, policies
from tablab._server.packages.collect import Collection
from tablab._server.packages.store import summarize
from tablab._server.replies import to_json

MANIFEST = "tablab-site.json"
# All that an export writes, and so all that the next one may replace.
OWN_NAMES = ("assets", "content", "index.html", "service-worker.js", ".nojekyll", MANIFEST)

# micropip wants a URL for each wheel. This one is only ever looked up in the manifest.
_WHEEL_URL = "https://bundled.invalid/"


def write(output: Path, name: str, items: dict[str, Path], collection: Collection) -> None:
    """`output` is an empty folder."""
    content = output / "content"
    content.mkdir()
    packages = collection.packages
    manifest = {
        "name": name,
        "exported": int(time.time() * 1000),
        "folders": [path for path, real in items.items() if real.is_dir()],
        "files": {path: _add_file(content, real) for path, real in items.items() if real.is_file()},
        "catalog": summarize(packages.catalog),
        "packages": {
            package: {"about": about, "sha256": _add(content, packages.get(package)[1])}
            for package, about in collection.from_catalog.items()
        },
        "index": {
            package: [
                {
                    "filename": wheel["filename"],
                    "url": _WHEEL_URL + wheel["filename"],
                    "hashes": {"sha256": _add(content, packages.download(wheel["url"]))},
                    "yanked": False,
                }
                for wheel in wheels
            ]
            for package, wheels in collection.from_index.items()
        },
    }
    (output / MANIFEST).write_text(json.dumps(manifest))
    _write_program(output)


def _write_program(output: Path) -> None:
    web = assets.ASSETS / "web"
    left_out = shutil.ignore_patterns("*.html", "runner.js", "service-worker.js")
    for name in ("web", "kernel", "pyodide"):
        shutil.copytree(assets.ASSETS / name, output / "assets" / name, ignore=left_out)
    shutil.copyfile(assets.ASSETS / "NOTICES.txt", output / "assets" / "NOTICES.txt")
    (output / "assets" / "tablab.zip").write_bytes(assets.kernel_archive())
    page = (web / "index.html").read_text("utf-8")
    settings = {
        "headers": policies.HEADERS,
        "frameHeaders": policies.FRAME_HEADERS,
        "policies": {"page": policies.PAGE, "frame": policies.FRAME, "script": policies.SCRIPT},
        "page": page.replace("<title>", '<meta name="tablab-site" /><title>'),
        "frame": (web / "frame.html").read_text("utf-8"),
    }
    script = (web / "service-worker.js").read_text("utf-8")
    worker = f"const SITE = {json.dumps(settings)};\n{script}"
    (output / "service-worker.js").write_text(worker, "utf-8")
    shutil.copyfile(web / "site-loader.html", output / "index.html")
    (output / ".nojekyll").touch()


def _add_file(content: Path, real: Path) -> dict[str, object]:
    if real.suffix.lower() == ".ipynb":
        data = to_json(_notebooks.read(real).notebook).encode()
        return {"sha256": _add(content, data), "size": len(data)}
    copy = content / "copying"
    shutil.copyfile(real, copy)
    with copy.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return {"sha256": sha256, "size": copy.replace(content / f"{sha256}.bin").stat().st_size}


def _add(content: Path, data: bytes) -> str:
    sha256 = hashlib.sha256(data).hexdigest()
    (content / f"{sha256}.bin").write_bytes(data)
    return sha256
