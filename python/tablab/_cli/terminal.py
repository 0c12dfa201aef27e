"""Joins a headless kernel to this process's standard streams."""

from __future__ import annotations

import getpass
import os
import re
import sys
import threading
from typing import TextIO

from tablab._cli.headless import HeadlessKernel, Message

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def relay(kernel: HeadlessKernel, message: Message) -> None:
    content = message["content"]
    if message["msg_type"] == "stream":
        _write(sys.stdout if content["name"] == "stdout" else sys.stderr, content["text"])
    elif message["msg_type"] == "error":
        text = "\n".join(content["traceback"]) + "\n"
        _write(sys.stderr, text if sys.stderr.isatty() else _COLOURS.sub("", text))
    elif message["msg_type"] == "input_request":
        # In a thread, so that --timeout also ends a wait for input.
        threading.Thread(
            target=lambda: kernel.answer(_read_line(content["password"])), daemon=True
        ).start()


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "replace").decode(encoding))
    stream.flush()


def _read_line(password: bool) -> str | None:
    line = bytearray()
    try:
        if password and sys.stdin.isatty():
            return getpass.getpass("")
        # Unbuffered, since Python cannot exit while a thread holds the lock of sys.stdin.
        while not line.endswith(b"\n") and (byte := os.read(sys.stdin.fileno(), 1)):
            line += byte
    except (OSError, EOFError):
        return None
    return line.decode(sys.stdin.encoding, "replace").rstrip("\r\n") if line else None
