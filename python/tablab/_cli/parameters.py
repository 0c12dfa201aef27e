"""`tablab run -p NAME VALUE`, which works as papermill's does."""

from __future__ import annotations

import keyword
import math
import re
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tablab._cli.errors import UsageError

_WORDS = {"True": True, "False": False, "None": None}


def parse_value(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def inject(cells: list[dict[str, Any]], values: Mapping[str, object]) -> None:
    """Add a cell with `values` after the one tagged `parameters`, in place of an earlier one."""
    if not values:
        return
    cells[:] = [cell for cell in cells if "injected-parameters" not in tags(cell)]
    position = next((i for i, cell in enumerate(cells) if "parameters" in tags(cell)), None)
    if position is None:
        raise UsageError('-p needs a cell with the tag "parameters", and the notebook has none')
    for name in values:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"-p {name!r} is not a Python name")
        if not re.search(rf"\b{name}\b", cells[position]["source"]):
            print(f"tablab: warning: the parameters cell does not mention {name}", file=sys.stderr)
    lines = ["# Parameters", *(f"{name} = {_literal(value)}" for name, value in values.items())]
    injected: dict[str, Any] = {
        "cell_type": "code",
        "execution_count": None,
        "id": secrets.token_hex(4),
        "metadata": {"tags": ["injected-parameters"]},
        "outputs": [],
        "source": "\n".join(lines),
    }
    cells.insert(position + 1, injected)


def tags(cell: Mapping[str, Any]) -> list[object]:
    found = cell.get("metadata", {}).get("tags")
    return found if isinstance(found, list) else []


def _literal(value: object) -> str:
    is_special = isinstance(value, float) and not math.isfinite(value)
    return f'float("{value}")' if is_special else repr(value)
