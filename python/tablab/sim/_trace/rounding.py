"""Evaluates a graph twice: in float64, and with float32's digits as the GPU would."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence

import numpy as np

from tablab.sim._trace.derivative import FLAT
from tablab.sim._trace.evaluate import input_value, operation
from tablab.sim._trace.node import MOVES, Array, Node, in_order, literal_value

EPSILON = 2.0**-24
SMALLEST, _LARGEST = 2.0**-126, 2.0**128
_EXACT = MOVES | FLAT | {"where", "negative", "positive", "absolute", "maximum", "minimum"}
# Samples are few, so a product counts as lost this factor before it leaves float32's range.
_MARGIN = 2.0**10
_GROWS = {"multiply", "scale", "divide", "power", "exp"}
# Even wide code has only float32's range for the results of these.
_NARROW = frozenset(
    {"sin", "tan", "sinh", "cosh", "tanh", "arcsin", "arctan", "arcsinh", "arctanh"}
    | {"expm1", "log1p", "erf", "erfc", "expit", "arctan2"}
)
# And for the arguments of these, whose results would fit.
_SHRINKS = {"log1p", "arcsinh", "arccosh"}
_SUMS = MOVES | {"add", "subtract", "negative", "positive", "absolute", "where"}

# A value, and what float32 makes of it. Members are the last axis.
Pair = tuple[Array, Array]


def rounded(values: Array) -> Array:
    """To 24 bits by Veltkamp's split. A cast would also narrow the range."""
    scaled = values * (2.0**29 + 1)
    result: Array = scaled - (scaled - values)
    return result


def _within_range(values: Array, margin: float = 1.0) -> Array:
    size = abs(values)
    return np.where(size > _LARGEST / margin, values * np.inf, values * (size >= SMALLEST * margin))


def _inner(nodes: Sequence[Node], levels: Node | None) -> set[Node]:
    """Those that are more than a term of a result, and so may leave the range while it does not."""
    inner = {levels} if levels else set()
    for node in reversed(nodes):
        is_sum = node.op in _SUMS or (node.op == "reduce" and node.detail == "add")
        inner.update(node.args if node in inner or not is_sum else ())
    return inner


class Twins:
    """`levels` is the output of the events, whose signs matter however small they are."""

    def __init__(self, outputs: Sequence[Node], levels: Node | None = None) -> None:
        self.outputs, nodes = outputs, in_order(outputs)
        inner = _inner(nodes, levels)
        self.products = {
            n for n in inner if n.op in _GROWS or (n.op == "reduce" and n.detail == "multiply")
        }
        self._narrow = {n for n in nodes if n is levels or (n.op in _NARROW and n in inner)}
        self.may_leave_range = bool(self.products or self._narrow - {levels})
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
                args = [coarse[arg] for arg in node.args]
                other = function(*map(_within_range, args) if node.op in _SHRINKS else args)
                if node.op == "reduce" and node.detail == "add":
                    # On its way, a sum is as large as its largest term.
                    largest = np.copysign(abs(coarse[node.args[0]]).max(-2), other)
                    other = rounded(other + largest) - largest
            else:
                value = other = leaf_value(node, constants, inputs)
                other = other * (abs(other) >= SMALLEST) if node.op == "swept" else other
            exact[node], coarse[node] = value, other if node.op in _EXACT else rounded(other)
            if self.may_leave_range:
                # The split makes NaN of an overflow, by which a division may still be right.
                coarse[node] = np.where(np.isinf(other), other, coarse[node])
            if node in narrow or node in self._narrow:
                coarse[node] = _within_range(coarse[node], _MARGIN if node in narrow else 1.0)
            yield node, (value, coarse[node])
            for arg in spent:
                del exact[arg], coarse[arg]


def leaf_value(node: Node, constants: Sequence[Array], inputs: Mapping[str, Array]) -> Array:
    if node.op in ("constant", "known"):
        return np.asarray(node.detail if node.op == "known" else constants[node.detail])[..., None]
    if node.op == "literal":
        return literal_value(node)[..., None]
    return input_value(node, inputs)
