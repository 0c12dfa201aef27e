"""Reads and writes a notebook file of either format."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from tablab._notebooks import ipynb, model, percent, text
from tablab._notebooks.atomic import replacing
from tablab._notebooks.model import Notebook, NotebookError


@dataclass(frozen=True)
class Document:
    """A notebook, and the file that it came from. `notebook` is the caller's to change."""

    notebook: Notebook
    notices: list[str]
    content: bytes
    is_script: bool


def read(path: Path) -> Document:
    """Raises NotebookError if the file is no notebook, and OSError if it cannot be read."""
    size = path.stat().st_size
    if size > model.MAX_BYTES:
        raise NotebookError(f"{path.name} cannot be opened: {model.too_large(size)}")
    return parse(path.read_bytes(), path.name)


def parse(content: bytes, name: str) -> Document:
    """A `name` that ends in .py is a script, and any other a Jupyter notebook."""
    is_script = _is_script(name)
    try:
        decoded, _ = text.decode(content, is_script)
        if is_script:
            return Document(percent.parse(decoded)[0], [], content, is_script)
        notebook, _, notices = ipynb.parse(decoded)
    except NotebookError as error:
        raise NotebookError(f"{name} cannot be opened: {error}") from None
    return Document(notebook, notices, content, is_script)


def write(path: Path, notebook: Notebook, like: Document | None = None) -> None:
    """Replace `path` atomically, keeping the form of `like` wherever nothing has changed."""
    original = like.content if like and like.is_script == _is_script(path.name) else None
    content = serialize(notebook, path.name, original)
    with replacing(path) as file:
        file.write(content)


def serialize(notebook: object, name: str, original: bytes | None = None) -> bytes:
    """The file's content. It is `original` itself if that holds the same notebook."""
    try:
        checked = model.normalize(notebook)
        content = (_script if _is_script(name) else _jupyter)(checked, original)
        if len(content) > model.MAX_BYTES:
            raise model.too_large(len(content))
    except NotebookError as error:
        raise NotebookError(f"{name} cannot be saved: {error}") from None
    return content


def _is_script(name: str) -> bool:
    return name.lower().endswith(".py")


def _jupyter(notebook: Notebook, original: bytes | None) -> bytes:
    try:
        decoded, style = text.decode(original or b"", is_python=False)
        before, layout, _ = ipynb.parse(decoded)
    except NotebookError:
        return text.TextStyle().encode(ipynb.serialize(notebook, None, ipynb.Layout()))
    if original and ipynb.same(notebook, before):
        return original
    return style.encode(ipynb.serialize(notebook, before, layout))


def _script(notebook: Notebook, original: bytes | None) -> bytes:
    if original is None:
        return text.TextStyle().encode(percent.serialize(notebook, None, percent.Layout()))
    decoded, style = text.decode(original, is_python=True)
    before, layout = percent.parse(decoded)
    written = percent.serialize(notebook, before, layout)
    if written == percent.serialize(before, before, layout):
        return original
    try:
        written.encode(style.encoding)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise NotebookError(f"its encoding, {style.encoding}, has no {character!r}") from None
    return style.encode(written)
