"""The Python side of the kernel worker: IPython, joined to the page and to the GPU worker."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from tablab import _gpu, _page, _standins
from tablab._gpu.browser import BrowserExecutor
from tablab._kernel import (
    bytecode,
    fast_numpy,
    habits,
    host,
    integers,
    interrupts,
    long_files,
    process,
    threads,
    workspace,
)

if TYPE_CHECKING:
    from tablab._kernel.kernel import Kernel


def start(options_json: str, host_bridge: Any, gpu_bridge: Any) -> Kernel:
    """Called once by web/src/kernel/worker.ts, with its KernelOptions."""
    # Imported late, so that the rest of this package works where there is no IPython.
    from tablab._kernel.kernel import Kernel

    options = json.loads(options_json)
    process.wake(options["environment"])
    host.connect(host_bridge)
    _page.ask = lambda method, **arguments: host.call(method, **arguments).value
    interrupts.reclaim_signal()
    has_gpu = options["device"] != "cpu"
    executor = BrowserExecutor(gpu_bridge, interrupts.stop_waiting) if has_gpu else None
    _gpu.install_executor(lambda: executor)
    _standins.install()
    integers.install()
    long_files.install()
    fast_numpy.install()
    kernel = Kernel(options["device"] == "low-power", options.get("headless", False))
    workspace.install()
    bytecode.install()
    kernel.shell.events.register("post_execute", bytecode.save)
    threads.install()
    habits.install()
    return kernel
