"""einsum: operands are contracted in pairs, the cheapest first, each pair by one batched matmul."""

from __future__ import annotations

import functools
import itertools
import math
import string
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, NamedTuple

from tablab._algorithms.primitives import A, Primitives

_LETTERS = string.ascii_uppercase + string.ascii_lowercase

Labels = tuple[str, ...]
Numbers = tuple[int, ...]


class _Tidying(NamedTuple):
    """For the operand at `place`: its diagonals, and then its shape with no axes that broadcast."""

    place: int
    diagonals: list[tuple[int, int]]
    shape: Numbers


class _Arrangement(NamedTuple):
    """Axes to sum, the order of the others, and their new shape. What is None needs no op."""

    summed: Numbers
    order: Numbers | None
    shape: Numbers | None


class _Contraction(NamedTuple):
    """The operands at two places become stacks of matrices, and their product takes the first."""

    places: tuple[int, int]
    arrangements: tuple[_Arrangement, _Arrangement]
    sums: bool
    shape: Numbers | None


def einsum(ops: Primitives[A], equation: str, operands: Sequence[A]) -> A:
    arrays = list(operands)
    tidyings, contractions, last = _plan(ops, equation, *[tuple(each.shape) for each in arrays])
    for place, diagonals, kept in tidyings:
        for axes in diagonals:
            arrays[place] = ops.diagonal(arrays[place], *axes)
        arrays[place] = arrays[place].reshape(kept)
    for (first, second), (left, right), sums, shape in contractions:
        a, b = _factor(ops, arrays[first], left), _factor(ops, arrays.pop(second), right)
        product = a @ b if sums else a * b
        arrays[first] = product if shape is None else product.reshape(shape)
    result = ops.sum(arrays[0], last.summed) if last.summed else arrays[0]
    return ops.permute(result, last.order or range(result.ndim))


def _factor(ops: Primitives[A], a: A, arrangement: _Arrangement) -> A:
    summed, order, shape = arrangement
    a = ops.cast(ops.sum(a, summed), a) if summed else a
    a = a if order is None else ops.permute(a, order)
    return a if shape is None else a.reshape(shape)


def from_sublists(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The equation and operands of a call whose operands are each followed by a list of numbers."""

    def spell(sublist: Sequence[int | EllipsisType]) -> str:
        if not all(each is ... or 0 <= each < len(_LETTERS) for each in sublist):
            raise ValueError("einsum(): subscript in subscript list is not within [0, 52)")
        return "".join("..." if each is ... else _LETTERS[each] for each in sublist)

    equation = ",".join(map(spell, arguments[1::2]))
    if len(arguments) % 2:
        return f"{equation}->{spell(arguments[-1])}", arguments[:-1:2]
    return equation, arguments[::2]


def _labels(subscripts: str, ellipsis_rank: int, error: type[Exception]) -> Labels:
    """Axes under an ellipsis are numbered from the right, which is how they broadcast."""
    before, ellipsis, after = subscripts.partition("...")
    if not set(before + after) <= set(_LETTERS):
        raise error(
            f"einsum(): invalid subscript in {subscripts!r}: subscripts must be in [a-zA-Z], "
            "with at most one ellipsis"
        )
    hidden = [str(number) for number in range(ellipsis_rank, 0, -1)] if ellipsis else []
    return (*before, *hidden, *after)


@functools.lru_cache(maxsize=256)
def _parse(
    ops: Primitives[Any], equation: str, ranks: tuple[int, ...]
) -> tuple[list[Labels], Labels]:
    error = ops.error
    left, arrow, right = equation.replace(" ", "").partition("->")
    parts = left.split(",")
    if len(parts) != len(ranks):
        more = "more" if len(ranks) > len(parts) else "fewer"
        raise error(f"einsum(): {more} operands were provided than specified in the equation")
    hidden = [rank - len(part.replace("...", "")) for part, rank in zip(parts, ranks, strict=True)]
    inputs = [_labels(part, count, error) for part, count in zip(parts, hidden, strict=True)]
    for position, (labels, rank) in enumerate(zip(inputs, ranks, strict=True)):
        if len(labels) != rank:
            raise error(
                f"einsum(): the number of subscripts in the equation ({len(labels)}) does not "
                f"match the number of dimensions ({rank}) for operand {position}"
            )
    if not arrow:
        right = "..." + "".join(letter for letter in _LETTERS if left.count(letter) == 1)
    output = _labels(right, max(hidden), error)
    for label in output:
        if output.count(label) > 1:
            raise error(f"einsum(): output subscript {label} appears more than once")
        if not any(label in labels for labels in inputs):
            raise error(f"einsum(): output subscript {label} is in no input operand")
    return inputs, output


@functools.lru_cache(maxsize=1024)
def _plan(
    ops: Primitives[Any], equation: str, *shapes: Numbers
) -> tuple[list[_Tidying], list[_Contraction], _Arrangement]:
    inputs, output = _parse(ops, equation, tuple(map(len, shapes)))
    sizes = _label_sizes(ops, inputs, shapes)
    terms, tidyings, contractions = [], [], []
    for place, (given, shape) in enumerate(zip(inputs, shapes, strict=True)):
        labels, diagonals = _tidied(ops, given, shape, sizes)
        terms.append(labels)
        if labels != given:
            tidyings.append(_Tidying(place, diagonals, tuple([sizes[each] for each in labels])))
    while len(terms) > 1:
        first, second = _cheapest_pair(terms, sizes)
        right, left = terms.pop(second), terms.pop(first)
        labels, contraction = _pair((first, second), left, right, set(output).union(*terms), sizes)
        terms.insert(first, labels)
        contractions.append(contraction)
    return tidyings, contractions, _arrangement(terms[0], [[each] for each in output], sizes)


def _label_sizes(
    ops: Primitives[Any], inputs: Sequence[Labels], shapes: Sequence[Numbers]
) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for position, (labels, shape) in enumerate(zip(inputs, shapes, strict=True)):
        for label, size in zip(labels, shape, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                raise ops.error(
                    f"einsum(): subscript {label} has size {size} for operand {position} which "
                    f"does not broadcast with previously seen size {sizes[label]}"
                )
    return sizes


def _tidied(
    ops: Primitives[Any], given: Labels, shape: Numbers, sizes: dict[str, int]
) -> tuple[Labels, list[tuple[int, int]]]:
    """The labels once axes that only broadcast are dropped, and the diagonals for repeated ones."""
    labels, own, diagonals = list(given), dict(zip(given, shape, strict=True)), []
    for label, size in zip(given, shape, strict=True):
        if size != own[label]:
            raise ops.error(f"einsum(): subscript {label} is repeated with different sizes")
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            diagonals.append((first, second))
            del labels[second], labels[first]
            labels.append(label)
    return tuple([label for label in labels if own[label] == sizes[label]]), diagonals


def _arrangement(labels: Labels, groups: list[list[str]], sizes: dict[str, int]) -> _Arrangement:
    """Each group of labels becomes an axis, and any other label is summed."""
    wanted = [label for group in groups for label in group]
    kept = [label for label in labels if label in wanted]
    shape = [math.prod([sizes[label] for label in group]) for group in groups]
    return _Arrangement(
        tuple([axis for axis, label in enumerate(labels) if label not in wanted]),
        None if kept == wanted else tuple(map(kept.index, wanted)),
        None if all(len(group) == 1 for group in groups) else tuple(shape),
    )


def _pair(
    places: tuple[int, int], left: Labels, right: Labels, needed: set[str], sizes: dict[str, int]
) -> tuple[Labels, _Contraction]:
    """Also the labels of the product."""
    batch = [label for label in left if label in right and label in needed]
    summed = [label for label in left if label in right and label not in needed]
    rows = [label for label in left if label in needed and label not in right]
    columns = [label for label in right if label in needed and label not in left]
    stack, labels = [[label] for label in batch], (*batch, *rows, *columns)
    arrangements = (
        _arrangement(left, [*stack, rows, summed], sizes),
        _arrangement(right, [*stack, summed, columns], sizes),
    )
    shape = None if len(rows) == len(columns) == 1 else tuple([sizes[each] for each in labels])
    return labels, _Contraction(places, arrangements, bool(summed), shape)


def _cheapest_pair(terms: Sequence[Labels], sizes: dict[str, int]) -> tuple[int, int]:
    def work(pair: tuple[int, int]) -> int:
        return math.prod(sizes[label] for label in {*terms[pair[0]], *terms[pair[1]]})

    return min(itertools.combinations(range(len(terms)), 2), key=work)
