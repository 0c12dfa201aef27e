"""PyTorch's switches between kernel libraries. Only those for TF32 change a result."""

import sys
from types import ModuleType

from tablab.torch.backends import cpu, cuda, cudnn, mkl, mkldnn, mps
from tablab.torch.backends._precision import Switch


class _Module(Switch, ModuleType):
    kinds = ("matmul", "convolution")


sys.modules[__name__].__class__ = _Module

__all__ = ["cpu", "cuda", "cudnn", "mkl", "mkldnn", "mps"]
