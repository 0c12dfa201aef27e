"""Nests of tuples, lists, dicts and registered classes, as function transforms take and return."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

PyTree = Any
Context = Any
_IsLeaf = Callable[[PyTree], bool] | None


class NodeDef(NamedTuple):
    flatten_fn: Callable[[Any], tuple[list[Any], Context]]
    unflatten_fn: Callable[[Iterable[Any], Context], Any]


class TreeSpec(NamedTuple):
    """A nest without its leaves. A leaf's type is None."""

    type: type | None
    context: Context
    children_specs: Sequence[TreeSpec]

    @property
    def num_leaves(self) -> int:
        return 1 if self.is_leaf() else sum(child.num_leaves for child in self.children_specs)

    @property
    def num_children(self) -> int:
        return len(self.children_specs)

    def is_leaf(self) -> bool:
        return self.type is None

    def unflatten(self, leaves: Iterable[Any]) -> PyTree:
        return tree_unflatten(leaves, self)

    def flatten_up_to(self, tree: PyTree) -> list[Any]:
        """What `tree` has in the place of each leaf. Dicts are matched by key."""
        if self.is_leaf():
            return [tree]
        return [leaf for spec, part in _paired(self, tree) for leaf in spec.flatten_up_to(part)]


def LeafSpec() -> TreeSpec:
    return TreeSpec(None, None, [])


def _dict_flatten(mapping: Mapping[Any, Any]) -> tuple[list[Any], Context]:
    return list(mapping.values()), list(mapping)


def _dict_flatten_with_keys(mapping: Mapping[Any, Any]) -> tuple[list[tuple[Any, Any]], Context]:
    return list(mapping.items()), list(mapping)


def _dict_unflatten(values: Iterable[Any], context: Context) -> dict[Any, Any]:
    return dict(zip(context, values, strict=True))


SUPPORTED_NODES: dict[type, NodeDef] = {
    # Named tuples and `torch.Size` count as tuples, so the context holds the class.
    tuple: NodeDef(
        lambda items: (list(items), type(items)),
        lambda items, kind: kind._make(items) if hasattr(kind, "_make") else kind(items),
    ),
    list: NodeDef(lambda items: (list(items), None), lambda items, _: list(items)),
    deque: NodeDef(lambda items: (list(items), items.maxlen), deque),
    dict: NodeDef(_dict_flatten, _dict_unflatten),
    OrderedDict: NodeDef(_dict_flatten, lambda *parts: OrderedDict(_dict_unflatten(*parts))),
    defaultdict: NodeDef(
        lambda mapping: (list(mapping.values()), (mapping.default_factory, list(mapping))),
        lambda values, context: defaultdict(context[0], _dict_unflatten(values, context[1])),
    ),
}


def register_pytree_node(
    cls: type,
    flatten_fn: Callable[[Any], tuple[list[Any], Context]],
    unflatten_fn: Callable[[Iterable[Any], Context], Any],
    **for_export: object,
) -> None:
    """Let transforms see into a class. `flatten_fn` gives its parts, and what else rebuilds it."""
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as pytree node.")
    SUPPORTED_NODES[cls] = NodeDef(flatten_fn, unflatten_fn)


def register_dataclass(cls: type, *, serialized_type_name: str | None = None) -> None:
    """Let transforms see into the fields of a dataclass, apart from those that are None."""
    names = [field.name for field in dataclasses.fields(cls) if field.init]
    register_pytree_node(
        cls,
        lambda made: _dict_flatten({n: x for n in names if (x := getattr(made, n)) is not None}),
        lambda *parts: cls(**dict.fromkeys(names) | _dict_unflatten(*parts)),
    )


def _get_node_type(tree: PyTree) -> type:
    return tuple if type(tree) not in SUPPORTED_NODES and isinstance(tree, tuple) else type(tree)


def _paired(spec: TreeSpec, tree: PyTree) -> Iterable[tuple[TreeSpec, PyTree]]:
    """Each child of `spec`, with that of `tree`. Kinds of dict may mix, and tuples with lists."""
    kind, parts = _get_node_type(tree), None
    if spec.type in (dict, OrderedDict, defaultdict):
        keys = spec.context[1] if spec.type is defaultdict else spec.context
        if isinstance(tree, dict) and tree.keys() == set(keys):
            parts = [tree[key] for key in keys]
    elif {kind, spec.type} <= {tuple, list}:
        parts = list(tree)
    elif kind is spec.type:
        parts, context = SUPPORTED_NODES[kind].flatten_fn(tree)
        parts = parts if context == spec.context else None
    if parts is None or len(parts) != spec.num_children:
        raise ValueError(
            f"a {type(tree).__name__} does not have the structure of the "
            f"{getattr(spec.type, '__name__', '')} of {spec.num_children} that it goes with"
        )
    return zip(spec.children_specs, parts, strict=True)


def tree_flatten(tree: PyTree, is_leaf: _IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """The leaves of a nest, and its structure."""
    leaves: list[Any] = []
    return leaves, _take_leaves(tree, leaves, is_leaf)


def _take_leaves(tree: PyTree, leaves: list[Any], is_leaf: _IsLeaf) -> TreeSpec:
    kind = _get_node_type(tree)
    if kind not in SUPPORTED_NODES or (is_leaf and is_leaf(tree)):
        leaves.append(tree)
        return LeafSpec()
    children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
    return TreeSpec(kind, context, [_take_leaves(child, leaves, is_leaf) for child in children])


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> PyTree:
    """The nest of this structure that has these leaves."""
    if len(leaves := list(leaves)) != treespec.num_leaves:
        raise ValueError(f"got {len(leaves)} leaves for a structure of {treespec.num_leaves}")
    return _build(iter(leaves), treespec)


def _build(leaves: Iterator[Any], spec: TreeSpec) -> PyTree:
    if spec.type is None:
        return next(leaves)
    children = [_build(leaves, child) for child in spec.children_specs]
    return SUPPORTED_NODES[spec.type].unflatten_fn(children, spec.context)


def tree_leaves(tree: PyTree, is_leaf: _IsLeaf = None) -> list[Any]:
    """The leaves of a nest, from left to right."""
    return tree_flatten(tree, is_leaf)[0]


def tree_structure(tree: PyTree, is_leaf: _IsLeaf = None) -> TreeSpec:
    """A nest without its leaves."""
    return tree_flatten(tree, is_leaf)[1]


def tree_map(
    func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: _IsLeaf = None
) -> PyTree:
    """The nest of `func`'s results for each leaf, with what the other nests have in its place."""
    leaves, spec = tree_flatten(tree, is_leaf)
    return _build(iter([*map(func, leaves, *map(spec.flatten_up_to, rests))]), spec)


def tree_map_only(
    kind: Any, func: Callable[[Any], Any], tree: PyTree, is_leaf: _IsLeaf = None
) -> PyTree:
    """As `tree_map`, for the leaves of a type or those that pass a test."""
    is_test = callable(kind) and not isinstance(kind, type)
    test = kind if is_test else lambda leaf: isinstance(leaf, kind)
    return tree_map(lambda leaf: func(leaf) if test(leaf) else leaf, tree, is_leaf=is_leaf)


def arranged_like(template: PyTree, leaves: Iterable[Any]) -> PyTree:
    return _build(iter(leaves), tree_structure(template))


def spread_over(prefix: PyTree, spec: TreeSpec, what: str) -> list[Any]:
    """One value for each leaf of a structure, from a nest that may stop short of the leaves."""
    if _get_node_type(prefix) not in SUPPORTED_NODES:
        return [prefix] * spec.num_leaves
    try:
        pairs = _paired(spec, prefix)
    except ValueError:
        raise ValueError(f"{what} is not compatible with the structure it describes") from None
    return [leaf for child, part in pairs for leaf in spread_over(part, child, what)]
