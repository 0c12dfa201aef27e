"""What every built-in command is made of."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import BinaryIO, NoReturn


class CommandError(Exception):
    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class _TextStream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, buffer: BinaryIO) -> None:
        self.buffer = buffer

    def write(self, text: str) -> int:
        self.buffer.write(text.encode(errors="replace"))
        return len(text)


@dataclass
class Streams:
    input: BinaryIO | None
    output: BinaryIO
    error: BinaryIO

    def say(self, line: str) -> None:
        self.output.write(f"{line}\n".encode(errors="replace"))

    def complain(self, line: str) -> None:
        self.error.write(f"{line}\n".encode(errors="replace"))

    @contextmanager
    def as_standard(self) -> Iterator[None]:
        """Send what Python code prints here, and let it read what was piped in."""
        before = sys.stdin
        if self.input is not None:
            sys.stdin = io.TextIOWrapper(io.BytesIO(self.input.read()), "utf-8")
        try:
            with (
                redirect_stdout(_TextStream(self.output)),
                redirect_stderr(_TextStream(self.error)),
            ):
                yield
        finally:
            sys.stdin = before

    def open_each(self, paths: Sequence[str]) -> Iterator[tuple[str, BinaryIO]]:
        """The named files, or else what was piped in."""
        for path in paths or ["-"]:
            if path != "-":
                with open(path, "rb") as file:
                    yield path, file
            elif self.input is None:
                raise CommandError("no file was named", 2)
            else:
                yield "", self.input


Command = Callable[[list[str], Streams], int | None]
COMMANDS: dict[str, Command] = {}


def command(*names: str) -> Callable[[Command], Command]:
    def register(function: Command) -> Command:
        COMMANDS.update(dict.fromkeys(names, function))
        return function

    return register


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CommandError(message.replace("unrecognized arguments", "not supported here"), 2)


def options(
    arguments: list[str],
    switches: Sequence[str] = (),
    values: Sequence[str] = (),
    lists: Sequence[str] = (),
) -> argparse.Namespace:
    """Each option is its spellings, such as "-q --quiet". The other words become `operands`."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    for action, specifications in (("store_true", switches), ("store", values), ("append", lists)):
        for spellings in specifications:
            parser.add_argument(*spellings.split(), action=action)
    parser.add_argument("operands", nargs="*")
    return parser.parse_intermixed_args(arguments)


def human_size(size: float) -> str:
    for unit in ("", "K", "M", "G"):
        if size < 1024 or unit == "G":
            break
        size /= 1024
    return f"{size:.1f}{unit}" if unit and size < 10 else f"{size:.0f}{unit}"
