"""Makes nodes, with NumPy's shape rules. An operation on known values is done at once."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from types import CodeType
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab.sim._errors import NoValueError, current_place, refusal
from tablab.sim._trace.evaluate import PREDICATES, operation
from tablab.sim._trace.node import MOVES, Node, Shape, literal

Line = tuple[CodeType, int]
# While this holds a dictionary, it gets the user's line for each operation.
line_notes: list[dict[Node, Line]] = []
_KEEP_TRUTH = ("maximum", "minimum", "absolute")
_KEEP_WHOLE = MOVES | {*_KEEP_TRUTH, "add", "subtract", "multiply", "negative", "sign", "where"}
_KEEP_WHOLE |= {"reduce", "floor_divide", "remainder", "fmod", "floor", "ceil", "trunc"}


def known(value: Any) -> Node:
    """A copy of a number or an array, so that later changes to it do not reach the trace."""
    array = np.asarray(value)
    if array is not value and (
        isinstance(value, np.matrix) or np.any(getattr(value, "_mask", False))
    ):
        raise refusal(
            f"This is a {type(value).__name__}, whose arithmetic is not an array's.",
            "Convert it with `np.asarray`.",
        )
    if array.dtype.kind not in "biuf":
        if value is None:
            raise NoValueError("a model computes with real numbers, but got None")
        raise refusal(
            f"Real numbers are needed here, but this is {type(value).__name__} ({array.dtype}).",
            "For complex states, give a complex y0."
            if array.dtype.kind == "c"
            else "Use np.array.",
        )
    kind = array.dtype.kind
    return Node("known", (), array.shape, array.astype(np.float64), kind == "b", kind != "f")


def retyped(node: Node, is_int: bool) -> Node:
    """The same values, as integers or as floats."""
    if node.is_whole == is_int and not node.is_bool:
        return node
    if node.op in ("known", "literal"):
        return Node(node.op, (), node.shape, node.detail, False, is_int)
    # An input must stay one node.
    copy = (
        make(node.op, node.args, node.shape, node.detail)
        if node.args
        else elementwise("positive", node)
    )
    copy.is_whole = is_int
    return copy


def cast(node: Node, like: Node) -> Node:
    """As an assignment to an array of that type converts it."""
    if like.is_bool:
        return node if node.is_bool else elementwise("not_equal", node, literal(0))
    is_cut = like.is_whole and not node.is_whole
    return retyped(elementwise("trunc", node) if is_cut else node, like.is_whole)


def filled(shape: Shape, value: float) -> Node:
    return broadcast(known(value), shape)


def make(
    op: str, args: tuple[Node, ...], shape: Shape, detail: Any = None, is_bool: bool = False
) -> Node:
    node = Node(op, args, shape, detail, is_bool)
    if args[-1 if op == "where" else 0].is_whole and op in _KEEP_WHOLE:
        sources = args[1:] if op == "where" else args[:1] if op == "take" else args
        node.is_whole = all(arg.is_whole for arg in sources)
    for arg in args:
        if arg.op != "known":
            for notes in line_notes:
                frame, line = current_place()
                notes[node] = frame.f_code, line
            return node
    value = operation(node)(*[np.asarray(arg.detail)[..., None] for arg in args])
    return Node("known", (), shape, value[..., 0], is_bool, node.is_whole)


def elementwise(op: str, *args: Node) -> Node:
    shape = args[0].shape
    for arg in args:
        if arg.shape and arg.shape != shape:
            shape = np.broadcast_shapes(shape, arg.shape)
    if op in _KEEP_TRUTH:
        return make(op, args, shape, None, all(arg.is_bool for arg in args))
    is_bool = op in PREDICATES or (op == "where" and args[1].is_bool and args[2].is_bool)
    return make(op, args, shape, None, is_bool)


def view(source: Node, shape: Shape, axes: Sequence[tuple[int, int, int]]) -> Node:
    if shape == source.shape and all(entry == (0, 1, i) for i, entry in enumerate(axes)):
        return source
    return make("view", (source,), shape, tuple(axes), source.is_bool)


def broadcast(source: Node, shape: Shape) -> Node:
    if source.shape == shape:
        return source
    if np.broadcast_shapes(source.shape, shape) != shape:
        raise ValueError(f"could not broadcast an array of shape {source.shape} to {shape}")
    first = len(shape) - len(source.shape)
    axes = [(0, 1, i if size == shape[i] else -1) for i, size in enumerate(source.shape, first)]
    return view(source, shape, axes)


def transpose(source: Node, order: Sequence[int]) -> Node:
    order = normalize_axis_tuple(order, len(source.shape))
    if len(order) != len(source.shape):
        raise ValueError("axes don't match array")
    shape = tuple(source.shape[axis] for axis in order)
    return view(source, shape, [(0, 1, order.index(axis)) for axis in range(len(order))])


def reshape(source: Node, shape: Shape) -> Node:
    if source.shape == shape:
        return source
    if prod(shape) != source.size or -1 in shape:
        shape = np.broadcast_to(0, source.shape).reshape(shape).shape
    if source.op == "reshape":
        return reshape(source.args[0], shape)
    return make("reshape", (source,), shape, None, source.is_bool)


def concat(parts: Sequence[Node], axis: int) -> Node:
    first = parts[0].shape
    axis = normalize_axis_index(axis, len(first))
    before, after = first[:axis], first[axis + 1 :]
    for shape in (part.shape for part in parts):
        if len(shape) != len(first) or shape[:axis] != before or shape[axis + 1 :] != after:
            raise ValueError(f"cannot join arrays of shapes {first} and {shape} along axis {axis}")
    parts = [part for part in parts if part.shape[axis]] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    shape = (*before, sum([part.shape[axis] for part in parts]), *after)
    return make("concat", tuple(parts), shape, axis, all(part.is_bool for part in parts))


def stack(parts: Sequence[Node], axis: int = 0) -> Node:
    """As `np.stack`, but a number may stand beside arrays: `[v, 0]`."""
    shape = max([part.shape for part in parts], key=len)
    for part in parts:
        if part.shape and part.shape != shape:
            raise ValueError(f"cannot stack arrays of shapes {shape} and {part.shape}")
    axis = normalize_axis_index(axis, len(shape) + 1)
    padded = (*shape[:axis], 1, *shape[axis:])
    return concat([reshape(broadcast(part, shape), padded) for part in parts], axis)


def roll(source: Node, shift: int, axis: int) -> Node:
    axis = normalize_axis_index(axis, len(source.shape))
    shift %= source.shape[axis] or 1
    return make("roll", (source,), source.shape, (axis, shift), source.is_bool) if shift else source


def take(source: Node, positions: Node) -> Node:
    """Elements of the flattened source."""
    if source.size > 1 << 24:
        raise ValueError("an array of over 2**24 elements can be indexed with slices only")
    flat = reshape(source, (source.size,))
    return make("take", (flat, positions), positions.shape, None, source.is_bool)


def gather(source: Node, positions: Any) -> Node:
    """`take` at fixed positions, which become part of the program."""
    return take(source, known(positions) if source.op == "known" else literal(positions))


def reduce(op: str, source: Node, axis: Any, keepdims: bool) -> Node:
    rank = len(source.shape)
    axes = normalize_axis_tuple(range(rank) if axis is None else axis, rank)
    kept = [i for i in range(rank) if i not in axes]
    shape = tuple(source.shape[i] for i in kept)
    length = prod(source.shape[i] for i in axes)
    if length:
        rows = reshape(transpose(source, [*kept, *axes]), (*shape, length))
        result = make("reduce", (rows,), shape, op, source.is_bool and op in _KEEP_TRUTH)
    else:
        result = filled(shape, getattr(np, op).reduce([]))
    if keepdims:
        return reshape(result, tuple(1 if i in axes else n for i, n in enumerate(source.shape)))
    return result


def matmul(a: Node, b: Node) -> Node:
    if not a.shape or not b.shape or a.shape[-1] != b.shape[-min(2, len(b.shape))]:
        raise ValueError(f"matmul: shapes {a.shape} and {b.shape} do not fit")
    if a.op == b.op == "known":
        return retyped(known(a.detail @ b.detail), a.is_whole and b.is_whole)
    if len(b.shape) > 1:
        rank = len(b.shape)
        b = transpose(b, [*range(rank - 2), rank - 1, rank - 2])
        if len(a.shape) > 1:
            a = reshape(a, (*a.shape[:-1], 1, a.shape[-1]))
            b = reshape(b, (*b.shape[:-2], 1, *b.shape[-2:]))
    return reduce("add", elementwise("multiply", a, b), -1, False)
