"""Text encodings and line ends, found on reading and kept on writing."""

from __future__ import annotations

import codecs
import io
import tokenize
from dataclasses import dataclass

from tablab._notebooks.model import NotebookError

# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass(frozen=True)
class TextStyle:
    encoding: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        """What the encoding cannot hold, such as half a surrogate pair, becomes an escape."""
        return self.mark + text.replace("\n", self.newline).encode(
            self.encoding, "backslashreplace"
        )


def decode(content: bytes, is_python: bool) -> tuple[str, TextStyle]:
    """The text, with "\\n" for every line end, and how it was stored."""
    marked = (pair for pair in _MARKS if content.startswith(pair[0]))
    mark, encoding = next(marked, (b"", "utf-8"))
    if is_python and not mark:
        encoding = _declared_encoding(content)
    try:
        text = content[len(mark) :].decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise NotebookError(
            f"line {line} is not {encoding.upper()} text (byte 0x{error.object[error.start]:02x}): "
            "save the file as UTF-8"
        ) from None
    if "\0" in text:
        raise NotebookError("it holds NUL bytes, so it is damaged or not UTF-8 text")
    newline = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text, TextStyle(encoding, mark, newline)


def _declared_encoding(content: bytes) -> str:
    try:
        return tokenize.detect_encoding(io.BytesIO(content).readline)[0]
    except SyntaxError:
        return "utf-8"
