"""Finds a browser and starts it without a driver."""

from __future__ import annotations

import html
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tablab._cli.errors import UsageError

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome", "microsoft-edge", "msedge")
_CHROMIUM_FLAGS = (
    "--headless",
    "--enable-unsafe-webgpu",
    "--no-first-run",
    "--no-default-browser-check",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-background-timer-throttling",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


def find_browser() -> str:
    chosen = os.environ.get("TABLAB_BROWSER")
    for name in [chosen] if chosen else _NAMES:
        if found := shutil.which(name):
            return found
    if chosen:
        raise UsageError(f"TABLAB_BROWSER is {chosen!r}, which is not a program")
    raise UsageError("no Chromium, Chrome or Edge was found: install one, or set TABLAB_BROWSER")


def write_redirect(folder: Path, url: str) -> str:
    """A private file that leads to `url`, so that the token is in no process's arguments."""
    page = folder / "open-tablab.html"
    page.touch(mode=0o600)
    page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">')
    return page.as_uri()


class HeadlessBrowser:
    def __init__(self, url: str) -> None:
        program = find_browser()
        self._profile = Path(tempfile.mkdtemp(prefix="tablab-"))
        self._log = self._profile / "browser.log"
        flags = [*_CHROMIUM_FLAGS, f"--user-data-dir={self._profile}"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("--no-sandbox")
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [program, *flags, write_redirect(self._profile, url)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def exit_reason(self) -> str | None:
        if self._process.poll() is None:
            return None
        log = self._log.read_text(errors="replace")[-1000:]
        return f"the browser ended with status {self._process.returncode}\n{log}".strip()

    def close(self) -> None:
        with suppress(ProcessLookupError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self._profile, ignore_errors=True)
