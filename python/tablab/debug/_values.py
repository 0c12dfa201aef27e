"""Accepts tensors, GPU arrays and anything that NumPy reads, and tells them apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._engine.array import Array
from tablab._engine.dtypes import Values
from tablab.torch._tensor import Tensor, wrap

# Elements handled at once. Their int64 temporaries fit the smallest buffer limit WebGPU allows.
CHUNK = 1 << 23


def as_tensor(x: object) -> Tensor | None:
    """A tensor on the memory of one of our tensors or GPU arrays; None for anything else."""
    if isinstance(x, Tensor):
        return x.detach()
    array: Any = getattr(x, "_array", None)
    return wrap(array) if isinstance(array, Array) else None


def resident(x: object) -> Tensor | None:
    """`as_tensor`, if the values are in GPU memory."""
    tensor = as_tensor(x)
    return tensor if tensor is not None and tensor._array.layout.resident else None


def is_array(x: object) -> bool:
    return hasattr(x, "shape") and hasattr(x, "dtype")


def to_numpy(x: Any) -> Values:
    """The values in host memory. bfloat16, which NumPy lacks, becomes float32."""
    if (tensor := as_tensor(x)) is not None:
        x = tensor
    if hasattr(x, "detach"):  # Real PyTorch's tensors too, so that they can serve as references.
        x = x.detach().cpu()
        x = (x.float() if dtype_name(x) == "bfloat16" else x).numpy()
    values = np.asarray(x)
    if values.dtype.kind not in "biufc":
        raise TypeError(
            "expected a tensor or an array of numbers, "
            f"but got {type(x).__name__} of {values.dtype}"
        )
    return values


def dtype_name(x: Any) -> str:
    return str(x.dtype if is_array(x) else np.asarray(x).dtype).rpartition(".")[2]


def device_name(x: Any) -> str:
    tensor = as_tensor(x)
    return str(getattr(x if tensor is None else tensor, "device", "cpu"))


def float_limits(dtype: str) -> tuple[float, float] | None:
    """The smallest normal and the largest finite magnitude of a floating or complex type."""
    if dtype == "bfloat16":
        limits = torch.finfo(torch.bfloat16)
        return limits.tiny, limits.max
    if np.dtype(dtype).kind not in "fc":
        return None
    return float(np.finfo(dtype).tiny), float(np.finfo(dtype).max)


def position(flat: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A flat index as one index a dimension, in Python integers, which cannot wrap on wasm32."""
    indices = []
    for size in reversed(shape):
        flat, index = divmod(flat, size)
        indices.append(index)
    return tuple(reversed(indices))


def arrays_in(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each array in a nest of sequences and mappings, with its path such as `[0]['keys']`."""
    if is_array(value):
        yield path, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from arrays_in(item, f"{path}[{key!r}]")
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            yield from arrays_in(item, f"{path}[{index}]")
