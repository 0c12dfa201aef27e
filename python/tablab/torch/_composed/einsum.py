"""einsum: operands are contracted in pairs, each pair by one batched matmul."""

from __future__ import annotations

import functools
import itertools
import math
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

from tablab.torch._composed.support import DType
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor

_LETTERS = string.ascii_uppercase + string.ascii_lowercase

Labels = tuple[str, ...]


class _Term(NamedTuple):
    tensor: Tensor
    labels: Labels

    def arranged(self, *groups: Sequence[str]) -> Tensor:
        return self.tensor.permute([self.labels.index(label) for label in itertools.chain(*groups)])


def _labels(subscripts: str, ellipsis_rank: int) -> Labels:
    """Dimensions under an ellipsis are numbered from the right, which is how they broadcast."""
    before, ellipsis, after = subscripts.partition("...")
    if not set(before + after) <= set(_LETTERS):
        raise RuntimeError(
            f"einsum(): invalid subscript in {subscripts!r}: subscripts must be in [a-zA-Z], "
            "with at most one ellipsis"
        )
    hidden = [str(number) for number in range(ellipsis_rank, 0, -1)] if ellipsis else []
    return (*before, *hidden, *after)


@functools.lru_cache(maxsize=256)
def _parse(equation: str, ranks: tuple[int, ...]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    parts = left.split(",")
    if len(parts) != len(ranks):
        more = "more" if len(ranks) > len(parts) else "fewer"
        raise RuntimeError(
            f"einsum(): {more} operands were provided than specified in the equation"
        )
    hidden = [rank - len(part.replace("...", "")) for part, rank in zip(parts, ranks, strict=True)]
    inputs = [_labels(part, count) for part, count in zip(parts, hidden, strict=True)]
    for position, (labels, rank) in enumerate(zip(inputs, ranks, strict=True)):
        if len(labels) != rank:
            raise RuntimeError(
                f"einsum(): the number of subscripts in the equation ({len(labels)}) does not "
                f"match the number of dimensions ({rank}) for operand {position}"
            )
    if not arrow:
        right = "..." + "".join(letter for letter in _LETTERS if left.count(letter) == 1)
    output = _labels(right, max(hidden))
    for label in output:
        if output.count(label) > 1:
            raise RuntimeError(f"einsum(): output subscript {label} appears more than once")
        if not any(label in labels for labels in inputs):
            raise RuntimeError(f"einsum(): output subscript {label} is in no input operand")
    return inputs, output


def _label_sizes(terms: Sequence[_Term]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for position, term in enumerate(terms):
        for label, size in zip(term.labels, term.tensor.shape, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                raise RuntimeError(
                    f"einsum(): subscript {label} has size {size} for operand {position} which "
                    f"does not broadcast with previously seen size {sizes[label]}"
                )
    return sizes


def _simplify(term: _Term, sizes: dict[str, int]) -> _Term:
    """Take the diagonal for a repeated label, and drop dimensions that only broadcast."""
    tensor, labels = term.tensor, list(term.labels)
    for label in dict.fromkeys(term.labels):
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            if tensor.shape[first] != tensor.shape[second]:
                raise RuntimeError(f"einsum(): subscript {label} is repeated with different sizes")
            tensor = tensor.diagonal(0, first, second)
            del labels[second], labels[first]
            labels.append(label)
        if tensor.shape[labels.index(label)] != sizes[label]:
            tensor = tensor.squeeze(labels.index(label))
            labels.remove(label)
    return _Term(tensor, tuple(labels))


def _sum_unless(term: _Term, needed: set[str], dtype: DType | None = None) -> _Term:
    dims = [dim for dim, label in enumerate(term.labels) if label not in needed]
    if not dims:
        return term
    return _Term(
        term.tensor.sum(dims, dtype=dtype), tuple(each for each in term.labels if each in needed)
    )


def _contract(left: _Term, right: _Term, needed: set[str], sizes: dict[str, int]) -> _Term:
    left = _sum_unless(left, needed | set(right.labels), left.tensor.dtype)
    right = _sum_unless(right, needed | set(left.labels), right.tensor.dtype)
    shared = [label for label in left.labels if label in right.labels]
    batch = [label for label in shared if label in needed]
    summed = [label for label in shared if label not in needed]
    rows = [label for label in left.labels if label not in shared]
    columns = [label for label in right.labels if label not in shared]
    outer = [sizes[label] for label in batch]
    m, k, n = (math.prod(sizes[label] for label in group) for group in (rows, summed, columns))
    a = left.arranged(batch, rows, summed).reshape((*outer, m, k))
    b = right.arranged(batch, summed, columns).reshape((*outer, k, n))
    labels = (*batch, *rows, *columns)
    return _Term((a @ b if summed else a * b).reshape([sizes[label] for label in labels]), labels)


def _cheapest_pair(terms: Sequence[_Term], sizes: dict[str, int]) -> tuple[int, int]:
    def work(pair: tuple[int, int]) -> int:
        return math.prod(sizes[label] for label in {*terms[pair[0]].labels, *terms[pair[1]].labels})

    return min(itertools.combinations(range(len(terms)), 2), key=work)


def _from_sublists(arguments: Sequence[Any]) -> tuple[str, Sequence[Tensor]]:
    def spell(sublist: Sequence[Any]) -> str:
        if not all(each is ... or 0 <= each < len(_LETTERS) for each in sublist):
            raise ValueError("einsum(): subscript in subscript list is not within [0, 52)")
        return "".join("..." if each is ... else _LETTERS[each] for each in sublist)

    equation = ",".join(map(spell, arguments[1::2]))
    if len(arguments) % 2:
        return f"{equation}->{spell(arguments[-1])}", arguments[:-1:2]
    return equation, arguments[::2]


@op(method=False)
def einsum(*args: Any) -> Tensor:
    if len(args) < 2:
        raise ValueError("einsum(): must specify the equation string and at least one operand")
    equation, operands = (
        _from_sublists(args) if isinstance(args[0], Tensor) else (args[0], args[1:])
    )
    if len(operands) == 1 and isinstance(operands[0], Sequence):
        operands = operands[0]
    inputs, output = _parse(equation, tuple(operand.ndim for operand in operands))
    terms = [_Term(*pair) for pair in zip(operands, inputs, strict=True)]
    sizes = _label_sizes(terms)
    terms = [_simplify(term, sizes) for term in terms]
    while len(terms) > 1:
        first, second = _cheapest_pair(terms, sizes) if len(terms) > 2 else (0, 1)
        right, left = terms.pop(second), terms.pop(first)
        needed = set(output).union(*(term.labels for term in terms))
        terms.insert(first, _contract(left, right, needed, sizes))
    return _sum_unless(terms[0], set(output)).arranged(output)
