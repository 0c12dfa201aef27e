"""A tab is one process. Programs may import this and ask, but cannot start a process group."""

from __future__ import annotations

import enum
from typing import Any, NoReturn

ReduceOp = enum.Enum("ReduceOp", ["SUM", "AVG", "PRODUCT", "MIN", "MAX"])


def is_available() -> bool:
    return False


is_initialized = is_nccl_available = is_gloo_available = is_available


def init_process_group(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError("tablab runs in one process, and has no torch.distributed groups")


destroy_process_group = get_rank = get_world_size = barrier = init_process_group
all_gather = all_reduce = broadcast = init_process_group
