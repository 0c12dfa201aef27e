"""Modules as pure functions of their parameters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules.batchnorm import _BatchNorm


def _slots(module: Any) -> dict[str, tuple[dict[str, Any], str]]:
    """Where each parameter and buffer is held: its table and its key, by full name."""
    return {
        f"{prefix}.{key}".lstrip("."): (table, key)
        for prefix, owner in module.named_modules(remove_duplicate=False)
        for table in (owner._parameters, owner._buffers)
        for key in table
    }


def _merged(given: Any) -> dict[str, Tensor]:
    parts = [given] if isinstance(given, Mapping) else given
    if not all(isinstance(part, Mapping) for part in parts):
        raise ValueError("functional_call: Expected a dictionary of tensors, or several")
    merged = {name: tensor for part in parts for name, tensor in part.items()}
    if len(merged) != sum(map(len, parts)):
        raise ValueError("functional_call: a name appears in more than one of the dictionaries")
    return merged


def functional_call(
    module: Any,
    parameter_and_buffer_dicts: Any,
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call a module with these tensors in place of its parameters and buffers."""
    with reparametrized(module, parameter_and_buffer_dicts, tie_weights, strict):
        arguments = () if args is None else args if isinstance(args, tuple) else (args,)
        return module(*arguments, **(kwargs or {}))


@contextmanager
def reparametrized(
    module: Any, parameters_and_buffers: Any, tie_weights: bool = False, strict: bool = False
) -> Iterator[None]:
    """Inside, the module holds these tensors in place of its own."""
    given, slots = _merged(parameters_and_buffers), _slots(module)
    originals = {name: table[key] for name, (table, key) in slots.items()}
    held = {name: tensor for name, tensor in originals.items() if tensor is not None}
    if tie_weights:
        by_original: dict[int, Tensor] = {}
        for name in held.keys() & given.keys():
            if by_original.setdefault(id(held[name]), given[name]) is not given[name]:
                raise ValueError(f"functional_call got multiple values for the tied weight {name}")
        given |= {
            name: by_original[id(each)] for name, each in held.items() if id(each) in by_original
        }
    if strict and given.keys() != held.keys():
        raise RuntimeError(
            f"Error(s) in reparametrizing: unexpected key(s) {sorted(given.keys() - held.keys())}, "
            f"missing key(s) {sorted(held.keys() - given.keys())}"
        )
    for name in given.keys() - slots.keys():
        path, _, key = name.rpartition(".")
        attributes = vars(module.get_submodule(path))
        if key in attributes:
            slots[name], originals[name] = (attributes, key), attributes[key]
    try:
        for name in given.keys() & slots.keys():
            table, key = slots[name]
            table[key] = given[name]
        yield
    finally:
        for name in given.keys() & slots.keys():
            table, key = slots[name]
            last, table[key] = table[key], originals[name]
            # The module has assigned it anew, and the caller holds the state.
            is_renewed = last is not given[name] and isinstance(parameters_and_buffers, dict)
            if is_renewed and name in parameters_and_buffers:
                parameters_and_buffers[name] = last


def replace_all_batch_norm_modules_(root: Any) -> Any:
    """Make every batch norm use the statistics of its input, so that it can run under `vmap`."""
    for module in root.modules():
        if isinstance(module, _BatchNorm) and module.track_running_stats:
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root


def stack_module_state(models: Sequence[Any]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like modules, stacked for `vmap`."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError("stack_module_state: Expected models of one class, all in the same mode")

    def stacked(tables: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        return {
            name: torch.stack([table[name].detach() for table in tables]).requires_grad_(
                first.requires_grad
            )
            for name, first in tables[0].items()
        }

    return (
        stacked([dict(model.named_parameters()) for model in models]),
        stacked([dict(model.named_buffers()) for model in models]),
    )
