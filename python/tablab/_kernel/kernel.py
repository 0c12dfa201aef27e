"""Answers the page's requests. A `name_request` is handled by the method of that name."""

from __future__ import annotations

import asyncio
import dataclasses
import json
import sys
from typing import Any

from tablab import _gpu
from tablab._kernel import host, interrupts
from tablab._kernel.shell import OutputStream, create_shell

Content = dict[str, Any]


class Kernel:
    def __init__(self) -> None:
        self.shell = create_shell()
        sys.stdout, sys.stderr = OutputStream("stdout"), OutputStream("stderr")
        self._cell: asyncio.Task[Any] | None = None

    async def handle(self, request_json: str) -> None:
        request = json.loads(request_json)
        host.parent_id = request["msg_id"]
        try:
            reply = await getattr(self, request["msg_type"])(request["content"])
        except Exception as error:
            reply = {"status": "error", "ename": type(error).__name__, "evalue": str(error)}
        host.publish(request["msg_type"].removesuffix("_request") + "_reply", reply)

    def cancel(self) -> None:
        """Stop a cell that is suspended in an `await`, where no Python runs to see the signal."""
        if self._cell is not None and host.bridge.stopRequested():
            host.bridge.clearStop()
            self._cell.cancel()

    async def kernel_info_request(self, content: Content) -> Content:
        device = _gpu.find_device()
        adapter = device and dataclasses.asdict(device.adapter)
        if device and adapter:
            adapter["features"] = sorted(device.adapter.features)
            if content.get("warmup"):
                from tablab import gpu

                gpu.pipelines.warmup()
        return {"status": "ok", "python": sys.version.split()[0], "adapter": adapter}

    async def execute_request(self, content: Content) -> Content:
        count = self.shell.execution_count
        host.bridge.clearStop()
        self._cell = asyncio.ensure_future(self._run_cell(content["code"]))
        interrupts.cell_is_running = True
        try:
            error = await self._cell
        finally:
            interrupts.cell_is_running = False
            self._cell = None
        if error is None:
            return {"status": "ok", "execution_count": count}
        failure = {"ename": type(error).__name__, "evalue": str(error)}
        return {"status": "error", "execution_count": count, **failure}

    async def _run_cell(self, code: str) -> BaseException | None:
        try:
            transformed, problem = self.shell.transform_cell(code), None
        except Exception:
            transformed, problem = code, sys.exc_info()
        result = await self.shell.run_cell_async(
            code, store_history=True, transformed_cell=transformed, preprocessing_exc_tuple=problem
        )
        self.shell.events.trigger("post_execute")
        self.shell.events.trigger("post_run_cell", result)
        error: BaseException | None = result.error_before_exec or result.error_in_exec
        if not isinstance(error, KeyboardInterrupt | asyncio.CancelledError):
            error = self._finish_gpu_work() or error
        return error

    def _finish_gpu_work(self) -> BaseException | None:
        """A GPU failure belongs to the cell that queued the work."""
        device = _gpu.current_device()
        try:
            if device is not None:
                device.flush_deferred()
                device.check()
                device.pool.trim(_SPARE_BYTES_BETWEEN_CELLS)
        except (Exception, KeyboardInterrupt) as error:
            self.shell.showtraceback(exception_only=True)
            return error
        return None


_SPARE_BYTES_BETWEEN_CELLS = 256 << 20
