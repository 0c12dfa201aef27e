"""What `psutil` can know in a browser. The machine is the kernel: one process, in 4 GiB."""

from __future__ import annotations

import ctypes
import os
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

__version__ = "7.2.2"
version_info = (7, 2, 2)

_ADDRESSES = 1 << 32


class Error(Exception):
    pass


class NoSuchProcess(Error):
    pass


class AccessDenied(Error):
    pass


class ZombieProcess(NoSuchProcess):
    pass


class svmem(NamedTuple):
    total: int
    available: int
    percent: float
    used: int
    free: int


class sdiskusage(NamedTuple):
    total: int
    used: int
    free: int
    percent: float


class pmem(NamedTuple):
    rss: int
    vms: int


def _heap_bytes() -> int:
    sbrk = ctypes.CDLL(None).sbrk
    sbrk.argtypes, sbrk.restype = [ctypes.c_ssize_t], ctypes.c_uint32
    return int(sbrk(0))


def virtual_memory() -> svmem:
    used = _heap_bytes()
    free = _ADDRESSES - used
    return svmem(_ADDRESSES, free, round(100 * used / _ADDRESSES, 1), used, free)


def swap_memory() -> svmem:
    return svmem(0, 0, 0.0, 0, 0)


def disk_usage(path: str | os.PathLike[str]) -> sdiskusage:
    import shutil

    total, used, free = shutil.disk_usage(path)
    return sdiskusage(total, used, free, round(100 * used / total, 1))


def cpu_count(logical: bool = True) -> int | None:
    return os.cpu_count()


def cpu_percent(interval: float | None = None, percpu: bool = False) -> float | list[float]:
    """A browser does not tell, and the core that asks is busy."""
    time.sleep(interval or 0)
    return [100.0] if percpu else 100.0


class Process:
    info: dict[str, object]

    def __init__(self, pid: int | None = None) -> None:
        self.pid = os.getpid()
        if pid not in (None, self.pid):
            raise NoSuchProcess(f"process PID not found (pid={pid})")

    def name(self) -> str:
        return "python"

    def children(self, recursive: bool = False) -> list[Process]:
        return []

    def memory_info(self) -> pmem:
        return pmem(_heap_bytes(), _heap_bytes())

    def memory_percent(self) -> float:
        return virtual_memory().percent


def process_iter(attrs: Iterable[str] = ()) -> Iterator[Process]:
    own = Process()
    own.info = {name: own.pid if name == "pid" else getattr(own, name)() for name in attrs}
    yield own
