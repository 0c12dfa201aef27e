"""`pip`, `python` and `nvidia-smi`, each answered by the kernel itself."""

from __future__ import annotations

import importlib
import os
import runpy
import sys
import traceback

from tablab._kernel import workspace
from tablab._kernel.commands.command import CommandError, Streams, command


@command("pip", "pip3")
def _pip(arguments: list[str], streams: Streams) -> int | None:
    with streams.as_standard():
        try:
            workspace.pip(arguments)
        except workspace.PackageError as error:
            raise CommandError(str(error)) from None
    return None


@command("nvidia-smi")
def _nvidia_smi(arguments: list[str], streams: Streams) -> None:
    if arguments:
        raise CommandError(f"not supported here: {' '.join(arguments)}", 2)
    streams.say(str(importlib.import_module("tablab.devices").overview()))


@command("python", "python3")
def _python(arguments: list[str], streams: Streams) -> int | None:
    """Runs in this interpreter, with variables of its own."""
    while arguments[:1] == ["-u"]:
        arguments = arguments[1:]
    first, *rest = arguments or [""]
    if first in ("-V", "--version"):
        streams.say(f"Python {sys.version.split()[0]}")
        return 0
    if arguments[:2] == ["-m", "pip"]:
        return _pip(rest[1:], streams)
    if not first or (first.startswith("-") and not (first in ("-c", "-m") and rest)):
        raise CommandError("name a script, or use -m MODULE or -c CODE", 2)
    if not first.startswith("-"):
        os.stat(first)
    outer_arguments, outer_path = sys.argv, sys.path[:]
    sys.argv = [first, *rest[1:]] if first.startswith("-") else arguments
    sys.path.insert(0, os.path.dirname(os.path.abspath(first)))
    try:
        with streams.as_standard():
            return _run_python(first, rest)
    finally:
        sys.argv, sys.path[:] = outer_arguments, outer_path


def _run_python(first: str, rest: list[str]) -> int:
    try:
        if first == "-c":
            exec(rest[0], {"__name__": "__main__"})
        elif first == "-m":
            runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(first, run_name="__main__")
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 1
    return 0
