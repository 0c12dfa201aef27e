"""Python scripts as notebooks, in the percent format that Jupytext, VS Code and Spyder share."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tablab._notebooks import comments, model, standalone
from tablab._notebooks.model import Cell, Notebook

_KIND = re.compile(r"\[(markdown|md|raw)\]")
_TAGS = re.compile(r'\btags=(\[(?:"[^"\\]*",? ?)*\])')
_JUPYTEXT_HEADER = re.compile(r"(?:#.*\n){0,2}# --- *\n# jupyter: *\n(?:#.*\n)*?# --- *\n(?: *\n)*")


class Block(NamedTuple):
    """A cell as it stands in the file. Only the first can be without a marker line."""

    marker: str | None
    body: str


@dataclass(frozen=True)
class Layout:
    header: str = ""
    blocks: list[Block] = field(default_factory=list)


def parse(text: str) -> tuple[Notebook, Layout]:
    found = _JUPYTEXT_HEADER.match(text)
    header = found[0] if found else ""
    blocks = _split(text[len(header) :])
    is_plain = blocks[-1].marker is None
    cells = [_read_cell(block, is_plain) for block in blocks]
    return model.new_notebook(cells), Layout(header, blocks)


def serialize(notebook: Notebook, before: Notebook | None, layout: Layout) -> str:
    """`before` is the notebook that was read from `layout`. Without one, this is an export."""
    adapter = standalone.Adapter()
    cells, old_cells = notebook["cells"], before["cells"] if before else []
    was_plain = len(layout.blocks) == 1 and layout.blocks[0].marker is None
    starts_bare = bool(layout.blocks) and layout.blocks[0].marker is None
    parts = [layout.header]
    for cell, index in zip(cells, model.match_cells(cells, old_cells), strict=True):
        is_first, is_last = cell is cells[0], cell is cells[-1]
        marker, body, ending = _write_marker(cell), _write_body(cell), "\n" if is_last else "\n\n"
        if before is None and cell["cell_type"] == "code":
            body = adapter.adapt(_write_body(cell, is_export=True))
        if index is not None:
            old, block = old_cells[index], layout.blocks[index]
            if block.marker and _write_marker(old) == marker:
                marker = block.marker
            if not was_plain and _write_body(old) == body and old["cell_type"] == cell["cell_type"]:
                body = block.body.rstrip("\n")
            is_ended = block.body.endswith("\n") or not (block.body or body)
            if is_ended and is_last == (block is layout.blocks[-1]):
                ending = block.body[len(block.body.rstrip("\n")) :]
        may_be_bare = is_first and starts_bare and marker == "# %%"
        if may_be_bare and is_last and _reads_back_plain(cell["source"]):
            return layout.header + str(cell["source"]).rstrip("\n") + ending
        is_bare = may_be_bare and not is_last and body.strip()
        parts.append(body + ending if is_bare else f"{marker}\n{body}{ending}")
    return "".join(parts)


def _reads_back_plain(source: str) -> bool:
    return _split(source)[-1].marker is None and not comments.has_ipython_syntax(source)


def _split(text: str) -> list[Block]:
    in_strings = comments.lines_in_strings(text)
    parts: list[tuple[str | None, list[str]]] = [(None, [])]
    for number, line in enumerate(re.findall(r"[^\n]*\n|[^\n]+", text)):
        if number not in in_strings and comments.MARKER.fullmatch(line.rstrip("\n")):
            parts.append((line.rstrip("\n"), []))
        else:
            parts[-1][1].append(line)
    blocks = [Block(marker, "".join(lines)) for marker, lines in parts]
    return blocks[1:] if len(blocks) > 1 and not blocks[0].body.strip() else blocks


def _read_cell(block: Block, is_plain: bool) -> Cell:
    body = block.body.rstrip("\n")
    # In a script with no marker, `# !rm x` is a comment and must stay one.
    if is_plain:
        return {"cell_type": "code", "source": body}
    metadata = {}
    if tags := _TAGS.search(block.marker or ""):
        metadata["tags"] = re.findall(r'"([^"]*)"', tags[1])
    if kind := _KIND.search(block.marker or ""):
        cell_type = "raw" if kind[1] == "raw" else "markdown"
        return {"cell_type": cell_type, "source": comments.read_prose(body), "metadata": metadata}
    source = comments.read_code(standalone.restore(body))
    return {"cell_type": "code", "source": source, "metadata": metadata}


def _write_body(cell: Cell, is_export: bool = False) -> str:
    source = re.sub(r"\r\n?", "\n", cell["source"]).rstrip("\n")
    is_code = cell["cell_type"] == "code"
    return comments.write_code(source, is_export) if is_code else comments.write_prose(source)


def _write_marker(cell: Cell) -> str:
    kind = {"code": "", "markdown": " [markdown]"}.get(cell["cell_type"], " [raw]")
    tags = cell["metadata"].get("tags")
    return f"# %%{kind}" + (f" tags={json.dumps(tags, ensure_ascii=False)}" if tags else "")
