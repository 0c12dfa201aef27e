"""How far two right ways to compute a graph may differ, if one of them rounds to float32."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from tablab.sim._trace.evaluate import operation
from tablab.sim._trace.node import MOVES, Array, Node, in_order
from tablab.sim._trace.rounding import EPSILON, leaf_value

_ROUNDING = 16 * EPSILON


def uncertainty(output: Node, constants: Sequence[Any], inputs: Mapping[str, Array]) -> Array:
    """It takes in the whole jump of a comparison or a rounding that could go either way."""
    values: dict[Node, Array] = {}
    slacks: dict[Node, Array] = {}
    for node in in_order([output]):
        args, given = [values[arg] for arg in node.args], [slacks[arg] for arg in node.args]
        value = operation(node)(*args) if args else leaf_value(node, constants, inputs)
        slack = _passed_on(node, value, args, given) if args else np.zeros(value.shape)
        if node.op in ("time", "state"):
            # A run often starts on a switch, at zero or at another whole number.
            slack += _ROUNDING * (value == np.rint(value)) * abs(value).max(-1, keepdims=True)
        if node.op not in MOVES:
            is_exact = (value == np.rint(value)) & (abs(value) * EPSILON < 1)
            slack = slack + np.where(is_exact, 0, _ROUNDING * abs(value))
        # The model may have written `exp(x) - 1`.
        slack = slack + _ROUNDING * (node.op == "expm1")
        values[node], slacks[node] = value, np.where(np.isnan(slack), np.inf, slack)
    return slacks[output]


def _passed_on(node: Node, value: Array, args: list[Array], slacks: list[Array]) -> Array:
    function = operation(node)
    if node.op == "take":
        return np.where(slacks[1] > 0, np.inf, function(slacks[0], args[1]))
    if node.op == "reduce" and node.detail == "multiply":
        return np.asarray(function(abs(args[0]) + slacks[0]) - abs(value))
    if node.op in MOVES or node.op == "reduce":
        return np.asarray(slacks[0].sum(-2) if node.op == "reduce" else function(*slacks))
    # Between its ends, an operand may also pass through zero, or through the one that it equals.
    inner = args[::-1] if node.op in ("equal", "not_equal") else [np.zeros(())] * len(args)
    corners = [
        (arg, arg - slack, arg + slack, np.clip(point, arg - slack, arg + slack))
        for arg, slack, point in zip(args, slacks, inner, strict=True)
    ]
    return reduce(np.maximum, (abs(function(*corner) - value) for corner in product(*corners)))
