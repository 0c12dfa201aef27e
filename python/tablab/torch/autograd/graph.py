"""Control over what the graph saves for backward."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tablab.torch._graph import Node, mode
from tablab.torch._tensor import Tensor

__all__ = ["Node", "save_on_cpu", "saved_tensors_hooks"]


class saved_tensors_hooks:
    """Inside it, the graph keeps `pack_hook(tensor)`, and calls `unpack_hook` on that later."""

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self._hooks = pack_hook, unpack_hook

    def __enter__(self) -> None:
        self._outer, mode.packing = mode.packing, self._hooks

    def __exit__(self, *exception: object) -> None:
        mode.packing = self._outer


class save_on_cpu(saved_tensors_hooks):
    """Inside it, what the graph saves waits on the CPU, which spares the GPU's memory."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(
            lambda saved: (saved.cpu(), saved.device), lambda kept: kept[0].to(kept[1])
        )
