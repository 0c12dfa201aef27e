"""Evaluates a graph twice: in float64, and with float32's digits as the GPU would."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence

import numpy as np

from tablab.sim._trace.derivative import FLAT
from tablab.sim._trace.evaluate import input_value, operation
from tablab.sim._trace.node import MOVES, Array, Node, in_order, literal_value

EPSILON = 2.0**-24
SMALLEST = 2.0**-126
_EXACT = MOVES | FLAT | {"where", "negative", "positive", "absolute", "maximum", "minimum"}
# Samples are few, so a value counts as lost somewhat before it leaves float32's range.
_LEAST, _MOST = 2.0**-116, 2.0**118
_GROWS = {"multiply", "scale", "divide", "power", "exp", "expm1"}
_SUMS = MOVES | {"add", "subtract", "negative", "positive", "absolute", "where"}

# A value, and what float32 makes of it. Members are the last axis.
Pair = tuple[Array, Array]


def rounded(values: Array) -> Array:
    """To 24 bits by Veltkamp's split. A cast would also narrow the range."""
    scaled = values * (2.0**29 + 1)
    result: Array = scaled - (scaled - values)
    return result


def inner_products(outputs: Sequence[Node]) -> set[Node]:
    """Those that are more than a term of a result, and so may leave the range while it does not."""
    inner: set[Node] = set()
    for node in reversed(in_order(outputs)):
        is_sum = node.op in _SUMS or (node.op == "reduce" and node.detail == "add")
        inner.update(node.args if node in inner or not is_sum else ())
    return {n for n in inner if n.op in _GROWS or (n.op == "reduce" and n.detail == "multiply")}


class Twins:
    def __init__(self, outputs: Sequence[Node]) -> None:
        self.outputs, nodes = outputs, in_order(outputs)
        self.products = inner_products(outputs)
        last_use = {arg: node for node in nodes for arg in node.args if arg not in outputs}
        self._steps = [
            (node, node.args and operation(node), {a for a in node.args if last_use.get(a) is node})
            for node in nodes
        ]

    def __call__(
        self, constants: Sequence[Array], inputs: Mapping[str, Array], is_wide: bool
    ) -> list[Pair]:
        """As an `Evaluator`. Unless the code `is_wide`, products have float32's range too."""
        pairs = self._each(constants, inputs, () if is_wide else self.products)
        found = {node: pair for node, pair in pairs if node in self.outputs}
        return [found[node] for node in self.outputs]

    def culprit(self, constants: Sequence[Array], inputs: Mapping[str, Array]) -> Node:
        """The operation that magnifies the rounding of its operands most."""
        shares: dict[Node, float] = {}
        for node, (exact, coarse) in self._each(constants, inputs):
            share = np.fmax.reduce(abs(coarse - exact), -1) / np.fmax.reduce(abs(exact), -1)
            shares[node] = min(np.fmax.reduce(share, None, initial=EPSILON), 1.0)
        return max(shares, key=lambda n: shares[n] / max(map(shares.__getitem__, n.args or [n])))

    def _each(
        self, constants: Sequence[Array], inputs: Mapping[str, Array], narrow: Container[Node] = ()
    ) -> Iterator[tuple[Node, Pair]]:
        exact: dict[Node, Array] = {}
        coarse: dict[Node, Array] = {}
        for node, function, spent in self._steps:
            if function:
                value = function(*[exact[arg] for arg in node.args])
                other = function(*[coarse[arg] for arg in node.args])
                if node.op == "reduce" and node.detail == "add":
                    # On its way, a sum is as large as its largest term.
                    largest = np.copysign(abs(coarse[node.args[0]]).max(-2), other)
                    other = rounded(other + largest) - largest
            else:
                value = other = _leaf(node, constants, inputs)
                other = other * (abs(other) >= SMALLEST) if node.op == "swept" else other
            exact[node], coarse[node] = value, other if node.op in _EXACT else rounded(other)
            if node in narrow:
                size = abs(other)
                coarse[node] = np.where(
                    size > _MOST, other * np.inf, coarse[node] * (size > _LEAST)
                )
            yield node, (value, coarse[node])
            for arg in spent:
                del exact[arg], coarse[arg]


def _leaf(node: Node, constants: Sequence[Array], inputs: Mapping[str, Array]) -> Array:
    if node.op in ("constant", "known"):
        return np.asarray(node.detail if node.op == "known" else constants[node.detail])[..., None]
    if node.op == "literal":
        return literal_value(node)[..., None]
    return input_value(node, inputs)
