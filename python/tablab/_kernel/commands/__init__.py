"""`!command`. A browser has no shell, so the commands that notebooks lean on are written here."""

from __future__ import annotations

import io
import os
import sys
from contextlib import ExitStack, chdir
from typing import BinaryIO, TextIO, cast

from tablab._kernel.commands import archives, files, git, network, programs, sed, syntax, text
from tablab._kernel.commands.command import COMMANDS, CommandError, Streams
from tablab._kernel.commands.programs import find
from tablab._kernel.outputs import ByteStream

__all__ = [
    "Streams",
    "archives",
    "capture",
    "files",
    "find",
    "git",
    "network",
    "programs",
    "run",
    "run_line",
    "sed",
    "text",
]

_BAD_CALL = 2
_NOT_FOUND = 127


def run(line: str) -> int:
    """Run a command line, and give its exit status."""
    return run_line(line, Streams(None, _bytes_to(sys.stdout), _bytes_to(sys.stderr)))


def capture(line: str) -> tuple[int, str]:
    """The exit status, and all that the line printed."""
    printed = io.BytesIO()
    status = run_line(line, Streams(None, printed, printed))
    return status, printed.getvalue().decode(errors="replace")


def _bytes_to(stream: TextIO) -> BinaryIO:
    return cast(BinaryIO, ByteStream(stream))


def run_line(line: str, streams: Streams) -> int:
    try:
        steps = syntax.parse(line)
    except CommandError as error:
        streams.complain(str(error))
        return _BAD_CALL
    status = 0
    # As in a real shell, `!cd` lasts for its line alone.
    with chdir(os.getcwd()):
        for condition, pipeline in steps:
            if condition == ";" or (condition == "&&") == (status == 0):
                status = _run_pipeline(pipeline, streams)
    return status


def _run_pipeline(pipeline: list[syntax.Call], streams: Streams) -> int:
    source = streams.input
    for call in pipeline[:-1]:
        pipe = io.BytesIO()
        _run_call(call, Streams(source, pipe, streams.error))
        pipe.seek(0)
        source = pipe
    return _run_call(pipeline[-1], Streams(source, streams.output, streams.error))


def _run_call(call: syntax.Call, streams: Streams) -> int:
    words = call.expanded_words()
    name, *arguments = (words[1:] if words[:1] == ["sudo"] else words) or [""]
    if (program := find(name)) is None:
        streams.complain(
            f"{name}: there is no shell here, because cells run inside the browser, which starts "
            f"no programs. These commands are built in: {', '.join(sorted(COMMANDS))}."
        )
        return _NOT_FOUND
    with ExitStack() as stack:
        try:
            for redirect in call.redirects:
                _redirect(redirect, streams, stack)
            return program(arguments, streams) or 0
        except CommandError as error:
            streams.complain(f"{name}: {error}")
            return error.status
        except OSError as error:
            reason = f"{error.filename}: {error.strerror}" if error.filename else error
            streams.complain(f"{name}: {reason}")
            return 1


def _redirect(redirect: syntax.Redirect, streams: Streams, stack: ExitStack) -> None:
    operator, target = redirect.operator, redirect.target.text()
    if operator == "<":
        streams.input = stack.enter_context(open(target, "rb"))  # noqa: SIM115
        return
    file: BinaryIO
    if operator.endswith("&"):
        file = streams.error if target == "2" else streams.output
    elif operator.endswith(">>"):
        file = stack.enter_context(open(target, "ab"))  # noqa: SIM115
    else:
        file = stack.enter_context(open(target, "wb"))  # noqa: SIM115
    if operator[0] in "2&":
        streams.error = file
    if operator[0] != "2":
        streams.output = file
