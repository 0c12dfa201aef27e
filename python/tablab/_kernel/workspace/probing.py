"""Tells an import that a program needs from one with which a library only tries its luck."""

from __future__ import annotations

import ast
import dis
import functools
import linecache
from collections.abc import Iterator
from types import FrameType

_LIBRARY_CODE = ("/lib/", "<frozen")
_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "tablab._kernel.workspace")
# They look for optional packages while they format, complete and inspect.
_TOOLS = ("IPython.core.completer", "pydoc", "pygments", "stack_data", "executing")
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}
_ALL_ERRORS = {"Exception", "BaseException"}


def is_users_call(frame: FrameType) -> bool:
    caller = next(_callers(frame), None)
    return (
        caller is not None and not _is_library(caller) and not _module(caller).startswith("tablab.")
    )


def is_question(frame: FrameType) -> bool:
    """Whether this is `importlib.util.find_spec`, and no import."""
    return [each.f_code.co_name for each in _machinery(frame)][-1:] == ["find_spec"]


def may_be_needed(frame: FrameType) -> bool:
    """A quick look, which rules out most of what libraries and the kernel's tools try."""
    libraries = _libraries(frame)
    if not libraries:
        return libraries is not None
    if _module(libraries[0]).startswith(_TOOLS):
        return False
    return not (_is_loading(libraries) and is_question(frame))


def is_optional(frame: FrameType) -> bool:
    """Whether a library would do without the module that is being imported."""
    # A compiled module is loading. Its handlers cannot be seen, and it has declared what it needs.
    if any(
        each.f_code.co_qualname.startswith("ExtensionFileLoader.") for each in _machinery(frame)
    ):
        return True
    if not (libraries := _libraries(frame)):
        return False
    importer, is_loading = libraries[0], _is_loading(libraries)
    # pandas and its kin say so themselves.
    if importer.f_code.co_name == "import_optional_dependency":
        return is_loading or importer.f_locals.get("errors", "raise") != "raise"
    return any(_carries_on(each, each is importer, is_loading) for each in libraries)


def _libraries(frame: FrameType) -> list[FrameType] | None:
    """The frames from the import out to the user's code or tablab's, if there is any."""
    found: list[FrameType] = []
    for caller in _callers(frame):
        if _module(caller).startswith("tablab.") or not _is_library(caller):
            return found
        found.append(caller)
    return None


def _is_loading(libraries: list[FrameType]) -> bool:
    return any(each.f_code.co_name == "<module>" for each in libraries)


def _carries_on(frame: FrameType, is_importer: bool, is_loading: bool) -> bool:
    """Whether the frame would catch an ImportError from where it is, and do without."""
    handled = dis.Bytecode(frame.f_code).exception_entries  # type: ignore[attr-defined]
    if not any(entry.start <= frame.f_lasti < entry.end for entry in handled):
        return False
    # Further out, a handler of all errors is not about this import, unless a library is loading.
    caught = _IMPORT_ERRORS | _ALL_ERRORS if is_importer or is_loading else _IMPORT_ERRORS
    guards = _guards(frame.f_code.co_filename)
    if guards is None:
        return is_loading
    first = frame.f_code.co_firstlineno
    return any(
        first <= lines.start and frame.f_lineno in lines and names & caught
        for lines, names in guards
    )


@functools.cache
def _guards(filename: str) -> list[tuple[range, set[str]]] | None:
    """The lines whose errors are swallowed, and the names of those errors."""
    if not (source := "".join(linecache.getlines(filename))):
        return None
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Try):
            kinds = [
                each.type for each in node.handlers if not isinstance(each.body[-1], ast.Raise)
            ]
        elif isinstance(node, ast.With):
            kinds = [e.context_expr for e in node.items if "suppress" in ast.unparse(e)]
        else:
            continue
        parts = [part for kind in kinds for part in ast.walk(kind or ast.Name("BaseException"))]
        names = {part.id for part in parts if isinstance(part, ast.Name)}
        found.append((range(node.lineno, (node.body[-1].end_lineno or 0) + 1), names))
    return found


def _machinery(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None and _module(frame).startswith(_IMPORT_MACHINERY):
        yield frame
        frame = frame.f_back


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        if not _module(frame).startswith(_IMPORT_MACHINERY):
            yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_library(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_LIBRARY_CODE)
