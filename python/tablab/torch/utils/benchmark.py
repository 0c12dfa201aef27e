"""Times a statement, with warm-up, and with the GPU's work included."""

from __future__ import annotations

import textwrap
import time
import timeit
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import tablab.torch as torch
from tablab import _gpu
from tablab.torch._tables import format_table

# A block lasts at least this long, since a browser's clock is coarse and each wait costs.
_BLOCK_SECONDS = 0.01


def timer() -> float:
    if _gpu.current_device() is not None:
        torch.cuda.synchronize()
    return time.perf_counter()


class TaskSpec(NamedTuple):
    stmt: str
    setup: str
    label: str | None = None
    sub_label: str | None = None
    description: str | None = None
    env: str | None = None
    num_threads: int = 1

    @property
    def title(self) -> str:
        return ": ".join(filter(None, (self.label or self.stmt, self.sub_label)))


@dataclass(repr=False)
class Measurement:
    """`raw_times` are the seconds of blocks of `number_per_run` runs."""

    number_per_run: int
    raw_times: list[float]
    task_spec: TaskSpec

    def __getattr__(self, name: str) -> object:
        if name in (*TaskSpec._fields, "title"):
            return getattr(self.task_spec, name)
        raise AttributeError(f"'Measurement' object has no attribute '{name}'")

    @property
    def times(self) -> list[float]:
        return [each / self.number_per_run for each in self.raw_times]

    @property
    def mean(self) -> float:
        return float(np.mean(self.times))

    @property
    def median(self) -> float:
        return float(np.median(self.times))

    @property
    def iqr(self) -> float:
        return float(np.ptp(np.percentile(self.times, [25, 75])))

    @staticmethod
    def merge(measurements: Iterable[Measurement]) -> list[Measurement]:
        """One measurement for each task."""
        merged: dict[TaskSpec, Measurement] = {}
        for each in measurements:
            empty = replace(each, number_per_run=1, raw_times=[])
            merged.setdefault(each.task_spec, empty).raw_times += each.times
        return list(merged.values())

    def __repr__(self) -> str:
        unit, size = _unit_for(self.median)
        count, task = len(self.raw_times), self.task_spec
        lines = [task.title, task.description, f"  Median: {self.median / size:.2f} {unit}"]
        if count >= 4:
            lines.append(f"  IQR:    {self.iqr / size:.2f} {unit}")
        lines.append(f"  {count} measurement{'s' * (count > 1)} of {self.number_per_run} runs")
        return "\n".join(filter(None, lines))


class Timer:
    def __init__(
        self,
        stmt: str = "pass",
        setup: str = "pass",
        global_setup: str = "",
        timer: Callable[[], float] = timer,
        globals: dict[str, object] | None = None,
        label: str | None = None,
        sub_label: str | None = None,
        description: str | None = None,
        env: str | None = None,
        num_threads: int = 1,
    ) -> None:
        if global_setup:
            raise ValueError("global_setup is for C++, which tablab cannot time")
        stmt, setup = (textwrap.dedent(code).strip() for code in (stmt, setup))
        self._task = TaskSpec(stmt, setup, label, sub_label, description, env, num_threads)
        self._timer = timeit.Timer(stmt, setup, timer, {"torch": torch, **(globals or {})})

    def timeit(self, number: int = 1000000) -> Measurement:
        self._timer.timeit(max(number // 100, 2))
        return Measurement(number, [self._timer.timeit(number)], self._task)

    def blocked_autorange(
        self, callback: Callable[[int, float], object] | None = None, min_run_time: float = 0.2
    ) -> Measurement:
        return self._measure(lambda so_far: sum(so_far.raw_times) >= min_run_time, callback)

    def adaptive_autorange(
        self,
        threshold: float = 0.1,
        *,
        min_run_time: float = 0.01,
        max_run_time: float = 10.0,
        callback: Callable[[int, float], object] | None = None,
    ) -> Measurement:
        def is_enough(so_far: Measurement) -> bool:
            spent = sum(so_far.raw_times)
            is_steady = len(so_far.raw_times) > 3 and so_far.iqr < threshold * so_far.median
            return spent >= max_run_time or (spent >= min_run_time and is_steady)

        return self._measure(is_enough, callback)

    def _measure(
        self,
        is_enough: Callable[[Measurement], bool],
        callback: Callable[[int, float], object] | None,
    ) -> Measurement:
        self._timer.timeit(2)
        number = 1
        while self._timer.timeit(number) < _BLOCK_SECONDS:
            number *= 10
        result = Measurement(number, [], self._task)
        while not (result.raw_times and is_enough(result)):
            result.raw_times.append(self._timer.timeit(number))
            if callback:
                callback(number, result.raw_times[-1])
        return result


class Compare:
    """A table for each label, with a row for each sub-label and a column for each description."""

    def __init__(self, results: Iterable[Measurement]) -> None:
        self._results = list(results)
        self._format = ".1f"

    def extend_results(self, results: Iterable[Measurement]) -> None:
        self._results += results

    def trim_significant_figures(self) -> None:
        self._format = ".3g"

    def colorize(self, rowwise: bool = False) -> None:
        """The table stays plain text."""

    highlight_warnings = colorize

    def print(self) -> None:
        print(self)

    def __str__(self) -> str:
        merged = Measurement.merge(self._results)
        labels = dict.fromkeys(each.task_spec.label for each in merged)
        return "\n\n".join(
            self._table(label, [each for each in merged if each.task_spec.label == label])
            for label in labels
        )

    def _table(self, label: str | None, results: list[Measurement]) -> str:
        unit, size = _unit_for(min(each.median for each in results))
        has_threads = len({each.task_spec.num_threads for each in results}) > 1
        columns = list(dict.fromkeys(each.task_spec.description or "" for each in results))
        rows: dict[str, dict[str, str]] = {}
        for each in results:
            task = each.task_spec
            threads = f"(num_threads={task.num_threads})" * has_threads
            name = " ".join(filter(None, (task.env, task.sub_label or task.stmt, threads)))
            cell = format(each.median / size, self._format)
            rows.setdefault(name, {})[task.description or ""] = cell
        cells = [[name, *(row.get(each, "") for each in columns)] for name, row in rows.items()]
        return f"{format_table([label or '', *columns], cells)}\nTimes are in {unit}."


def _unit_for(seconds: float) -> tuple[str, float]:
    units = (("s", 1.0), ("ms", 1e-3), ("us", 1e-6))
    return next((each for each in units if seconds >= each[1]), ("ns", 1e-9))
