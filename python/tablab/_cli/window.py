"""tablab's own browser window (web/src/page/shell/own-window.ts is the other end).

It has a lasting profile of its own, since its switches do not suit a browser that visits web sites.
Like a tab, it outlives the command. A second command's window opens in the same process.
"""

from __future__ import annotations

import os
import queue
import subprocess
import sys
import threading
import time
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tablab._cli import switches
from tablab._cli.browser import end_process_tree, snap_home, write_redirect
from tablab._cli.discovery import find_browser, is_firefox
from tablab._cli.errors import UsageError
from tablab._server.replies import Refusal, parameter, reply

_START_SECONDS = 90
_POLL_SECONDS = 0.1
# What a failure taught is forgotten after this long, since drivers get mended.
_MEMORY_SECONDS = 7 * 24 * 3600
_WINDOW_SWITCHES = (
    "--hide-crash-restore-bubble",
    "--disable-renderer-backgrounding",
    # Without it, every start shows a bar about the switch that confines this profile.
    "--test-type",
)
_FIRST_SIZE = "--window-size=1280,900"


def find_program() -> str | None:
    """The browser for a window, if there is one, and a screen to show it on."""
    is_desktop = sys.platform in ("win32", "darwin")
    if not (is_desktop or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return None
    try:
        program = find_browser()
    except UsageError:
        if os.environ.get("TABLAB_BROWSER"):
            raise
        return None
    return None if is_firefox(program) else program


def profile_of(program: str) -> Path:
    """One for each browser, since they cannot read each other's."""
    snap = snap_home(program)
    home = snap / "tablab" if snap else platformdirs.user_data_path("tablab", appauthor=False)
    return home / "windows" / Path(program).stem


class Window:
    def __init__(self, program: str) -> None:
        self._program = program
        self._profile = profile_of(program)
        self._is_new = not self._profile.exists()
        self._adapters: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._process: subprocess.Popen[bytes] | None = None

    def routes(self) -> list[Route]:
        return [
            Route("/api/window/adapter", self._hear_of_adapter, methods=["POST"]),
            Route("/api/window/link", _open_link, methods=["POST"]),
        ]

    def open(self, url: str) -> str | None:
        """Show the page, and give the kind of adapter that it got, or None if it never showed."""
        try:
            self._profile.mkdir(0o700, parents=True, exist_ok=True)
            page = write_redirect(self._profile, url, f"open-{os.getpid()}.html")
            try:
                return self._open_with_best_switches(page.as_uri())
            finally:
                page.unlink(missing_ok=True)
        except OSError as error:
            print(f"tablab: cannot start {self._program}: {error}", file=sys.stderr)
            return None

    def _open_with_best_switches(self, address: str) -> str | None:
        whole = switches.for_whole_gpu(has_window=True)
        if not whole or self._recalls("switches-fail"):
            return self._start(address, [])
        adapter = self._start(address, whole)
        is_handed_over = self._process is not None and self._process.poll() == 0
        if adapter == "hardware" or is_handed_over or (adapter and self._recalls("no-better")):
            return adapter
        print("tablab: the GPU driver failed with tablab's switches, so it tries without them.")
        self._end()
        plain = self._start(address, [])
        if plain is not None:
            is_better = adapter is None or plain == "hardware"
            (self._profile / ("switches-fail" if is_better else "no-better")).touch()
        return plain

    def _start(self, address: str, gpu_switches: Sequence[str]) -> str | None:
        self._adapters = queue.SimpleQueue()
        command = [self._program, *switches.basic(self._profile), *_WINDOW_SWITCHES, *gpu_switches]
        if self._is_new:
            command.append(_FIRST_SIZE)
        self._process = process = subprocess.Popen(
            [*command, f"--app={address}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # So that Ctrl+C in the terminal spares it.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        threading.Thread(target=process.wait, daemon=True).start()
        deadline = time.monotonic() + _START_SECONDS
        # Status 0 is of a process that gave the address to a running one, or whose window was shut.
        while not process.poll() and time.monotonic() < deadline:
            with suppress(queue.Empty):
                return self._adapters.get(timeout=_POLL_SECONDS)
        if process.poll() == 0:
            return "unknown"
        self._end()
        return None

    def _end(self) -> None:
        if self._process is not None:
            end_process_tree(self._process)
            self._process = None

    def _recalls(self, lesson: str) -> bool:
        with suppress(OSError):
            learnt = (self._profile / lesson).stat().st_mtime
            return max(os.path.getmtime(self._program), time.time() - _MEMORY_SECONDS) < learnt
        return False

    def _hear_of_adapter(self, request: Request) -> Response:
        self._adapters.put(parameter(request, "kind"))
        return reply(None)


def _open_link(request: Request) -> Response:
    address = parameter(request, "address")
    if urlsplit(address).scheme not in ("http", "https", "mailto") or not address.isprintable():
        raise Refusal("refused", "only links to the web and to mail addresses are opened")
    if not webbrowser.open(address):
        raise Refusal("failed", "no other browser was found")
    return reply(None)
