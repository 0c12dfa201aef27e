"""Elementwise operations, copies and conversions, on either device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter, call
from typing import Any

import numpy as np

from tablab._engine import dtypes, fallback, forms, meta, residence, steps, tape, transfer, views
from tablab._engine.array import Array, GrownStorage, MetaStorage, NoDataError, Operand, adopt
from tablab._engine.dtypes import DType, Scalar, Values, quietly
from tablab._engine.layout import (
    Layout,
    Shape,
    broadcast_shapes,
    broadcast_strides,
    dense,
    is_dense,
    is_layout,
    memory_order,
    repeats_elements,
    strided,
)
from tablab._engine.memo import memoize
from tablab._engine.operation_trials import has_kernel, require_halves
from tablab._engine.operations import COPY, OPERATIONS, POSITION, Operation
from tablab._engine.replays import replayed
from tablab._engine.simd import chains

# An array operand's layout, or a Python scalar's type.
Kind = Layout | type
Runner = Callable[..., Array]
# An operation, its compute type, its output, and `_runner`'s `in_place` and `replaces`.
_Form = tuple[Operation, DType, Layout, bool, bool]
_shape_of, _is_contiguous = attrgetter("shape"), attrgetter("contiguous")
_is_on_gpu, _is_resident = attrgetter("gpu"), attrgetter("resident")


def apply(name: str, *operands: Any, dtype: DType | None = None, to: DType | None = None) -> Array:
    """An operation computed in `dtype` (by default the first array's), with a result of `to`."""
    kinds = [each.layout if each.__class__ is Array else each.__class__ for each in operands]
    return _cached_runner(name, dtype, to, *kinds)(*operands)


def update(name: str, target: Array, *others: Any) -> None:
    """Replace `target` with the operation's result on it and the others."""
    kinds = [each.layout if each.__class__ is Array else each.__class__ for each in others]
    _updater(name, target.layout, *kinds)(target, *others, target)


@replayed
def _updater(name: str, target: Layout, *kinds: Kind) -> Runner:
    return prepare_in_place(OPERATIONS[name], [target, *kinds], target.dtype, target)


@replayed
def _cached_runner(name: str, dtype: DType | None, to: DType | None, *kinds: Kind) -> Runner:
    dtype = dtype or next(kind.dtype for kind in kinds if isinstance(kind, Layout))
    return prepare(OPERATIONS[name], kinds, dtype, to)


def prepare(
    operation: Operation, kinds: Sequence[Kind], compute: DType, result: DType | None = None
) -> Runner:
    """A function of such operands that gives a new array. Front ends cache it by the kinds."""
    layouts = list(filter(is_layout, kinds))
    shape = broadcast_shapes(*map(_shape_of, layouts))
    order = None
    if not all(map(_is_contiguous, layouts)):
        order = memory_order(shape, [broadcast_strides(layout, shape) for layout in layouts])
    output = dense(shape, result or operation.result or compute, layouts[0].gpu, order)
    return _runner(operation, kinds, compute, output, in_place=False)


def prepare_in_place(
    operation: Operation,
    kinds: Sequence[Kind],
    compute: DType,
    target: Layout,
    replaces: bool = False,
    check_sharing: Callable[[Array, Array], None] | None = None,
) -> Runner:
    """A function of such operands and, last, a target that they broadcast to.

    `check_sharing` is given the target and each operand in the same storage, and may refuse them.
    """
    shape = broadcast_shapes(target.shape, *[k.shape for k in kinds if isinstance(k, Layout)])
    if shape != target.shape:
        raise RuntimeError(
            f"output with shape {list(target.shape)} doesn't match the broadcast shape "
            f"{list(shape)}"
        )
    if repeats_elements(target):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a "
            "single memory location. Please clone() the tensor before performing the operation."
        )
    run = _runner(operation, kinds, compute, target, in_place=True, replaces=replaces)

    def run_apart(*operands: Any) -> Array:
        written = operands[-1]
        storage = written.storage
        storage.version += 1
        for operand in operands:
            if operand is not written and operand.__class__ is Array and operand.storage is storage:
                for each in operands:
                    if check_sharing and each.__class__ is Array and each.storage is storage:
                        check_sharing(written, each)
                return run(*[_apart_from(written, each) for each in operands])
        return run(*operands)

    return run_apart


def assign(target: Array, source: Operand) -> None:
    """Copy and convert into `target`, from a number or from an array on either device."""
    layout = target.layout
    replaces = layout.nbytes == target.storage.nbytes
    if isinstance(source, Array):
        source = to_device(source, layout.gpu)
        _assigner(source.layout, layout, replaces)(source, target)
    else:
        _assigner(float, layout, replaces)(as_element(source, layout.dtype), target)


def full(layout: Layout, value: Scalar) -> Array:
    if residence.offload.is_on and not layout.gpu and value == 0 and not np.signbit(value.real):
        return transfer.blank(layout, np.zeros(layout.size, layout.dtype.stored))
    return _filler(layout)(as_element(value, layout.dtype))


def constant(layout: Layout, value: Scalar) -> Runner:
    """An op whose result is one value whatever the operands hold, as a sum of no elements is."""
    return lambda *operands: meta.make(layout) if meta.is_among(operands) else full(layout, value)


def copy(array: Array, layout: Layout) -> Array:
    """A new array with this dense layout of the same shape, on the same device."""
    return _copier(array.layout, layout)(array)


def clone(array: Array, dtype: DType | None = None) -> Array:
    """A copy that keeps the order of dimensions in memory."""
    return copy(array, dense_like(array.layout, dtype or array.layout.dtype, array.layout.gpu))


def grow(array: Array, count: int) -> None:
    """Make room for so many elements in the array's storage. All of its views follow."""
    storage, layout = array.storage, array.layout
    held = views.restride(array, (storage.nbytes // layout.dtype.itemsize,), (1,), 0)
    larger = full(dense((count,), layout.dtype, layout.gpu), 0)
    assign(views.narrow(larger, 0, 0, held.layout.size), held)
    if layout.resident:
        tape.flush()
        storage.buffer = larger.storage.buffer
    elif not meta.is_meta(array):
        held.shared_memory()
        storage.host, storage.__class__ = larger.memory(), GrownStorage
    storage.nbytes = larger.storage.nbytes


def convert(array: Array, dtype: DType) -> Array:
    return array if array.layout.dtype is dtype else clone(array, dtype)


def contiguous(array: Array, dtype: DType | None = None) -> Array:
    layout = array.layout
    if layout.contiguous and (dtype is None or dtype is layout.dtype):
        return array
    return copy(array, dense(layout.shape, dtype or layout.dtype, layout.gpu))


def reshape(array: Array, shape: Shape) -> Array:
    """A view where the strides allow one, otherwise a copy."""
    result = views.reshape(array, shape) or views.reshape(contiguous(array), shape)
    assert result is not None
    return result


def to_device(array: Array, gpu: bool) -> Array:
    layout = array.layout
    if layout.gpu is gpu:
        return array
    memory = stored_values(array)
    moved = dense_like(layout, layout.dtype, gpu)
    return transfer.from_memory(memory if layout.dtype.register else memory.copy(), moved)


def stored_values(array: Array) -> Values:
    """The elements as they are stored: a view of host memory, or a download."""
    layout = array.layout
    if not layout.resident:
        return array.memory()
    return transfer.read_span(contiguous(array), layout.size).reshape(layout.shape)


def values(array: Array) -> Values:
    """The elements as NumPy numbers, with bfloat16 as float32. Do not write to them."""
    return dtypes.decode(stored_values(array), array.layout.dtype)


def working_values(array: Array) -> Values:
    """As `values`, in the type that arithmetic uses."""
    return values(array).astype(array.layout.dtype.working, copy=False)


def positions(shape: Shape, strides: Shape, start: int, gpu: bool) -> Array:
    """int32 `start + sum(index * stride)`. On the GPU it fuses into whatever uses it."""
    if gpu and 0 not in shape:
        return tape.record(_position_step(strided(shape, strides, dtypes.int32, True, 0)), start)
    total: Any = np.full(shape, start, np.int32)
    for axis, stride in zip(np.indices(shape, np.int32, sparse=True), strides, strict=True):
        total += axis * np.int32(stride)
    return transfer.from_values(total, dtypes.int32, gpu)


def positions_along(layout: Layout, dim: int) -> Array:
    """Each element's index along `dim`."""
    strides = tuple(int(each == dim) for each in range(layout.ndim))
    return positions(layout.shape, strides, 0, layout.gpu)


@memoize
def dense_like(layout: Layout, dtype: DType, gpu: bool) -> Layout:
    if layout.contiguous:
        return dense(layout.shape, dtype, gpu)
    return dense(layout.shape, dtype, gpu, memory_order(layout.shape, [layout.strides]))


def as_element(value: Any, dtype: DType) -> Scalar:
    """A Python number of the dtype's kind."""
    if dtype.is_complex:
        return complex(value)
    if dtype.category == dtypes.BOOLEAN:
        return bool(value)
    value = value.real
    return float(value) if dtype.is_floating_point else int(value)


def check_one_device(layouts: Sequence[Layout]) -> None:
    if len(set(map(_is_on_gpu, layouts))) > 1:
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            "cuda:0 and cpu!"
        )


@replayed
def _assigner(source: Kind, target: Layout, replaces: bool) -> Runner:
    return prepare_in_place(COPY, [source], target.dtype, target, replaces and is_dense(target))


@replayed
def _filler(layout: Layout) -> Runner:
    return _runner(COPY, [float], layout.dtype, layout, in_place=False)


@replayed
def _copier(source: Layout, target: Layout) -> Runner:
    return _runner(COPY, [source], target.dtype, target, in_place=False)


@replayed
def _position_step(walk: Layout) -> steps.MapStep:
    output = dense(walk.shape, dtypes.int32, True)
    address = steps.direct(output, walk.shape, walk.strides)._replace(kind=forms.ADDRESS)
    if output.size == 1:
        address = address._replace(strides=(0,))
    return steps.MapStep(
        POSITION, dtypes.int32, output.size, [address], steps.linear(output), output
    )


def _apart_from(target: Array, operand: Operand) -> Operand:
    """Threads would race if one wrote an element that another reads, so such inputs are copied."""
    if not isinstance(operand, Array) or operand.storage is not target.storage:
        return operand
    layout = operand.layout
    if not layout.resident or (layout is target.layout and operand.offset == target.offset):
        return operand
    # The copy keeps the operand's strides and offset, for which the step was prepared.
    count = operand.storage.nbytes // layout.dtype.itemsize
    whole = views.restride(operand, (count,), (1,), 0)
    return Array(clone(whole).storage, layout, operand.offset)


def _runner(
    operation: Operation,
    kinds: Sequence[Kind],
    compute: DType,
    output: Layout,
    in_place: bool,
    replaces: bool = False,
) -> Runner:
    layouts = [output, *filter(is_layout, kinds)]
    check_one_device(layouts)
    if not output.size:
        return lambda *operands: operands[-1] if in_place else transfer.empty_for(output, operands)
    if not all(map(_is_resident, layouts)) or not has_kernel(operation, compute):
        return _host_runner(operation, kinds, compute, layouts, in_place, replaces)
    if compute.is_half or output.dtype.is_half:
        require_halves()
    number = steps.unsized(forms.SCALAR, compute.to_real())
    reads = [_access(kind, output) if isinstance(kind, Layout) else number for kind in kinds]
    # The tape holds real numbers, so a complex one goes as two.
    is_split = compute.is_complex and number in reads
    if is_split:
        operation = _taking_parts(operation, tuple([read is number for read in reads]))
        reads = [read for read in reads for _ in range(1 + (read is number))]
    write, fresh = _access(output, output), None if in_place else output
    step = steps.MapStep(operation, compute, output.size, reads, write, fresh, replaces)
    return partial(_record_in_parts, step) if is_split else tape.recorder(step)


@memoize
def _access(operand: Layout, output: Layout) -> forms.Access:
    """Threads go through the output in the order of its memory."""
    if operand.contiguous and output.contiguous and operand.size == output.size:
        return steps.linear(operand)
    shape, strides = output.shape, broadcast_strides(operand, output.shape)
    if output.contiguous:
        return steps.direct(operand, shape, strides)
    order = sorted(range(output.ndim), key=lambda dim: -abs(output.strides[dim]))
    return steps.direct(operand, [shape[dim] for dim in order], [strides[dim] for dim in order])


_taking_parts = memoize(Operation.taking_parts)


def _record_in_parts(step: steps.MapStep, *operands: Operand) -> Array:
    groups = [(each,) if isinstance(each, Array) else (each.real, each.imag) for each in operands]
    return tape.record(step, *chain.from_iterable(groups))


def _is_alike_on_gpu(operation: Operation, compute: DType, layouts: Sequence[Layout]) -> bool:
    """Left out are ops that raise, and floats that may not fit the integers that they become."""
    output, *inputs = [layout.dtype for layout in layouts]
    has_floats = any(each.is_floating_point for each in (compute, *inputs))
    return (
        {compute, output} <= residence.TYPES
        and bool(operation.wgsl.get(compute.register))
        and (compute.is_floating_point or (operation.cheap and not operation.faults))
        and not (has_floats and dtypes.INTEGER in (compute.category, output.category))
    )


def _on_either_device(form: _Form, *operands: Operand) -> Array:
    kinds = [each.layout if each.__class__ is Array else each.__class__ for each in operands]
    return _runner_like(form, *kinds)(*operands)


@memoize
def _runner_like(form: _Form, *kinds: Kind) -> Runner:
    operation, compute, output, in_place, replaces = form
    *_, last = (kind for kind in kinds if isinstance(kind, Layout))
    if in_place:
        return prepare_in_place(operation, kinds[:-1], compute, last, replaces)
    output = strided(output.shape, output.strides, output.dtype, last.gpu, output.shift)
    return _runner(operation, kinds, compute, output, in_place=False)


def _host_runner(
    operation: Operation,
    kinds: Sequence[Kind],
    compute: DType,
    layouts: Sequence[Layout],
    in_place: bool,
    replaces: bool,
) -> Runner:
    output, function = layouts[0], operation.numpy
    assert function is not None
    readers = [
        _host_reader(kind, operation.fixed.get(place, compute), operation)
        for place, kind in enumerate(kinds)
    ]
    falls_back = output.gpu and operation is not COPY
    plain = output.contiguous and not output.resident and output.dtype is not dtypes.bfloat16
    stored, shape = output.dtype.stored, output.shape

    offload = residence.offload
    form = operation, compute, output, in_place, replaces
    can_offload = _is_alike_on_gpu(operation, compute, layouts)

    def run(*operands: Any) -> Array:
        if offload.is_on and can_offload:
            written = operands[-1] if in_place else None
            if done := residence.attempt(_on_either_device, form, *operands, written=written):
                return done  # type: ignore[no-any-return]
        if falls_back:
            fallback.note(operation.name, compute, *[layout.dtype for layout in layouts])
        if in_place and operands[-1].storage.__class__ is MetaStorage:
            return operands[-1]  # type: ignore[no-any-return]
        try:
            inputs = [*map(call, readers, operands)]
        except NoDataError:
            if in_place:
                raise
            return meta.make(output)
        result = function(*inputs)
        if in_place:
            target: Array = operands[-1]
            if output.resident:
                assign(target, transfer.from_values(result, output.dtype, True))
            else:
                target.memory()[...] = dtypes.encode(result, output.dtype)
            return target
        if result is inputs[0] or result.__class__ is not np.ndarray or result.shape != shape:
            spread = np.empty(shape, np.asarray(result).dtype)
            spread[...] = result
            result = spread
        if plain and result.dtype == stored and result.flags.c_contiguous:
            return adopt(result, output)
        return transfer.from_memory(dtypes.encode(result, output.dtype), output)

    if compute is dtypes.float32:
        return chains.single(function, kinds, output, in_place, quietly(run))
    return quietly(run)


def _host_reader(kind: Kind, dtype: DType, operation: Operation) -> Callable[[Any], Any]:
    working = dtype.working
    if not isinstance(kind, Layout):
        if dtype.is_half and operation.result is dtypes.bool_:
            return lambda number: dtypes.decode(dtypes.encode(number, dtype), dtype).astype(working)
        if dtype.category >= dtypes.FLOATING:
            return complex if dtype.is_complex else float
        if dtype is dtypes.uint64:
            return np.uint64
        return np.int64 if dtype is dtypes.int64 else lambda n: np.int64(n).astype(working)
    if kind.dtype is dtype and not dtype.is_half and not kind.resident:
        return Array.memory
    if not (kind.resident or kind.dtype.is_half or dtype.is_half):
        return lambda array: dtypes.encode(array.memory(), dtype)

    def read(array: Array) -> Values:
        converted = dtypes.decode(dtypes.encode(values(array), dtype), dtype)
        return converted.astype(working, copy=operation is COPY and not kind.resident)

    return read
