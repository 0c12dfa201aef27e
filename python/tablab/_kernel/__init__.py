"""The Python side of the kernel worker: IPython, joined to the page and to the GPU worker."""

from __future__ import annotations

from typing import Any

from tablab import _gpu, _standins
from tablab._gpu.browser import BrowserExecutor
from tablab._kernel import host, interrupts, workspace
from tablab._kernel.kernel import Kernel


def start(host_bridge: Any, gpu_bridge: Any = None) -> Kernel:
    """Called once by web/src/kernel/worker.ts. No `gpu_bridge` means that the GPU is turned off."""
    host.connect(host_bridge)
    interrupts.install()
    _gpu.install_executor(lambda: gpu_bridge and BrowserExecutor(gpu_bridge, host.raise_stop))
    _standins.install()
    kernel = Kernel()
    workspace.install()
    return kernel
