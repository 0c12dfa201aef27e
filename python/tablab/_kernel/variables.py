"""The rows of the variables panel. Making them reads nothing from the GPU."""

from __future__ import annotations

import sys
from collections.abc import Sized
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

_MAX_ROWS = 1_000
_PREVIEW_CHARACTERS = 80
_PREVIEW_ITEMS = 8
_SCALARS = (bool, int, float, complex, str, bytes, range, type(None))
_CONTAINERS = (list, tuple, set, frozenset, dict)
_BRACKETS: dict[type, str] = {list: "[]", tuple: "()"}
_DEFINITIONS = (ModuleType, FunctionType, BuiltinFunctionType, type)
_ABSENT = object()


def rows(shell: Any) -> list[dict[str, object]]:
    visible = [
        (name, value)
        for name, value in shell.user_ns.items()
        if not name.startswith("_")
        and value is not shell.user_ns_hidden.get(name, _ABSENT)
        and not issubclass(type(value), _DEFINITIONS)
    ]
    return [_row(name, value) for name, value in visible[:_MAX_ROWS]]


def _row(name: str, value: Any) -> dict[str, object]:
    row: dict[str, object] = {"name": name, "type": type(value).__name__, "bytes": None}
    row |= dict.fromkeys(("shape", "dtype", "device", "preview"), "")
    # A half-built object may fail at any attribute, and still deserves its row.
    with suppress(Exception):
        if type(value) in _SCALARS + _CONTAINERS:
            row["preview"] = _preview(value)[:_PREVIEW_CHARACTERS]
            row["shape"] = str(len(value)) if isinstance(value, Sized) else ""
        elif hasattr(type(value), "shape") or hasattr(type(value), "__array_namespace__"):
            _describe_array(value, row)
        elif (nn := sys.modules.get("tablab.torch.nn")) and isinstance(value, nn.Module):
            _describe_module(list(value.parameters()), row)
    return row


def _describe_array(value: Any, row: dict[str, object]) -> None:
    row["shape"] = str(tuple(value.shape))
    row["dtype"] = str(getattr(value, "dtype", ""))
    row["device"] = str(getattr(value, "device", ""))
    if type(value).__module__ == "numpy" and value.shape == ():
        row["preview"] = str(value)[:_PREVIEW_CHARACTERS]
    row["bytes"] = int(value.nbytes)


def _describe_module(parameters: list[Any], row: dict[str, object]) -> None:
    row["preview"] = f"{sum(parameter.numel() for parameter in parameters):,} parameters"
    for field in ("dtype", "device"):
        row[field] = ", ".join(sorted({str(getattr(item, field)) for item in parameters}))
    row["bytes"] = sum(parameter.nbytes for parameter in parameters)


def _preview(value: Any, depth: int = 0) -> str:
    """Like `repr`, but it names other objects by type: a tensor's `repr` would be a readback."""
    kind = type(value)
    if kind in (str, bytes):
        return repr(value[:_PREVIEW_CHARACTERS])
    if kind in _SCALARS:
        return repr(value)
    if kind not in _CONTAINERS or depth > 1:
        return f"<{kind.__name__}>"
    parts = [
        _preview(item, depth + 1)
        + (f": {_preview(value[item], depth + 1)}" if kind is dict else "")
        for item, _ in zip(value, range(_PREVIEW_ITEMS), strict=False)
    ]
    brackets = _BRACKETS.get(kind, "{}")
    return brackets[0] + ", ".join(parts + ["…"] * (len(value) > _PREVIEW_ITEMS)) + brackets[1]
