"""Recognises tensors among the arguments, without importing torch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

# A list that is longer than this is data, and is not searched.
_LONGEST_LIST = 256


def is_tensor(value: object) -> bool:
    return hasattr(type(value), "requires_grad_") and hasattr(type(value), "detach")


def holds_tensor(value: object) -> bool:
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST:
        return any(type(item) is not float and holds_tensor(item) for item in value)
    return is_tensor(value)


def any_in(options: Mapping[str, Any], names: Iterable[str] = ("y0", "params", "sweep")) -> bool:
    for name in names:
        value = options.get(name)
        if value is not None and any(
            map(holds_tensor, [value] if name == "y0" else value.values())
        ):
            return True
    return False


def as_numbers(value: Any) -> Any:
    if not holds_tensor(value):
        return value
    if not is_tensor(value):
        return [as_numbers(item) for item in value]
    is_half = value.is_floating_point() and value.element_size() < 4
    return (value.detach().float() if is_half else value.detach()).cpu().numpy()
