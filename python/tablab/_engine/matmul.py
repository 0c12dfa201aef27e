"""Products of stacks of matrices."""

from __future__ import annotations

from functools import partial

import numpy as np

from tablab import _gpu
from tablab._engine import (
    complex_products,
    dtypes,
    elementwise,
    fallback,
    meta,
    precision,
    residence,
    routing,
    tape,
    transfer,
    vector_product,
    views,
)
from tablab._engine.array import Array, MetaStorage, NoDataError, allocate
from tablab._engine.contraction import contraction
from tablab._engine.dtypes import DType
from tablab._engine.elementwise import apply, convert
from tablab._engine.factors import Side, pattern
from tablab._engine.forms import Pattern
from tablab._engine.layout import Layout, Shape, broadcast_shapes, broadcast_strides, dense
from tablab._engine.product_forms import Product
from tablab._engine.reduction import reduce
from tablab._engine.replays import replayed
from tablab._engine.simd import products


def matmul(a: Array, b: Array) -> Array:
    """[..., m, k] times [..., k, n], of one dtype. The leading dimensions broadcast."""
    return _product(a.layout, b.layout)(a, b)


def layer_matmul(a: Array, b: Array) -> Array:
    """As `matmul`, in TF32 where the user allows that. Factorizations and the like must not be."""
    return _product(a.layout, b.layout, precision.may_round("matmul"))(a, b)


def widened_matmul(a: Array, b: Array) -> Array:
    """The product of half types, before it is rounded from float32."""
    return _widened_product(a.layout, b.layout)(a, b)


@replayed
def _widened_product(a: Layout, b: Layout) -> Product:
    wide = dtypes.float32
    output = _output(a, b, wide)
    if a.resident and b.resident and a.size and b.size:
        if 1 not in (*a.shape[-2:], b.shape[-1]):
            return _tiled(a, b, output)
        if step := vector_product.step_for(elementwise.dense_like(a, wide, True), b, output):
            return lambda first, second: tape.record(step, convert(first, wide), second)
    return lambda first, second: matmul(convert(first, wide), convert(second, wide))


def _output(a: Layout, b: Layout, dtype: DType) -> Layout:
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return dense((*batch, a.shape[-2], b.shape[-1]), dtype, a.gpu)


def choose_form(name: str, a: Layout, output: Layout, work: int, host: Product) -> Product | None:
    """What a product needs wherever the tiled kernel does not apply; otherwise None."""
    if not work:
        return elementwise.constant(output, 0)
    if a.resident:
        return None

    def run(first: Array, second: Array) -> Array:
        fallback.note(name, a.dtype)
        return host(first, second)

    return meta.passing(output, dtypes.quietly(run if a.gpu else host))


def in_float32(dtype: DType, product: Product) -> Product:
    if dtype.is_complex:
        return partial(complex_products.by_parts, product)
    wide = dtypes.float32
    return lambda a, b: convert(product(convert(a, wide), convert(b, wide)), dtype)


def routed(name: str, output: Layout, work: int, host: Product, anywhere: Product) -> Product:
    """The CPU form, which asks at each call whether the GPU would be faster."""
    if output.gpu or output.dtype is not dtypes.float32:
        return host
    heavy = work if work >= routing.WORTH_ASKING else 0

    def run(a: Array, b: Array) -> Array:
        if heavy and work >= routing.least_work and not meta.is_among((a, b)):
            residence.consider(name, work, (a, b), output.nbytes)
        if residence.offload.is_on and (done := residence.attempt(anywhere, a, b, work=heavy)):
            return done  # type: ignore[no-any-return]
        return host(a, b)

    return run


@replayed
def _product(a: Layout, b: Layout, may_round: bool = False) -> Product:
    elementwise.check_one_device([a, b])
    (rows, length), columns = a.shape[-2:], b.shape[-1]
    output = _output(a, b, a.dtype)
    work = output.size * length

    def on_host(first: Array, second: Array) -> Array:
        values = np.asarray(elementwise.working_values(first) @ elementwise.working_values(second))
        return transfer.from_values(values, a.dtype, a.gpu)

    form = choose_form("matmul", a, output, work, _with_simd(a, b, output) or on_host)
    if form is not None:
        return routed("matmul", output, work, form, matmul)
    if a.dtype.is_half:
        return lambda first, second: convert(widened_matmul(first, second), a.dtype)
    if a.dtype.is_complex:
        return partial(complex_products.of_matrices, matmul)
    if (step := vector_product.step_for(a, b, output)) is not None:
        return tape.recorder(step)
    fits = work * a.dtype.itemsize <= _gpu.get_device().max_buffer_bytes
    if not a.dtype.is_floating_point or (1 in (rows, columns, length) and fits):
        return _multiply_and_sum if fits else _in_halves
    return _tiled(a, b, output, may_round)


def _with_simd(a: Layout, b: Layout, output: Layout) -> Product | None:
    loop = products.prepare(a, b, output)
    if loop is None:
        return None
    run, table = loop

    def multiply(first: Array, second: Array) -> Array:
        if MetaStorage in (first.storage.__class__, second.storage.__class__):
            raise NoDataError
        result = allocate(output)
        run(table, first, second, result)
        return result

    return multiply


def _multiply_and_sum(a: Array, b: Array) -> Array:
    """One fused pass over the larger factor, which is all that a matrix-vector product needs."""
    last = max(a.layout.ndim, b.layout.ndim)
    left = views.unsqueeze(a, a.layout.ndim)
    right = views.unsqueeze(b, b.layout.ndim - 2)
    factors = (left, right) if a.layout.size >= b.layout.size else (right, left)
    return reduce("add", apply("mul", *factors), (last - 1,))


def _in_halves(a: Array, b: Array) -> Array:
    length = a.layout.shape[-1]
    first, second = (
        matmul(
            views.narrow(a, a.layout.ndim - 1, start, count),
            views.narrow(b, b.layout.ndim - 2, start, count),
        )
        for start, count in ((0, length // 2), (length // 2, length - length // 2))
    )
    return apply("add", first, second)


def _tiled(a: Layout, b: Layout, output: Layout, may_round: bool = False) -> Product:
    batch, (rows, length), columns = output.shape[:-2], a.shape[-2:], b.shape[-1]
    a_strides = broadcast_strides(a, (*batch, rows, length))
    b_strides = broadcast_strides(b, (*batch, length, columns))
    # Where one right factor serves the whole stack, the stack is just more rows.
    split = len(batch) if pattern(batch, b_strides[:-2]).strides != (0,) else 0
    outer = (*batch, rows)

    def walks(strides: Shape) -> tuple[Pattern, Pattern]:
        return pattern(outer[:split], strides[:split]), pattern(outer[split:], strides[split:-1])

    left = Side(a, *walks(a_strides), pattern([length], a_strides[-1:]))
    right = Side(
        b,
        pattern(outer[:split], b_strides[:split]),
        pattern([columns], b_strides[-1:]),
        pattern([length], b_strides[-2:-1]),
    )
    placement = (*walks(output.strides), pattern([columns], [1]))
    return contraction("matmul", left, right, output.shape, placement, may_round)
