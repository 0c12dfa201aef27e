"""Programs import this for optional profiling. tablab's own profiler is `tablab.debug.profile`."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator

from tablab.torch._absent import absent_function as _absent_function

ProfilerActivity = enum.Enum("ProfilerActivity", ["CPU", "CUDA", "XPU"])
ProfilerAction = enum.Enum("ProfilerAction", ["NONE", "WARMUP", "RECORD", "RECORD_AND_SAVE"])


@contextlib.contextmanager
def record_function(name: str, args: str | None = None) -> Iterator[None]:
    """A label for PyTorch's profiler, which is never on."""
    yield


profile = _absent_function("tablab has no torch.profiler. Use `with tablab.debug.profile():`")
schedule = tensorboard_trace_handler = profile


def kineto_available() -> bool:
    return False
