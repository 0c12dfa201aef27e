"""Modelica's arrays and their operations. An array is a rule that gives the term at an index."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tablab.sim._modelica import terms
from tablab.sim._modelica.syntax import ModelicaError, unsupported
from tablab.sim._modelica.terms import ONE, ZERO, Constant, Term, Variable, apply, constant
from tablab.sim._trace.node import Array, Shape

Index = Sequence[Constant]

_OPERATORS = {
    **{"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "^": "power"},
    **{"<": "less", "<=": "less_equal", "==": "equal", "<>": "not_equal"},
    **{"and": "logical_and", "or": "logical_or"},
}
_UNARY = {
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "log")},
    **{name: name for name in ("log10", "sqrt", "sign", "floor", "ceil")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{"abs": "absolute", "integer": "floor"},
}
_BINARY = {
    "atan2": "arctan2",
    "min": "minimum",
    "max": "maximum",
    "mod": "remainder",
    "rem": "fmod",
}
REDUCTIONS = {"sum": "add", "product": "multiply", "min": "minimum", "max": "maximum"}


class OutOfRangeError(ModelicaError):
    """An index that may yet turn out to be in an arm of an `if` that is not taken."""


class Value(NamedTuple):
    shape: Shape
    at: Callable[[Index], Term]
    # Its elements, if they are plain numbers.
    numbers: Array | None = None

    @property
    def term(self) -> Term:
        if self.shape:
            raise ModelicaError(f"a scalar is needed, but this has size {list(self.shape)}")
        return self.at(())


def scalar(term: Term) -> Value:
    is_number = isinstance(term, Constant) and not term.axes
    return Value((), lambda _: term, np.asarray(terms.number(term)) if is_number else None)


def table(numbers: Array) -> Value:
    def at(index: Index) -> Term:
        axes = terms.axes_of(index)
        return constant(numbers[tuple(terms.spread(i, axes).astype(int) for i in index)], axes)

    return Value(numbers.shape, at, numbers)


def whole(variable: Variable) -> Value:
    return Value(variable.shape, functools.partial(terms.read, variable))


def shifted(index: Constant, by: float) -> Constant:
    return constant(index.value + by, index.axes)


def elements(value: Value) -> list[Term]:
    if math.prod(value.shape) > terms.MOST_EQUATIONS:
        raise ModelicaError(f"this needs each of {math.prod(value.shape):,} elements on its own")
    return [value.at([*map(constant, index)]) for index in np.ndindex(value.shape)]


def check_shapes(*shapes: Shape) -> None:
    if len(set(shapes)) > 1:
        raise ModelicaError(f"the sizes {' and '.join(str(list(s)) for s in shapes)} differ")


def mapped(op: str, *values: Value) -> Value:
    """Element by element. A scalar goes with any array."""
    shapes = [value.shape for value in values if value.shape]
    check_shapes(*shapes)

    def at(index: Index) -> Term:
        return apply(op, *(value.at(index[: len(value.shape)]) for value in values))

    return Value(shapes[0], at) if shapes else scalar(at(()))


def stack(items: Sequence[Value]) -> Value:
    check_shapes(*(item.shape for item in items))
    if all(item.numbers is not None for item in items):
        return table(np.array([item.numbers for item in items]))
    shape = (len(items), *items[0].shape)
    return Value(shape, lambda index: items[int(terms.uniform(index[0]))].at(index[1:]))


def concatenate(axis: int, items: Sequence[Value]) -> Value:
    if not items or not all(0 <= axis < len(item.shape) for item in items):
        raise ModelicaError(f"these arrays have no dimension {axis + 1} to be joined along")
    check_shapes(*(item.shape[:axis] + item.shape[axis + 1 :] for item in items))
    if len(known := [item.numbers for item in items if item.numbers is not None]) == len(items):
        return table(np.concatenate(known, axis))
    starts = [0, *itertools.accumulate(item.shape[axis] for item in items)]

    def at(index: Index) -> Term:
        places = np.searchsorted(starts, index[axis].value, "right") - 1
        i = int(terms.uniform(constant(np.asarray(places), index[axis].axes)))
        return items[i].at([*index[:axis], shifted(index[axis], -starts[i]), *index[axis + 1 :]])

    return Value((*items[0].shape[:axis], starts[-1], *items[0].shape[axis + 1 :]), at)


def as_matrix(value: Value) -> Value:
    shape = (*value.shape, 1, 1)[: max(2, len(value.shape))]
    numbers = None if value.numbers is None else value.numbers.reshape(shape)
    return Value(shape, lambda index: value.at(index[: len(value.shape)]), numbers)


def reduce(op: str, shape: Shape, at: Callable[[Index], Term]) -> Term:
    parts = [
        functools.reduce(functools.partial(terms.reduction, op), axes, term)
        for axes, term in terms.over(shape, lambda index: [at(index)])
    ]
    if not parts and op not in ("add", "multiply"):
        raise ModelicaError(f"an empty array has no {op}")
    return functools.reduce(functools.partial(apply, op), parts or [ZERO if op == "add" else ONE])


def operate(symbol: str, *values: Value) -> Value:
    if len(values) == 1:
        op = {"-": "negative", "not": "logical_not"}.get(symbol)
        return mapped(op, *values) if op else values[0]
    a, b = values
    if symbol in (">", ">="):
        return operate(symbol.replace(">", "<"), b, a)
    if symbol == "*" and a.shape and b.shape:
        return _product(a, b)
    if (symbol in ("/", "^") and b.shape) or (symbol == "^" and a.shape):
        raise unsupported(f"`{symbol}` on an array (`.{symbol}` goes by elements)")
    if symbol in ("+", "-"):
        check_shapes(a.shape, b.shape)
    return mapped(_OPERATORS[symbol.lstrip(".")], a, b)


def _product(a: Value, b: Value) -> Value:
    if a.shape[-1] != b.shape[0] or max(len(a.shape), len(b.shape)) > 2:
        raise ModelicaError(f"sizes {list(a.shape)} and {list(b.shape)} cannot be multiplied")
    rows = len(a.shape) - 1

    def at(index: Index) -> Term:
        def part(k: Index) -> Term:
            return apply("multiply", a.at([*index[:rows], *k]), b.at([*k, *index[rows:]]))

        return reduce("add", b.shape[:1], part)

    shape = a.shape[:-1] + b.shape[1:]
    return Value(shape, at) if shape else scalar(at(()))


def built_in(name: str, args: Sequence[Value], integer: Callable[[Value], int]) -> Value:
    """`integer` gives the value of an argument that fixes a size."""
    match name, args:
        case _, [x] if name in _UNARY:
            return mapped(_UNARY[name], x)
        case _, [x] if name in REDUCTIONS:
            return scalar(reduce(REDUCTIONS[name], x.shape, x.at))
        case _, [x, y] if name in _BINARY:
            return mapped(_BINARY[name], x, y)
        case "div", [x, y]:
            return mapped("trunc", mapped("divide", x, y))
        case ("noEvent", [x]) | ("smooth", [_, x]) | ("homotopy", [x, _]):
            return x
        case "size", [x]:
            return table(np.array(x.shape, float))
        case "size", [x, axis] if 0 < integer(axis) <= len(x.shape):
            return scalar(constant(x.shape[integer(axis) - 1]))
        case "zeros" | "ones", [_, *_]:
            return built_in("fill", [scalar(ONE if name == "ones" else ZERO), *args], integer)
        case "fill", [x, *counts]:
            return Value((*map(integer, counts), *x.shape), lambda i: x.at(i[len(counts) :]))
        case "identity", [count]:
            return Value((integer(count),) * 2, lambda i: apply("equal", *i))
        case "diagonal", [x] if len(x.shape) == 1:
            return Value(
                x.shape * 2, lambda i: apply("where", apply("equal", *i), x.at(i[:1]), ZERO)
            )
        case "linspace", [low, high, count] if integer(count) > 1:
            shares = table(np.linspace(0, 1, integer(count)))
            return mapped("add", low, mapped("multiply", mapped("subtract", high, low), shares))
        case "transpose", [x] if len(x.shape) == 2:
            return Value(x.shape[::-1], lambda i: x.at(i[::-1]))
        case "cat", [axis, *items]:
            return concatenate(integer(axis) - 1, items)
        case "cross", [x, y] if x.shape == y.shape == (3,):
            u, v = elements(x), elements(y)
            pairs = [(u[i - 2], v[i - 1], u[i - 1], v[i - 2]) for i in range(3)]
            parts = [(apply("multiply", a, b), apply("multiply", c, d)) for a, b, c, d in pairs]
            return stack([scalar(apply("subtract", *part)) for part in parts])
    raise unsupported(f"the function {name} with these {len(args)} arguments")
