"""Starts a browser without a driver."""

from __future__ import annotations

import html
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

from tablab._cli import switches
from tablab._cli.discovery import find_browser, is_firefox

_FIREFOX_PREFERENCES = {
    "dom.webgpu.enabled": True,
    "dom.webgpu.workers.enabled": True,
    "gfx.webgpu.ignore-blocklist": True,
    "app.update.disabledForTesting": True,
    "browser.aboutwelcome.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.shell.checkDefaultBrowser": False,
    "browser.startup.homepage_override.mstone": "ignore",
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}
_SNAP_PROGRAMS = "/snap/bin"
_START_SECONDS = 120
# Ends the browser's process group once our end of its pipe closes, even if we were killed.
_WATCHDOG = 'exec 3<&0; (read _ <&3; kill -9 0) & exec "$@" </dev/null 3<&-'


def open_page(url: str) -> None:
    """Show `url` in the user's own browser, and wait until that has had time to start."""
    # A snap cannot read our temporary folder, but can read what is not hidden in the home folder.
    has_snap = any(Path(_SNAP_PROGRAMS, name).exists() for name in ("firefox", "chromium"))
    home = Path.home() if has_snap and os.access(Path.home(), os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="tablab-", dir=home) as private:
        webbrowser.open(write_redirect(Path(private), url).as_uri())
        time.sleep(_START_SECONDS)


def write_redirect(folder: Path, url: str, name: str = "open-tablab.html") -> Path:
    """A private file that leads to `url`, so that the token is in no process's arguments."""
    page = folder / name
    page.touch(mode=0o600)
    page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">')
    return page


class HeadlessBrowser:
    """Its profile is a new one, which `close` removes, unless a lasting one is given."""

    def __init__(self, url: str, profile: Path | None = None) -> None:
        self.program, self._is_lasting = find_browser(), profile is not None
        self._profile = profile or Path(
            tempfile.mkdtemp(prefix="tablab-", dir=snap_home(self.program))
        )
        self._log = self._profile / "browser.log"
        flags = _firefox_flags if is_firefox(self.program) else _chromium_flags
        command = [self.program, *flags(self._profile), write_redirect(self._profile, url).as_uri()]
        if sys.platform != "win32":
            command = ["/bin/sh", "-c", _WATCHDOG, "tablab", *command]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )

    def exit_reason(self) -> str | None:
        if self._process.poll() is None:
            return None
        log = self._log.read_text(errors="replace")[-1000:]
        return f"the browser ended with status {self._process.returncode}\n{log}".strip()

    def close(self) -> None:
        end_process_tree(self._process)
        self._process.communicate()
        if not self._is_lasting:
            shutil.rmtree(self._profile, ignore_errors=True)


def end_process_tree(process: subprocess.Popen[bytes]) -> None:
    """It must have been started in a session of its own."""
    if sys.platform == "win32":
        whole_tree = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
        subprocess.run(whole_tree, capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _chromium_flags(profile: Path) -> list[str]:
    headless = ["--headless", "--disable-dev-shm-usage"]
    return [*headless, *switches.basic(profile), *switches.for_whole_gpu(has_window=False)]


def _firefox_flags(profile: Path) -> list[str]:
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
        for name, value in _FIREFOX_PREFERENCES.items()
    )
    (profile / "user.js").write_text("".join(lines))
    wait = ["--wait-for-browser"] if sys.platform == "win32" else []
    return ["--headless", "--no-remote", *wait, "--profile", str(profile)]


def snap_home(program: str) -> Path | None:
    """A snap has a temporary folder of its own, and cannot read ours."""
    name = "firefox" if is_firefox(program) else "chromium"
    if not Path(_SNAP_PROGRAMS, name).exists() or name not in Path(program).name:
        return None
    home = Path.home() / "snap" / name / "common"
    home.mkdir(parents=True, exist_ok=True)
    return home
