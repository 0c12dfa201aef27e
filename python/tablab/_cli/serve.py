"""`tablab [PATH]`: serves a folder and opens the page."""

from __future__ import annotations

import argparse
import tempfile
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from tablab._cli.browser import write_redirect
from tablab._cli.errors import UsageError
from tablab._server import Server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, default=Path(), help="a folder or notebook")
    parser.add_argument("--port", type=int, default=0, metavar="N")
    parser.add_argument("--no-browser", action="store_true", help="only print the URL")


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.path
    if not path.exists():
        raise UsageError(f"{path} does not exist")
    try:
        server = Server(
            path if path.is_dir() else path.parent,
            arguments.port,
            first_notebook=None if path.is_dir() else path.name,
        )
    except (OSError, OverflowError) as error:
        raise UsageError(f"cannot listen on port {arguments.port}: {error}") from None
    with server, tempfile.TemporaryDirectory() as private, suppress(KeyboardInterrupt):
        print(f"tablab is serving {server.folder}\n\n    {server.url()}\n", flush=True)
        if not arguments.no_browser:
            webbrowser.open(write_redirect(Path(private), server.url()))
        threading.Event().wait()
    return 0
