"""The machinery of elementwise ops: promotion, the hot call path, gradients and in-place forms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tablab._engine import dtypes, elementwise
from tablab._engine.array import Array
from tablab._engine.dtypes import FLOATING, DType
from tablab._engine.elementwise import Kind, Runner
from tablab._engine.layout import Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.operations import OPERATIONS
from tablab._engine.replays import replayed
from tablab._engine.simd import chains
from tablab.torch import _mutation
from tablab.torch._dtypes import common_dtype, get_default_dtype, scalar_name
from tablab.torch._graph import Edge, Node, Saved, edge_of, edges_of, mode, needs_of
from tablab.torch._tensor import Tensor, wrap

# Which dtypes an op computes in.
ANY, FLOAT, INTEGRAL, NUMERIC, REAL = "any", "float", "integral", "numeric", "real"
REAL_NUMERIC = "real and numeric"

# A derivative takes the result's gradient `g`, and names what else it needs. Only that is saved.
_OPERAND_NAMES = "abcd"
_RESULT_NAME = "y"
_PLAIN_NUMBERS = (bool, int, float, complex)
_OF_NUMBERS_ALONE = ("add", "add_scaled", "sub", "mul", "div", "floor_divide", "trunc_divide")
# An operand's place, its derivative, and the places of what that needs among the saved values.
_Part = tuple[int, Callable[..., Any], list[int]]


class Pointwise:
    """`derivatives` has one function for each operand, or None where there is no gradient."""

    def __init__(
        self, name: str, domain: str, *derivatives: Callable[..., Any] | None, label: str = ""
    ) -> None:
        self.operation = OPERATIONS[name]
        self.domain = domain
        self.derivatives = derivatives
        self.label = label or f"{name.title().replace('_', '')}Backward0"
        self._rules: dict[tuple[bool, ...], tuple[Callable[..., Any], list[int]]] = {}

    def unary(self, input: Tensor) -> Tensor:
        try:
            array = input._array
        except AttributeError:
            raise TypeError(
                f"{self.operation.name}(): argument 'input' must be Tensor, "
                f"not {type(input).__name__}"
            ) from None
        result = wrap(_runner(self, None, array.layout)(array))
        if input._watched and mode.enabled and self.derivatives:
            edge = input._edge if input._base is None else edge_of(input)
            if edge is not None:
                self._attach(result, (input,), (edge,), (True,))
        return result

    def binary(self, input: Any, other: Any) -> Tensor:
        if not isinstance(input, Tensor):
            return self.call(input, other)
        array = input._array
        if isinstance(other, Tensor):
            second = other._array
            result = wrap(_runner(self, None, array.layout, second.layout)(array, second))
            if (input._watched or other._watched) and mode.enabled and self.derivatives:
                # The commonest op of all, and so it spares itself two calls.
                left = input._edge if input._base is None else edge_of(input)
                right = other._edge if other._base is None else edge_of(other)
                if left is not None or right is not None:
                    needs = left is not None, right is not None
                    self._attach(result, (input, other), (left, right), needs)
        else:
            result = wrap(_runner(self, None, array.layout, other.__class__)(array, other))
            if input._watched and mode.enabled and self.derivatives:
                left = input._edge if input._base is None else edge_of(input)
                if left is not None:
                    self._attach(result, (input, other), (left, None), (True, False))
        return result

    def call(self, *operands: Any) -> Tensor:
        values, kinds = _unpack(operands)
        result = wrap(_runner(self, None, *kinds)(*values))
        if mode.enabled:
            self._record(result, operands)
        return result

    def in_place(self, *operands: Any, target: int = 0) -> Tensor:
        """Write the result into one of the operands."""
        written: Tensor = operands[target]
        array = written._array
        is_plain = written._base is None and not (written._unversioned or written._is_lazy)
        if is_plain and not mode.enabled:
            values, kinds = _unpack(operands)
            _runner(self, array.layout, *kinds)(*values, array)
            return written
        tracked = _mutation.begin_write(written, operands)
        if tracked and not self.derivatives:
            # A comparison in place leaves nothing of the old values for a gradient to reach.
            return written.copy_(self.call(*operands))
        sources = self._preserved(operands, written) if tracked else operands
        edges = edges_of(sources) if tracked else []
        values, kinds = _unpack(operands)
        _runner(self, array.layout, *kinds)(*values, array)
        if not is_plain:
            _mutation.end_write(written, array)
        if tracked:
            result = wrap(array)
            self._attach(result, sources, edges, needs_of(edges))
            _mutation.adopt_history(written, result)
        return written

    def _preserved(self, operands: Sequence[Any], written: Tensor) -> list[Any]:
        """The operands, with a copy of any that backward needs and the write would spoil."""
        places = self._rule(needs_of(edges_of(operands)))[1]
        storage = written._stored.storage
        return [
            each.clone()
            if place in places and isinstance(each, Tensor) and each._stored.storage is storage
            else each
            for place, each in enumerate(operands)
        ]

    def _record(self, result: Tensor, operands: Sequence[Any]) -> None:
        if self.derivatives:
            edges = edges_of(operands)
            if any(edges):
                self._attach(result, operands, edges, needs_of(edges))

    def _attach(
        self,
        result: Tensor,
        operands: Sequence[Any],
        edges: Sequence[Edge | None],
        needs: tuple[bool, ...],
    ) -> None:
        array = result._array
        if array.layout.dtype.category < FLOATING:
            return
        rule, places = self._rules.get(needs) or self._rule(needs)
        saved: tuple[Any, ...] = ()
        for place in places:
            if place < 0:
                saved += (Saved(array, 0),)
            else:
                each = operands[place]
                saved += (Saved(each._array, edges[place]) if isinstance(each, Tensor) else each,)
        result._edge = Node(self.label, rule, edges, saved), 0, array.layout
        result._watched = True

    def _rule(self, needs: tuple[bool, ...]) -> tuple[Callable[..., Any], list[int]]:
        """The rule for these operands, and the places of what it needs; -1 is the result."""
        places: list[int] = []
        parts: list[_Part] = []
        for operand, (derivative, needed) in enumerate(zip(self.derivatives, needs, strict=False)):
            if derivative and needed:
                code = derivative.__code__
                names = code.co_varnames[1 : code.co_argcount]
                wanted = [-1 if x == _RESULT_NAME else _OPERAND_NAMES.index(x) for x in names]
                places += [place for place in wanted if place not in places]
                parts.append((operand, derivative, [places.index(place) for place in wanted]))

        def rule(grad: Tensor, needed: Sequence[bool], *saved: Any) -> list[Tensor | None]:
            is_fused = saved and _can_fuse(grad, saved)
            if saved and grad._layout.dtype.is_complex:
                saved = tuple(
                    x.conj_physical() if isinstance(x, Tensor) else x.conjugate() for x in saved
                )
            results: list[Tensor | None] = [None] * len(needs)
            for operand, derivative, positions in parts:
                if needed[operand]:
                    given = [saved[n] for n in positions]
                    results[operand] = (
                        _fused(derivative, grad, *given) if is_fused else derivative(grad, *given)
                    )
            return results

        vars(rule).update(places=places)
        self._rules[needs] = rule, places
        return rule, places


def _can_fuse(grad: Tensor, saved: Sequence[object]) -> bool:
    """On the CPU, each derivative of plain tensors is one loop."""
    if mode.enabled or mode.transforms or grad.__class__ is not Tensor:
        return False
    layout = grad._array.layout
    if layout.gpu or layout.dtype is not dtypes.float32:
        return False
    return len([each for each in saved if each.__class__ is Tensor]) == len(saved)


def _fused(derivative: Callable[..., Tensor], *given: Tensor) -> Tensor:
    arrays = [each._array for each in given]
    return wrap(_derivative_loop(derivative, *[each.layout for each in arrays])(*arrays))


@memoize
def _derivative_loop(derivative: Callable[..., Tensor], *layouts: Layout) -> Callable[..., Array]:
    return chains.fuse(lambda *arrays: derivative(*map(wrap, arrays))._array, *layouts)


def _unpack(operands: Sequence[Any]) -> tuple[list[Any], list[Kind]]:
    values = []
    kinds: list[Kind] = []
    for each in operands:
        if isinstance(each, Tensor):
            each = each._array
            kinds.append(each.layout)
        else:
            kinds.append(each.__class__)
        values.append(each)
    return values, kinds


@replayed
def _runner(op: Pointwise, target: Layout | None, *kinds: Kind) -> Runner:
    operation = op.operation
    compute = _compute_dtype(op, [k for n, k in enumerate(kinds) if n not in operation.fixed])
    layouts = [kind for kind in (*kinds, target) if isinstance(kind, Layout)]
    if not layouts:
        if operation.name not in _OF_NUMBERS_ALONE:
            raise TypeError(f"{operation.name}() needs a Tensor among its arguments")
        first = dense((), compute, False)
        rest = _runner(op, None, first, *kinds[1:])
        return lambda number, *others: rest(elementwise.full(first, number), *others)
    on_gpu = any(layout.gpu for layout in layouts)
    # NumPy numbers become Python's, and so does a 0-d CPU tensor beside GPU tensors.
    adapters = [_adapter(kind, on_gpu, operation.fixed.get(n)) for n, kind in enumerate(kinds)]
    engine_kinds = [
        float if adapter is _as_number else _on_gpu(kind) if adapter else kind
        for kind, adapter in zip(kinds, adapters, strict=True)
    ]
    result = operation.result or compute
    if compute.is_half and operation.name in ("mul", "div") and not on_gpu:
        # A 0-d factor is not rounded to a half type first, where it might overflow.
        factor = kinds[1]
        if isinstance(factor, Layout) and not factor.ndim and factor.dtype is not compute:
            compute = dtypes.float32
    if target is None:
        run = elementwise.prepare(operation, engine_kinds, compute, result)
    else:
        _mutation.check_cast(result, target.dtype)
        run = elementwise.prepare_in_place(
            operation, engine_kinds, compute, target, check_sharing=_mutation.refuse_partial_overlap
        )
    if not any(adapters):
        return run
    return lambda *values: run(
        *[adapt(each) if adapt else each for adapt, each in zip(adapters, values, strict=False)],
        *values[len(adapters) :],
    )


def _adapter(kind: Kind, on_gpu: bool, fixed: DType | None) -> Callable[[Any], Any] | None:
    if not isinstance(kind, Layout):
        return None if kind in _PLAIN_NUMBERS else _as_number
    if on_gpu and not kind.gpu and not kind.ndim:
        return _as_number if fixed is None else lambda array: elementwise.to_device(array, True)
    return None


def _on_gpu(kind: Kind) -> Layout:
    assert isinstance(kind, Layout)
    return elementwise.dense_like(kind, kind.dtype, True)


def _as_number(value: Any) -> Any:
    if isinstance(value, Array):
        return elementwise.values(value).item()
    return value.item() if isinstance(value, np.generic) else value


def _compute_dtype(op: Pointwise, kinds: Sequence[Kind]) -> DType:
    dtype = common_dtype(kinds)
    if op.domain == FLOAT and dtype.category < FLOATING:
        return get_default_dtype()
    if op.domain in (NUMERIC, REAL_NUMERIC) and dtype is dtypes.bool_:
        raise RuntimeError(
            f"{op.operation.name} is not supported for bool tensors. To invert a mask, use `~`."
        )
    if (op.domain == INTEGRAL and dtype.category >= FLOATING) or (
        op.domain in (REAL, REAL_NUMERIC) and dtype.is_complex
    ):
        raise RuntimeError(f"\"{op.operation.name}\" not implemented for '{scalar_name(dtype)}'")
    return dtype
