"""Opens, creates and saves notebooks. A save names the version that it replaces."""

from __future__ import annotations

import hashlib
import os
import time
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tablab import _notebooks
from tablab._notebooks.atomic import remove_abandoned
from tablab._server import examples
from tablab._server.file_routes import require_plain_file
from tablab._server.folder import Folder
from tablab._server.replies import Refusal, load_json, parameter, read_body, reply


class _ChangedMeanwhile(Exception):
    pass


class NotebookRoutes:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def routes(self) -> list[Route]:
        return [
            Route("/api/notebook", self._open),
            Route("/api/notebook", self._save, methods=["PUT"]),
            Route("/api/notebook", self._create, methods=["POST"]),
            Route("/api/notebook/version", self._version),
            Route("/api/notebook/export", self._export, methods=["POST"]),
            Route("/api/examples", lambda _: reply(examples.gallery())),
            Route("/api/examples", self._copy_example, methods=["POST"]),
        ]

    def _open(self, request: Request) -> Response:
        real = self._folder.resolve(parameter(request, "path"))
        require_plain_file(real)
        document = _notebooks.read(real)
        remove_abandoned(real.parent)
        return reply(opened(document))

    def _version(self, request: Request) -> Response:
        real = self._folder.resolve(parameter(request, "path"))
        return reply(_version(_content(real)))

    async def _save(self, request: Request) -> Response:
        path, base = parameter(request, "path"), parameter(request, "base")
        return reply(await run_in_threadpool(self._store, path, base, await _body(request)))

    async def _create(self, request: Request) -> Response:
        folder, name = parameter(request, "folder"), parameter(request, "name")
        if not name.lower().endswith((".ipynb", ".py")):
            name += ".ipynb"
        body = await _body(request)
        notebook = load_json(body) if body else _notebooks.new_notebook()
        content = await run_in_threadpool(_notebooks.serialize, notebook, name)
        return reply(await run_in_threadpool(self._write_new, folder, name, content))

    async def _export(self, request: Request) -> Response:
        kind = parameter(request, "format")
        if kind not in ("ipynb", "py"):
            raise Refusal("invalid", f"there is no export format {kind!r}")
        notebook = load_json(await _body(request))
        content = await run_in_threadpool(_notebooks.serialize, notebook, f"notebook.{kind}")
        return Response(content, media_type="application/octet-stream")

    def _copy_example(self, request: Request) -> Response:
        name = parameter(request, "name")
        return reply(self._write_new(parameter(request, "folder"), name, examples.content(name)))

    def _store(self, path: str, base: str, body: bytes) -> dict[str, str]:
        notebook = load_json(body)
        with self._folder.lock:
            real = self._folder.resolve(path)
            current = _content(real) if real.exists() else None
            content = _notebooks.serialize(notebook, real.name, current)
            # Equal content is no conflict: the answer to an earlier save may have been lost.
            if content != current:
                is_conflict = current is not None and _version(current) != base
                if is_conflict or not _replace(real, current, content):
                    path = self._write_conflict_copy(path, content)
        return {"path": path, "version": _version(content)}

    def _write_conflict_copy(self, path: str, content: bytes) -> str:
        folder, _, name = path.rpartition("/")
        stem, suffix = os.path.splitext(name)
        stem = (
            stem.partition(" (conflict ")[0].encode(errors="ignore")[:200].decode(errors="ignore")
        )
        when = time.strftime("%Y-%m-%d %H.%M")
        return self._write_new(folder, f"{stem} (conflict {when}){suffix}", content)

    def _write_new(self, folder: str, name: str, content: bytes) -> str:
        with self._folder.lock:
            path = self._folder.free_path(folder, name)
            with _notebooks.replacing(self._folder.resolve(path)) as file:
                file.write(content)
        return path


def opened(document: _notebooks.Document) -> dict[str, object]:
    """What `NotebookFiles.load` of web/src/storage/autosave.ts gives."""
    version = _version(document.content)
    return {"notebook": document.notebook, "notices": document.notices, "version": version}


def _replace(real: Path, current: bytes | None, content: bytes) -> bool:
    """False if another program wrote the file while the new one was being made."""
    real.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _notebooks.replacing(real) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            if real.exists() and _content(real) != current:
                raise _ChangedMeanwhile
    except _ChangedMeanwhile:
        return False
    return True


def _content(real: Path) -> bytes:
    require_plain_file(real)
    with real.open("rb") as file:
        return file.read(min(real.stat().st_size, _notebooks.MAX_BYTES) + 1)


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


async def _body(request: Request) -> bytes:
    return await read_body(request, _notebooks.MAX_BYTES, "the notebook")
