"""The corner of PyTorch's compiler that programs reach into."""

from types import SimpleNamespace

from tablab.torch.compiler import allow_in_graph, disable, is_compiling, reset

config = SimpleNamespace(suppress_errors=False, cache_size_limit=8, recompile_limit=8)

__all__ = ["allow_in_graph", "config", "disable", "is_compiling", "reset"]
