"""What the tape records. A step is made once for given layouts, and holds no data."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from math import prod
from operator import attrgetter, call
from typing import TYPE_CHECKING, Any, NamedTuple

from tablab import _gpu
from tablab._engine import sizes
from tablab._engine.dtypes import DType, int32
from tablab._engine.forms import (
    DIRECT,
    FOURFOLD,
    NOT_FOURFOLD,
    OPAQUE,
    SCALAR,
    Access,
    Entry,
    Form,
    MapForm,
    Pattern,
    ReduceForm,
    RoutineForm,
    hide_access,
    hide_pattern,
)
from tablab._engine.layout import UNSHIFTED, Layout, Shape, collapse
from tablab._gpu.errors import OutOfMemoryError

if TYPE_CHECKING:
    from tablab._engine.operations import Operation

_MAX_ELEMENTS = 2**31 - 1
# Bytes that every adapter can bind.
_FITS_EVERYWHERE = 128 << 20
# Past this many workgroups, each thread of a map takes several blocks.
_ENOUGH_WORKGROUPS = 4096
_MAX_BLOCKS_PER_THREAD = 4

# In multiply-adds. Sums of weights then stay small integers, which Python adds faster.
WORK_UNIT = 256

# Bytes of int64, or a tuple while some are stand-ins.
Numbers = Any
_dtype_of, _shape_of, _nbytes_of = attrgetter("dtype"), attrgetter("shape"), attrgetter("nbytes")


def direct(layout: Layout, shape: Sequence[int], strides: Sequence[int]) -> Access:
    return Access(DIRECT, layout.dtype, *collapse(shape, strides), layout.shift)


@lru_cache(1024)
def linear(layout: Layout) -> Access:
    return Access(DIRECT, layout.dtype, (layout.size,), (1,), layout.shift)


def opaque(layout: Layout) -> Access:
    return unsized(OPAQUE, layout.dtype, layout.shift)


@lru_cache(None)
def unsized(kind: str, dtype: DType, shift: int = UNSHIFTED, /) -> Access:
    return Access(kind, dtype, shift=shift)


def packed(numbers: Sequence[int]) -> Numbers:
    return tuple(numbers) if sizes.are_among(numbers) else array("q", numbers).tobytes()


def joined(parts: Sequence[Numbers]) -> Numbers:
    if tuple not in map(type, parts):
        return b"".join(parts)
    return tuple(chain.from_iterable(x if type(x) is tuple else array("q", x) for x in parts))


form_for: Callable[..., Entry] = lru_cache(8192)(call)


class Step:
    """A form, and the numbers that fill it. `shapes` has those of each part's outputs.

    `weight` is roughly its work, in units of `WORK_UNIT`: zero if it costs next to nothing.
    """

    __slots__ = ("first_output", "form", "is_simple", "numbers", "outputs", "shapes", "weight")

    def __init__(
        self,
        form: Entry,
        numbers: Numbers,
        outputs: tuple[Layout, ...],
        shapes: tuple[tuple[Shape, ...], ...],
        weight: int,
    ) -> None:
        self.form = form
        self.numbers = numbers
        self.outputs = outputs
        self.shapes = shapes
        self.weight = weight
        self.first_output = outputs[0] if outputs else None
        self.is_simple = form.is_simple


class _Grid(NamedTuple):
    """How a kernel's threads cover its `work`, in multiply-adds or what would take as long."""

    workgroups: int
    parameters: Mapping[str, int | float]
    patterns: Mapping[str, Pattern]
    work: int = 0


class _Single(Step):
    __slots__ = ()

    def __init__(
        self,
        kind: type[Form],
        name: str,
        faults: bool,
        size: int,
        reads: Sequence[Access],
        writes: Sequence[Access],
        outputs: Sequence[Layout],
        grid: _Grid,
        *traits: Hashable,
    ) -> None:
        for layout in outputs:
            if layout.nbytes > _FITS_EVERYWHERE:
                _gpu.get_device().buffer_size(layout.nbytes)
        if size > _MAX_ELEMENTS:
            raise OutOfMemoryError(
                f"{name} covers {size} elements, but a GPU op covers at most {_MAX_ELEMENTS}"
            )
        workgroups, parameters, patterns, work = grid
        values: list[Any] = list(parameters.values())
        floats = tuple(map(float.__instancecheck__, values))
        if True in floats:
            values = [sizes.float_bits(x) if isinstance(x, float) else x for x in values]
        hidden = *map(hide_pattern, patterns.values()), *map(hide_access, (*reads, *writes))
        walks, numbers = zip(*hidden, strict=True)
        traits = (
            walks[len(patterns) : -len(writes)],
            walks[-len(writes) :],
            tuple(map(_dtype_of, outputs)),
            name,
            faults,
            NOT_FOURFOLD if size % 4 else FOURFOLD,
            tuple(parameters),
            floats,
            tuple(patterns),
            walks[: len(patterns)],
            *traits,
        )
        super().__init__(
            form_for(kind, *(traits if sizes.current is None else sizes.pinned(traits))),
            packed([size, workgroups, work, *values, *chain(*numbers), *map(_nbytes_of, outputs)]),
            tuple(outputs),
            (tuple(map(_shape_of, outputs)),),
            -(-work // WORK_UNIT),
        )


def allocation(layout: Layout) -> Step:
    grid = _Grid(0, {}, {})
    return _Single(Form, "empty", False, layout.size, [], [opaque(layout)], [layout], grid)


class MapStep(_Single):
    """One elementwise operation. `replaces` says that it overwrites the whole storage."""

    __slots__ = ()

    def __init__(
        self,
        operation: Operation,
        compute: DType,
        size: int,
        reads: Sequence[Access],
        write: Access,
        output: Layout | None,
        replaces: bool = False,
    ) -> None:
        elements, blocks = 4 * _gpu.get_device().workgroup_size, 1
        if size >= 2 * elements * _ENOUGH_WORKGROUPS:
            blocks = min(size // (elements * _ENOUGH_WORKGROUPS), _MAX_BLOCKS_PER_THREAD)
        super().__init__(
            MapForm,
            operation.name,
            operation.faults and not compute.is_floating_point,
            size,
            reads,
            [write],
            [output] if output else [],
            _Grid(-(-size // (elements * blocks)), {"size": size, "blocks": blocks}, {}),
            operation,
            compute,
            replaces or output is not None,
        )


class Geometry(NamedTuple):
    """How a reduction's threads cover the flat index: `kept` and `reduced` are (sizes, strides).

    `lanes` threads share an output, each taking `width` neighbouring elements at a time. The
    reduced range is cut into `splits` parts of `chunk` elements, each with an output of its own.
    """

    kept: tuple[Shape, Shape]
    reduced: tuple[Shape, Shape]
    reduces_innermost: bool
    width: int
    lanes: int
    splits: int
    chunk: int


class ReduceStep(_Single):
    """Where the geometry has splits, a later step combines them, finishes and divides."""

    __slots__ = ()

    def __init__(
        self,
        operation: Operation,
        size: int,
        read: Access,
        output: Layout,
        geometry: Geometry,
        divisor: float | None,
    ) -> None:
        kept, reduced, innermost, width, lanes, splits, chunk = geometry
        divisor = divisor if splits == 1 else None
        outputs, teams = prod(kept[0]), _gpu.get_device().workgroup_size // lanes
        tiles = -(-outputs // (teams if innermost else teams * width))
        parameters = {
            "divisor": 0.0 if divisor is None else 1.0 * divisor,
            "outputs": outputs,
            "tiles": tiles,
            "length": prod(reduced[0]),
            "lanes": lanes,
            "chunk": chunk,
        }
        patterns = {"kept_index": Pattern(*kept), "reduced_index": Pattern(*reduced)}
        super().__init__(
            ReduceForm,
            f"reduce_{operation.name}",
            False,
            size,
            [read],
            [opaque(output)],
            [output],
            _Grid(tiles * splits, parameters, patterns),
            operation,
            operation.finish if splits == 1 else "{}",
            divisor is not None,
            width,
            innermost,
        )


class RoutineStep(_Single):
    """A hand-written kernel from shaders/. Arrays are given as name: (layout, WGSL element type).

    Each input also gets the parameter `<name>_offset`. With an `emit_width` of 1 or 4, the
    template hands its first output to `emit(index, value)`, where later maps can be fused.
    If it `emits_often`, their code is repeated many times, so only cheap ones are.
    `numbers` are u32 parameters that follow the inputs at each call, and so are no part of a plan.
    A routine that works `in_place` has one output, which is not new but given as its last operand.
    """

    __slots__ = ()

    def __init__(
        self,
        name: str,
        template: str,
        *,
        inputs: Mapping[str, tuple[Layout, str]],
        outputs: Mapping[str, tuple[Layout, str]],
        workgroups: int,
        constants: Mapping[str, object],
        parameters: Mapping[str, int | float],
        patterns: Mapping[str, Pattern] | None = None,
        emit_width: int = 0,
        emits_often: bool = False,
        work: int = 0,
        faults: bool = False,
        numbers: Sequence[str] = (),
        in_place: bool = False,
    ) -> None:
        layouts, elements = zip(*inputs.values(), *outputs.values(), strict=True)
        accesses, count = list(map(opaque, layouts)), len(inputs)
        if emit_width:
            accesses[count] = linear(layouts[count])
        size = layouts[count].size
        super().__init__(
            RoutineForm,
            name,
            faults,
            size,
            accesses[:count] + [unsized(SCALAR, int32)] * len(numbers),
            accesses[count:],
            () if in_place else layouts[count:],
            _Grid(workgroups, parameters, patterns or {}, work or 20 * size),
            template,
            tuple(constants.items()),
            tuple(zip((*inputs, *outputs), elements, strict=True)),
            tuple(numbers),
            in_place,
            emit_width,
            emits_often,
        )
