"""Makes a Python that was restored from a snapshot behave as a new process would."""

from __future__ import annotations

import atexit
import gc
import io
import os
import random
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

_HALF_A_YEAR = 183 * 24 * 3600


def wake(environment: Mapping[str, str]) -> None:
    random.seed()
    _read_time_zone()
    # Pyodide's own back ends for matplotlib need a DOM.
    os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
    os.environ["COLUMNS"] = "100"
    os.environ.update(environment)
    # By this module tqdm.auto would choose a widget, of which a saved notebook keeps nothing.
    sys.modules.pop("IPython.utils._process_emscripten", None)


def finish() -> None:
    """Do what the end of a process does for a program: exit handlers, and files left open."""
    atexit._run_exitfuncs()
    for candidate in gc.get_objects():
        if type(candidate) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with suppress(ValueError):
                candidate.flush()


def _read_time_zone() -> None:
    seasons = time.localtime(), time.localtime(time.time() + _HALF_A_YEAR)
    standard, summer = sorted(seasons, key=lambda moment: moment.tm_gmtoff)
    time.timezone, time.altzone = -standard.tm_gmtoff, -summer.tm_gmtoff
    time.daylight = int(time.timezone != time.altzone)
    time.tzname = (standard.tm_zone, summer.tm_zone)
