"""Counts the FLOPs of products, convolutions and attention, by PyTorch's formulas."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import NamedTuple, Self

from tablab.torch._observing import Call, observing
from tablab.torch._tables import format_table
from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules import module as _modules
from tablab.torch.nn.modules.module import Module


class _Cost(NamedTuple):
    op: str
    flops: int
    backward_op: str
    backward_flops: int


def _wanted(*factors: Tensor) -> int:
    return sum(each.requires_grad for each in factors)


def _product(result: Tensor, input: Tensor, other: Tensor, *_: object, **__: object) -> _Cost:
    # PyTorch does not count a product with a vector.
    flops = 2 * result.numel() * input.shape[-1] if other.ndim > 1 else 0
    op = "bmm" if other.ndim > 2 else "mm"
    return _Cost(op, flops, op, flops * _wanted(input, other))


def _mm(result: Tensor, input: Tensor, mat2: Tensor, **_: object) -> _Cost:
    return _product(result, input, mat2)


def _addmm(result: Tensor, input: Tensor, mat1: Tensor, mat2: Tensor, **_: object) -> _Cost:
    return _product(result, mat1, mat2)._replace(op="addmm")


def _baddbmm(result: Tensor, input: Tensor, batch1: Tensor, batch2: Tensor, **_: object) -> _Cost:
    return _product(result, batch1, batch2)._replace(op="baddbmm")


def _linear(result: Tensor, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> _Cost:
    return _product(result, input, weight)._replace(op="mm" if bias is None else "addmm")


def _convolution(result: Tensor, input: Tensor, weight: Tensor, *_: object, **__: object) -> _Cost:
    flops = 2 * result.numel() * math.prod(weight.shape[1:])
    return _Cost("convolution", flops, "convolution_backward", flops * _wanted(input, weight))


def _transposed(result: Tensor, input: Tensor, weight: Tensor, *_: object, **__: object) -> _Cost:
    return _convolution(input, input, weight)


def _attention(
    result: Tensor, query: Tensor, key: Tensor, value: Tensor, *_: object, **__: object
) -> _Cost:
    scores = 2 * math.prod(result.shape[:-1]) * key.shape[-2]
    keys, values = scores * query.shape[-1], scores * value.shape[-1]
    op = "_scaled_dot_product_efficient_attention"
    return _Cost(op, keys + values, f"{op}_backward", 3 * keys + 2 * values)


_FORMULAS: dict[str, Callable[..., _Cost]] = {
    "matmul": _product,
    "mm": _mm,
    "bmm": _mm,
    "addmm": _addmm,
    "baddbmm": _baddbmm,
    "linear": _linear,
    "scaled_dot_product_attention": _attention,
    **{f"conv{rank}d": _convolution for rank in (1, 2, 3)},
    **{f"conv_transpose{rank}d": _transposed for rank in (1, 2, 3)},
}


class FlopCounterMode:
    """Counts what runs inside its `with` block, backward passes included, for each module."""

    def __init__(
        self,
        mods: object = None,
        depth: int | None = 2,
        display: bool = True,
        custom_mapping: Mapping[object, object] | None = None,
    ) -> None:
        if custom_mapping:
            raise NotImplementedError("tablab's FlopCounterMode takes no custom_mapping")
        self.depth, self.display = depth, display
        self.flop_counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._names: dict[Module, str] = {}
        self._running = ["Global"]
        self._is_on = self._is_in_counted_op = self._is_in_backward = False
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.flop_counts.clear()
        self._is_on = True
        self._cleanup.enter_context(observing(self._observe))
        self._cleanup.callback(_modules.register_module_forward_pre_hook(self._enter).remove)
        leaving = _modules.register_module_forward_hook(self._leave, always_call=True)
        self._cleanup.callback(leaving.remove)
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_on = False
        self._cleanup.close()
        self._names.clear()
        if self.display:
            print(self.get_table())

    def get_flop_counts(self) -> dict[str, dict[str, int]]:
        """For each module, and for "Global", the FLOPs of each op."""
        return {name: dict(counts) for name, counts in self.flop_counts.items()}

    def get_total_flops(self) -> int:
        return sum(self.flop_counts.get("Global", Counter()).values())

    def get_table(self, depth: int | None = None) -> str:
        depth = self.depth if depth is None else depth
        total, rows = self.get_total_flops() or 1, []
        for name in sorted(self.flop_counts, key=lambda name: (name != "Global", name)):
            counts, indent = self.flop_counts[name], name.count(".") + (name != "Global")
            if depth is None or indent <= depth:
                lines = [(name, counts.total()), *((f" - {op}", n) for op, n in counts.items())]
                rows += [(" " * indent + at, f"{n:,}", f"{n / total:.2%}") for at, n in lines]
        return format_table(("Module", "FLOP", "% Total"), rows)

    def _enter(self, module: Module, inputs: object) -> None:
        if module not in self._names:
            for name, each in module.named_modules(prefix=type(module).__name__):
                self._names.setdefault(each, name)
        self._running.append(self._names[module])

    def _leave(self, module: Module, inputs: object, output: object) -> None:
        self._running.pop()

    def _observe(self, call: Call, run: Callable[[], object]) -> object:
        if call.name in ("backward", "grad") and not self._is_in_backward:
            self._is_in_backward = True
            try:
                return run()
            finally:
                self._is_in_backward = False
        # A gradient rule's own products are counted by the formula of the forward op.
        is_rule = self._is_in_backward and call.caller.startswith("tablab.")
        is_rule &= not call.caller.startswith("tablab.torch.nn.modules")
        if call.name not in _FORMULAS or self._is_in_counted_op or is_rule:
            return run()
        self._is_in_counted_op = True
        try:
            result = run()
        finally:
            self._is_in_counted_op = False
        if isinstance(result, Tensor):
            self._count(result, _FORMULAS[call.name](result, *call.arguments, **call.options))
        return result

    def _count(self, result: Tensor, cost: _Cost) -> None:
        modules = set(self._running)
        self._add(modules, cost.op, cost.flops)
        if result.requires_grad:
            result.register_hook(
                lambda _: self._add(modules, cost.backward_op, cost.backward_flops)
            )

    def _add(self, modules: set[str], op: str, flops: int) -> None:
        if self._is_on and flops:
            for name in modules:
                self.flop_counts[name][f"aten.{op}"] += flops
