"""Serves the program's own files: the page, Pyodide and the kernel's Python."""

from __future__ import annotations

import io
import mimetypes
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from tablab._gpu.wgsl import SHADER_FOLDER

PACKAGE = Path(__file__).resolve().parents[1]
ASSETS = PACKAGE / "_assets"
_WEB_SOURCE = PACKAGE.parents[1] / "web"
_NOT_FOR_THE_KERNEL = {"_assets", "_cli", "_examples", "_server", "_shaders", "__pycache__"}


class _RevalidatedFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


def routes() -> list[BaseRoute]:
    # The Windows registry can map these to types that a browser refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/javascript", ".mjs")
    mimetypes.add_type("application/wasm", ".wasm")
    _rebuild_edited_page()
    return [
        Route("/", lambda _: FileResponse(ASSETS / "web" / "index.html")),
        Route("/headless", lambda _: FileResponse(ASSETS / "web" / "headless.html")),
        Route("/assets/tablab.zip", _kernel_archive),
        Mount("/assets", _RevalidatedFiles(directory=ASSETS)),
    ]


def kernel_archive() -> bytes:
    """The package as the kernel imports it. It is made afresh, so a checkout serves live source."""
    archive = io.BytesIO((ASSETS / "bytecode.zip").read_bytes())
    with zipfile.ZipFile(archive, "a") as bundle:
        for path, name in _kernel_files():
            bundle.writestr(name, path.read_bytes())
    return archive.getvalue()


def _kernel_archive(request: Request) -> Response:
    return Response(kernel_archive(), media_type="application/zip")


def _kernel_files() -> Iterator[tuple[Path, str]]:
    for root, prefix in ((PACKAGE, "tablab"), (SHADER_FOLDER, "tablab/_shaders")):
        for path in sorted(root.rglob("*")):
            relative = path.relative_to(root)
            if path.is_file() and _NOT_FOR_THE_KERNEL.isdisjoint(relative.parts):
                yield path, f"{prefix}/{relative.as_posix()}"


def _rebuild_edited_page() -> None:
    node = shutil.which("node")
    if node and (_WEB_SOURCE / "node_modules").is_dir():
        edited = max(path.stat().st_mtime for path in (_WEB_SOURCE / "src").rglob("*"))
        if edited > max(path.stat().st_mtime for path in (ASSETS / "web").iterdir()):
            builder = _WEB_SOURCE.parent / "packaging" / "build_assets.py"
            subprocess.run([sys.executable, builder], stdout=subprocess.DEVNULL, check=True)
            (ASSETS / "web" / "index.html").touch()
