"""Each module here is a suite.

It has `ROWS`. It may set `DEFAULT = False` to run only when named, and may define
`summary(measured_rows)`, which gives named figures over all of its rows.
"""

from __future__ import annotations

import importlib
import pkgutil
from types import ModuleType
from typing import Any


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def default_names() -> list[str]:
    return [name for name in names() if getattr(load(name), "DEFAULT", True)]


def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def summaries(measured: list[dict[str, Any]]) -> dict[str, float]:
    figures: dict[str, float] = {}
    for name in dict.fromkeys(row["suite"] for row in measured):
        if summary := getattr(load(name), "summary", None):
            figures |= summary([row for row in measured if row["suite"] == name])
    return figures
