"""Decides how the derivative of a large system is split among kernels and threads."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise
from math import prod

from tablab.sim._trace.node import MOVES, Node, in_order

_SHIFTS = ("view", "roll", "take")
_LONGEST_UNROLLED_SUM = 8
_MOST_RUNS = 16
# How many array reads an element may need before it is computed once and stored instead:
# when neighbouring cells share it, and in any case.
_SHARED_READS = 8
_MOST_READS = 64


def stored_nodes(output: Node) -> list[Node]:
    """The nodes that get a pass of their own: long sums, and stencils that feed stencils."""
    nodes = in_order([output])
    shifted = Counter(node.args[0] for node in nodes if node.op in _SHIFTS)
    moved = {arg for node in nodes if node.op in MOVES or node.op == "reduce" for arg in node.args}
    reads: dict[Node, set[object]] = {}
    stored = []
    for node in nodes:
        own: set[object] = set().union(*(reads[arg] for arg in node.args))
        length = node.args[0].shape[-1] if node.op == "reduce" else 0
        if node.op in _SHIFTS or 0 < length <= _LONGEST_UNROLLED_SUM:
            own = {(id(node), i, read) for read in own for i in range(length or 1)}
        limit = _SHARED_READS if shifted[node] > 1 else _MOST_READS
        if node.size and (length > _LONGEST_UNROLLED_SUM or (node in moved and len(own) >= limit)):
            stored.append(node)
        if (stored and stored[-1] is node) or (not node.args and node.size > 1):
            own = {id(node)}
        reads[node] = own
    return stored


def runs_by_length(output: Node, parts: int) -> dict[int, list[int]]:
    """Cuts the flat state where its formula changes, and gives the starts for each length.

    One thread then computes the same cell of every field, with no test of which field it is in.
    `parts` equal parts are kept apart in any case.
    """
    needed = set(range(0, output.size + 1, output.size // parts))
    cuts = needed | _cuts(output)
    runs: dict[int, list[int]] = {}
    for start, end in pairwise(sorted(cuts if len(cuts) <= _MOST_RUNS + 1 else needed)):
        runs.setdefault(end - start, []).append(start)
    return runs


def _cuts(output: Node) -> set[int]:
    cuts: set[int] = set()
    seen = set()
    pending = [output]
    while pending:
        node = pending.pop()
        if node in seen or node.size != output.size or not node.shape:
            continue
        seen.add(node)
        row = prod(node.shape[1:])
        if len(node.shape) > 1 and node.shape[0] <= _MOST_RUNS // 2:
            cuts.update(range(0, node.size, row))
        elif node.op == "concat" and node.detail == 0:
            sizes = [part.size for part in node.args]
            cuts.update(sum(sizes[:i]) for i in range(len(sizes)))
        elif node.op == "update" and len(node.shape) == 1 and node.detail[0][1] == 1:
            cuts.update((node.detail[0][0], node.detail[0][0] + node.args[1].size))
        if node.op not in _SHIFTS:
            pending += node.args
    return cuts
