"""The older form of `torch.profiler`."""

from __future__ import annotations

from collections.abc import Callable

from tablab.torch import profiler as _profiler
from tablab.torch._absent import absent_function as _absent_function
from tablab.torch._profiled_events import EventList, FunctionEvent
from tablab.torch.profiler import ProfilerAction as _Action
from tablab.torch.profiler import ProfilerActivity as _Activity
from tablab.torch.profiler import record_function

__all__ = ["EventList", "FunctionEvent", "emit_nvtx", "profile", "record_function"]

emit_nvtx = _absent_function("a browser has no NVTX: use torch.profiler.profile")


class profile(_profiler.profile):
    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
    ) -> None:
        super().__init__(
            activities=[_Activity.CUDA if use_cuda or use_device else _Activity.CPU],
            schedule=None if enabled else lambda step: _Action.NONE,
            record_shapes=record_shapes,
            profile_memory=profile_memory,
            with_stack=with_stack,
            with_flops=with_flops,
        )

    @property
    def function_events(self) -> EventList:
        return self.events()

    @property
    def self_cpu_time_total(self) -> float:
        return self.events().self_cpu_time_total

    @property
    def table(self) -> Callable[..., str]:
        return self.events().table

    def total_average(self) -> FunctionEvent:
        return self.events().total_average()

    def __str__(self) -> str:
        return self.table()
