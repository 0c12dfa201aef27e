"""What the factorizations share: views of blocks, masks, scaling, and setting up a kernel."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import wraps
from math import prod
from typing import TypeVar, cast

from tablab import _gpu
from tablab._engine import composite, elementwise, transfer, views
from tablab._engine.array import Array
from tablab._engine.dtypes import DType, float32, int32
from tablab._engine.elementwise import apply
from tablab._engine.forms import Pattern
from tablab._engine.layout import Layout, Shape, collapse, dense
from tablab._engine.matmul import matmul
from tablab._engine.memo import memoize
from tablab._engine.reduction import reduce
from tablab._engine.steps import RoutineStep
from tablab._engine.views import transposed

_Function = TypeVar("_Function", bound=Callable[..., object])
_EXPONENT_BITS = 0x7F800000
_SMALLEST_NORMAL = 2.0**-126
# In a product's multiply-adds, the cost of one in a panel's kernel.
PANEL_COST = 20


def suits(layout: Layout) -> bool:
    return layout.resident and layout.dtype.to_real() is float32 and layout.size > 0


def one_entry(function: _Function) -> _Function:
    """Makes a function of arrays and keyword options a composite, prepared for each layout."""

    @memoize
    def prepared(*layouts: Layout, **options: Hashable) -> Callable[..., object]:
        return composite.prepare(lambda *arrays: function(*arrays, **options), *layouts)

    @wraps(function)
    def run(*arrays: Array, **options: Hashable) -> object:
        # A composite cannot take blocks of an operand that has an offset of its own.
        whole = [elementwise.clone(each) if each.offset else each for each in arrays]
        return prepared(*[each.layout for each in whole], **options)(*whole)

    return cast(_Function, run)


def panel_step(
    name: str,
    matrices: Mapping[str, Layout],
    tasks: int,
    lanes: int,
    work: int,
    constants: Mapping[str, object],
    **parameters: int,
) -> RoutineStep:
    """A kernel that writes into the last of `matrices`, with `lanes` threads for each task."""
    threads = _gpu.get_device().workgroup_size
    *inputs, output = [(key, (layout, "Number")) for key, layout in matrices.items()]
    strides, patterns = walks(matrices)
    return RoutineStep(
        name,
        f"linalg/{name}",
        inputs=dict(inputs),
        outputs=dict([output]),
        workgroups=-(-tasks * lanes // threads),
        constants={"threads": threads, "is_complex": output[1][0].dtype.is_complex, **constants},
        parameters={"tasks": tasks, "lanes": lanes, **strides, **parameters},
        patterns=patterns,
        work=PANEL_COST * work,
        in_place=True,
    )


def workspace_step(
    name: str,
    whole: Layout,
    element: str,
    columns: range,
    lanes: int,
    constants: Mapping[str, object],
    **parameters: int,
) -> RoutineStep:
    """A kernel that factors these columns of a `Workspace`, with `lanes` threads a matrix."""
    threads = _gpu.get_device().workgroup_size
    sizes = {"matrices": count(whole), "rows": whole.shape[-1], "columns": whole.shape[-2] - 1}
    return RoutineStep(
        name,
        f"linalg/{name}",
        inputs={},
        outputs={"work": (whole, element)},
        workgroups=-(-count(whole) * lanes // threads),
        constants={"threads": threads, "is_complex": whole.dtype.is_complex, **constants},
        parameters={
            **sizes,
            "first": columns.start,
            "last": columns.stop,
            "lanes": lanes,
            **parameters,
        },
        work=PANEL_COST * count(whole) * whole.shape[-1] * len(columns) ** 2,
        in_place=True,
    )


def walks(matrices: Mapping[str, Layout]) -> tuple[dict[str, int], dict[str, Pattern]]:
    """The parameters `<name>_row` and `<name>_column`, and the index function `<name>_batch`."""
    strides, patterns = {}, {}
    for name, layout in matrices.items():
        strides[f"{name}_row"], strides[f"{name}_column"] = layout.strides[-2:]
        patterns[f"{name}_batch"] = Pattern(*collapse(layout.shape[:-2], layout.strides[:-2]))
    return strides, patterns


def count(layout: Layout) -> int:
    return prod(layout.shape[:-2])


def new(shape: Shape, dtype: DType) -> Layout:
    return dense(shape, dtype, True)


def block(a: Array, rows: slice, columns: slice) -> Array:
    for dim, part in enumerate((rows, columns), a.layout.ndim - 2):
        start, stop, _ = part.indices(a.layout.shape[dim])
        a = views.narrow(a, dim, start, stop - start)
    return a


def diagonal(a: Array) -> Array:
    shape, strides = a.layout.shape, a.layout.strides
    length, step = min(shape[-2:]), strides[-2] + strides[-1]
    return views.restride(a, (*shape[:-2], length), (*strides[:-2], step), a.offset)


def as_column(vectors: Array) -> Array:
    return views.unsqueeze(vectors, vectors.layout.ndim)


def as_row(vectors: Array) -> Array:
    return views.unsqueeze(vectors, vectors.layout.ndim - 1)


def depths(shape: Shape) -> Array:
    """How far below the diagonal each element lies."""
    return elementwise.positions(shape, (*[0] * (len(shape) - 2), 1, -1), 0, True)


def identity(shape: Shape, dtype: DType) -> Array:
    return apply("eq", depths(shape), 0, to=dtype)


def where(condition: Array, chosen: Array | float, other: Array) -> Array:
    return apply("where", condition, chosen, other, dtype=other.layout.dtype)


def conjugate(a: Array) -> Array:
    return apply("conj", a) if a.layout.dtype.is_complex else a


def adjoint(a: Array) -> Array:
    return transposed(conjugate(a))


def real_part(a: Array) -> Array:
    return views.parts(a)[0] if a.layout.dtype.is_complex else a


def sizes(a: Array) -> Array:
    return apply("abs", a, to=float32)


def magnitude(a: Array, dims: Shape) -> Array:
    """The power of two at or below the largest size along `dims`. Dividing by it is exact."""
    largest = reduce("maximum", sizes(a), dims, keep=True)
    shape, strides = largest.layout.shape, largest.layout.strides
    bits = apply(
        "bitwise_and", views.reinterpret(largest, int32, shape, strides, 0), _EXPONENT_BITS
    )
    power = views.reinterpret(bits, float32, shape, bits.layout.strides, 0)
    return apply("maximum", power, _SMALLEST_NORMAL)


def first_true(flags: Array) -> Array:
    """LAPACK's status: the place of the first flag counted from 1, or 0 if there is none."""
    last = flags.layout.ndim - 1
    beyond = flags.layout.shape[last] + 1
    places = apply("add", elementwise.positions_along(flags.layout, last), 1)
    first = reduce("minimum", apply("where", flags, places, beyond, dtype=int32), (last,))
    return apply("remainder", first, beyond)


def subtract_product(target: Array, a: Array, b: Array) -> None:
    if target.layout.strides[-1] != 1:
        target, a, b = transposed(target), transposed(b), transposed(a)
    elementwise.update("sub", target, matmul(a, b))


class Workspace:
    """A copy of the matrices, stored by columns, with one more column for `notes`."""

    def __init__(self, a: Array) -> None:
        *batch, self.rows, self.columns = a.layout.shape
        self.rank = min(self.rows, self.columns)
        self.whole = transfer.empty(new((*batch, self.columns + 1, self.rows), a.layout.dtype))
        self.matrix = block(transposed(self.whole), slice(None), slice(self.columns))
        last = views.select(self.whole, len(batch), self.columns)
        self.notes = views.narrow(last, len(batch), 0, self.rank)
        elementwise.assign(self.matrix, a)

    def factor(
        self,
        width: int,
        panel: Callable[[int, int], None],
        update: Callable[[int, int, int], None],
    ) -> None:
        """Halves the columns down to panels, so that most of the work is in large products.

        `update(first, middle, last)` applies the factors before `middle` to the columns after it.
        """

        def halve(first: int, last: int) -> None:
            if last - first <= width:
                panel(first, last)
                return
            middle = first + -(-(last - first) // (2 * width)) * width
            halve(first, middle)
            update(first, middle, last)
            halve(middle, last)

        halve(0, self.rank)
        if self.columns > self.rank:
            update(0, self.rank, self.columns)
