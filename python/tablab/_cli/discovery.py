"""Finds a browser where each operating system keeps them."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from tablab._cli.errors import UsageError

_CHROMIUM_COMMANDS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
    "msedge",
)
_FIREFOX_COMMANDS = ("firefox", "firefox-esr")
_CHROMIUM_PLACES = {
    "darwin": (
        "Google Chrome.app/Contents/MacOS/Google Chrome",
        "Chromium.app/Contents/MacOS/Chromium",
        "Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    ),
    "win32": (
        "Google/Chrome/Application/chrome.exe",
        "Chromium/Application/chrome.exe",
        "Microsoft/Edge/Application/msedge.exe",
    ),
    "linux": ("opt/google/chrome/chrome", "opt/microsoft/msedge/msedge", "snap/bin/chromium"),
}
_FIREFOX_PLACES = {
    "darwin": ("Firefox.app/Contents/MacOS/firefox",),
    "win32": ("Mozilla Firefox/firefox.exe",),
    "linux": ("opt/firefox/firefox", "snap/bin/firefox"),
}


def find_browser(platform: str = sys.platform, environment: Mapping[str, str] = os.environ) -> str:
    """`TABLAB_BROWSER`, or else a Chromium, Chrome or Edge, or else Firefox."""
    chosen = environment.get("TABLAB_BROWSER")
    for name in [chosen] if chosen else _candidates(platform, environment):
        if found := shutil.which(name, path=environment.get("PATH")):
            return found
    if chosen:
        raise UsageError(f"TABLAB_BROWSER is {chosen!r}, which is not a program")
    raise UsageError(
        "no Chromium, Chrome, Edge or Firefox was found: install one, or set TABLAB_BROWSER"
    )


def is_firefox(program: str) -> bool:
    return "firefox" in Path(program).name.lower()


def _candidates(platform: str, environment: Mapping[str, str]) -> Iterator[str]:
    roots = _install_roots(platform, environment)
    for commands, places in (
        (_CHROMIUM_COMMANDS, _CHROMIUM_PLACES),
        (_FIREFOX_COMMANDS, _FIREFOX_PLACES),
    ):
        yield from commands
        yield from (str(root / place) for place in places.get(platform, ()) for root in roots)


def _install_roots(platform: str, environment: Mapping[str, str]) -> list[Path]:
    if platform == "win32":
        names = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
        return [Path(environment[name]) for name in names if name in environment]
    if platform == "darwin":
        return [Path("/Applications"), Path(environment.get("HOME", "/"), "Applications")]
    return [Path("/")]
