"""Multi-GPU wrappers. WebGPU offers one GPU, so they run the module as it is."""

from __future__ import annotations

import sys
from typing import Any

import tablab.torch as torch
from tablab.torch._absent import absent_function as _absent_function
from tablab.torch._aliases import add_submodules as _add_submodules
from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules.module import Module
from tablab.torch.utils._pytree import tree_map_only


class DataParallel(Module):
    """Moves `module` and its inputs to the GPU, as PyTorch's does on a machine with one."""

    def __init__(
        self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        if device_ids is not None and len(device_ids) > 1:
            raise ValueError(f"device_ids={device_ids} names several GPUs, but there is only one")
        self.device_ids = [0] if torch.cuda.is_available() else []
        self.module = module.cuda() if self.device_ids else module
        self.dim = dim

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.device_ids:
            inputs, kwargs = tree_map_only(Tensor, lambda each: each.cuda(), (inputs, kwargs))
        return self.module(*inputs, **kwargs)


class DistributedDataParallel(Module):
    """Can be imported, so that programs that only use it under `torchrun` still run."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "DistributedDataParallel needs several processes, and a browser tab has one"
        )


scatter = gather = replicate = parallel_apply = _absent_function("WebGPU offers only one GPU")

_PATHS = ("data_parallel", "distributed", "scatter_gather")
_add_submodules(__name__, dict.fromkeys(_PATHS, sys.modules[__name__]))
