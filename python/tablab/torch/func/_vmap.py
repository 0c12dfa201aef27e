"""vmap calls the function once, on tensors that hide their batch dimension."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import tablab.torch as torch
from tablab.torch._batched import Level, levels_of
from tablab.torch._replay import RandomState
from tablab.torch._tensor import Tensor
from tablab.torch.func import _rules  # noqa: F401 - it registers the batching rules
from tablab.torch.func._batching import running, undecided
from tablab.torch.utils._pytree import spread_over, tree_flatten, tree_unflatten


def _batch_size(leaves: list[Any], dims: list[int | None]) -> int:
    sizes = set()
    for leaf, dim in zip(leaves, dims, strict=True):
        if dim is None:
            continue
        if not isinstance(leaf, Tensor):
            raise ValueError(f"vmap: got in_dim={dim} for an input of type {type(leaf)}; use None")
        if not (isinstance(dim, int) and -leaf.ndim <= dim < leaf.ndim):
            raise ValueError(f"vmap: got in_dim={dim} for a Tensor of dimensionality {leaf.ndim}")
        sizes.add(leaf.shape[dim])
    if len(sizes) != 1:
        raise ValueError(
            "vmap: Expected at least one Tensor to map over, and all to have the same size in the "
            f"mapped dimension, but got sizes {sorted(sizes)}"
        )
    return int(sizes.pop())


def _shown(level: Level, result: Any, dim: int | None) -> Any:
    if dim is None:
        if isinstance(result, Tensor) and level in levels_of(result):
            raise ValueError("vmap: can not return a batched tensor when its out_dim is None")
        return result
    if not isinstance(result, Tensor):
        raise ValueError(f"vmap: the function must only return Tensors, got {type(result)}")
    return level.rows(result).movedim(0, dim) if dim else level.rows(result)


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Turn a function of one sample into one of a batch, which lies along `in_dims`.

    `chunk_size` bounds memory, by taking that many samples at a time.
    """
    if randomness not in ("error", "different", "same"):
        raise RuntimeError("Only allowed values for randomness are error, different or same")
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"vmap: chunk_size should be None or greater than 0. (got {chunk_size})")

    def run(call: Callable[[list[Any]], Any], pairs: list[tuple[Any, Any]], size: int) -> Any:
        level = Level(size, randomness)
        with running(level):
            samples = [
                leaf if dim is None else level.wrap(leaf.movedim(dim, 0) if dim else leaf)
                for leaf, dim in pairs
            ]
            Level.opened.append(level)
            undecided.append(level)
            try:
                result = call(samples)
            finally:
                Level.opened.pop()
                undecided.pop()
            leaves, spec = tree_flatten(result)
            is_single = spec.is_leaf() and isinstance(out_dims, tuple) and len(out_dims) == 1
            dims = spread_over(out_dims[0] if is_single else out_dims, spec, "vmap: out_dims")
            return [_shown(level, *pair) for pair in zip(leaves, dims, strict=True)], dims, spec

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, spec = tree_flatten(args)
        dims = spread_over(in_dims, spec, "vmap: in_dims")
        size, pairs = _batch_size(leaves, dims), list(zip(leaves, dims, strict=True))

        def call(samples: list[Any]) -> Any:
            return func(*tree_unflatten(samples, spec), **kwargs)

        if chunk_size is None or size <= chunk_size:
            results, _, structure = run(call, pairs, size)
            return tree_unflatten(results, structure)
        chunks, random_state = [], RandomState()
        for start in range(0, size, chunk_size):
            count = min(chunk_size, size - start)
            parts = [(x if dim is None else x.narrow(dim, start, count), dim) for x, dim in pairs]
            if randomness == "same":
                random_state.restore()
            results, dims, structure = run(call, parts, count)
            chunks.append(results)
        columns = zip(zip(*chunks, strict=True), dims, strict=True)
        joined = [each[0] if dim is None else torch.cat(each, dim) for each, dim in columns]
        return tree_unflatten(joined, structure)

    return mapped
