"""Completion and help. They look at live objects, and run none of the user's code."""

from __future__ import annotations

import inspect
from typing import Any

from IPython.core.completer import provisionalcompleter, rectify_completions
from IPython.utils.tokenutil import token_at_cursor

_MAX_MATCHES = 500
_MAX_DOCSTRING_CHARACTERS = 4_000


def complete(shell: Any, code: str, cursor_units: int) -> dict[str, object]:
    cursor = _to_index(code, cursor_units)
    with provisionalcompleter():
        found = list(rectify_completions(code, shell.Completer.completions(code, cursor)))
    start, end = (found[0].start, found[0].end) if found else (cursor, cursor)
    types = {match.text: match.type or "" for match in found[:_MAX_MATCHES]}
    return {
        "cursor_start": _to_units(code, start),
        "cursor_end": _to_units(code, end),
        "matches": [{"text": text, "type": kind} for text, kind in types.items()],
    }


def describe(shell: Any, code: str, cursor_units: int) -> dict[str, object]:
    name = token_at_cursor(code, _to_index(code, cursor_units))
    found = shell._object_find(name) if name else None
    if not found or not found.found:
        return {"found": False, "signature": "", "docstring": ""}
    return {
        "found": True,
        "signature": _signature(name.rpartition(".")[2], found.obj),
        "docstring": (inspect.getdoc(found.obj) or "")[:_MAX_DOCSTRING_CHARACTERS],
    }


def _signature(name: str, target: Any) -> str:
    try:
        signature: Any = inspect.signature(target)
    except (TypeError, ValueError, NameError):
        return ""
    return f"{name}{signature.format(quote_annotation_strings=False)}".removesuffix(" -> None")


def _to_index(code: str, units: int) -> int:
    """The page counts UTF-16 units, of which an emoji has two."""
    prefix = code.encode("utf-16-le", "surrogatepass")[: 2 * units]
    return len(prefix.decode("utf-16-le", "surrogatepass"))


def _to_units(code: str, index: int) -> int:
    return len(code[:index].encode("utf-16-le", "surrogatepass")) // 2
