"""`time.tzset`, which Pyodide lacks. web/src/kernel/time-zone.ts does the converting."""

from __future__ import annotations

import importlib
import os
import re
import time

_HALF_A_YEAR = 183 * 24 * 3600
_FIXED = r"(?:<([\w+-]+)>|([A-Za-z]{3,}))([+-]?)(\d+)(?::(\d+))?"


def install() -> None:
    time.tzset = _tzset
    _describe()


def _tzset() -> None:
    zones, name = importlib.import_module("_tablab_zones"), os.environ.get("TZ")
    if name is None:
        zones.use_own()
    elif fixed := re.fullmatch(_FIXED, name):
        # As in POSIX, "JST-9" is east of Greenwich.
        seconds = int(fixed[4]) * 3600 + int(fixed[5] or 0) * 60
        zones.use_fixed(fixed[1] or fixed[2], seconds if fixed[3] == "-" else -seconds)
    elif not zones.use_named(name.removeprefix(":") or "UTC"):
        raise ValueError(f"unknown time zone {name!r}: set TZ to a name such as 'Asia/Seoul'")
    _describe()


def _describe() -> None:
    seasons = time.localtime(), time.localtime(time.time() + _HALF_A_YEAR)
    standard, summer = sorted(seasons, key=lambda moment: moment.tm_gmtoff)
    time.timezone, time.altzone = -standard.tm_gmtoff, -summer.tm_gmtoff
    time.daylight = int(time.timezone != time.altzone)
    time.tzname = (standard.tm_zone, summer.tm_zone)
