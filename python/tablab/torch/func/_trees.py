"""Nests of tuples, lists and dicts, which the function transforms take and return."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any


def tree_map(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return type(tree)({key: tree_map(function, value) for key, value in tree.items()})
    if not isinstance(tree, list | tuple):
        return function(tree)
    items = [tree_map(function, item) for item in tree]
    return type(tree)._make(items) if hasattr(tree, "_make") else type(tree)(items)


def leaves_of(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    tree_map(leaves.append, tree)
    return leaves


def rebuild(template: Any, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)
    return tree_map(lambda _: next(remaining), template)


def spread_over(prefix: Any, tree: Any, what: str) -> list[Any]:
    """One value for each leaf of the tree, from a nest that may stop short of the leaves."""
    if not isinstance(prefix, dict | list | tuple):
        return [prefix] * len(leaves_of(tree))
    if isinstance(prefix, dict) and isinstance(tree, dict) and prefix.keys() == tree.keys():
        pairs = [(prefix[key], value) for key, value in tree.items()]
    elif isinstance(prefix, list | tuple) and isinstance(tree, list | tuple):
        pairs = list(zip(prefix, tree, strict=False)) if len(prefix) == len(tree) else []
    else:
        pairs = []
    if len(pairs) != len(prefix):
        raise ValueError(f"{what} is not compatible with the structure it describes")
    return [leaf for part, branch in pairs for leaf in spread_over(part, branch, what)]
