from __future__ import annotations

import os
import sys
from pathlib import Path

from bench.rows import BASELINE
from bench.runtimes.base import Runtime, RuntimeLostError
from bench.runtimes.kernel import KernelRuntime, SecondStartRuntime
from bench.runtimes.peer import PeerRuntime
from bench.runtimes.process import ProcessRuntime
from bench.runtimes.several import SeveralRuntimes
from tablab._cli.errors import KernelError, UsageError

OF_SEVERAL_KERNELS = ("kernel", BASELINE)


def start(name: str, baseline: Path | None = None, kernels: int = 1) -> Runtime:
    if kernels > 1 and name in OF_SEVERAL_KERNELS:
        return SeveralRuntimes(lambda: start(name, baseline), kernels)
    try:
        if name == "native":
            # NumPy gets one thread, as in the browser. Each program sets PyTorch's own.
            return ProcessRuntime("bench.programs.agent", OPENBLAS_NUM_THREADS="1")
        if name == BASELINE and baseline:
            paths = [str(baseline.resolve() / "python"), *sys.path]
            return ProcessRuntime("bench.baseline", PYTHONPATH=os.pathsep.join(paths))
        if name in ("kernel", "kernel-without-gpu"):
            return KernelRuntime("auto" if name == "kernel" else "cpu")
        if name == "kernel-second-start":
            return SecondStartRuntime()
        return PeerRuntime(name)
    except (KernelError, UsageError) as error:
        raise RuntimeLostError(str(error)) from None
