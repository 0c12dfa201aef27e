"""vmap, as a loop over the batch. On the GPU the loop only records work, and never waits."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import tablab.torch as torch
from tablab.torch._graph import mode
from tablab.torch._replay import RandomState
from tablab.torch._tensor import Tensor
from tablab.torch.utils._pytree import arranged_like, spread_over, tree_leaves


def _batch_size(leaves: list[Any], dims: list[int | None]) -> int:
    sizes = set()
    for leaf, dim in zip(leaves, dims, strict=True):
        if dim is None:
            continue
        if not isinstance(leaf, Tensor):
            raise ValueError(f"vmap: got in_dim={dim} for an input of type {type(leaf)}; use None")
        if not -leaf.ndim <= dim < leaf.ndim:
            raise ValueError(f"vmap: got in_dim={dim} for a Tensor of dimensionality {leaf.ndim}")
        sizes.add(leaf.shape[dim])
    if len(sizes) != 1:
        raise ValueError(
            "vmap: Expected at least one Tensor to map over, and all to have the same size in the "
            f"mapped dimension, but got sizes {sorted(sizes)}"
        )
    return int(sizes.pop())


def _slices(leaf: Any, dim: int | None, size: int) -> Any:
    if dim is None:
        return [leaf] * max(size, 1)
    # An empty batch still needs one call, to learn the shapes of the results.
    return [leaf.select(dim, index) for index in range(size)] or [leaf.sum(dim, dtype=leaf.dtype)]


def _stacked(column: tuple[Any, ...], dim: int | None, size: int) -> Any:
    if dim is None:
        return column[0]
    if not isinstance(column[0], Tensor):
        raise ValueError(f"vmap: the function must only return Tensors, got {type(column[0])}")
    return torch.stack(column, dim).narrow(dim, 0, size)


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    if randomness not in ("error", "different", "same"):
        raise RuntimeError("Only allowed values for randomness are error, different or same")

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, dims = tree_leaves(args), spread_over(in_dims, args, "vmap: in_dims")
        size = _batch_size(leaves, dims)
        columns = [_slices(leaf, dim, size) for leaf, dim in zip(leaves, dims, strict=True)]
        start, results, was_retaining = RandomState(), [], mode.retaining
        try:
            for number, row in enumerate(zip(*columns, strict=True), 1):
                if randomness == "same":
                    start.restore()
                mode.retaining = was_retaining or number < size
                results.append(func(*arranged_like(args, row), **kwargs))
        finally:
            mode.retaining = was_retaining
        if randomness == "error" and not start.is_current():
            raise RuntimeError(
                "vmap: called random operation while in randomness error mode. Please either use "
                "the 'same' or 'different' randomness flags on vmap or perform the randomness "
                "operation out of vmap"
            )
        is_single = isinstance(results[0], Tensor) and isinstance(out_dims, tuple)
        targets = spread_over(
            out_dims, (results[0],) if is_single else results[0], "vmap: out_dims"
        )
        outputs = zip(zip(*map(tree_leaves, results), strict=True), targets, strict=True)
        return arranged_like(results[0], [_stacked(column, dim, size) for column, dim in outputs])

    return mapped
