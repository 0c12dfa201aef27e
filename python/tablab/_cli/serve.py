"""`tablab [PATH]`: serves a folder and opens the page."""

from __future__ import annotations

import argparse
import functools
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from tablab._cli import allowances
from tablab._cli.browser import open_page
from tablab._cli.errors import UsageError
from tablab._server import Server, memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", nargs="?", type=Path, default=Path(), metavar="PATH", help="a folder or notebook"
    )
    parser.add_argument(
        "--port", type=int, metavar="N", help="by default the folder's last one, or any free one"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the URL")
    allowances.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.path.resolve()
    if not path.exists():
        raise UsageError(f"{arguments.path} does not exist")
    if not path.is_dir() and path.suffix.lower() not in (".ipynb", ".py"):
        raise UsageError(f"{arguments.path} is not a folder, an .ipynb or a .py file")
    server = _listen(path if path.is_dir() else path.parent, arguments)
    url = server.url("" if path.is_dir() else f"?{urlencode({'notebook': path.name})}")
    with server, suppress(KeyboardInterrupt):
        print(f"tablab is serving {server.folder}\n\n    {url}\n\nCtrl+C stops it.", flush=True)
        if not arguments.no_browser:
            open_page(url)
        while True:
            time.sleep(3600)  # On Windows, Ctrl+C does not end a wait for a lock.
    return 0


def _listen(folder: Path, arguments: argparse.Namespace) -> Server:
    last = memory.recall(folder)
    permissions = allowances.permissions(arguments)
    start = functools.partial(Server, folder, permissions=permissions, secret=last.secret)
    try:
        server = start(last.port if arguments.port is None else arguments.port)
    except (OSError, OverflowError) as error:
        if arguments.port is None:
            return start(0)
        raise UsageError(f"cannot listen on port {arguments.port}: {error}") from None
    memory.remember(folder, memory.Memory(server.port, server.tokens.secret))
    return server
