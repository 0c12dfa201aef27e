"""What `torch.profiler` records, and its averages and tables. Times are in microseconds."""

from __future__ import annotations

import enum
import json
import os
from dataclasses import dataclass, field, replace
from operator import attrgetter

from tablab._gpu.errors import format_bytes
from tablab.torch._tables import format_table

DeviceType = enum.Enum("DeviceType", ["CPU", "CUDA"])
_SUMMED = (
    *("count", "cpu_time_total", "self_cpu_time_total", "device_time_total", "flops"),
    *("cpu_memory_usage", "self_cpu_memory_usage"),
    *("device_memory_usage", "self_device_memory_usage"),
)


@dataclass
class FunctionEvent:
    """An op, a labelled block or a GPU kernel, or the sum of `count` of them."""

    name: str
    start: float = 0.0
    device_type: DeviceType = DeviceType.CPU
    input_shapes: list[list[int]] = field(default_factory=list)
    stack: list[str] = field(default_factory=list)
    count: int = 1
    cpu_time_total: float = 0.0
    self_cpu_time_total: float = 0.0
    device_time_total: float = 0.0
    cpu_memory_usage: int = 0
    self_cpu_memory_usage: int = 0
    device_memory_usage: int = 0
    self_device_memory_usage: int = 0
    flops: int = 0
    is_top_level: bool = True

    key = property(attrgetter("name"))
    # Only kernels have time on the device, since one of them may do the work of many ops.
    self_device_time_total = property(attrgetter("device_time_total"))

    @property
    def cpu_time(self) -> float:
        return self.cpu_time_total / (self.count or 1)

    @property
    def device_time(self) -> float:
        return self.device_time_total / (self.count or 1)

    def add(self, other: FunctionEvent) -> None:
        for name in _SUMMED:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class EventList(list[FunctionEvent]):
    @property
    def self_cpu_time_total(self) -> float:
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> EventList:
        groups: dict[str, FunctionEvent] = {}
        for event in self:
            shapes = event.input_shapes if group_by_input_shape else []
            stack = event.stack[:group_by_stack_n]
            if (key := f"{event.name}{shapes}{stack}") in groups:
                groups[key].add(event)
            else:
                groups[key] = replace(event, input_shapes=shapes, stack=stack)
        return EventList(groups.values())

    def total_average(self) -> FunctionEvent:
        total = FunctionEvent("Total", count=0)
        for event in self:
            total.add(event)
        return total

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int = 75,
        max_name_column_width: int = 55,
        max_shapes_column_width: int = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
    ) -> str:
        events = [e for e in self if e.is_top_level or not top_level_events_only]
        if sort_by:
            events.sort(key=attrgetter(sort_by.replace("cuda", "device")), reverse=True)
        events = events[:row_limit] if row_limit >= 0 else events
        total = self.total_average()
        cpu, gpu = total.self_cpu_time_total or 1, total.device_time_total
        columns = {
            "Name": [e.name[:max_name_column_width] for e in events],
            "Self CPU %": [f"{e.self_cpu_time_total / cpu:.2%}" for e in events],
            "Self CPU": [_time(e.self_cpu_time_total) for e in events],
            "CPU total %": [f"{e.cpu_time_total / cpu:.2%}" for e in events],
            "CPU total": [_time(e.cpu_time_total) for e in events],
            "CPU time avg": [_time(e.cpu_time) for e in events],
        }
        if gpu:
            columns["Self CUDA"] = [_time(e.device_time_total) for e in events]
            columns["Self CUDA %"] = [f"{e.device_time_total / gpu:.2%}" for e in events]
            columns["CUDA time avg"] = [_time(e.device_time) for e in events]
        for title, name in (("CPU Mem", "cpu_memory_usage"), ("CUDA Mem", "device_memory_usage")):
            if getattr(total, name):
                columns[title] = [format_bytes(getattr(e, name)) for e in events]
        columns["# of Calls"] = [str(e.count) for e in events]
        if total.flops:
            columns["Total FLOPs"] = [f"{e.flops:,}" for e in events]
        if any(e.input_shapes for e in events):
            width = max_shapes_column_width
            columns["Input Shapes"] = [str(e.input_shapes)[:width] for e in events]
        if any(e.stack for e in events):
            width = max_src_column_width
            columns["Source Location"] = ["".join(e.stack[:1])[-width:] for e in events]
        lines = [
            header,
            format_table(list(columns), list(zip(*columns.values(), strict=True))),
            f"Self CPU time total: {_time(total.self_cpu_time_total)}",
            f"Self CUDA time total: {_time(gpu)}" if gpu else None,
        ]
        return "".join(f"{line}\n" for line in lines if line)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        spans = [
            {"ph": "X", "name": e.name, "pid": 1, "tid": e.device_type.name, "ts": e.start}
            | {"dur": e.cpu_time_total + e.device_time_total}
            for e in self
        ]
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": spans}, file)

    def export_stacks(self, path: str | os.PathLike[str], metric: str) -> None:
        """A line for each event that has a stack, in the folded form that flame graphs read."""
        measure = attrgetter(metric.replace("cuda", "device"))
        with open(path, "w", encoding="utf-8") as file:
            for event in self:
                if event.stack and (amount := int(measure(event))):
                    print(";".join(reversed(event.stack)).replace(" ", "_"), amount, file=file)

    def __str__(self) -> str:
        return self.table()


def _time(microseconds: float) -> str:
    unit, size = next(u for u in (("s", 1e6), ("ms", 1e3), ("us", 0)) if microseconds >= u[1])
    return f"{microseconds / (size or 1):.3f}{unit}"
