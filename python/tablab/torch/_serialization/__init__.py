"""PyTorch's file format, and pickling and copying of tensors."""

from tablab.torch._serialization.tensors import deepcopy_tensor, reduce_tensor

__all__ = ["deepcopy_tensor", "reduce_tensor"]
