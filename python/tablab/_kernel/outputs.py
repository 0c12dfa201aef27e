"""Everything that a cell shows passes through here, where a flood of it is cut short."""

from __future__ import annotations

import codecs
import io
import threading
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, TextIO

from tablab._kernel import host

Content = Mapping[str, object]
Capture = Callable[[str, Content], None]

MAX_TEXT_CHARACTERS = 2_000_000
MAX_DISPLAYS = 2_000
MAX_DISPLAY_CHARACTERS = 100_000_000
_PROSE = ("text/plain", "text/markdown", "text/latex")
_TAIL_CHARACTERS = 20_000
_TAIL_WRITES = 2_000


class Outlet:
    """Counts what one cell has shown. The end of text that was left out is shown afterwards."""

    def __init__(self, capped: bool) -> None:
        self._capped = capped
        self._send_text = host.bridge.write
        # Each Output widget that is capturing, innermost last, and the thread that entered it.
        self.captures: dict[Capture, int] = {}
        self._tail: deque[tuple[str, str]] = deque(maxlen=_TAIL_WRITES)
        self._reset()

    def write(self, name: str, text: str) -> None:
        # A progress bar overwrites its line, and so takes no more room.
        if self._capped and (text[0] != "\r" or "\n" in text):
            self._characters += len(text)
        excess = self._characters - MAX_TEXT_CHARACTERS
        if excess <= 0:
            self._emit_text(name, text)
            return
        if not self._tail:
            self._emit_text(name, text[: max(len(text) - excess, 0)])
            self._notify(
                f"Output is cut off after {MAX_TEXT_CHARACTERS:,} characters. "
                "The cell runs on, and its last lines will follow."
            )
        self._tail.append((name, text[max(len(text) - min(excess, _TAIL_CHARACTERS), 0) :]))

    def show(self, msg_type: str, content: Content) -> None:
        if msg_type == "clear_output":
            self._reset()
        elif msg_type == "display_data" and self._is_full():
            return
        elif msg_type in ("execute_result", "error"):
            self._show_tail()
        content = self.shortened(content)
        if msg_type != "update_display_data" and (capture := self._capture()):
            capture(msg_type, content)
            return
        message = host.encode(msg_type, content)
        if msg_type == "display_data":
            self._display_characters += len(message)
        host.bridge.publish(message)

    def shortened(self, content: Content) -> Content:
        """A result, a display or an error, with no part that alone would flood the page."""
        if not self._capped:
            return content
        changed = dict(content)
        if isinstance(evalue := content.get("evalue"), str):
            changed["evalue"] = _with_middle_cut(evalue, _TAIL_CHARACTERS * 2)
        lines = content.get("traceback")
        if isinstance(lines, list) and sum(map(len, lines)) > MAX_TEXT_CHARACTERS:
            # Each frame stays a line of its own, since the page links and folds them.
            changed["traceback"] = [
                _with_middle_cut(line, MAX_TEXT_CHARACTERS // len(lines)) for line in lines
            ]
        if isinstance(data := content.get("data"), Mapping):
            changed["data"] = _within_limits(data)
        return changed

    def end_request(self) -> None:
        self._show_tail()
        self._reset()

    def _reset(self) -> None:
        self._characters = self._displays = self._display_characters = 0
        self._displays_are_cut = False
        self._tail.clear()

    def _is_full(self) -> bool:
        self._displays += 1
        is_over = self._displays > MAX_DISPLAYS or self._display_characters > MAX_DISPLAY_CHARACTERS
        if self._capped and is_over and not self._displays_are_cut:
            self._displays_are_cut = True
            self._notify(
                f"Only the first {self._displays - 1:,} displays of this cell are shown. "
                "clear_output() makes room for more."
            )
        return self._displays_are_cut

    def _show_tail(self) -> None:
        kept: list[tuple[str, str]] = []
        room = _TAIL_CHARACTERS
        while self._tail and room > 0:
            name, text = self._tail.pop()
            kept.append((name, text[-room:]))
            room -= len(text)
        self._tail.clear()
        for name, text in reversed(kept):
            self._emit_text(name, text)

    def _notify(self, notice: str) -> None:
        self._emit_text("stderr", f"\n[{notice}]\n")

    def _capture(self) -> Capture | None:
        """A thread that has entered no widget follows the cell."""
        innermost = {thread: capture for capture, thread in self.captures.items()}
        return innermost.get(threading.get_ident()) or innermost.get(
            threading.main_thread().ident or 0
        )

    def _emit_text(self, name: str, text: str) -> None:
        if self.captures and (capture := self._capture()):
            capture("stream", {"name": name, "text": text})
        elif text:
            self._send_text(name == "stderr", text)


def _with_middle_cut(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    tail = min(_TAIL_CHARACTERS, room // 2)
    notice = f"\n[Output is cut off: {len(text) - room:,} characters are left out here.]\n"
    return text[: room - tail] + notice + text[len(text) - tail :]


def _within_limits(bundle: Mapping[str, object]) -> dict[str, object]:
    """Only plain text can be cut. Another form is left out whole, so that the next one shows."""
    kept: dict[str, object] = {}
    notices = ""
    for mime_type, value in bundle.items():
        limit = MAX_TEXT_CHARACTERS if mime_type in _PROSE else MAX_DISPLAY_CHARACTERS
        if not isinstance(value, (str, bytes)) or len(value) <= limit:
            kept[mime_type] = value
        elif mime_type == "text/plain" and isinstance(value, str):
            kept[mime_type] = _with_middle_cut(value, limit)
        else:
            notices += f"\n[Output is cut off: its {mime_type} has over {limit:,} characters.]"
    if notices:
        kept["text/plain"] = f"{kept.get('text/plain', '')}{notices}"
    return kept


class OutputStream(io.TextIOBase):
    encoding = "utf-8"
    errors = "replace"

    def __init__(self, outlet: Outlet, name: str) -> None:
        self._outlet = outlet
        self._name = name
        self.name = f"<{name}>"
        self.buffer = ByteStream(self)

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if text:
            self._outlet.write(self._name, text)
        return len(text)

    def fileno(self) -> int:
        return 1 if self._name == "stdout" else 2

    def reconfigure(self, **settings: object) -> None:
        """Text is never buffered or encoded here, so no setting has anything to change."""

    def close(self) -> None:
        """Later cells still need the stream."""


class ByteStream(io.RawIOBase):
    def __init__(self, text: OutputStream | TextIO) -> None:
        self._text = text
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        chunk = bytes(data)
        self._text.write(self._decoder.decode(chunk))
        return len(chunk)

    def close(self) -> None:
        """A wrapper that is collected closes its buffer, but later cells still need this one."""
