"""Memory that tensors share with NumPy, and with DataLoader workers."""

from __future__ import annotations

import mmap
import warnings
import weakref
from contextvars import ContextVar
from types import SimpleNamespace

import numpy as np

from tablab._engine.dtypes import Values
from tablab.torch._graph import user_level
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor

# Set while a DataLoader worker runs on read-only loans, since it must notice a write to one.
keeps_read_only = ContextVar("keeps_read_only", default=False)
_shared: weakref.WeakValueDictionary[int, Values] = weakref.WeakValueDictionary()
_has_warned = False


def writable(array: Values) -> Values:
    """The same memory, whatever its flag says: PyTorch has no read-only tensors."""
    global _has_warned
    if array.flags.writeable or keeps_read_only.get():
        return array
    if not _has_warned:
        _has_warned = True
        warnings.warn(
            "The given NumPy array is not writable, but a tensor always is, so writing to the "
            "tensor changes the array. Copy the array to protect it. This warning is shown once.",
            stacklevel=user_level(),
        )
    if _is_mapped(array):  # The system would end the process at a write.
        return array
    interface = array.__array_interface__
    interface["data"] = interface["data"][0], False
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def _is_mapped(array: Values) -> bool:
    owner: object = array
    while isinstance(owner, (np.ndarray, memoryview)):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return isinstance(owner, mmap.mmap)


@op(function=False)
def share_memory_(input: Tensor) -> Tensor:
    """Let DataLoader workers and the main program see each other's writes to this tensor."""
    if input.is_cpu:
        input._stored.shared_memory()
        host = input._stored.storage.host
        _shared[id(host)] = host
    return input


@op(function=False)
def is_shared(input: Tensor) -> bool:
    """Whether its memory is shared with other processes."""
    return input.is_cuda or id(input._stored.storage.host) in _shared
