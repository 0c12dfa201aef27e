"""The package indexes that the user has set up for pip."""

from __future__ import annotations

import configparser
import os
import sys
from pathlib import Path

import platformdirs

from tablab._server.replies import Refusal


def urls(option: str) -> list[str]:
    """The addresses under an option such as "index-url". A variable wins over the files."""
    value = os.environ.get(f"PIP_{option.upper().replace('-', '_')}")
    if not value:
        settings = configparser.RawConfigParser()
        try:
            settings.read(_files(), "utf-8-sig")
        except (configparser.Error, UnicodeError):
            # Their messages quote the line, which may hold a password.
            raise Refusal("broken", "pip's settings cannot be read: try pip config list") from None
        found = [
            settings.get(section, spelling, fallback="")
            for section in ("install", "global")
            for spelling in (option, option.replace("-", "_"))
        ]
        value = next(filter(None, found), "")
    return [url.strip("\"'") for url in value.split()]


def _files() -> list[Path]:
    """In pip's order, where the last wins."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    is_windows = sys.platform == "win32"
    folders: list[str | Path] = [
        *platformdirs.site_config_dir("pip", False, multipath=True).split(os.pathsep),
        "/etc",
        Path.home() / ("pip" if is_windows else ".pip"),
        Path.home() / ".config" / "pip",
        platformdirs.user_config_dir("pip", False, roaming=True),
        sys.prefix,
    ]
    files = [Path(folder, "pip.ini" if is_windows else "pip.conf") for folder in folders]
    return [*files, Path(named)] if named else files
