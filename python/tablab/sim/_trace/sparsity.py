"""Finds which states each entry of a derivative can depend on, from its graph alone."""

from __future__ import annotations

import numpy as np

from tablab.sim._trace.derivative import FLAT
from tablab.sim._trace.evaluate import operation
from tablab.sim._trace.node import MOVES, Array, Node, in_order, literal_value

_NONE = -1.0
_MOST_ENTRIES = 1 << 23


def dependencies(output: Node) -> tuple[Array, Array] | None:
    """The rows and columns of the Jacobian's entries, or None if they are too many to list.

    Each element carries the numbers of its states along one more axis, where members would be.
    """
    lists: dict[Node, Array] = {}
    for node in in_order([output]):
        found = [lists[arg] for arg in node.args if arg in lists]
        if node.op == "state":
            lists[node] = np.arange(float(node.size)).reshape(*node.shape, 1)
        elif found and node.op not in FLAT and node.size:
            if node.size * sum(each.shape[-1] for each in found) > _MOST_ENTRIES:
                return None
            lists[node] = _passed_on(node, lists)
    if output not in lists:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    states = np.broadcast_to(lists[output], (*output.shape, lists[output].shape[-1]))
    states = states.reshape(output.size, -1)
    return np.nonzero(states >= 0)[0], states[states >= 0].astype(np.intp)


def _passed_on(node: Node, lists: dict[Node, Array]) -> Array:
    width = max(lists[arg].shape[-1] for arg in node.args if arg in lists)
    if node.op == "take":
        source, positions = _padded(node.args[0], lists, width), node.args[1]
        if positions.op == "literal":
            return source[literal_value(positions).astype(np.intp)]
        anywhere = _distinct(source.reshape(-1))
        return np.broadcast_to(anywhere, (*node.shape, len(anywhere)))
    if node.op in MOVES:
        return operation(node)(*[_padded(arg, lists, width) for arg in node.args])
    if node.op == "reduce":
        return _distinct(lists[node.args[0]].reshape(*node.shape, -1))
    found = [lists[arg] for arg in dict.fromkeys(node.args) if arg in lists]
    parts = [np.broadcast_to(each, (*node.shape, each.shape[-1])) for each in found]
    return _distinct(np.concatenate(parts, -1)) if len(parts) > 1 else parts[0]


def _padded(node: Node, lists: dict[Node, Array], width: int) -> Array:
    padded = np.full((*node.shape, width), _NONE)
    if node in lists:
        padded[..., : lists[node].shape[-1]] = lists[node]
    return padded


def _distinct(states: Array) -> Array:
    states = np.sort(states, -1)
    states[..., 1:][states[..., 1:] == states[..., :-1]] = _NONE
    width = max(int((states >= 0).sum(-1).max()), 1)
    return np.sort(states, -1)[..., -width:]
