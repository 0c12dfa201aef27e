"""Scalar expressions over the axes of loops, so that one term stands for a whole `for` equation."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from tablab.sim._modelica.syntax import ModelicaError
from tablab.sim._trace.node import Array, Shape

T = TypeVar("T")
Renamed = TypeVar("Renamed", bound="Term")

MOST_EQUATIONS = 5000
_MOST_ELEMENTS = 1 << 26
_serials = itertools.count()


class Axis(NamedTuple):
    serial: int
    size: int


Axes = tuple[Axis, ...]


@dataclass(eq=False)
class Variable:
    """`role` is "variable", "parameter", "input", "constant", "der" or "pre"."""

    name: str
    shape: Shape
    line: int
    role: str = "variable"
    type_name: str = "Real"
    # The variable that this is `der` or `pre` of.
    origin: Variable | None = None

    @cached_property
    def der(self) -> Variable:
        return Variable(f"der({self.name})", self.shape, self.line, "der", origin=self)

    @cached_property
    def pre(self) -> Variable:
        return Variable(f"pre({self.name})", self.shape, self.line, "pre", self.type_name, self)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_given(self) -> bool:
        return self.role in ("parameter", "input", "constant")

    def label(self, position: int) -> str:
        index = ",".join(str(i + 1) for i in np.unravel_index(position, self.shape))
        return f"{self.name}[{index}]" if index else self.name


@dataclass(frozen=True, eq=False)
class Term:
    """`op` is "time", "solve", "item", or a NumPy function. Its `axes` are in order."""

    op: str
    args: tuple[Term, ...] = ()
    axes: Axes = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Constant(Term):
    value: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Reduction(Term):
    axis: Axis


@dataclass(frozen=True, eq=False, kw_only=True)
class Read(Term):
    """Elements of a variable. The index counts from zero."""

    variable: Variable
    index: tuple[Constant, ...]

    @cached_property
    def key(self) -> Hashable:
        return self.variable, *map(signature, self.index)

    @cached_property
    def positions(self) -> Array:
        """In the flat variable, with a dimension for each axis."""
        flat = np.zeros((), np.intp)
        for index, size in zip(self.index, self.variable.shape, strict=True):
            flat = flat * size + spread(index, self.axes).astype(np.intp)
        return np.asarray(flat)

    def of(self, variable: Variable) -> Read:
        return read(variable, self.index)


class Equation(NamedTuple):
    left: Term
    right: Term
    line: int
    axes: Axes = ()


class Step(NamedTuple):
    """An assignment."""

    target: Read
    value: Term
    line: int


class SplitError(Exception):
    """What a loop says changes at these places of its axis, so each piece is written apart."""

    def __init__(self, axis: Axis, cuts: Iterable[int]) -> None:
        self.axis, self.cuts = axis, list(cuts)


def constant(value: float | Array, axes: Axes = ()) -> Constant:
    return Constant("constant", (), axes, value=np.asarray(value, np.float64))


ZERO, ONE, TIME = constant(0), constant(1), Term("time")


def read(variable: Variable, index: Sequence[Constant] = ()) -> Read:
    return Read("read", (), axes_of(index), variable=variable, index=tuple(index))


def counter(size: int, start: int = 0) -> Constant:
    """The numbers from `start` on, along a new axis."""
    if size == 1:
        return constant(start)
    return constant(np.arange(start, start + size), (Axis(next(_serials), size),))


def axes_of(terms: Iterable[Term]) -> Axes:
    axes = tuple(sorted({axis for term in terms for axis in term.axes}))
    check_size(sizes(axes))
    return axes


def check_size(shape: Shape) -> None:
    if math.prod(shape) > _MOST_ELEMENTS:
        raise ModelicaError(f"{math.prod(shape):,} elements are more than {_MOST_ELEMENTS:,}")


def sizes(axes: Axes) -> Shape:
    return tuple(axis.size for axis in axes)


def spread(term: Constant, axes: Axes) -> Array:
    return term.value.reshape([axis.size if axis in term.axes else 1 for axis in axes])


def number(term: Term) -> float | None:
    return float(term.value) if isinstance(term, Constant) and not term.axes else None


def uniform(term: Constant) -> float:
    """The one value that it has throughout its loops, which are split until that is so."""
    for i, axis in enumerate(term.axes):
        rows = np.moveaxis(term.value, i, 0).reshape(axis.size, -1)
        if len(cuts := np.flatnonzero((rows[1:] != rows[:-1]).any(1))):
            raise SplitError(axis, (cuts + 1).tolist())
    return float(term.value.flat[0])


def over(shape: Shape, body: Callable[[list[Constant]], list[T]]) -> list[tuple[Axes, T]]:
    """What `body` gives for all indices of a shape, in as few pieces as it allows."""
    check_size(shape)
    found: list[tuple[Axes, T]] = []
    pending = [[(0, size) for size in shape]] if all(shape) else []
    while pending:
        box = pending.pop()
        index = [counter(end - start, start) for start, end in box]
        try:
            found += [(axes_of(index), item) for item in body(index)]
        except SplitError as split:
            if split.axis not in axes_of(index):
                raise
            i = [each.axes for each in index].index((split.axis,))
            edges = [box[i][0], *(box[i][0] + cut for cut in split.cuts), box[i][1]]
            pending += [[*box[:i], part, *box[i + 1 :]] for part in itertools.pairwise(edges)][::-1]
        if len(found) + len(pending) > MOST_EQUATIONS:
            raise ModelicaError(f"this cannot stay an array, and has over {MOST_EQUATIONS:,} parts")
    return found


def apply(op: str, *args: Term) -> Term:
    known = [arg for arg in args if isinstance(arg, Constant)]
    if len(known) == len(args):
        axes = axes_of(args)
        with np.errstate(all="ignore"):
            value = getattr(np, op)(*[spread(arg, axes) for arg in known])
        # A condition that is the same all through its loops chooses one arm.
        is_settled = value.dtype == bool and value.min() == value.max()
        return constant(value.flat[0]) if is_settled else constant(value, axes)
    match op, *map(number, args):
        case ("multiply", 0, _) | ("multiply", _, 0) | ("divide", 0, _):
            return ZERO
        case ("add", 0, _) | ("multiply", 1, _) | ("logical_and", 1, _):
            return args[1]
        case ("add" | "subtract", _, 0) | ("multiply" | "divide" | "power" | "logical_and", _, 1):
            return args[0]
        case ("subtract", 0, _) | ("multiply", -1, _):
            return apply("negative", args[1])
        case ("multiply" | "divide", _, -1):
            return apply("negative", args[0])
        case ("negative", _) if args[0].op == "negative":
            return args[0].args[0]
        case ("where", float(condition), _, _):
            return args[1] if condition else args[2]
        case ("where", _, a, b) if args[1] is args[2] or (a is not None and a == b):
            return args[1]
    return Term(op, args, axes_of(args))


def reduction(op: str, term: Term, axis: Axis) -> Term:
    if axis not in term.axes:
        repeated = {"add": "multiply", "multiply": "power"}.get(op)
        return apply(repeated, term, constant(axis.size)) if repeated else term
    rest = tuple(each for each in term.axes if each != axis)
    if isinstance(term, Constant):
        return constant(getattr(np, op).reduce(term.value, term.axes.index(axis)), rest)
    return Reduction(op, (term,), rest, axis=axis)


def walk(roots: Iterable[Term], skipped: Container[Term] = ()) -> list[Term]:
    """Each term once, after its arguments."""
    done: dict[Term, None] = {}
    pending = [(root, False) for root in roots]
    while pending:
        term, is_ready = pending.pop()
        if is_ready:
            done[term] = None
        elif term not in done and term not in skipped:
            pending += [(term, True), *((arg, False) for arg in term.args)]
    return list(done)


def reads(*roots: Term) -> list[Read]:
    return list({term.key: term for term in walk(roots) if isinstance(term, Read)}.values())


def signature(term: Term) -> Hashable:
    """Equal for terms that are written alike."""
    if isinstance(term, Constant):
        return term.axes, term.value.tobytes()
    return term.key if isinstance(term, Read) else (term.op, *map(signature, term.args))


def rewritten(root: Term, change: Callable[[Term], Term | None]) -> Term:
    """`change` gives the replacement of a term, or None to keep its operation."""
    new: dict[Term, Term] = {}
    for term in walk([root]):
        args = tuple(new[arg] for arg in term.args)
        if (changed := change(term)) is not None:
            new[term] = changed
        elif isinstance(term, Reduction):
            parts = [at_point(args[0], {term.axis: i}) for i in range(term.axis.size)]
            while len(parts) > 1:
                parts = [*parts[2:], apply(term.op, *parts[:2])]
            new[term] = parts[0]
        else:
            new[term] = term if args == term.args else apply(term.op, *args)
    return new[root]


def at_point(root: Term, point: Mapping[Axis, int]) -> Term:
    """With these axes held at one place each, and with sums written out."""

    def held(term: Constant) -> Constant:
        value = term.value[tuple(point.get(axis, slice(None)) for axis in term.axes)]
        return constant(value, tuple(axis for axis in term.axes if axis not in point))

    def change(term: Term) -> Term | None:
        if isinstance(term, Read):
            return read(term.variable, [*map(held, term.index)])
        return held(term) if isinstance(term, Constant) else None

    return rewritten(root, change)


def moved(root: Term, old: Axes, new: Axes) -> Term:
    """On the axes of a like loop that was written just before its own, so they stay in order."""
    names = dict(zip(old, new, strict=True))

    def renamed(term: Renamed) -> Renamed:
        return replace(term, axes=tuple(names.get(axis, axis) for axis in term.axes))

    copies: dict[Term, Term] = {TIME: TIME}
    for term in walk([root], copies):
        if isinstance(term, Read):
            copies[term] = read(term.variable, [*map(renamed, term.index)])
        else:
            copies[term] = replace(renamed(term), args=tuple(copies[arg] for arg in term.args))
    return copies[root]


def linear_form(root: Term, unknown: Read) -> tuple[Term, Term] | None:
    """The a and b of `a * unknown + b`, if it has that form."""
    forms: dict[Term, tuple[Term, Term]] = {}
    for term in walk([root]):
        if isinstance(term, Read) and term.key == unknown.key:
            forms[term] = ONE, ZERO
        elif any(varies := [arg in forms for arg in term.args]):
            match term.op, *varies:
                case ("add" | "subtract", _, _) | ("negative", _):
                    factor = None
                case ("multiply", False, _) | ("where", False, _, _):
                    factor = 0
                case ("multiply" | "divide", _, False):
                    factor = 1
                case _:
                    return None
            parts = [
                (arg, arg) if i == factor else forms.get(arg, (ZERO, arg))
                for i, arg in enumerate(term.args)
            ]
            slope, rest = (apply(term.op, *args) for args in zip(*parts, strict=True))
            forms[term] = slope, rest
    return forms.get(root, (ZERO, root))


def one_by_one(equation: Equation) -> list[Equation]:
    """An equation for each place on its own axes."""
    left, right, line, axes = equation
    if math.prod(sizes(axes)) > MOST_EQUATIONS:
        raise ModelicaError(
            f"this cannot stay an array, and has over {MOST_EQUATIONS:,} parts", line
        )
    points = [dict(zip(axes, place, strict=True)) for place in np.ndindex(sizes(axes))]
    return [Equation(at_point(left, point), at_point(right, point), line) for point in points]
