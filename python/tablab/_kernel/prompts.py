"""`input()`, `getpass()` and standard input, answered by whoever runs the notebook."""

from __future__ import annotations

import builtins
import getpass
import io
import sys

from tablab._kernel import host

# A terminal echoes what is typed, whereas the page's prompt goes away and leaves no trace.
_in_terminal = False


def install(in_terminal: bool) -> None:
    global _in_terminal
    _in_terminal = in_terminal
    sys.stdin = _StandardInput()
    builtins.input = _input
    getpass.getpass = _getpass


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
