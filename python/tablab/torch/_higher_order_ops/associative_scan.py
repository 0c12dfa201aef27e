"""A scan by any associative function, in a number of passes that is the logarithm of the length."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tablab.torch as torch
from tablab.torch.utils._pytree import arranged_like, tree_leaves, tree_map


def associative_scan(
    combine_fn: Callable[[Any, Any], Any],
    xs: Any,
    dim: int,
    reverse: bool = False,
    combine_mode: str = "pointwise",
) -> Any:
    combine = combine_fn if combine_mode == "pointwise" else torch.func.vmap(combine_fn)
    leaves = [leaf.movedim(dim, 0) for leaf in tree_leaves(xs)]
    leaves = [leaf.flip(0) for leaf in leaves] if reverse else leaves
    reach = 1
    while reach < len(leaves[0]):
        earlier = arranged_like(xs, [leaf[:-reach] for leaf in leaves])
        later = arranged_like(xs, [leaf[reach:] for leaf in leaves])
        pairs = zip(leaves, tree_leaves(combine(earlier, later)), strict=True)
        leaves = [torch.cat([leaf[:reach], combined]) for leaf, combined in pairs]
        reach *= 2
    leaves = [leaf.flip(0) for leaf in leaves] if reverse else leaves
    return tree_map(lambda leaf: leaf.movedim(0, dim), arranged_like(xs, leaves))
