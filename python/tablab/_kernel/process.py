"""Makes a Python that was restored from a snapshot behave as a new process would."""

from __future__ import annotations

import atexit
import gc
import io
import os
import random
import sys
from collections.abc import Mapping
from contextlib import suppress

from tablab._kernel import time_zone


def wake(environment: Mapping[str, str]) -> None:
    random.seed()
    time_zone.install()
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
