"""PyTorch's profiler. Ops give the time in Python, and `tablab.debug.profile` that on the GPU."""

from __future__ import annotations

import enum
import importlib
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import ClassVar, Self

from tablab.torch._observing import Call, observing
from tablab.torch._profiled_events import DeviceType as DeviceType
from tablab.torch._profiled_events import EventList, FunctionEvent
from tablab.torch._tensor import Tensor
from tablab.torch.utils.flop_counter import FlopCounterMode

ProfilerActivity = enum.Enum("ProfilerActivity", ["CPU", "CUDA", "XPU"])
ProfilerAction = enum.Enum("ProfilerAction", ["NONE", "WARMUP", "RECORD", "RECORD_AND_SAVE"])
_RECORDING = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)
_STACK_DEPTH = 16


@contextmanager
def record_function(name: str, args: str | None = None) -> Iterator[None]:
    """Give a block a row of its own in the running profile."""
    with profile._running._span(name) if profile._running else nullcontext():
        yield


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerAction]:
    """Cycles of steps that are passed over, warm up, and are recorded."""
    if min(wait, warmup, active - 1, repeat, skip_first) < 0:
        raise ValueError("a schedule needs an active step, and no negative count")

    def action(step: int) -> ProfilerAction:
        cycle, place = divmod(step - skip_first, wait + warmup + active)
        if cycle < 0 or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return _RECORDING[place == wait + warmup + active - 1]

    return action


def tensorboard_trace_handler(
    dir_name: str, worker_name: str | None = None
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each cycle's trace into the folder."""

    def write(finished: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        name = f"{worker_name or 'tablab'}.{time.time_ns()}.pt.trace.json"
        finished.export_chrome_trace(os.path.join(dir_name, name))

    return write


def kineto_available() -> bool:
    return False


def supported_activities() -> set[ProfilerActivity]:
    return {ProfilerActivity.CPU, ProfilerActivity.CUDA}


class profile:
    """Records the ops that the program calls and the kernels that run, in a `with` block."""

    _running: ClassVar[profile | None] = None

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        acc_events: bool = False,
        experimental_config: object = None,
    ) -> None:
        self.activities = set(activities or supported_activities())
        self.schedule, self.on_trace_ready = schedule, on_trace_ready
        self.record_shapes, self.profile_memory = record_shapes, profile_memory
        self.with_stack, self.acc_events = with_stack, acc_events
        self._flops = FlopCounterMode(display=False) if with_flops else None
        self.step_num = 0
        self._events = EventList()
        self._open: list[FunctionEvent] = []
        self._is_in_op = False
        self._cycle, self._step = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        if self._action() in _RECORDING:
            if profile._running is not self:
                self._cycle.enter_context(self._recording())
            if self.schedule:
                self._step.enter_context(self._span("ProfilerStep*"))

    def stop(self) -> None:
        if profile._running is self:
            self._step.close()
            self._cycle.close()
            if self.on_trace_ready:
                self.on_trace_ready(self)

    def step(self) -> None:
        """Tell the schedule that a step has ended."""
        self._step.close()
        ends_cycle = self._action() is ProfilerAction.RECORD_AND_SAVE
        if ends_cycle or self._action(ahead=1) not in _RECORDING:
            self.stop()
        self.step_num += 1
        self.start()

    def events(self) -> EventList:
        return self._events

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> EventList:
        return self._events.key_averages(group_by_input_shape, group_by_stack_n)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        self._events.export_chrome_trace(path)

    def export_stacks(
        self, path: str | os.PathLike[str], metric: str = "self_cpu_time_total"
    ) -> None:
        self._events.export_stacks(path, metric)

    def _action(self, ahead: int = 0) -> ProfilerAction:
        return self.schedule(self.step_num + ahead) if self.schedule else ProfilerAction.RECORD

    @contextmanager
    def _recording(self) -> Iterator[None]:
        if profile._running:
            raise RuntimeError("Profiler is already enabled on this thread")
        if not self.acc_events:
            self._events = EventList()
        # The debugging kit builds on torch, so it is loaded only here.
        has_gpu = ProfilerActivity.CUDA in self.activities
        timing = importlib.import_module("tablab.debug").profile() if has_gpu else nullcontext()
        with timing as measured:
            profile._running, origin = self, _now()
            try:
                with self._flops or nullcontext(), observing(self._observe):
                    yield
            finally:
                profile._running = None
        for kernel in measured.events if measured else ():
            if kernel.kind == "kernel":
                event = FunctionEvent(kernel.name, origin + kernel.start * 1e3, DeviceType.CUDA)
                event.device_time_total = kernel.duration * 1e3
                self._events.append(event)

    @contextmanager
    def _span(self, name: str) -> Iterator[FunctionEvent]:
        event = FunctionEvent(name, stack=_stack() if self.with_stack else [])
        event.is_top_level = not self._open
        self._events.append(event)
        self._open.append(event)
        event.start = _now()
        try:
            yield event
        finally:
            event.cpu_time_total = _now() - event.start
            event.self_cpu_time_total += event.cpu_time_total
            self._open.pop()
            if self._open:
                self._open[-1].self_cpu_time_total -= event.cpu_time_total
                self._open[-1].cpu_memory_usage += event.cpu_memory_usage
                self._open[-1].device_memory_usage += event.device_memory_usage

    def _flops_so_far(self) -> int:
        return self._flops.get_total_flops() if self._flops else 0

    def _observe(self, call: Call, run: Callable[[], object]) -> object:
        if self._is_in_op:
            return run()
        space = "autograd" if call.name in ("backward", "grad") else "aten"
        self._is_in_op = True
        try:
            with self._span(f"{space}::{call.name}") as event:
                if self.record_shapes:
                    event.input_shapes = [
                        list(each.shape) if isinstance(each, Tensor) else []
                        for each in call.arguments
                    ]
                before = self._flops_so_far()
                result = run()
                event.flops = self._flops_so_far() - before
                if self.profile_memory:
                    _note_memory(event, result, call.arguments)
                return result
        finally:
            self._is_in_op = False


def _note_memory(event: FunctionEvent, result: object, arguments: tuple[object, ...]) -> None:
    """The bytes of the results that are neither views nor arguments."""
    for each in result if isinstance(result, tuple) else (result,):
        if isinstance(each, Tensor) and each._base is None and id(each) not in map(id, arguments):
            size = each.numel() * each.element_size()
            if each.is_cuda:
                event.device_memory_usage += size
                event.self_device_memory_usage += size
            else:
                event.cpu_memory_usage += size
                event.self_cpu_memory_usage += size


def _stack() -> list[str]:
    return [
        f"{frame.f_code.co_filename}({line}): {frame.f_code.co_name}"
        for frame, line in traceback.walk_stack(sys._getframe())
        if not str(frame.f_globals.get("__name__")).startswith(("tablab.", "contextlib"))
    ][:_STACK_DEPTH]


def _now() -> float:
    return time.perf_counter() * 1e6
