"""The corner of PyTorch's compiler that programs reach into."""

import sys
from types import SimpleNamespace

from tablab.torch._aliases import add_submodules as _add_submodules
from tablab.torch.compiler import (
    OptimizedModule,
    allow_in_graph,
    assume_constant_result,
    disable,
    is_compiling,
    reset,
)

config = SimpleNamespace(suppress_errors=False, cache_size_limit=8, recompile_limit=8)

__all__ = [
    "OptimizedModule",
    "allow_in_graph",
    "assume_constant_result",
    "config",
    "disable",
    "is_compiling",
    "mark_static_address",
    "reset",
]


def mark_static_address(t: object, guard: bool = False) -> None:
    """No address is compiled in, so none needs marking."""


def is_compile_supported(device_type: str) -> bool:
    return False


_add_submodules(__name__, dict.fromkeys(("eval_frame", "utils"), sys.modules[__name__]))
