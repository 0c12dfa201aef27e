"""A model's text, and the errors that quote it."""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tablab.sim._modelica import instances
from tablab.sim._modelica.syntax import Class, ModelicaError, at_line
from tablab.sim._modelica.system import System


class Source(NamedTuple):
    text: str
    file: str
    name: str | None
    params: Mapping[str, object]

    def compile(self) -> System:
        try:
            # In the browser, this fetches it.
            importlib.import_module("pymoca")
        except ModuleNotFoundError as error:
            if sys.platform != "emscripten":
                error.add_note('Modelica needs its parser: pip install "tablab[modelica]"')
            raise
        from tablab.sim._modelica.parser import parse

        with self.quoting():
            top = _choose(parse(self.text), self.name)
            with at_line(top.line):
                return System(top, self.params)

    @contextmanager
    def quoting(self) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            raise ValueError(f"{self.file} is nested too deeply to be read") from None
        except ModelicaError as error:
            quoted = "".join(self.text.split("\n")[error.line - 1 : error.line]).strip()
            place = f"{self.file}, line {error.line}"
            raise ValueError(f"{place}: {error}\n    {quoted[:200]}".rstrip()) from None


def read_text(text_or_path: str | os.PathLike[str]) -> tuple[str, str]:
    """The text, and what to call it. Any model has a semicolon, which tells it from a path."""
    if isinstance(text_or_path, str) and re.search("[;\n]", text_or_path):
        return re.sub("\r\n?", "\n", text_or_path.removeprefix("\ufeff")), "The Modelica text"
    # Beyond ASCII there can only be comments and descriptions, whose encoding does not matter.
    return Path(text_or_path).read_text("utf-8-sig", "replace"), str(text_or_path)


def _models(package: Class) -> Iterator[Class]:
    for each in package.classes.values():
        if each.kind == "package":
            yield from _models(each)
        elif each.kind in ("model", "block", "class") and not each.is_partial:
            yield each


def _used(owner: Class) -> Iterator[Class | str]:
    for each in (*owner.components.values(), *owner.bases):
        yield instances.find_class(each.type_name, owner)
    for inner in owner.classes.values():
        yield from _used(inner)


def _choose(root: Class, name: str | None) -> Class:
    """Without a name, the one model that no other uses."""
    models = list(_models(root))
    if name is None:
        used = set(_used(root))
        found = [each for each in models if each not in used] or models
        wholes = [each for each in found if not _has_connectors(each)] or found
        found = [each for each in wholes if each.experiment] or wholes
    else:
        found = [each for each in models if each.full_name == name]
        found = found or [each for each in models if each.name == name]
    if len(found) != 1:
        listed = ", ".join(each.full_name for each in models) or "none"
        problem = (
            "say which model to run, with name=" if name is None else f"{name!r} is not one model"
        )
        raise ValueError(f"{problem}; the text has {listed}" if models else "the text has no model")
    return found[0]


def _has_connectors(model: Class) -> bool:
    types = [
        instances.find_class(component.type_name, owner)
        for owner in instances.lineage(model)
        for component in owner.components.values()
    ]
    return any(isinstance(each, Class) and each.kind == "connector" for each in types)
