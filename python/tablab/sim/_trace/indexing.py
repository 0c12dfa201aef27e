"""NumPy's indexing, for reading and for assignment."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np

from tablab._algorithms import keys
from tablab.sim._trace import build
from tablab.sim._trace.node import Node, Shape

Key = tuple[Any, ...]


def is_basic(key: Key) -> bool:
    return all(
        item is None or item is ... or type(item) is slice or _is_integer(item) for item in key
    )


def read(source: Node, key: Key) -> Node:
    if is_basic(key):
        return build.view(source, *_resolve(source.shape, key))
    return build.gather(source, np.arange(source.size).reshape(source.shape)[key])


def write(base: Node, key: Key, value: Node) -> Node:
    """`base` as it is after `base[key] = value`."""
    if not is_basic(key):
        return _scatter(base, key, value)
    shape, axes = _resolve(base.shape, key)
    while len(value.shape) > len(shape) and value.shape[0] == 1:
        value = build.reshape(value, value.shape[1:])
    counts = tuple(1 if axis < 0 else shape[axis] for _, _, axis in axes)
    value = build.reshape(build.broadcast(value, shape), counts)
    if not value.size:
        return base
    forward = tuple(slice(None, None, -1 if step < 0 else 1) for _, step, _ in axes)
    value = read(value, forward)
    if counts == base.shape:
        return value
    region = tuple(
        (min(start, start + step * (count - 1)), abs(step))
        for (start, step, _), count in zip(axes, counts, strict=True)
    )
    return build.make("update", (base, value), base.shape, region, base.is_bool and value.is_bool)


def _scatter(base: Node, key: Key, value: Node) -> Node:
    if not value.shape:
        chosen = np.zeros(base.shape, bool)
        chosen[key] = True
        return build.elementwise("where", build.known(chosen), value, base)
    positions = np.arange(base.size).reshape(base.shape)
    positions[key] = base.size + np.arange(value.size).reshape(value.shape)
    both = [build.reshape(node, (node.size,)) for node in (base, value)]
    return build.gather(build.concat(both, 0), positions)


def _is_integer(item: object) -> bool:
    return isinstance(item, (int, np.integer)) and not isinstance(item, bool)


def _resolve(source: Shape, key: Key) -> tuple[Shape, list[tuple[int, int, int]]]:
    """The view's shape, and for each source axis its start, its step and the view's axis or -1."""
    given = [int(item) if _is_integer(item) else item for item in key]
    items, _ = keys.split(given if ... in given else [*given, ...], len(source), np.ndim)
    shape, steps, starts = keys.place(source, [1] * len(source), items)
    totals = accumulate(item.__class__ is not int for item in items)
    walks = [
        (steps[total - 1], total - 1) if isinstance(item, slice) else (1, -1)
        for item, total in zip(items, totals, strict=True)
        if item is not None
    ]
    return shape, [(start, *walk) for start, walk in zip(starts, walks, strict=True)]
