"""Gives rates such as v / (exp(v) - 1) their limit where both sides are exactly zero."""

from __future__ import annotations

from tablab.sim._trace import build
from tablab.sim._trace.derivative import differentiate
from tablab.sim._trace.node import MOVES, Node, in_order, literal, rebuilt

_KEEP_ZERO = MOVES | {"multiply", "divide", "negative"}


def with_limits(output: Node) -> Node:
    """By L'Hopital's rule, along a direction in which every state moves."""
    nodes = in_order([output])
    vanishing: set[Node] = set()
    varying: set[Node] = set()
    for node in nodes:
        if node.op == "expm1" or (node.op in _KEEP_ZERO and vanishing.intersection(node.args)):
            vanishing.add(node)
        if node.op in ("time", "state") or varying.intersection(node.args):
            varying.add(node)
    if not vanishing:
        return output
    shape = next((node.shape for node in nodes if node.op == "state"), ())
    direction = {"time": literal(0.375), "state": build.broadcast(literal(1), shape)}

    def mend(old: Node, new: Node) -> Node:
        if old.op != "divide" or old not in vanishing or not varying.issuperset(old.args):
            return new
        are_zero = [build.elementwise("equal", arg, literal(0)) for arg in new.args]
        slopes = [differentiate(arg, lambda leaf: direction.get(leaf.op)) for arg in old.args]
        is_limit = build.elementwise("logical_and", *are_zero)
        sides = zip(slopes, new.args, strict=True)
        return build.elementwise(
            "divide", *(build.elementwise("where", is_limit, *s) for s in sides)
        )

    return rebuilt(output, mend)
