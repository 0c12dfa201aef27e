"""Autograd under vmap: gradient rules that were written for one sample, and batched passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from tablab._engine.layout import Layout
from tablab.torch import _graph
from tablab.torch._batched import Level, hidden_like, levels_of, physical, shown_like
from tablab.torch._graph import HookHandle, Rule, Unbatchable, mode
from tablab.torch._tensor import Tensor
from tablab.torch.autograd import _backward
from tablab.torch.autograd.function import Function
from tablab.torch.func._batching import rule, running, without_rule
from tablab.torch.utils._pytree import (
    arranged_like,
    spread_over,
    tree_flatten,
    tree_leaves,
    tree_map_only,
)


def apply_again(gradient_rule: Rule, arguments: tuple[Any, ...], error: Unbatchable) -> Any:
    """For a rule that failed on batched tensors. Its quick form needs memory, so try the other."""
    if not mode.enabled:
        mode.enabled = True
        try:
            return _detached(gradient_rule(*_detached(arguments)))
        except Unbatchable:
            pass
        finally:
            mode.enabled = False

    def gradients(*own: Any) -> list[Tensor | None]:
        return _as_list(gradient_rule(*own))

    return without_rule(gradients, arguments, {}, error)


def _detached(values: Any) -> Any:
    if isinstance(values, Tensor):
        return values.detach()
    return type(values)(map(_detached, values)) if type(values) in (tuple, list) else values


def _as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, Tensor) else list(value)


class _RuleForRows:
    """Runs a gradient rule for one sample on a whole batch, perhaps after the vmap has ended."""

    def __init__(
        self, level: Level, own: Rule, layouts: list[Layout | None], has_rows: list[bool]
    ) -> None:
        self._level, self._own, self._layouts, self._has_rows = level, own, layouts, has_rows
        self.takes_none = getattr(own, "takes_none", False)
        self.is_users = getattr(own, "is_users", False)
        if hasattr(own, "push"):
            self.push = self._push

    def _samples(self, saved: Sequence[Any]) -> list[Any]:
        pairs = zip(saved, self._has_rows, strict=True)
        return [self._level.hide(each) if has_rows else each for each, has_rows in pairs]

    def __call__(self, grad: Any, needs: Sequence[bool], *saved: Any) -> list[Tensor | None]:
        level = self._level
        with running(level):
            arguments = tree_map_only(Tensor, level.hide, grad), needs, *self._samples(saved)
            try:
                found = self._own(*arguments)
            except Unbatchable as error:
                found = apply_again(self._own, arguments, error)
            return [
                None
                if each is None or layout is None
                else level.rows(_backward.conform(each, layout, "a batched op"))
                for each, layout in zip(_as_list(found), self._layouts, strict=False)
            ]

    def _push(self, tangents: Sequence[Tensor | None], *saved: Any) -> list[Tensor | None]:
        level = self._level
        samples = tree_map_only(Tensor, level.hide, tangents), *self._samples(saved)
        pushed = self._own.push(*samples)  # type: ignore[attr-defined]
        return [None if each is None else level.rows(each) for each in pushed]


@rule(_graph.record)
def _record(
    level: Level, result: Any, name: str, inputs: Sequence[Any], own: Rule, saved: Any = ()
) -> Any:
    needs = [isinstance(each, Tensor) and each.requires_grad for each in inputs]
    if not (mode.enabled and any(needs)):
        return result
    results = [each for each in _as_list(result) if isinstance(each, Tensor)]
    if not all(map(level.has, results)):
        raise Unbatchable(f"vmap: {name} has no batching rule")
    pairs = list(zip(inputs, needs, strict=True))
    rows = [level.rows(each) if needed else None for each, needed in pairs]
    layouts = [each._layout if needed else None for each, needed in pairs]
    kept = [level.unwrap(each) for each in saved]
    for_rows = _RuleForRows(level, own, layouts, [has_rows for _, has_rows in kept])
    whole = tree_map_only(Tensor, level.rows, result)
    _graph.record(whole, name, rows, for_rows, [each for each, _ in kept])
    return result


@rule(_backward.grad)
def _grad(
    level: Level, outputs: Any, inputs: Any, grad_outputs: Any = None, *rest: Any, **options: Any
) -> Any:
    """The pass runs on the plain tensors. Batches that only its seeds have stay hidden."""
    if isinstance(inputs, dict):
        return NotImplemented
    outputs, inputs = _as_list(outputs), _as_list(inputs)
    levels = {each for tensor in (*outputs, *inputs) for each in levels_of(tensor)}
    if not levels or options.get("is_grads_batched"):
        return NotImplemented
    if not all(each.is_differentiated for each in levels):
        raise RuntimeError(
            "autograd.grad cannot differentiate a tensor that is being vmapped over. Use "
            "torch.func.grad or vjp inside vmap."
        )
    given = [None] * len(outputs) if grad_outputs is None else _as_list(grad_outputs)
    seeds = [
        shown_like(_backward.seed_for(output, seed, place), output)
        for place, (output, seed) in enumerate(zip(outputs, given, strict=True))
    ]
    whole = [*map(physical, outputs)], [*map(physical, inputs)]
    found = zip(_backward.grad(*whole, seeds, *rest, **options), inputs, strict=True)
    return tuple(None if each is None else hidden_like(each, input) for each, input in found)


@rule("register_hook")
def _register_hook(level: Level, input: Tensor, hook: Callable[[Tensor], Any]) -> HookHandle:
    def for_rows(grad: Tensor) -> Tensor | None:
        with running(level):
            changed = hook(level.hide(grad))
            return None if changed is None else level.rows(changed)

    return level.rows(input).register_hook(for_rows)


@rule(_backward.backward)
def _backward_pass(level: Level, *arguments: Any, **options: Any) -> None:
    raise RuntimeError("backward() cannot be called inside vmap. Use torch.func.grad or vjp.")


@rule(vars(Function)["apply"].__func__)
def _custom(level: Level, function: Any, *inputs: Any, **options: Any) -> Any:
    """A user's Function may bring its own batching rule."""
    if not hasattr(function, "vmap"):
        return NotImplemented
    pairs = [level.unwrap(each) for each in tree_leaves(inputs)]
    dims = arranged_like(inputs, [0 if has_rows else None for _, has_rows in pairs])
    info = SimpleNamespace(batch_size=level.size, randomness=level.randomness)
    rows = arranged_like(inputs, [each for each, _ in pairs])
    result, out_dims = function.vmap(info, dims, *rows, **options)
    results, spec = tree_flatten(result)
    dims = spread_over(out_dims, spec, "the out_dims of a Function's vmap")
    return spec.unflatten(map(partial(_hidden, level), results, dims))


def _hidden(level: Level, result: Any, dim: int | None) -> Any:
    return result if dim is None else level.wrap(result.movedim(dim, 0))
