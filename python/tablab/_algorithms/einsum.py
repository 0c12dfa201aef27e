"""einsum: operands are contracted in pairs, the cheapest first, each pair by one batched matmul."""

from __future__ import annotations

import functools
import itertools
import math
import string
from collections.abc import Collection, Sequence
from types import EllipsisType
from typing import Any

from tablab._algorithms.primitives import A, Primitives

_LETTERS = string.ascii_uppercase + string.ascii_lowercase

Labels = tuple[str, ...]
# An operand, and the label of each of its axes.
Term = tuple[A, Labels]


def einsum(ops: Primitives[A], equation: str, operands: Sequence[A]) -> A:
    inputs, output = _parse(ops, equation, tuple([each.ndim for each in operands]))
    terms = list(zip(operands, inputs, strict=True))
    sizes = _label_sizes(ops, terms)
    terms = [_simplified(ops, term, sizes) for term in terms]
    while len(terms) > 1:
        first, second = _cheapest_pair(terms, sizes) if len(terms) > 2 else (0, 1)
        right, left = terms.pop(second), terms.pop(first)
        needed = set(output).union(*(labels for _, labels in terms))
        terms.insert(first, _contract(ops, left, right, needed, sizes))
    return _arranged(ops, _summed(ops, terms[0], output), output)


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


def _label_sizes(ops: Primitives[A], terms: Sequence[Term[A]]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for position, (a, labels) in enumerate(terms):
        for label, size in zip(labels, a.shape, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                raise ops.error(
                    f"einsum(): subscript {label} has size {size} for operand {position} which "
                    f"does not broadcast with previously seen size {sizes[label]}"
                )
    return sizes


def _simplified(ops: Primitives[A], term: Term[A], sizes: dict[str, int]) -> Term[A]:
    """Take the diagonal for a repeated label, and drop axes that only broadcast."""
    a, labels = term[0], list(term[1])
    for label in dict.fromkeys(term[1]):
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            if a.shape[first] != a.shape[second]:
                raise ops.error(f"einsum(): subscript {label} is repeated with different sizes")
            a = ops.diagonal(a, first, second)
            del labels[second], labels[first]
            labels.append(label)
    kept = [label for label, size in zip(labels, a.shape, strict=True) if size == sizes[label]]
    return a if kept == labels else a.reshape([sizes[label] for label in kept]), tuple(kept)


def _arranged(ops: Primitives[A], term: Term[A], order: Sequence[str]) -> A:
    return ops.permute(term[0], [term[1].index(label) for label in order])


def _summed(ops: Primitives[A], term: Term[A], needed: Collection[str]) -> Term[A]:
    a, labels = term
    axes = [axis for axis, label in enumerate(labels) if label not in needed]
    return (ops.sum(a, axes), tuple(each for each in labels if each in needed)) if axes else term


def _contract(
    ops: Primitives[A], left: Term[A], right: Term[A], needed: set[str], sizes: dict[str, int]
) -> Term[A]:
    def as_matrices(term: Term[A], first: list[str], second: list[str]) -> A:
        reduced = _summed(ops, term, order := (*batch, *first, *second))
        a = _arranged(ops, reduced, order)
        a = a if reduced is term else ops.cast(a, term[0])
        lengths = [math.prod([sizes[label] for label in group]) for group in (first, second)]
        return a.reshape([*(sizes[label] for label in batch), *lengths])

    shared = [label for label in left[1] if label in right[1]]
    batch = [label for label in shared if label in needed]
    summed = [label for label in shared if label not in needed]
    rows = [label for label in left[1] if label in needed and label not in shared]
    columns = [label for label in right[1] if label in needed and label not in shared]
    a, b = as_matrices(left, rows, summed), as_matrices(right, summed, columns)
    labels = (*batch, *rows, *columns)
    return (a @ b if summed else a * b).reshape([sizes[label] for label in labels]), labels


def _cheapest_pair(terms: Sequence[Term[A]], sizes: dict[str, int]) -> tuple[int, int]:
    def work(pair: tuple[int, int]) -> int:
        return math.prod(sizes[label] for label in {*terms[pair[0]][1], *terms[pair[1]][1]})

    return min(itertools.combinations(range(len(terms)), 2), key=work)
