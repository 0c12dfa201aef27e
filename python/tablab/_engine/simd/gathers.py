"""Reads, writes and sums at indices that are data, for elements of any type."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tablab._engine import dtypes, simd
from tablab._engine.layout import Layout, Shape, broadcast_strides
from tablab._engine.simd import loops
from tablab._engine.simd.assembly import Int, repeat, variable
from tablab._engine.simd.calls import Call, kernel, packed
from tablab._engine.simd.lanes import Lanes
from tablab._engine.simd.maps import Loop


def prepare(
    action: str,
    shape: Shape,
    dims: Shape,
    walks: Sequence[int | None],
    wrap: bool,
    array: Layout,
    values: Layout,
    *indices: Layout,
) -> Loop | None:
    """`run(table, array, values, *indices)` does "take", "put" or "add", as `Selection` describes.

    It declines a bad index, with `array` unchanged. None if NumPy must do the work.
    """
    if (
        not simd.IS_AVAILABLE
        or any(each.gpu or each.ndim > len(shape) for each in (values, *indices))
        or any(each.dtype not in (dtypes.int64, dtypes.int32) for each in indices)
        or array.dtype is not values.dtype
        or action
        not in (("take", "put", "add") if array.dtype is dtypes.float32 else ("take", "put"))
        or any(array.shape[dim] >= 2**31 for dim in dims)
    ):
        return None
    size = array.dtype.itemsize
    strides = [tuple([0 if dim is None else size * array.strides[dim] for dim in walks])]
    for each in (values, *indices):
        strides.append(tuple([each.dtype.itemsize * n for n in broadcast_strides(each, shape)]))
    nest, numbers = loops.plan(shape, strides, range(len(shape)))
    axes = [number for dim in dims for number in (array.shape[dim], size * array.strides[dim])]
    index_sizes = tuple([each.dtype.itemsize for each in indices])
    return Loop(kernel(_write, action, nest, size, index_sizes, wrap), packed(*axes, *numbers))


def _write(
    call: Call, action: str, nest: loops.Nest, size: int, index_sizes: Shape, wrap: bool
) -> None:
    read = call.integers()
    starts = [call.array(size, action != "take"), *map(call.array, (size, *index_sizes))]
    axes = [(read(), read()) for _ in index_sizes]
    visit = loops.rows(nest, read)
    # Then a whole row moves for each set of indices.
    is_by_rows = all(stride == 0 for stride in nest.strides[2:])

    def located(row: loops.Row) -> Iterator[tuple[Int, Int]]:
        for turn in repeat(1 if is_by_rows else row.length):
            element, value, *places = (
                start + turn * stride for start, stride in zip(*row[1:], strict=True)
            )
            for place, index_size, (length, stride) in zip(places, index_sizes, axes, strict=True):
                index = place.load()
                sign = index.sign_shifted(31)
                if index_size == 8:
                    call.decline_if(place.load(4).differs(sign))
                index = index + (length & sign) if wrap else index
                call.decline_if(index >= length)
                element = element + index * stride
            yield element, value

    if action != "take":
        for row in visit(starts):
            list(located(row))
    for row in visit(starts):
        for element, value in located(row):
            pairs = [(element, row.strides[0]), (value, row.strides[1])]
            source, target = pairs if action == "take" else pairs[::-1]
            _move(action == "add", size, row.length if is_by_rows else None, *source, *target)


def _move(
    adds: bool,
    size: int,
    length: Int | None,
    source: Int,
    source_stride: loops.Stride,
    target: Int,
    target_stride: loops.Stride,
) -> None:
    if size == 4 and length is not None and target_stride != 0:
        for quad in loops.quads(length):
            value = quad.load(source, source_stride)
            value = quad.load(target, target_stride) + value if adds else value
            quad.store(value, target, target_stride)
        return
    source, target = variable(source), variable(target)
    for _ in repeat(1 if length is None else length):
        if adds:
            (Lanes.load_to_all(target) + Lanes.load_to_all(source)).store_lane(0, target)
        else:
            for offset in range(0, size, 4):
                target.store(source.load(offset, min(size, 4)), offset, min(size, 4))
        source.set(source + source_stride)
        target.set(target + target_stride)
