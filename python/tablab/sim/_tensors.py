"""Recognises tensors among the arguments, without importing torch."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

# A list that is longer than this is data, and is not searched.
_LONGEST_LIST = 256
_NUMBERS = frozenset({int, float})

# Where a tensor was given: ("y0", ""), ("params", name) or ("sweep", name).
Place = tuple[str, str]


@lru_cache(maxsize=64)
def _is_tensor_type(kind: object) -> bool:
    return hasattr(kind, "requires_grad_") and hasattr(kind, "detach")


def is_tensor(value: Any) -> bool:
    return _is_tensor_type(value.__class__)


def holds_tensor(value: Any) -> bool:
    if isinstance(value, (list, tuple)) and len(value) <= _LONGEST_LIST:
        return not _NUMBERS.issuperset(map(type, value)) and any(map(holds_tensor, value))
    return _is_tensor_type(value.__class__)


def found_in(options: Mapping[str, Any]) -> dict[Place, Any]:
    """The tensors, and the lists that hold some."""
    found = {("y0", ""): options["y0"]} if holds_tensor(options["y0"]) else {}
    for kind in ("params", "sweep"):
        for name, value in options[kind].items() if options.get(kind) else ():
            if holds_tensor(value):
                found[kind, name] = value
    return found


def leaf_of(tensor: Any) -> Any:
    """One of those that its gradient reaches, or else itself."""
    node = tensor.grad_fn
    while node is not None and not hasattr(node, "variable"):
        node = next((each for each, _ in node.next_functions if each is not None), None)
    return tensor if node is None or node.variable is None else node.variable


def as_numbers(value: Any) -> Any:
    if not holds_tensor(value):
        return value
    if not is_tensor(value):
        return [as_numbers(item) for item in value]
    is_half = value.is_floating_point() and value.element_size() < 4
    return (value.detach().float() if is_half else value.detach()).cpu().numpy()
