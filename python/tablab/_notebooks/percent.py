"""Python scripts as notebooks, in the percent format that Jupytext, VS Code and Spyder share.

A script stays valid Python: Markdown is written as comments, and so is a line of IPython syntax.
"""

from __future__ import annotations

import ast
import json
import re
import warnings
from dataclasses import dataclass, field

from tablab._notebooks import model
from tablab._notebooks.model import Cell, Notebook

_MARKER = re.compile(r"# ?%%(?:\s(.*))?")
# A line of a cell that looks like a marker gains one "# " in the file, and loses it on reading.
_QUOTED_MARKER = re.compile(r"(?:# )*# ?%%(?:\s.*)?")
_KIND = re.compile(r"\[(markdown|md|raw)\]")
_TAGS = re.compile(r'\btags=(\[(?:"[^"\\]*",? ?)*\])')
_MAGIC = r"(?:%[a-zA-Z]|![\w./]|[\w.]+ ?= ?[%!][a-zA-Z]|[\w.]+\?\??$)"
_MAGIC_LINE = re.compile(rf"(\s*)((?:# )*)({_MAGIC}.*)")
_CELL_MAGIC = re.compile(r"(?:# )*%%[a-zA-Z]")
_STRING_OR_COMMENT = re.compile(
    r'''#[^\n]*|"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\''''
    r"""|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'""",
    re.DOTALL,
)
_JUPYTEXT_HEADER = re.compile(r"(?:#[^\n]*\n)*?# ---\n(?:#[^\n]*\n)*?# ---\n+")


@dataclass(frozen=True)
class Layout:
    """The text before the first cell, and each cell's own marker line and text."""

    header: str = ""
    blocks: list[tuple[str | None, str]] = field(default_factory=list)


def parse(text: str) -> tuple[Notebook, Layout]:
    found = _JUPYTEXT_HEADER.match(text)
    header = found[0] if found and "jupyter:" in found[0] else ""
    blocks = _split(text[len(header) :])
    is_plain = all(marker is None for marker, _ in blocks)
    cells = [_read_cell(marker, body, is_plain) for marker, body in blocks]
    return model.new_notebook(cells), Layout(header, blocks)


def serialize(notebook: Notebook, before: Notebook | None, layout: Layout) -> str:
    old_cells = before["cells"] if before else []
    old = dict(zip(map(_essence, old_cells), layout.blocks, strict=True))
    markers = {c["id"]: (c, block[0]) for c, block in zip(old_cells, layout.blocks, strict=True)}
    cells = notebook["cells"]
    starts_bare = bool(layout.blocks) and layout.blocks[0][0] is None
    parts = [layout.header]
    for index, cell in enumerate(cells):
        is_last = index == len(cells) - 1
        old_cell, old_marker = markers.get(cell["id"], (None, None))
        marker = _write_marker(cell)
        if old_cell and old_marker and _write_marker(old_cell) == marker:
            marker = old_marker
        body = _write_body(cell) + ("\n" if is_last else "\n\n")
        needs_no_marker = index == 0 and starts_bare and marker == "# %%" and body.strip()
        if needs_no_marker and is_last and _is_plain_python(cell["source"]):
            return layout.header + cell["source"].rstrip("\n") + "\n"
        old_body = old.get(_essence(cell), (None, ""))[1]
        if len(layout.blocks) > 1 and old_body.endswith("\n\n") and not is_last:
            body = old_body
        parts.append(body if needs_no_marker and not is_last else f"{marker}\n{body}")
    return "".join(parts)


def _essence(cell: Cell) -> tuple[str, str]:
    return cell["cell_type"], cell["source"]


def _split(text: str) -> list[tuple[str | None, str]]:
    in_strings = _lines_in_strings(text)
    blocks: list[tuple[str | None, list[str]]] = [(None, [])]
    for number, line in enumerate(re.findall(r"[^\n]*\n|[^\n]+", text)):
        if number not in in_strings and _MARKER.fullmatch(line.rstrip("\n")):
            blocks.append((line.rstrip("\n"), []))
        else:
            blocks[-1][1].append(line)
    if len(blocks) > 1 and not "".join(blocks[0][1]).strip():
        del blocks[0]
    return [(marker, "".join(lines)) for marker, lines in blocks]


def _lines_in_strings(code: str) -> set[int]:
    """The lines, counted from 0, that begin inside a string literal."""
    lines: set[int] = set()
    line = position = 0
    for found in _STRING_OR_COMMENT.finditer(code):
        if length := found[0].count("\n"):
            line += code.count("\n", position, found.start())
            position = found.start()
            lines.update(range(line + 1, line + length + 1))
    return lines


def _read_cell(marker: str | None, body: str, is_plain: bool) -> Cell:
    source = body.rstrip("\n")
    # In a script with no marker, `# !rm x` is a comment and must stay one.
    if is_plain:
        return {"cell_type": "code", "source": source}
    metadata = {}
    if tags := _TAGS.search(marker or ""):
        metadata["tags"] = re.findall(r'"([^"]*)"', tags[1])
    if kind := _KIND.search(marker or ""):
        cell_type = "raw" if kind[1] == "raw" else "markdown"
        return {"cell_type": cell_type, "source": _read_prose(source), "metadata": metadata}
    return {"cell_type": "code", "source": _read_code(source), "metadata": metadata}


def _read_prose(body: str) -> str:
    if quoted := re.fullmatch(r"""r?("{3}|'{3})\n?(.*?)\n?\1""", body, re.DOTALL):
        return quoted[2]
    lines = [re.sub(r"^# ?", "", line) for line in body.split("\n")]
    return "\n".join(line[1:] if re.fullmatch(r"\\+%%(\s.*)?", line) else line for line in lines)


def _write_prose(source: str) -> str:
    lines = [re.sub(r"^(?=\\*%%(\s|$))", r"\\", line) for line in source.split("\n")]
    return "\n".join(f"# {line}" if line else "#" for line in lines)


def _read_code(body: str) -> str:
    lines = body.split("\n")
    if lines[0].startswith("# %%") and _CELL_MAGIC.match(lines[0]):
        is_commented = all(line.startswith("#") for line in lines)
        return _read_prose(body) if is_commented else body[2:]
    in_strings = _lines_in_strings(body)
    for number, line in enumerate(lines):
        if number in in_strings:
            continue
        if (magic := _MAGIC_LINE.fullmatch(line)) and magic[2]:
            lines[number] = magic[1] + magic[2][2:] + magic[3]
            if (
                line.startswith(magic[1] + "# ")
                and lines[number - 1] == f"{magic[1]}pass  # IPython"
            ):
                lines[number - 1] = "\0"
        elif line.startswith("# #") and (
            _QUOTED_MARKER.fullmatch(line) or (number == 0 and _CELL_MAGIC.match(line))
        ):
            lines[number] = line[2:]
    return "\n".join(line for line in lines if line != "\0")


def _write_body(cell: Cell) -> str:
    source: str = cell["source"].replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
    if cell["cell_type"] != "code" or (source.startswith("%%") and _CELL_MAGIC.match(source)):
        return _write_prose(source)
    in_strings = _lines_in_strings(source)
    is_python = _is_plain_python(source)
    lines = source.split("\n")
    for number, line in enumerate(lines):
        if number in in_strings:
            continue
        if (magic := _MAGIC_LINE.fullmatch(line)) and (magic[2] or not is_python):
            lines[number] = f"{magic[1]}# {magic[2]}{magic[3]}"
            if magic[1] and not magic[2]:  # It may be all that its block holds.
                lines[number] = f"{magic[1]}pass  # IPython\n{lines[number]}"
        elif _QUOTED_MARKER.fullmatch(line) or (number == 0 and _CELL_MAGIC.match(line)):
            lines[number] = f"# {line}"
    return "\n".join(lines)


def _write_marker(cell: Cell) -> str:
    kind = {"code": "", "markdown": " [markdown]"}.get(cell["cell_type"], " [raw]")
    tags = cell["metadata"].get("tags")
    return f"# %%{kind}" + (f" tags={json.dumps(tags, ensure_ascii=False)}" if tags else "")


def _is_plain_python(source: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
