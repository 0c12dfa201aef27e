"""Opens, creates and saves notebooks. A save names the version that it replaces."""

from __future__ import annotations

import functools
import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from tablab import _notebooks
from tablab._notebooks import pieces
from tablab._notebooks.atomic import remove_abandoned
from tablab._server import examples
from tablab._server.folder import Folder, require_plain_file
from tablab._server.history import History
from tablab._server.replies import Refusal, has_body, parameter, read_json, reply, to_json
from tablab._server.whereabouts import Place, Whereabouts


class _ChangedMeanwhile(Exception):
    """Another program wrote the file while the new one was being made."""


class NotebookRoutes:
    def __init__(self, folder: Folder, whereabouts: Whereabouts, history: History) -> None:
        self._folder = folder
        self._whereabouts = whereabouts
        self._history = history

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
        """What `NotebookFiles.load` of web/src/storage/autosave.ts gives."""
        path = parameter(request, "path")
        with self._folder.lock:
            real = self._folder.resolve(path)
            require_plain_file(real)
            document = _notebooks.read(real)
            self._whereabouts.attach(_handle(request), path)
            self._history.note_found(path, document.notebook)
        remove_abandoned(real.parent)
        notebook = document.notebook
        about = {"notices": document.notices, "version": document.version}
        text = pieces.dump(
            lambda cells: {"notebook": {**notebook, "cells": cells}, **about},
            notebook["cells"],
            to_json,
        )
        return StreamingResponse(text, media_type="application/json")

    def _version(self, request: Request) -> Response:
        with self._folder.lock:
            path = self._whereabouts.find(_handle(request), parameter(request, "path")).path
            return reply({"path": path, "version": _version_of(self._folder.resolve(path))})

    def _save(self, request: Request) -> Response:
        """Only a save with an empty `base` makes a missing file."""
        path, base = parameter(request, "path"), parameter(request, "base")
        notebook = _notebooks.check(_body(request), path.rpartition("/")[2])
        with self._folder.lock:
            locate = self._whereabouts.find if base else self._whereabouts.attach
            place = locate(_handle(request), path)
            original = place.path
            place.path, place.written = self._store(place, base, notebook)
            self._whereabouts.note_write(place.path)
            conflict = {} if place.path == original else {"original": original}
            return reply({"path": place.path, "version": place.written, **conflict})

    def _create(self, request: Request) -> Response:
        folder, name = parameter(request, "folder"), parameter(request, "name")
        if not name.lower().endswith((".ipynb", ".py")):
            name += ".ipynb"
        given = _body(request) if has_body(request) else _notebooks.new_notebook()
        notebook = _notebooks.check(given, name)
        return reply(self._write_new(folder, name, _notebooks.encode(notebook, name))[0])

    def _export(self, request: Request) -> Response:
        kind = parameter(request, "format")
        if kind not in ("ipynb", "py"):
            raise Refusal("invalid", f"there is no export format {kind!r}")
        content = _notebooks.serialize(_body(request), f"notebook.{kind}")
        return Response(content, media_type="application/octet-stream")

    def _copy_example(self, request: Request) -> Response:
        folder, name = parameter(request, "folder"), parameter(request, "name")
        return reply(self._write_new(folder, name, [examples.content(name)])[0])

    def _store(self, place: Place, base: str, notebook: _notebooks.Notebook) -> tuple[str, str]:
        """The path and the version of the file that holds `notebook` afterwards."""
        path = place.path
        real = self._folder.resolve(path)
        current, version = _current(real)
        if current and current.holds(notebook):
            return path, current.version
        content = functools.partial(_notebooks.encode, notebook, real.name, current)
        # A tab's own save is no conflict, though the answer to it may have been lost.
        if version in (None, base, place.written):
            with suppress(_ChangedMeanwhile):
                version = _replace(real, version, content())
                self._history.note_save(path, current.notebook if current else None, notebook)
                return path, version
        elif version == _write(None, content()):
            return path, version
        if current:
            self._history.note_found(path, current.notebook)
        folder, _, name = path.rpartition("/")
        path, version = self._write_new(folder, _conflict_name(name), content())
        self._history.note_save(path, None, notebook)
        return path, version

    def _write_new(self, folder: str, name: str, content: Iterable[bytes]) -> tuple[str, str]:
        with self._folder.lock:
            path = self._folder.free_path(folder, name)
            with _notebooks.replacing(self._folder.resolve(path)) as file:
                return path, _write(file, content)


def _conflict_name(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    stem = stem.partition(" (conflict ")[0].encode(errors="ignore")[:200].decode(errors="ignore")
    return f"{stem} (conflict {time.strftime('%Y-%m-%d %H.%M')}){suffix}"


def _current(real: Path) -> tuple[_notebooks.Document | None, str | None]:
    """A broken file has only a version, and a missing one has neither."""
    try:
        require_plain_file(real)
        document = _notebooks.read(real)
    except FileNotFoundError:
        return None, None
    except _notebooks.NotebookError:
        return None, _version_of(real)
    return document, document.version


def _replace(real: Path, old_version: str | None, content: Iterable[bytes]) -> str:
    real.parent.mkdir(parents=True, exist_ok=True)
    with _notebooks.replacing(real) as file:
        version = _write(file, content)
        file.flush()
        os.fsync(file.fileno())
        if real.exists() and _version_of(real) != old_version:
            raise _ChangedMeanwhile
    return version


def _write(file: BinaryIO | None, content: Iterable[bytes]) -> str:
    """Gives the content's version. With no file, that is all it does."""
    digest = hashlib.sha256()
    for piece in content:
        digest.update(piece)
        if file:
            file.write(piece)
    return digest.hexdigest()


def _version_of(real: Path) -> str:
    require_plain_file(real)
    with real.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _handle(request: Request) -> str:
    return request.query_params.get("handle", "")


def _body(request: Request) -> Any:
    return read_json(request, _notebooks.MAX_BYTES, "the notebook")
