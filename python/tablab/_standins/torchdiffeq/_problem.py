"""Checks the arguments, and turns a state that is a tuple of tensors into one tensor."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import tablab.torch as torch
from tablab._standins.torchdiffeq._methods import find_method
from tablab._standins.torchdiffeq._steps import Solver, root_mean_square
from tablab.torch._tensor import Tensor

_CALLBACKS = ("callback_step", "callback_accept_step", "callback_reject_step")


class Packing:
    """Several tensors laid end to end."""

    def __init__(self, parts: Sequence[Tensor]) -> None:
        self._shapes = [part.shape for part in parts]
        self._sizes = [part.numel() for part in parts]

    def pack(self, parts: Sequence[Tensor]) -> Tensor:
        packed: Tensor = torch.cat([part.reshape(-1) for part in parts])
        return packed

    def unpack(self, packed: Tensor) -> tuple[Tensor, ...]:
        pieces = zip(packed.split(self._sizes, -1), self._shapes, strict=True)
        return tuple(piece.reshape((*packed.shape[:-1], *shape)) for piece, shape in pieces)


def largest_norm(parts: Sequence[Tensor]) -> Tensor:
    """A small part of the state is held to the tolerance as firmly as a large one."""
    largest: Tensor = torch.stack([root_mean_square(part) for part in parts if part.numel()]).max()
    return largest


class Problem:
    def __init__(self, func: Callable[..., Any], y0: Any, t: Tensor) -> None:
        parts = [y0] if torch.is_tensor(y0) else y0
        if not isinstance(parts, (tuple, list)) or not all(map(torch.is_tensor, parts)):
            raise TypeError("y0 must be either a torch.Tensor or a tuple of them")
        if not torch.is_tensor(t) or t.ndim != 1 or not len(t):
            raise TypeError("t must be a one-dimensional torch.Tensor")
        for name, tensor in (("t", t), *(("y0", part) for part in parts)):
            if not (tensor.is_floating_point() or tensor.is_complex()):
                raise TypeError(f"`{name}` must be a floating point Tensor but is a {tensor.dtype}")
        self.times: list[float] = t.tolist()
        gaps = [later - earlier for earlier, later in pairwise(self.times)]
        if not (all(gap > 0 for gap in gaps) or all(gap < 0 for gap in gaps)):
            raise ValueError("t must be strictly increasing or decreasing")
        for name in _CALLBACKS:
            if hasattr(func, name) or hasattr(func, f"{name}_adjoint"):
                warnings.warn(f"this torchdiffeq never calls `{name}`", stacklevel=3)
        self._func, self._parts = func, parts
        self._packing = None if torch.is_tensor(y0) else Packing(parts)
        self.y0 = self.pack(y0)
        self._clock_dtype = self.y0.real.dtype if self.y0.is_complex() else self.y0.dtype

    def pack(self, state: Any) -> Tensor:
        packed: Tensor = self._packing.pack(state) if self._packing else state
        return packed

    def unpack(self, state: Tensor) -> Any:
        return self._packing.unpack(state) if self._packing else state

    def clock(self, t: float) -> Tensor:
        clock: Tensor = torch.full((), t, dtype=self._clock_dtype, device=self.y0.device)
        return clock

    def derivative(self, t: float, y: Tensor) -> Tensor:
        return self.slope(self.clock(t), y)

    def slope(self, clock: Tensor, y: Tensor) -> Tensor:
        slope = self.pack(self._func(clock, self.unpack(y)))
        if slope.dtype != y.dtype and slope.is_complex() == y.is_complex():
            slope = slope.to(y.dtype)
        if slope.shape != y.shape:
            if torch.broadcast_shapes(slope.shape, y.shape) != y.shape:
                raise ValueError(f"func returned shape {slope.shape}, but y0 has shape {y.shape}")
            slope = slope.expand(y.shape)
        return slope

    def solver(
        self, method: str | None, rtol: Any, atol: Any, options: Mapping[str, Any] | None
    ) -> Solver:
        options = dict(options or {})
        norm = options.get("norm") or (largest_norm if self._packing else root_mean_square)
        options["norm"] = lambda values: norm(self.unpack(values))
        return Solver(find_method(method), self._spread(rtol), self._spread(atol), options)

    def _spread(self, tolerance: Any) -> Any:
        """A tuple has one tolerance for each part of the state."""
        if not isinstance(tolerance, (tuple, list)):
            return tolerance
        if self._packing is None:
            return torch.tensor(tolerance, dtype=self._clock_dtype, device=self.y0.device)
        pairs = zip(self._parts, tolerance, strict=True)
        return self.pack([torch.zeros_like(part) + value for part, value in pairs])
