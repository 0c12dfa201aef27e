"""Nests of tuples, lists, dicts and registered classes, as function transforms take and return."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

_Flatten = Callable[[Any], tuple[list[Any], Any]]
_Unflatten = Callable[[Iterable[Any], Any], Any]
_registered: dict[type, tuple[_Flatten, _Unflatten]] = {}
Context = Any


def register_pytree_node(
    cls: type, flatten_fn: _Flatten, unflatten_fn: _Unflatten, **for_export: Any
) -> None:
    if cls in _registered:
        raise ValueError(f"{cls} is already registered as pytree node.")
    _registered[cls] = flatten_fn, unflatten_fn


def _dict_flatten_with_keys(mapping: dict[Any, Any]) -> tuple[list[tuple[Any, Any]], Context]:
    return list(mapping.items()), list(mapping)


def tree_map(func: Callable[[Any], Any], tree: Any) -> Any:
    if type(tree) in _registered:
        flatten, unflatten = _registered[type(tree)]
        children, context = flatten(tree)
        return unflatten([tree_map(func, child) for child in children], context)
    if isinstance(tree, dict):
        return type(tree)({key: tree_map(func, value) for key, value in tree.items()})
    if not isinstance(tree, list | tuple):
        return func(tree)
    items = [tree_map(func, item) for item in tree]
    return type(tree)._make(items) if hasattr(tree, "_make") else type(tree)(items)


def tree_map_only(kind: Any, func: Callable[[Any], Any], tree: Any) -> Any:
    return tree_map(lambda leaf: func(leaf) if isinstance(leaf, kind) else leaf, tree)


def tree_leaves(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    tree_map(leaves.append, tree)
    return leaves


def tree_flatten(tree: Any) -> tuple[list[Any], Any]:
    """The leaves, and for their arrangement the same nest of zeros."""
    return tree_leaves(tree), tree_map(lambda _: 0, tree)


def tree_unflatten(leaves: Iterable[Any], treespec: Any) -> Any:
    remaining = iter(leaves)
    return tree_map(lambda _: next(remaining), treespec)


def spread_over(prefix: Any, tree: Any, what: str) -> list[Any]:
    """One value for each leaf of the tree, from a nest that may stop short of the leaves."""
    if not isinstance(prefix, dict | list | tuple):
        return [prefix] * len(tree_leaves(tree))
    if isinstance(prefix, dict) and isinstance(tree, dict) and prefix.keys() == tree.keys():
        pairs = [(prefix[key], value) for key, value in tree.items()]
    elif isinstance(prefix, list | tuple) and isinstance(tree, list | tuple):
        pairs = list(zip(prefix, tree, strict=False)) if len(prefix) == len(tree) else []
    else:
        pairs = []
    if len(pairs) != len(prefix):
        raise ValueError(f"{what} is not compatible with the structure it describes")
    return [leaf for part, branch in pairs for leaf in spread_over(part, branch, what)]
