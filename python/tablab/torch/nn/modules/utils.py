"""Small helpers shared by the layers. Libraries import `_pair` and its kin from here."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import tablab.torch as torch
from tablab.torch.nn.parameter import Parameter


def _ntuple(n: int, name: str = "parse") -> Callable[[Any], tuple[Any, ...]]:
    def repeat(value: Any) -> tuple[Any, ...]:
        return tuple(value) if isinstance(value, Iterable) else (value,) * n

    repeat.__name__ = name
    return repeat


_single = _ntuple(1, "_single")
_pair = _ntuple(2, "_pair")
_triple = _ntuple(3, "_triple")
_quadruple = _ntuple(4, "_quadruple")


def _describe(module: object, *names: str) -> str:
    """`name=value` for each attribute, as `extra_repr` shows them."""
    return ", ".join(f"{name}={getattr(module, name)}" for name in names)


def _new_parameter(shape: Any, device: Any, dtype: Any) -> Parameter:
    return Parameter(torch.empty(shape, device=device, dtype=dtype))


def consume_prefix_in_state_dict_if_present(state_dict: dict[str, Any], prefix: str) -> None:
    """Strip `prefix` (such as "module.") from the keys of a state dict, in place."""
    for table in (state_dict, getattr(state_dict, "_metadata", {})):
        for key in list(table):
            if key.startswith(prefix) or key == prefix.rstrip("."):
                table[key[len(prefix) :]] = table.pop(key)
