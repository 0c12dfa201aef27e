"""The graph that a trace leaves behind.

Leaves
    time, state, noise   the solver's inputs
    past                 the state one of each delay ago
    hits                 for a reset, which events have a hit at that moment
    d_time, d_state      the direction in which a derivative is taken
    swept                a parameter that differs by member; `detail` is its first row
    known                a value that the model computed from none of these; `detail` holds it
    constant             a known value once it has become data; `detail` is its slot
    literal              a value that is part of the program; `detail` is its float64 bytes

Operations
    a ufunc's name, where, scale   elementwise, with broadcasting; scale(a, b) is 0 where a is
    view      `detail` has (start, step, result axis or -1) for each axis of the source
    update    the first argument with a region replaced; (start, step) for each axis
    concat    along the axis in `detail`
    roll      `detail` is (axis, shift)
    take      elements of a 1-D argument, at the positions in the second
    reduce    over the last axis, by the ufunc named in `detail`
    reshape
    python    a function that is not traced; `detail` calls it

Every value is a float. Truth values are 0 and 1. `is_whole` marks those and what would be integers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
Array = NDArray[Any]

MOVES = frozenset({"view", "update", "concat", "roll", "take", "reshape"})


class Node:
    __slots__ = ("args", "detail", "is_bool", "is_whole", "op", "shape")

    def __init__(
        self,
        op: str,
        args: tuple[Node, ...],
        shape: Shape,
        detail: Any = None,
        is_bool: bool = False,
        is_whole: bool = False,
    ) -> None:
        self.op = op
        self.args = args
        self.shape = shape
        self.detail = detail
        self.is_bool = is_bool
        self.is_whole = is_whole or is_bool

    @property
    def is_int(self) -> bool:
        return self.is_whole and not self.is_bool

    @property
    def size(self) -> int:
        return prod(self.shape)


def literal(value: Any) -> Node:
    array = np.asarray(value, np.float64)
    return Node("literal", (), array.shape, array.tobytes())


def literal_value(node: Node) -> Array:
    return np.frombuffer(node.detail, np.float64).reshape(node.shape)


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """Every node that the outputs need, each after its arguments."""
    done: dict[Node, None] = {}
    pending = list(outputs)[::-1]
    while pending:
        node = pending[-1]
        for arg in node.args:
            if arg not in done:
                pending.append(arg)
                break
        else:
            done[pending.pop()] = None
    return list(done)


def leaves_of(outputs: Iterable[Node]) -> dict[Node, set[str]]:
    """For every node, in order, the kinds of leaf that it depends on."""
    leaves: dict[Node, set[str]] = {}
    for node in in_order(outputs):
        leaves[node] = set().union(*map(leaves.__getitem__, node.args)) or {node.op}
    return leaves


def rebuilt(output: Node, change: Callable[[Node, Node], Node]) -> Node:
    """A copy of the graph. `change` gets each node and its copy, and gives the one to use."""
    copies: dict[Node, Node] = {}
    for node in in_order([output]):
        args = tuple(copies[arg] for arg in node.args)
        copy = node if args == node.args else Node(node.op, args, node.shape, node.detail)
        copies[node] = change(node, copy)
    return copies[output]
