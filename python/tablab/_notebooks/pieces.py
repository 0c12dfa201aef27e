"""Reads and writes a notebook's JSON a cell at a time, so that its text is never held whole.

Each copy of a large text is fresh memory from the system, which costs more than the copying.
"""

from __future__ import annotations

import itertools
import json
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from typing import Any

PIECE_LENGTH = 1 << 20

_SPACE = re.compile(r"[ \t\n\r]*")
_MAY_GO_ON = re.compile(r"[0-9.eE+-]*\Z")
_DECODER = json.JSONDecoder()


def load(pieces: Iterable[str]) -> Any:
    """As `json.loads("".join(pieces))`, but an error may not tell its place."""
    rest = filter(None, pieces)
    first, second = next(rest, ""), next(rest, "")
    if not second:
        return json.loads(first)
    reader = _Reader(itertools.chain([first, second], rest))
    value = reader.value(levels=2)
    if reader.peek():
        raise ValueError("there is more text after its end")
    return value


def dump(
    around: Callable[[list[str]], object], items: Iterable[object], encode: Callable[[object], str]
) -> Iterator[str]:
    """As `encode(around(list(items)))`, in pieces of about `PIECE_LENGTH` or of one large item."""
    marker = secrets.token_hex(16)
    head, separator, tail = encode(around([marker, marker])).split(f'"{marker}"')
    line_start = separator[1:] if "\n" in separator else None
    parts, length = [head], 0
    for item in items:
        if length:
            parts.append(separator)
        if length >= PIECE_LENGTH:
            yield "".join(parts)
            parts, length = [], 0
        text = encode(item)
        parts.append(text.replace("\n", line_start) if line_start else text)
        length += len(text)
    yield "".join([*parts, tail]) if length else encode(around([]))


class _Reader:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text = ""
        self._position = self._last_length = 0

    def peek(self) -> str:
        """The next character that is not a space, or none at the end."""
        while True:
            space = _SPACE.match(self._text, self._position)
            self._position = space.end() if space else self._position
            if self._position < len(self._text) or not self._read_on():
                return self._text[self._position : self._position + 1]

    def value(self, levels: int) -> Any:
        """The outermost `levels` of objects and lists are taken apart here, and the rest by C."""
        opening = self.peek()
        if levels and opening == "{":
            return dict(self._members("}", lambda: (self._name(), self.value(levels - 1))))
        if levels and opening == "[":
            return list(self._members("]", lambda: self.value(levels - 1)))
        # A value that is cut off must be begun again, so have room for one like the last.
        if len(self._text) - self._position < min(2 * self._last_length, PIECE_LENGTH // 4):
            self._read_on()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                if not self._read_on():
                    raise ValueError(error.msg) from None
            else:
                # A number that is cut in two is a number too.
                if not (_MAY_GO_ON.match(self._text, end) and self._read_on()):
                    self._position, self._last_length = end, end - self._position
                    return value

    def _members(self, closing: str, read: Callable[[], Any]) -> Iterator[Any]:
        self._position += 1
        if self.peek() != closing:
            yield read()
            while self.peek() == ",":
                self._position += 1
                yield read()
        self._skip(closing)

    def _name(self) -> str:
        name = self.value(levels=0)
        if not isinstance(name, str):
            raise ValueError("a name is not in double quotes")
        self._skip(":")
        return name

    def _skip(self, expected: str) -> None:
        if self.peek() != expected:
            raise ValueError(f"Expecting {expected!r}")
        self._position += 1

    def _read_on(self) -> bool:
        """What is left grows eightfold or more, so that a long value is seldom begun again."""
        parts, added = [self._text[self._position :]], 0
        for piece in self._pieces:
            parts.append(piece)
            added += len(piece)
            if added > 7 * len(parts[0]):
                break
        if added:
            self._text, self._position = "".join(parts), 0
        return added > 0
