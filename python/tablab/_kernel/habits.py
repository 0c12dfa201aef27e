"""What programs written for Colab count on, and a browser's Python lacks."""

from __future__ import annotations

import errno
import importlib
import os
import sys
import threading
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType

from tablab._kernel.workspace import after_import
from tablab._kernel.workspace.hooks import Callback, around_import


def install() -> None:
    semaphores = ModuleType("_multiprocessing")
    vars(semaphores).update(SemLock=_SemLock, sem_unlink=lambda name: None, flags={})
    semaphores.__spec__ = ModuleSpec(semaphores.__name__, None)
    sys.modules[semaphores.__name__] = semaphores
    # It would take those for a sign that it can start processes.
    os.environ.setdefault("JOBLIB_MULTIPROCESSING", "0")
    for library, ours, names in (
        ("subprocess", "subprocesses", ["Popen"]),
        ("multiprocessing.pool", "process_pools", ["Pool", "ThreadPool", "AsyncResult"]),
        ("multiprocess.pool", "dill_pools", ["Pool"]),
        ("concurrent.futures.process", "process_pools", ["ProcessPoolExecutor"]),
    ):
        after_import(library, partial(_replace, f"{__package__}.{ours}", names))
    after_import("multiprocessing.process", _refuse_processes)
    after_import("IPython.display", _add_matplotlib_setters)
    # Its monitor is a thread that would wake in every later cell.
    after_import("tqdm.std", lambda module: setattr(module.tqdm, "monitor_interval", 0))
    after_import("pyarrow", _tell_pandas)
    around_import("pyro.distributions.torch_patch", _load_with_torchs_name)


def _replace(source: str, names: list[str], library: ModuleType) -> None:
    ours = importlib.import_module(source)
    vars(library).update({name: getattr(ours, name) for name in names})


def _refuse_processes(module: ModuleType) -> None:
    def start(process: object) -> None:
        raise OSError(errno.ENOTSUP, "Emscripten does not support processes.")

    module.BaseProcess.start = start


def _call_inline_backend(name: str, *arguments: object, **options: object) -> None:
    importlib.import_module("matplotlib")
    getattr(importlib.import_module("matplotlib_inline.backend_inline"), name)(
        *arguments, **options
    )


def _add_matplotlib_setters(display: ModuleType) -> None:
    """Colab's older IPython still has these."""
    for name in ("set_matplotlib_formats", "set_matplotlib_close"):
        setattr(display, name, partial(_call_inline_backend, name))


def _tell_pandas(pyarrow: ModuleType) -> None:
    """pandas takes a pyarrow that came after it for an ancient one, and fails to write Parquet."""
    major = int(pyarrow.__version__.partition(".")[0])
    for name, module in list(sys.modules.items()):
        if name.startswith("pandas.compat"):
            for flag in [each for each in vars(module) if each.startswith("pa_version_under")]:
                setattr(
                    module, flag, major < int(flag.removeprefix("pa_version_under").split("p")[0])
                )


def _load_with_torchs_name(execute: Callback, module: ModuleType) -> None:
    """Pyro asserts that what it patches is called "torch"."""
    torch = importlib.import_module("torch")
    importlib.import_module("torch.distributions")
    own_name, torch.__name__ = torch.__name__, "torch"
    try:
        execute(module)
    finally:
        torch.__name__ = own_name


class _SemLock:
    """What `multiprocessing`'s locks, events and semaphores are made of, within one process."""

    SEM_VALUE_MAX = 2**31 - 1
    name = None
    handle = 0

    def __init__(self, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> None:
        self.kind, self.maxvalue = kind, maxvalue
        self._free, self._held, self._owner = threading.Semaphore(value), 0, 0

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        is_again = self._is_recursive() and self._is_mine()
        is_had = is_again or self._free.acquire(block, timeout if block else None)
        if is_had:
            self._held, self._owner = self._held + 1, threading.get_ident()
        return is_had

    def release(self) -> None:
        if self._get_value() >= self.maxvalue:
            raise ValueError("semaphore or lock released too many times")
        self._held -= 1
        if not (self._is_recursive() and self._held):
            self._free.release()

    __enter__ = acquire

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _is_recursive(self) -> bool:
        return self.kind == 0

    def _count(self) -> int:
        return self._held

    def _is_mine(self) -> bool:
        return self._held > 0 and self._owner == threading.get_ident()

    def _get_value(self) -> int:
        return self._free._value

    def _is_zero(self) -> bool:
        return not self._get_value()
