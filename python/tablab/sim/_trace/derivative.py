"""Forward-mode differentiation of a graph, for Jacobians and the slopes of event functions."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from tablab._algorithms.slopes import chain_rules
from tablab.sim._trace import build
from tablab.sim._trace.array import Traced, apply, traced, with_literals
from tablab.sim._trace.evaluate import PREDICATES
from tablab.sim._trace.node import MOVES, Node, in_order, literal, literal_value

_ZERO, _ONE, _MINUS_ONE = (Traced(literal(value)) for value in (0, 1, -1))
FLAT = PREDICATES | {"floor", "ceil", "rint", "trunc", "sign", "floor_divide"}
# Finite values give these finite slopes, so a rate of zero needs no test to stay zero.
_TAME = MOVES | {"add", "subtract", "multiply", "negative", "positive", "sin", "cos", "tanh"}


def _power(result: Traced, base: Traced, exponent: Traced) -> tuple[Any, Any]:
    is_literal = exponent.node.op == "literal"
    lower = Traced(literal(literal_value(exponent.node) - 1)) if is_literal else exponent - _ONE
    return apply("scale", exponent, base**lower), apply("scale", result, apply("log", base))


class _Unit(Traced):
    """A rate of one, which leaves no product in the graph."""

    def __mul__(self, other: object) -> Traced:
        return traced(other)


def _function(name: str) -> Callable[[Traced], Traced]:
    return (lambda x: _ONE / apply("sqrt", x)) if name == "rsqrt" else partial(apply, name)


def _by_rule(rule: Callable[..., Traced], result: Traced, x: Traced) -> tuple[Traced]:
    given = result if "y" in rule.__code__.co_varnames else x
    return (with_literals(partial(rule, _Unit(_ONE.node)), given),)


# The partial derivative by each argument, from the result and the arguments.
_PARTIALS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda r, a, b: (_ONE, _ONE),
    "subtract": lambda r, a, b: (_ONE, _MINUS_ONE),
    "multiply": lambda r, a, b: (b, a),
    "scale": lambda r, a, b: (b, a),
    "divide": lambda r, a, b: (_ONE / b, -r / b),
    "remainder": lambda r, a, b: (_ONE, -(a // b)),
    "fmod": lambda r, a, b: (_ONE, -apply("trunc", a / b)),
    "power": _power,
    "negative": lambda r, x: (_MINUS_ONE,),
    "positive": lambda r, x: (_ONE,),
    "absolute": lambda r, x: (apply("sign", x),),
    "copysign": lambda r, a, b: (apply("sign", a) * apply("sign", r), _ZERO),
    "maximum": lambda r, a, b: (a >= b, a < b),
    "minimum": lambda r, a, b: (a <= b, a > b),
    "hypot": lambda r, a, b: (a / r, b / r),
    "arctan2": lambda r, a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
    **{
        "expit" if name == "sigmoid" else re.sub("^a", "arc", name): partial(_by_rule, rule)
        for name, rule in chain_rules(_function).items()
    },
}


def differentiate(output: Node, rate_of: Callable[[Node], Node | None]) -> Node:
    """The rate at which `output` changes, given that of each leaf which does."""
    tangents: dict[Node, Node] = {}
    tame: set[Node] = set()
    for node in in_order([output]):
        if not node.args or (node.op in _TAME and tame.issuperset(node.args)):
            tame.add(node)
        if not node.args:
            if (rate := rate_of(node)) is not None:
                tangents[node] = rate
        elif node.op not in FLAT and any(arg in tangents for arg in node.args):
            given = [tangents.get(arg) for arg in node.args]
            tangents[node] = _tangent(node, given, "multiply" if node in tame else "scale")
    return tangents.get(output) or _zeros(output)


def rounding_bound(output: Node) -> Node:
    """To first order, the most that it is off by, in units of one rounding's relative error."""
    bounds: dict[Node, Node] = {}
    for node in in_order([output]):
        given, size = [bounds.get(arg) for arg in node.args], abs(Traced(node))
        if node.op in FLAT or node.op in ("literal", "noise") or (given and not any(given)):
            continue
        if node.op in MOVES or node.op == "where":
            bounds[node] = _tangent(node, given, "scale")
        elif node.op == "reduce":
            assert given[0] is not None
            bounds[node] = (abs(Traced(_reduced(node, Traced(given[0])))) + size).node
        else:
            slopes = _PARTIALS[node.op](Traced(node), *map(Traced, node.args)) if given else ()
            for bound, slope in zip(given, slopes, strict=True):
                is_unit = slope is _ONE or slope is _MINUS_ONE
                if bound:
                    size = size + Traced(_scaled(bound, _ONE if is_unit else abs(slope), "scale"))
            bounds[node] = size.node
    return bounds.get(output) or _zeros(output)


def _zeros(like: Node) -> Node:
    return build.broadcast(_ZERO.node, like.shape)


def _tangent(node: Node, given: list[Node | None], times: str) -> Node:
    if node.op in MOVES:
        moved = [tangent or _zeros(arg) for arg, tangent in zip(node.args, given, strict=True)]
        args = (moved[0], node.args[1]) if node.op == "take" else tuple(moved)
        return Node(node.op, args, node.shape, node.detail)
    if node.op == "reduce":
        assert given[0] is not None
        return _reduced(node, Traced(given[0]))
    if node.op == "where":  # the arm not taken may be NaN
        arms = [tangent or _zeros(node) for tangent in given[1:]]
        return build.broadcast(build.elementwise("where", node.args[0], *arms), node.shape)
    partials = _PARTIALS[node.op](Traced(node), *map(Traced, node.args))
    terms = [_scaled(rate, by, times) for rate, by in zip(given, partials, strict=True) if rate]
    total = terms[0] if len(terms) == 1 else build.elementwise("add", *terms)
    return build.broadcast(total, node.shape)


def _scaled(tangent: Node, slope: Traced, times: str) -> Node:
    if slope is _MINUS_ONE:
        return build.elementwise("negative", tangent)
    return tangent if slope is _ONE else build.elementwise(times, tangent, slope.node)


def _reduced(node: Node, tangent: Traced) -> Node:
    source = Traced(node.args[0])
    if node.detail == "multiply":
        # Row i leaves factor i out, so that a zero factor needs no division.
        positions = Traced(literal(range(source.shape[-1])))
        others = apply("where", positions[:, None] == positions, _ONE, source[..., None, :])
        tangent = tangent * others.prod(-1)
    elif node.detail != "add":
        chosen = source == Traced(node)[..., None]
        tangent = apply("scale", chosen, tangent) / chosen.sum(-1, keepdims=True)
    return build.reduce("add", tangent.node, -1, False)
