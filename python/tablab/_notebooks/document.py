"""Reads and writes a notebook file of either format."""

from __future__ import annotations

import functools
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tablab._notebooks import ipynb, model, percent
from tablab._notebooks.atomic import replacing
from tablab._notebooks.model import Notebook, NotebookError
from tablab._notebooks.text import TextFile, TextStyle


@dataclass(frozen=True)
class Document:
    """A notebook, and the form of the file that it came from. `version` is that file's SHA-256.

    A document whose `notebook` has been changed can no longer be given as `like`.
    """

    notebook: Notebook
    notices: list[str]
    version: str
    style: TextStyle
    layout: ipynb.Layout | percent.Layout

    def holds(self, notebook: Notebook) -> bool:
        """Whether saving `notebook` has nothing to add to the file. It must have been checked."""
        if isinstance(self.layout, ipynb.Layout):
            return ipynb.same(notebook, self.notebook)
        text = functools.partial(percent.serialize, before=self.notebook, layout=self.layout)
        return text(notebook) == text(self.notebook)


def read(path: Path) -> Document:
    """Raises NotebookError if the file is no notebook, and OSError if it cannot be read."""
    with path.open("rb") as file:
        return _load(file, path.name)


def parse(content: bytes, name: str) -> Document:
    """A `name` that ends in .py is a script, and any other a Jupyter notebook."""
    return _load(io.BytesIO(content), name)


def check(value: object, name: str) -> Notebook:
    """The notebook that `value` stands for, if it is fit to be saved as `name`."""
    with _blaming(name, "saved"):
        return model.normalize(value)


def encode(notebook: Notebook, name: str, like: Document | None = None) -> Iterator[bytes]:
    """The file's content in pieces, in the form of `like` wherever nothing has changed."""
    size = 0
    with _blaming(name, "saved"):
        for piece in (_script if _is_script(name) else _jupyter)(notebook, like):
            size += len(piece)
            if size <= model.MAX_BYTES:
                yield piece
        if size > model.MAX_BYTES:
            raise model.too_large(size)


def serialize(value: object, name: str) -> bytes:
    return b"".join(encode(check(value, name), name))


def write(path: Path, value: object, like: Document | None = None) -> None:
    """Replace `path` atomically."""
    notebook = check(value, path.name)
    with replacing(path) as file:
        file.writelines(encode(notebook, path.name, like))


def _load(file: BinaryIO, name: str) -> Document:
    text = TextFile(file, _is_script(name))
    layout: ipynb.Layout | percent.Layout
    notices: list[str] = []
    with _blaming(name, "opened"):
        if (size := file.seek(0, io.SEEK_END)) > model.MAX_BYTES:
            raise model.too_large(size)
        if _is_script(name):
            notebook, layout = percent.parse("".join(text))
        else:
            notebook, layout, notices = ipynb.parse(text)
    return Document(notebook, notices, text.version, text.style, layout)


@contextmanager
def _blaming(name: str, action: str) -> Iterator[None]:
    try:
        yield
    except NotebookError as error:
        raise NotebookError(f"{name} cannot be {action}: {error}") from None


def _is_script(name: str) -> bool:
    return name.lower().endswith(".py")


def _jupyter(notebook: Notebook, like: Document | None) -> Iterable[bytes]:
    if like and isinstance(like.layout, ipynb.Layout):
        return like.style.encode(ipynb.serialize(notebook, like.notebook, like.layout))
    return TextStyle().encode(ipynb.serialize(notebook, None, ipynb.Layout()))


def _script(notebook: Notebook, like: Document | None) -> Iterable[bytes]:
    if not (like and isinstance(like.layout, percent.Layout)):
        return TextStyle().encode([percent.serialize(notebook, None, percent.Layout())])
    written = percent.serialize(notebook, like.notebook, like.layout)
    try:
        written.encode(like.style.encoding)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise NotebookError(f"its encoding, {like.style.encoding}, has no {character!r}") from None
    return like.style.encode([written])
