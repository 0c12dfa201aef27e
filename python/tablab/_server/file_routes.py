"""The file panel's routes: list, download, upload, rename and the trash."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import stat
import time
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from tablab._notebooks import replacing
from tablab._server.folder import OWN_FOLDER, Folder, join, require_plain_file
from tablab._server.replies import Refusal, body_chunks, parameter, reply

MAX_UPLOAD_BYTES = 64 << 30
_KIND_OF_SUFFIX = {".ipynb": "notebook", ".py": "script"}


class FileRoutes:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def routes(self) -> list[Route]:
        return [
            Route("/api/entries", self._list),
            Route("/api/entries", self._make_folder, methods=["POST"]),
            Route("/api/file", self._download),
            Route("/api/file", self._upload, methods=["PUT"]),
            Route("/api/rename", self._rename, methods=["POST"]),
            Route("/api/trash", self._trash, methods=["POST"]),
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
        with replacing(real) as file:
            async for chunk in body_chunks(request, MAX_UPLOAD_BYTES, path):
                file.write(chunk)
            await run_in_threadpool(os.fsync, file.fileno())
            if not may_overwrite:
                _require_free(real, path)
        return reply(None)

    def _rename(self, request: Request) -> Response:
        old, new = parameter(request, "from"), parameter(request, "to")
        with self._folder.lock:
            source, target = self._folder.entry(old), self._folder.entry(new)
            if source.is_file() and {source.suffix, target.suffix} == set(_KIND_OF_SUFFIX):
                raise Refusal("refused", "a new name cannot change the format: export it instead")
            # Where names ignore case, a change of case alone finds its own file in the way.
            if not (
                old.casefold() == new.casefold() and target.exists() and target.samefile(source)
            ):
                _require_free(target, new)
            source.rename(target)
        return reply(None)

    def _trash(self, request: Request) -> Response:
        batch = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(4)}"
        with self._folder.lock:
            source = self._folder.entry(parameter(request, "path"))
            source.lstat()
            place = self._trash_folder() / batch
            place.mkdir(parents=True)
            (place.parent / ".gitignore").write_text("*\n")
            shutil.move(source, place / source.name)
        return reply(batch)

    def _restore(self, request: Request) -> Response:
        path, batch = parameter(request, "path"), parameter(request, "batch")
        if not re.fullmatch(r"[0-9a-f-]+", batch):
            raise Refusal("invalid", f"{batch!r} is not in the trash")
        with self._folder.lock:
            target = self._folder.entry(path)
            _require_free(target, path)
            place = self._trash_folder() / batch
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(place / target.name, target)
            place.rmdir()
        return reply(None)

    def _trash_folder(self) -> Path:
        trash = self._folder.root / OWN_FOLDER / "trash"
        if Path(os.path.realpath(trash)) != trash or (trash / ".gitignore").is_symlink():
            raise Refusal("refused", f"{OWN_FOLDER}/trash is a link, so it cannot be the trash")
        return trash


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
