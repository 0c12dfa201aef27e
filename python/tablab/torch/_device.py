"""Devices, and the small value types that describe a tensor."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from tablab import _gpu

_GPU_NAMES = ("cuda", "webgpu", "mps")


class device:
    """ "cpu", "meta", or the one GPU, which answers to "cuda", "webgpu" and "mps"."""

    def __init__(self, type: Any, index: int | None = None) -> None:
        if isinstance(type, device):
            type, index = type.type, type.index
        elif isinstance(type, int):
            type, index = "cuda", type
        elif not isinstance(type, str):
            raise TypeError(f"a device is named by a string, not by {type!r}")
        name, colon, number = type.partition(":")
        if name not in ("cpu", "meta", *_GPU_NAMES) or (colon and not number.isdigit()):
            raise RuntimeError(
                "Expected one of cpu, cuda, webgpu, mps, meta at the start of the device string: "
                + type
            )
        self.type: str = "cuda" if name in _GPU_NAMES else name
        self.index: int | None = int(number) if colon else index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and (self.type, self.index) == (other.type, other.index)

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type='{self.type}'{index})"

    def __reduce__(self) -> tuple[type, tuple[str, int | None]]:
        return device, (self.type, self.index)

    def __enter__(self) -> device:
        _default_stack.append(resolve(self))
        return self

    def __exit__(self, *exception: object) -> None:
        _default_stack.pop()


CPU, GPU, META = device("cpu"), device("cuda", 0), device("meta")
_default_stack = [CPU]
_parsed = lru_cache(16)(device)


def resolve(named: Any) -> device:
    """`CPU`, `GPU` or `META`, for a `device=` argument. It raises if that GPU does not exist."""
    if named is None:
        return _default_stack[-1]
    if named is CPU or named is GPU:
        return named
    if not isinstance(named, device):
        named = _parsed(named) if named.__class__ is str else device(named)
    if named.type != "cuda":
        return CPU if named.type == "cpu" else META
    if named.index:
        raise RuntimeError(f"invalid device ordinal: there is one GPU, cuda:0, and no {named}")
    _gpu.get_device()
    return GPU


def get_default_device() -> device:
    """The device on which new tensors are made when none is named."""
    return _default_stack[-1]


def set_default_device(device: Any) -> None:
    """Make new tensors on this device when none is named."""
    _default_stack[0] = CPU if device is None else resolve(device)


class Size(tuple[int, ...]):
    __slots__ = ()

    def __new__(cls, sizes: Iterable[Any] = ()) -> Size:
        return super().__new__(cls, map(operator.index, sizes))

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if key.__class__ is slice else item

    def __add__(self, other: Any) -> Size:
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: tuple[int, ...]) -> Any:
        joined = tuple.__add__(other, self)
        return Size(joined) if all(isinstance(each, int) for each in other) else joined

    def __mul__(self, count: Any) -> Size:
        return Size(tuple.__mul__(self, count))

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"

    def numel(self) -> int:
        return math.prod(self)


class _Constant:
    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class layout(_Constant):
    pass


class memory_format(_Constant):
    pass


strided = layout("strided")
sparse_coo = layout("sparse_coo")
sparse_csr = layout("sparse_csr")
sparse_csc = layout("sparse_csc")
contiguous_format = memory_format("contiguous_format")
preserve_format = memory_format("preserve_format")
channels_last = memory_format("channels_last")
channels_last_3d = memory_format("channels_last_3d")


def dimension_order(wanted: memory_format, ndim: int) -> tuple[int, ...] | None:
    """From outermost to innermost, or None for the plain order."""
    if wanted is contiguous_format:
        return None
    rank = {channels_last: 4, channels_last_3d: 5}.get(wanted)
    if rank is None:
        raise RuntimeError(f"{wanted!r} is not a memory format that a new tensor can have")
    if rank != ndim:
        raise RuntimeError(f"required rank {rank} tensor to use {wanted._name} format")
    return (0, *range(2, rank), 1)
