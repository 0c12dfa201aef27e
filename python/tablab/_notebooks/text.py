"""Text encodings and line ends, found on reading and kept on writing."""

from __future__ import annotations

import codecs
import hashlib
import io
import tokenize
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from tablab._notebooks.model import NotebookError
from tablab._notebooks.pieces import PIECE_LENGTH

# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# A script declares its encoding in its first two lines.
_HEAD_BYTES = 4096


@dataclass(frozen=True)
class TextStyle:
    encoding: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"

    def encode(self, pieces: Iterable[str]) -> Iterator[bytes]:
        """What the encoding cannot hold, such as half a surrogate pair, becomes an escape."""
        encoder = codecs.getincrementalencoder(self.encoding)("backslashreplace")
        yield self.mark
        for piece in pieces:
            yield encoder.encode(piece.replace("\n", self.newline))
        yield encoder.encode("", final=True)


class TextFile:
    """Iterating gives the text in pieces, with "\\n" for every line end.

    `style` and `version`, which is the SHA-256 of the bytes, are set once it has all been read.
    """

    def __init__(self, file: BinaryIO, is_python: bool) -> None:
        self._file = file
        self._is_python = is_python
        self.style = TextStyle()
        self.version = ""

    def __iter__(self) -> Iterator[str]:
        mark, encoding = self._start()
        digest = hashlib.sha256(mark)
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
        is_last = False
        while not is_last:
            chunk = self._file.read(PIECE_LENGTH)
            digest.update(chunk)
            is_last = not chunk
            try:
                piece = decoder.decode(chunk, is_last)
            except UnicodeDecodeError as error:
                raise self._undecodable(error, encoding) from None
            if "\0" in piece:
                raise NotebookError("it holds NUL bytes, so it is damaged or not UTF-8 text")
            yield piece
        found = decoder.newlines if isinstance(decoder.newlines, tuple) else (decoder.newlines,)
        newline = next((end for end in ("\r\n", "\n", "\r") if end in found), "\n")
        self.style, self.version = TextStyle(encoding, mark, newline), digest.hexdigest()

    def _start(self) -> tuple[bytes, str]:
        """Go to the first character, and give the byte-order mark and the encoding."""
        self._file.seek(0)
        head = self._file.read(_HEAD_BYTES)
        mark, encoding = next((pair for pair in _MARKS if head.startswith(pair[0])), (b"", "utf-8"))
        self._file.seek(len(mark))
        return mark, _declared_encoding(head) if self._is_python and not mark else encoding

    def _undecodable(self, error: UnicodeDecodeError, encoding: str) -> NotebookError:
        position = self._file.tell() - len(error.object) + error.start
        self._file.seek(0)
        line = self._file.read(position).count(b"\n") + 1
        return NotebookError(
            f"line {line} is not {encoding.upper()} text (byte 0x{error.object[error.start]:02x}): "
            "save the file as UTF-8"
        )


def _declared_encoding(content: bytes) -> str:
    try:
        return tokenize.detect_encoding(io.BytesIO(content).readline)[0]
    except SyntaxError:
        return "utf-8"
