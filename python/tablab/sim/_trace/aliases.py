"""Keeps a trace from guessing whether two arrays share their elements."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal, NoReturn

import numpy as np

from tablab.sim._errors import Place, current_place, refusal
from tablab.sim._trace.node import Array, Node, in_order

Order = Literal["C", "F"]

# Values that depend on whether NumPy made a view or a copy, and the lines at which it chose.
doubts: dict[Node, Place] = {}


def is_view(move: Callable[[Array], Array], real: Array) -> bool:
    return np.may_share_memory(move(real), real)


def refuse_write(old: Node, new: Node) -> NoReturn:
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
        doubts[node := Node("doubt", (), like.shape, None, like.is_bool)] = place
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
