"""Keeps a trace from guessing whether two arrays share their elements."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from typing import Literal, NoReturn

import numpy as np

from tablab.sim._errors import Place, current_place, refusal
from tablab.sim._trace.node import Array, Node, in_order

Order = Literal["C", "F"]

# Values that depend on whether NumPy made a view or a copy, and the lines at which it chose.
doubts: dict[Node, Place] = {}
# Traced arrays, and the real copies that stand in for views of them.
lent: list[tuple[object, weakref.ref[Array]]] = []


def lend(owner: object, copy: Array) -> None:
    """While the copy lives, a write to either would not reach the other."""
    copy.flags.writeable = False
    lent[:] = [(each, real) for each, real in lent if real() is not None]
    lent.append((owner, weakref.ref(copy.base if type(copy.base) is np.ndarray else copy)))


def check_not_lent(owner: object) -> None:
    if any(each is owner and real() is not None for each, real in lent):
        raise refusal(
            "This writes to an array, but a view of it would not see that in a trace.",
            "Take the view after the write, or with a slice.",
        )


def is_view(move: Callable[[Array], Array], real: Array) -> bool:
    return np.may_share_memory(move(real), real)


def refuse_write(*_: Node) -> NoReturn:
    raise refusal(
        "A model cannot write to an array through this view of it.",
        "Write to the array itself, as in `a[i, j] = x`, or to a `.copy()`.",
    )


def view_or_copy(
    parent: Node, own: Node
) -> tuple[Callable[[Node], Node], Callable[[Node, Node], Node]]:
    """How to read and write it. After a write to one of the two arrays, the other is unknown."""
    place, known = current_place(), {parent: own}

    def unknown(like: Node) -> Node:
        doubts[node := Node("doubt", (), like.shape, None, like.is_bool, like.is_whole)] = place
        return node

    def write(old: Node, new: Node) -> Node:
        known[node := unknown(old)] = new
        return node

    return (lambda node: known.get(node) or unknown(own)), write


def check_certain(outputs: Iterable[Node]) -> None:
    for node in in_order(outputs) if doubts else ():
        if node in doubts:
            raise refusal(
                "This may be a view or a copy, and a later write makes that matter.",
                "Write `.flatten()` or add `.copy()` for a copy.",
                doubts[node],
            )
