"""Sparse tensors, as far as graph networks and iterative solvers need them."""

from tablab.torch.sparse._creation import DoubleTensor, FloatTensor
from tablab.torch.sparse._functions import addmm, log_softmax, mm, sampled_addmm, softmax, sum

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
