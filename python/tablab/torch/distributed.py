"""A tab is one process. Programs may import this and ask, but cannot start a process group."""

from __future__ import annotations

import enum
import sys

from tablab.torch._absent import absent_class as _absent_class
from tablab.torch._absent import absent_function as _absent_function
from tablab.torch._aliases import add_submodules as _add_submodules

_REASON = "tablab runs in one process, and has no torch.distributed groups"

ReduceOp = enum.Enum("ReduceOp", ["SUM", "AVG", "PRODUCT", "MIN", "MAX"])
ProcessGroup = _absent_class("ProcessGroup", _REASON)
ZeroRedundancyOptimizer = _absent_class("ZeroRedundancyOptimizer", _REASON)
DeviceMesh = _absent_class("DeviceMesh", _REASON)
DTensor = _absent_class("DTensor", _REASON)
FSDPModule = _absent_class("FSDPModule", _REASON)
MixedPrecisionPolicy = _absent_class("MixedPrecisionPolicy", _REASON)


def is_available() -> bool:
    return False


is_initialized = is_nccl_available = is_gloo_available = is_mpi_available = is_available

init_process_group = destroy_process_group = _absent_function(_REASON)
get_rank = get_world_size = barrier = all_gather = all_reduce = broadcast = init_process_group
fully_shard = implicit_replication = init_process_group

_PATHS = (
    *("device_mesh", "fsdp", "nn", "optim", "rpc", "tensor"),
    *("_composable", "_composable.fsdp", "_tensor", "_tensor.experimental"),
)
_add_submodules(__name__, dict.fromkeys(_PATHS, sys.modules[__name__]))
