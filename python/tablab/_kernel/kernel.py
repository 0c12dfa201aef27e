"""Answers the page's requests. A `name_request` is handled by the method of that name."""

from __future__ import annotations

import asyncio
import dataclasses
import importlib
import json
import signal
import sys
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from tablab import _gpu
from tablab._gpu.executor import AdapterRequest
from tablab._kernel import (
    bokeh_figures,
    comms,
    host,
    interrupts,
    introspection,
    magics,
    plotly_figures,
    process,
    prompts,
    recursion,
    scripts,
    threads,
    timing,
    variables,
    workspace,
)
from tablab._kernel.outputs import Outlet, OutputStream
from tablab._kernel.shell import create_shell, describe
from tablab._kernel.workspace import directory

Content = dict[str, Any]
_Work = Coroutine[Any, Any, BaseException | None]

_SPARE_BYTES_BETWEEN_CELLS = 256 << 20
# web/src/shared/mailbox.ts raises it about once a second while a cell runs.
_FIGURES_SIGNAL = 10
_PRELOADED = ("tablab.gpu", "tablab.torch")


class Kernel:
    def __init__(self, low_power: bool, headless: bool) -> None:
        self._low_power = low_power
        self._stack_guard = recursion.StackGuard()
        self._outlet = Outlet(capped=not headless)
        sys.stdout = OutputStream(self._outlet, "stdout")
        sys.stderr = OutputStream(self._outlet, "stderr")
        self.shell = create_shell(self._outlet)
        self._cell: asyncio.Task[BaseException | None] | None = None
        self._older_tasks: set[asyncio.Task[Any]] = set()
        self._to_preload = [] if headless else list(_PRELOADED)
        self._is_warm = self._is_calibrated = headless
        if not headless:
            # Nearly every notebook needs it, and the browser is still opening its GPU meanwhile.
            importlib.import_module("numpy")
        comms.install(self._outlet)
        magics.install(self.shell)
        bokeh_figures.install()
        plotly_figures.install()
        prompts.install(in_terminal=headless)
        signal.signal(_FIGURES_SIGNAL, lambda *_: self._tick())
        threads.on_rest(self._publish_figures)
        loop: Any = asyncio.get_event_loop()
        # Either exception would end Pyodide if it left a background task.
        loop._keyboard_interrupt_handler = self._cancel_cell
        loop._system_exit_handler = lambda code: None

    async def handle(self, request_json: str) -> None:
        request = json.loads(request_json)
        host.parent_id = request["msg_id"]
        try:
            reply = {"status": "ok", **await getattr(self, request["msg_type"])(request["content"])}
        except (Exception, KeyboardInterrupt) as error:
            reply = _failure(error)
        host.publish(request["msg_type"].removesuffix("_request") + "_reply", reply)

    def cancel(self) -> None:
        """Stop a cell that is suspended in an `await`, where no Python runs to see the signal."""
        if self._cell is not None and host.bridge.stopRequested() and not threads.take_stop():
            host.bridge.clearStop()
            self._cancel_cell()

    def prepare(self) -> bool:
        """Use an idle moment for one step that a cell would wait for. False when none is left."""
        # Whatever fails here fails again, and is reported, in the cell that needs it.
        with suppress(Exception, KeyboardInterrupt):
            if self._to_preload:
                importlib.import_module(self._to_preload.pop(0))
            elif not self._is_warm:
                self._is_warm = True
                if _gpu.current_device():
                    importlib.import_module("tablab.gpu").pipelines.warmup()
            elif not self._is_calibrated:
                self._is_calibrated = True
                router = importlib.import_module("tablab.devices._router")
                self._is_calibrated = not router.use_idle_moment()
        return not self._is_calibrated

    async def kernel_info_request(self, content: Content) -> Content:
        device = _gpu.find_device()
        if device and self._low_power:
            self._low_power = False
            device.reopen(AdapterRequest(power_preference="low-power"))
        adapter = device and dataclasses.asdict(device.adapter)
        if device and adapter:
            adapter["features"] = sorted(device.adapter.features)
        self._publish_figures()
        return {"python": sys.version.split()[0], "adapter": adapter}

    async def execute_request(self, content: Content) -> Content:
        """With `script`, the code is that file's. `argv` becomes `sys.argv`."""
        count, started = self.shell.execution_count, time.perf_counter()
        if "argv" in content:
            sys.argv = content["argv"]
        if "script" in content:
            work = scripts.run_as_main(self.shell, content["code"], content["script"])
        else:
            work = self._run_cell(content["code"])
        threads.begin_cell()
        error = await self._supervise(work)
        if isinstance(error, (KeyboardInterrupt, asyncio.CancelledError)):
            threads.stop_those_of_cell()
        payload = self.shell.payload_manager.read_payload()
        self.shell.payload_manager.clear_payload()
        self.shell.history_manager.exceptions.clear()
        return {
            "execution_count": count,
            "seconds": time.perf_counter() - started,
            "payload": [self._outlet.shortened(each) for each in payload],
            "exited": isinstance(error, SystemExit),
            **self._outlet.shortened(
                _failure(error) if error and not _is_clean_exit(error) else {}
            ),
        }

    async def comm_request(self, message: Content) -> Content:
        async def deliver() -> None:
            interrupts.run_stoppable(partial(comms.deliver, message))

        await self._supervise(deliver())
        return {}

    async def complete_request(self, content: Content) -> Content:
        return introspection.complete(self.shell, content["code"], content["cursor_pos"])

    async def inspect_request(self, content: Content) -> Content:
        return introspection.describe(self.shell, content["code"], content["cursor_pos"])

    async def variables_request(self, content: Content) -> Content:
        return {"variables": variables.rows(self.shell)}

    async def move_request(self, content: Content) -> Content:
        directory.follow(content["from"], content["to"], content["isWhole"])
        return {}

    async def stop_threads_request(self, content: Content) -> Content:
        threads.stop_all()
        return {}

    async def shutdown_request(self, content: Content) -> Content:
        process.finish()
        return {}

    async def _supervise(self, work: _Work) -> BaseException | None:
        """Runs the user's code so that Stop can end it, and gives the error that it showed."""
        self._stack_guard.measure()
        self._cell = asyncio.ensure_future(self._show_escapes(work))
        self._older_tasks = asyncio.all_tasks()
        try:
            return await self._cell
        except asyncio.CancelledError as stop:
            work.close()
            self.shell.showtraceback()
            return stop
        finally:
            interrupts.reclaim_signal()
            self._cell, self._older_tasks = None, set()
            host.bridge.clearStop()
            workspace.end_request()
            self._outlet.end_request()
            self._publish_figures()

    async def _show_escapes(self, work: _Work) -> BaseException | None:
        error: BaseException | None = None
        try:
            if host.bridge.stopRequested():
                work.close()
                host.raise_stop()
            error = await work
            if not isinstance(error, (KeyboardInterrupt, asyncio.CancelledError)):
                _finish_gpu_work()
                workspace.save_maps()
        except (KeyboardInterrupt, SystemExit) as escaped:
            self.shell.showtraceback()
            return escaped
        except Exception as escaped:
            self.shell.show_failure(escaped)
            return escaped
        return error

    async def _run_cell(self, code: str) -> BaseException | None:
        try:
            transformed, problem = self.shell.transform_cell(code), None
        except Exception:
            transformed, problem = code, sys.exc_info()
        result = await self.shell.run_cell_async(
            code, store_history=True, transformed_cell=transformed, preprocessing_exc_tuple=problem
        )
        interrupts.run_stoppable(lambda: self.shell.events.trigger("post_execute"))
        self.shell.events.trigger("post_run_cell", result)
        error: BaseException | None = result.error_before_exec or result.error_in_exec
        return error

    def _cancel_cell(self) -> None:
        if self._cell is None:
            return
        # Inside `asyncio.run` a cell awaits nothing that could be cancelled: its stack is parked.
        is_parked = self._cell._fut_waiter is None  # type: ignore[attr-defined]
        started_by_cell = asyncio.all_tasks() - self._older_tasks
        for task in (is_parked and started_by_cell) or {self._cell}:
            task.cancel()

    def _tick(self) -> None:
        self._stack_guard.measure()
        self._publish_figures()

    def _publish_figures(self) -> None:
        figures = dict.fromkeys(("gpu_bytes", "dispatches", "pipeline_hits", "pipeline_misses"), 0)
        if device := _gpu.current_device():
            cache = device.pipelines.stats()
            figures["gpu_bytes"], figures["dispatches"] = (
                device.pool.bytes_in_use,
                device.dispatches,
            )
            figures["pipeline_hits"], figures["pipeline_misses"] = cache.hits, cache.misses
        figures["threads"] = threads.count_at_work()
        host.publish("figures", {"python_bytes": host.bridge.heapBytes(), **figures})


def _finish_gpu_work() -> None:
    """A GPU failure belongs to the cell that queued the work."""
    timing.wait_for_gpu()
    if device := _gpu.current_device():
        device.pool.trim(_SPARE_BYTES_BETWEEN_CELLS)


def _failure(error: BaseException) -> Content:
    if isinstance(error, asyncio.CancelledError):
        error = KeyboardInterrupt()
    return {"status": "error", "ename": type(error).__name__, "evalue": describe(error)}


def _is_clean_exit(error: BaseException) -> bool:
    return isinstance(error, SystemExit) and error.code in (None, 0)
