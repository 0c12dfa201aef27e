"""The file panel's routes: list, download, upload, rename and the trash."""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from tablab import _notebooks
from tablab._notebooks.windows import patiently
from tablab._server.folder import Folder, join, require_plain_file
from tablab._server.history import History
from tablab._server.replies import Refusal, body_chunks, parameter, reply
from tablab._server.trash import Trash
from tablab._server.whereabouts import Whereabouts

MAX_UPLOAD_BYTES = 64 << 30
_KIND_OF_SUFFIX = {".ipynb": "notebook", ".py": "script"}


class FileRoutes:
    def __init__(self, folder: Folder, whereabouts: Whereabouts, history: History) -> None:
        self._folder = folder
        self._whereabouts = whereabouts
        self._history = history
        self._trash = Trash(folder, whereabouts, history)

    def routes(self) -> list[Route]:
        return [
            Route("/api/entries", self._list),
            Route("/api/entries", self._make_folder, methods=["POST"]),
            Route("/api/file", self._download),
            Route("/api/file", self._upload, methods=["PUT"]),
            Route("/api/rename", self._rename, methods=["POST"]),
            Route("/api/trash", self._list_trash),
            Route("/api/trash", self._move_to_trash, methods=["POST"]),
            Route("/api/trash", self._delete_for_good, methods=["DELETE"]),
            Route("/api/trash/restore", self._restore, methods=["POST"]),
        ]

    def _list(self, request: Request) -> Response:
        path = parameter(request, "path")
        children = self._folder.children(path)
        entries = [
            _describe(join(path, name), info) for name, info in children if name != ".DS_Store"
        ]
        return reply(sorted(entries, key=_listing_order))

    def _make_folder(self, request: Request) -> Response:
        self._folder.resolve(parameter(request, "path")).mkdir(parents=True)
        return reply(None)

    def _download(self, request: Request) -> Response:
        real = self._folder.resolve(parameter(request, "path"))
        require_plain_file(real)
        real.open("rb").close()  # Fail now, while the answer can still say why.
        return FileResponse(real, headers={"Content-Disposition": "attachment"})

    async def _upload(self, request: Request) -> Response:
        path = parameter(request, "path")
        real = self._folder.resolve(path)
        may_overwrite = request.query_params.get("overwrite") == "true"
        if not may_overwrite:
            _require_free(real, path)
        real.parent.mkdir(parents=True, exist_ok=True)
        with _notebooks.replacing(real) as file:
            async for chunk in body_chunks(request, MAX_UPLOAD_BYTES, path):
                file.write(chunk)
            await run_in_threadpool(os.fsync, file.fileno())
            if not may_overwrite:
                _require_free(real, path)
            elif real.suffix.lower() in _KIND_OF_SUFFIX:
                await run_in_threadpool(self._keep_replaced, real, path)
        return reply(None)

    def _keep_replaced(self, real: Path, path: str) -> None:
        with self._folder.lock, suppress(FileNotFoundError, _notebooks.NotebookError):
            self._history.keep(path, _notebooks.read(real).notebook, "outside")

    def _rename(self, request: Request) -> Response:
        old, new = parameter(request, "from"), parameter(request, "to")
        with self._folder.lock:
            source, target = self._folder.entry(old), self._folder.entry(new)
            if source.is_file() and {source.suffix, target.suffix} == set(_KIND_OF_SUFFIX):
                raise Refusal("refused", "a new name cannot change the format: export it instead")
            if new.startswith(f"{old}/"):
                raise Refusal("refused", f"{old} cannot be moved into itself")
            # Where names ignore case, a change of case alone finds its own file in the way.
            if not (
                old.casefold() == new.casefold() and target.exists() and target.samefile(source)
            ):
                _require_free(target, new)
            patiently(os.rename, source, target)
            self._whereabouts.note_move(old, new)
        return reply(None)

    def _list_trash(self, request: Request) -> Response:
        """Each is a `Trashed` of web/src/storage/types.ts."""
        with self._folder.lock:
            return reply(
                [
                    _describe(path, content.lstat())
                    | {"batch": batch, "trashed": content.parent.stat().st_mtime_ns / 1e6}
                    for batch, path, content in self._trash.contents()
                ]
            )

    def _move_to_trash(self, request: Request) -> Response:
        with self._folder.lock:
            return reply(self._trash.add(parameter(request, "path")))

    def _restore(self, request: Request) -> Response:
        with self._folder.lock:
            return reply(self._trash.restore(parameter(request, "batch")))

    def _delete_for_good(self, request: Request) -> Response:
        with self._folder.lock:
            self._trash.delete(parameter(request, "batch"))
        return reply(None)


def _describe(path: str, info: os.stat_result) -> dict[str, object]:
    """An `Entry` of web/src/storage/types.ts."""
    kind = _KIND_OF_SUFFIX.get(os.path.splitext(path)[1].lower(), "file")
    return {
        "name": path.rpartition("/")[2],
        "path": path,
        "kind": "folder" if stat.S_ISDIR(info.st_mode) else kind,
        "size": info.st_size,
        "modified": info.st_mtime_ns / 1e6,
    }


def _require_free(real: Path, path: str) -> None:
    if os.path.lexists(real):
        raise Refusal("exists", f"{path} exists already")


def _listing_order(entry: dict[str, object]) -> tuple[bool, list[str | int]]:
    pieces = re.split(r"([0-9]+)", str(entry["name"]).casefold())
    return entry["kind"] != "folder", [int(p) if i % 2 else p for i, p in enumerate(pieces)]
