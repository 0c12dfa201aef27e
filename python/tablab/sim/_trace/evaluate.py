"""Evaluates a graph with NumPy in float64. Every value has one more, last axis: the members."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tablab.sim._trace.node import Array, Node, in_order, literal_value

Operation = Callable[..., Array]

PREDICATES = frozenset(
    {"less", "less_equal", "equal", "not_equal", "isnan", "isinf", "isfinite"}
    | {"logical_and", "logical_or", "logical_xor", "logical_not"}
)

_SPECIAL: dict[str, Operation] = {
    "where": np.where,
    "scale": lambda a, b: np.where(a == 0, 0.0, a * b),
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
    "erfc": np.vectorize(math.erfc, otypes=[np.float64]),
    "expit": lambda x: np.exp(-np.logaddexp(0, -x)),
}


class Evaluator:
    """Computes `outputs`. What depends on the constants alone is computed once."""

    def __init__(self, outputs: Sequence[Node], constants: Sequence[Any]) -> None:
        nodes = in_order(outputs)
        place = {node: i for i, node in enumerate(nodes)}
        self._outputs = [place[node] for node in outputs]
        self._fixed: list[Any] = [None] * len(nodes)
        self._inputs: list[tuple[int, Node]] = []
        self._steps: list[tuple[int, Operation, list[int]]] = []
        for i, node in enumerate(nodes):
            if node.op == "constant":
                self._fixed[i] = np.asarray(constants[node.detail], np.float64)[..., None]
            elif node.op == "literal":
                self._fixed[i] = literal_value(node)[..., None]
            elif not node.args:
                self._inputs.append((i, node))
            else:
                args = [place[arg] for arg in node.args]
                function = operation(node)
                if all(self._fixed[arg] is not None for arg in args):
                    self._fixed[i] = function(*[self._fixed[arg] for arg in args])
                else:
                    self._steps.append((i, function, args))

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        """`inputs` has an array for each kind of leaf, with the leaf's own axes flattened."""
        values = self._fixed.copy()
        for i, node in self._inputs:
            values[i] = input_value(node, inputs)
        for i, function, args in self._steps:
            values[i] = function(*[values[arg] for arg in args])
        return [values[i] for i in self._outputs]


def input_value(node: Node, inputs: Mapping[str, Array]) -> Array:
    value = inputs[node.op]
    if node.op in ("swept", "hits"):
        value = value[node.detail : node.detail + node.size]
    return value.reshape((*node.shape, value.shape[-1]))


def operation(node: Node) -> Operation:
    if node.op in _STRUCTURAL:
        return _STRUCTURAL[node.op](node)
    function: Operation = _SPECIAL.get(node.op) or getattr(np, node.op)
    if node.op in PREDICATES:
        return lambda *args: function(*args).astype(np.float64)
    return function


def _run(start: int, step: int, count: int) -> slice:
    stop = start + step * count
    return slice(start, stop if stop >= 0 else None, step) if count else slice(0, 0)


def _view(node: Node) -> Operation:
    shape = node.shape
    key = tuple(
        start if axis < 0 else _run(start, step, shape[axis]) for start, step, axis in node.detail
    )
    axes = [axis for _, _, axis in node.detail if axis >= 0]
    if axes == list(range(len(shape))):
        return lambda x: x[key]
    order = [*sorted(range(len(axes)), key=axes.__getitem__), len(axes)]
    spread = tuple(slice(None) if axis in axes else None for axis in range(len(shape)))
    return lambda x: np.broadcast_to(x[key].transpose(order)[spread], (*shape, x.shape[-1]))


def _update(node: Node) -> Operation:
    region = tuple(
        _run(start, step, count)
        for (start, step), count in zip(node.detail, node.args[1].shape, strict=True)
    )

    def update(base: Array, value: Array) -> Array:
        result = np.empty((*node.shape, max(base.shape[-1], value.shape[-1])))
        result[...] = base
        result[region] = value
        return result

    return update


def _concat(node: Node) -> Operation:
    def concat(*parts: Array) -> Array:
        members = max([part.shape[-1] for part in parts])
        full = [part if part.shape[-1] == members else part.repeat(members, -1) for part in parts]
        return np.concatenate(full, node.detail)

    return concat


def _take(node: Node) -> Operation:
    def take(source: Array, positions: Array) -> Array:
        members = np.arange(source.shape[-1])
        result: Array = source[positions.astype(np.intp), members]
        return result

    return take


_STRUCTURAL: dict[str, Callable[[Node], Operation]] = {
    "view": _view,
    "update": _update,
    "concat": _concat,
    "take": _take,
    "python": lambda node: node.detail,
    "reshape": lambda node: lambda x: x.reshape((*node.shape, x.shape[-1])),
    "roll": lambda node: lambda x: np.roll(x, node.detail[1], node.detail[0]),
    "reduce": lambda node: lambda x: getattr(np, node.detail).reduce(x, -2),
}
