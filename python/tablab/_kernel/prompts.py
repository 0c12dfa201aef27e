"""`input()`, `getpass()` and standard input, answered by whoever runs the notebook."""

from __future__ import annotations

import builtins
import getpass
import io
import pdb
import sys
from typing import Any

from IPython.core.debugger import InterruptiblePdb

from tablab._kernel import host

# A terminal echoes what is typed, whereas the page's prompt goes away and leaves no trace.
_in_terminal = False


def install(in_terminal: bool) -> None:
    global _in_terminal
    _in_terminal = in_terminal
    sys.stdin = _StandardInput()
    builtins.input = _input
    getpass.getpass = _getpass
    if not in_terminal:
        pdb.set_trace = _set_trace


def _ask(prompt: str, password: bool) -> str:
    if _in_terminal:
        print(prompt, end="", file=sys.stderr if password else sys.stdout)
    reply = host.call("input", prompt=prompt, password=password)
    if not reply.value:
        raise EOFError("EOF when reading a line")
    answer = reply.data.decode()
    if not _in_terminal:
        print(prompt + ("········" if password else answer))
    return answer


def _input(prompt: object = "", /) -> str:
    if isinstance(sys.stdin, _StandardInput):
        return _ask(str(prompt), password=False)
    print(prompt, end="")
    if line := sys.stdin.readline():
        return line.removesuffix("\n")
    raise EOFError("EOF when reading a line")


def _getpass(prompt: str = "Password: ", stream: object = None) -> str:
    return _ask(prompt, password=True)


def _set_trace(*, header: str | None = None) -> None:
    """Stop ends IPython's debugger, whereas the standard one would only ask again."""
    if header is not None:
        print(header)
    debugger: Any = InterruptiblePdb
    debugger(nosigint=True).set_trace(sys._getframe(1))


class _StandardInput(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self) -> None:
        self._unread = ""

    def readable(self) -> bool:
        return True

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        if not self._unread:
            reply = host.call("input", prompt="", password=False)
            self._unread = reply.data.decode() + "\n" if reply.value else ""
        line = self._unread if size < 0 else self._unread[:size]
        self._unread = self._unread[len(line) :]
        return line

    def read(self, size: int | None = -1, /) -> str:
        if size is None or size < 0:
            return "".join(iter(self.readline, ""))
        text = ""
        while len(text) < size and (part := self.readline(size - len(text))):
            text += part
        return text
