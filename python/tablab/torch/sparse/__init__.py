"""Sparse tensors, as far as graph networks and iterative solvers need them."""

from tablab.torch.sparse._creation import legacy_sparse_types as _legacy_types
from tablab.torch.sparse._functions import addmm, log_softmax, mm, sampled_addmm, softmax, sum

_TYPES = _legacy_types(__name__, False)
globals().update(_TYPES)
DoubleTensor, FloatTensor = _TYPES["DoubleTensor"], _TYPES["FloatTensor"]

__all__ = [
    "DoubleTensor",
    "FloatTensor",
    "addmm",
    "log_softmax",
    "mm",
    "sampled_addmm",
    "softmax",
    "sum",
]
