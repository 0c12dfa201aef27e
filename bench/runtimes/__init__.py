from __future__ import annotations

from bench.runtimes.base import Runtime, RuntimeLostError
from bench.runtimes.kernel import KernelRuntime, SecondStartRuntime
from bench.runtimes.native import NativeRuntime
from bench.runtimes.peer import PeerRuntime
from tablab._cli.errors import KernelError, UsageError


def start(name: str) -> Runtime:
    try:
        if name == "native":
            return NativeRuntime()
        if name in ("kernel", "kernel-without-gpu"):
            return KernelRuntime("auto" if name == "kernel" else "cpu")
        if name == "kernel-second-start":
            return SecondStartRuntime()
        return PeerRuntime(name)
    except (KernelError, UsageError) as error:
        raise RuntimeLostError(str(error)) from None
