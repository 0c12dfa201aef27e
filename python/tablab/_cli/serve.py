"""`tablab [PATH]`: serves a folder and opens the page."""

from __future__ import annotations

import argparse
import functools
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from starlette.routing import Route

from tablab._cli import allowances
from tablab._cli.browser import open_page
from tablab._cli.errors import UsageError
from tablab._cli.window import Window, find_program
from tablab._server import Server, memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", nargs="?", type=Path, default=Path(), metavar="PATH", help="a folder or notebook"
    )
    parser.add_argument(
        "--port", type=int, metavar="N", help="by default the folder's last one, or any free one"
    )
    parser.add_argument(
        "--browser",
        choices=("auto", "default"),
        default="auto",
        help="auto opens tablab's own window where there is a Chromium, Chrome or Edge",
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the URL")
    allowances.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.path.resolve()
    if not path.exists():
        raise UsageError(f"{arguments.path} does not exist")
    if not path.is_dir() and path.suffix.lower() not in (".ipynb", ".py"):
        raise UsageError(f"{arguments.path} is not a folder, an .ipynb or a .py file")
    wants_window = arguments.browser == "auto" and not arguments.no_browser
    window = Window(program) if wants_window and (program := find_program()) else None
    routes = window.routes() if window else []
    server = _listen(path if path.is_dir() else path.parent, arguments, routes)
    query = {} if path.is_dir() else {"notebook": path.name}
    with server, suppress(KeyboardInterrupt):
        can_reopen = window is not None and sys.stdin is not None and sys.stdin.isatty()
        keys = "Enter opens another window. " * can_reopen + "Ctrl+C stops it."
        print(
            f"tablab is serving {server.folder}\n\n    {_url(server, query)}\n\n{keys}", flush=True
        )
        if not arguments.no_browser:
            show(server, query, window)
        while can_reopen and _wait_for_enter():
            show(server, query, window)
        while True:
            time.sleep(3600)  # On Windows, Ctrl+C does not end a wait for a lock.
    return 0


def show(server: Server, query: Mapping[str, str], window: Window | None) -> None:
    if window is not None:
        if window.open(_url(server, {**query, "window": "own"})):
            return
        print("tablab: its own window did not start, so it opens your usual browser.", flush=True)
    open_page(_url(server, query))


def _url(server: Server, query: Mapping[str, str]) -> str:
    return server.url(f"?{urlencode(query)}" if query else "")


def _wait_for_enter() -> bool:
    if sys.platform != "win32":
        # A job in the background that reads its terminal would be suspended, server and all.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    with suppress(OSError):
        return bool(sys.stdin.buffer.readline())
    return False


def _listen(folder: Path, arguments: argparse.Namespace, routes: Sequence[Route]) -> Server:
    last = memory.recall(folder)
    permissions = allowances.permissions(arguments)
    start = functools.partial(
        Server, folder, extra_routes=routes, permissions=permissions, secret=last.secret
    )
    try:
        server = start(last.port if arguments.port is None else arguments.port)
    except (OSError, OverflowError) as error:
        if arguments.port is None:
            return start(0)
        raise UsageError(f"cannot listen on port {arguments.port}: {error}") from None
    memory.remember(folder, memory.Memory(server.port, server.tokens.secret))
    return server
