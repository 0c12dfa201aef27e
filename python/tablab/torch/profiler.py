"""Programs import this for optional profiling. tablab's own profiler is `tablab.debug.profile`."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator
from typing import Any, NoReturn

ProfilerActivity = enum.Enum("ProfilerActivity", ["CPU", "CUDA", "XPU"])
ProfilerAction = enum.Enum("ProfilerAction", ["NONE", "WARMUP", "RECORD", "RECORD_AND_SAVE"])


@contextlib.contextmanager
def record_function(name: str, args: str | None = None) -> Iterator[None]:
    """A label for PyTorch's profiler, which is never on."""
    yield


def profile(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError("tablab has no torch.profiler. Use `with tablab.debug.profile():`")


schedule = tensorboard_trace_handler = profile


def kineto_available() -> bool:
    return False
