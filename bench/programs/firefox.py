"""One number read from the GPU in Firefox: by `item()`, and by plain WebGPU with no polling."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

from bench.programs.kit import Trial
from tablab._cli.headless import HeadlessKernel

_POLLED = """
import torch
one = torch.ones((), device="cuda")
async def read():
    return (one + 1).item()
"""
_UNPOLLED = """
import js
read = await js.eval('''(async () => {
    const device = await (await navigator.gpu.requestAdapter()).requestDevice();
    const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
    const buffer = device.createBuffer({ size: 4, usage });
    return async () => {
        device.queue.writeBuffer(buffer, 0, new Float32Array([2]));
        device.queue.submit([]);
        await buffer.mapAsync(GPUMapMode.READ);
        const [value] = new Float32Array(buffer.getMappedRange());
        buffer.unmap();
        return value;
    };
})()''')
"""
_TIMED = """
import time
started = time.perf_counter()
for _ in range({reads}):
    assert await read() == 2
print((time.perf_counter() - started) / {reads})
"""


def readback(reads: int, polled: bool) -> Trial:
    firefox = shutil.which("firefox-esr") or "firefox"
    stack = ExitStack()
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    with mock.patch.dict(os.environ, TABLAB_BROWSER=firefox):
        kernel = stack.enter_context(HeadlessKernel(folder))

    def printed(code: str) -> str:
        messages: list[dict[str, Any]] = []
        reply = kernel.request("execute", {"code": code}, messages.append)
        if reply["status"] != "ok":
            raise RuntimeError(f"{reply['ename']}: {reply['evalue']}")
        return "".join(message["content"].get("text", "") for message in messages)

    printed(_POLLED if polled else _UNPOLLED)
    trial = Trial(
        lambda: float(printed(_TIMED.format(reads=reads))), result=lambda _: [], times_itself=True
    )
    weakref.finalize(trial, stack.close)
    return trial
