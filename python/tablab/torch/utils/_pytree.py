"""Nests of tuples, lists, dicts and registered classes, as function transforms take and return."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

PyTree = Any
Context = Any


class NodeDef(NamedTuple):
    flatten_fn: Callable[[Any], tuple[list[Any], Context]]
    unflatten_fn: Callable[[Iterable[Any], Context], Any]


class TreeSpec(NamedTuple):
    """A nest without its leaves. A leaf's type is None."""

    type: type | None
    context: Context
    children_specs: Sequence[TreeSpec]


def LeafSpec() -> TreeSpec:
    return TreeSpec(None, None, [])


def _dict_flatten(mapping: dict[Any, Any]) -> tuple[list[Any], Context]:
    return list(mapping.values()), list(mapping)


def _dict_flatten_with_keys(mapping: dict[Any, Any]) -> tuple[list[tuple[Any, Any]], Context]:
    return list(mapping.items()), list(mapping)


def _dict_unflatten(values: Iterable[Any], context: Context) -> dict[Any, Any]:
    return dict(zip(context, values, strict=True))


# Their subclasses are nodes too, so the context holds the class.
_SEQUENCE = NodeDef(
    lambda items: (list(items), type(items)),
    lambda items, kind: kind._make(items) if hasattr(kind, "_make") else kind(items),
)
_MAPPING = NodeDef(
    lambda mapping: (list(mapping.values()), (type(mapping), list(mapping))),
    lambda values, context: context[0](_dict_unflatten(values, context[1])),
)
SUPPORTED_NODES: dict[type, NodeDef] = {tuple: _SEQUENCE, list: _SEQUENCE, dict: _MAPPING}


def register_pytree_node(cls: type, flatten_fn: Any, unflatten_fn: Any, **for_export: Any) -> None:
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as pytree node.")
    SUPPORTED_NODES[cls] = NodeDef(flatten_fn, unflatten_fn)


def _get_node_type(tree: PyTree) -> type:
    if type(tree) in SUPPORTED_NODES or not isinstance(tree, tuple | list | dict):
        return type(tree)
    return dict if isinstance(tree, dict) else tuple


def tree_flatten(tree: PyTree) -> tuple[list[Any], TreeSpec]:
    leaves: list[Any] = []
    return leaves, _take_leaves(tree, leaves)


def _take_leaves(tree: PyTree, leaves: list[Any]) -> TreeSpec:
    kind = _get_node_type(tree)
    if kind not in SUPPORTED_NODES:
        leaves.append(tree)
        return LeafSpec()
    children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
    return TreeSpec(kind, context, [_take_leaves(child, leaves) for child in children])


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> PyTree:
    return _build(iter(leaves), treespec)


def _build(leaves: Iterator[Any], spec: TreeSpec) -> PyTree:
    if spec.type is None:
        return next(leaves)
    children = [_build(leaves, child) for child in spec.children_specs]
    return SUPPORTED_NODES[spec.type].unflatten_fn(children, spec.context)


def tree_leaves(tree: PyTree) -> list[Any]:
    return tree_flatten(tree)[0]


def tree_map(func: Callable[[Any], Any], tree: PyTree) -> PyTree:
    leaves, spec = tree_flatten(tree)
    return tree_unflatten(map(func, leaves), spec)


def tree_map_only(kind: Any, func: Callable[[Any], Any], tree: PyTree) -> PyTree:
    return tree_map(lambda leaf: func(leaf) if isinstance(leaf, kind) else leaf, tree)


def arranged_like(template: PyTree, leaves: Iterable[Any]) -> PyTree:
    return tree_unflatten(leaves, tree_flatten(template)[1])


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
