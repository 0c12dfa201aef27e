"""What the tape records. A step is made once for given layouts, and holds no data."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tablab import _gpu
from tablab._engine.dtypes import DType, int32
from tablab._engine.layout import UNSHIFTED, Layout, Shape, collapse
from tablab._gpu.errors import OutOfMemoryError

if TYPE_CHECKING:
    from tablab._engine.operations import Operation

# How a step touches an operand.
DIRECT = "direct"  # one element for each flat index of the step, found by strides
OPAQUE = "opaque"  # any element
SCALAR = "scalar"  # a number from Python
ADDRESS = "address"  # a number from Python, plus the position that the strides give

_MAX_ELEMENTS = 2**31 - 1
# Bytes that every adapter can bind.
_FITS_EVERYWHERE = 128 << 20


class Access(NamedTuple):
    kind: str
    dtype: DType
    sizes: Shape = ()
    strides: Shape = ()
    shift: int = UNSHIFTED


def direct(layout: Layout, shape: Sequence[int], strides: Sequence[int]) -> Access:
    return Access(DIRECT, layout.dtype, *collapse(shape, strides), layout.shift)


def linear(layout: Layout) -> Access:
    return Access(DIRECT, layout.dtype, (layout.size,), (1,), UNSHIFTED)


def opaque(layout: Layout) -> Access:
    return Access(OPAQUE, layout.dtype, shift=layout.shift)


class Summary(NamedTuple):
    """What fusion can see of a step, but for the values that it only compares.

    `steps` are the step itself, or those that a composite stands for.
    """

    form: object
    steps: list[Step]
    constants: list[int]


class Step:
    """On its own, a step only allocates its outputs.

    `outputs` are new arrays. With none, the step writes to one more operand after its `reads`.
    """

    # The compiler fills these in when it first meets the step.
    summary: Summary | None = None
    kernel_form: object = None

    def __init__(
        self,
        name: str,
        size: int,
        reads: Sequence[Access],
        writes: Sequence[Access],
        outputs: Sequence[Layout],
    ) -> None:
        self.name = name
        self.size = size
        self.reads = tuple(reads)
        self.writes = tuple(writes)
        self.accesses = self.reads + self.writes
        # What fusion may only compare: the size, a reduction's geometry, and the accesses.
        self.compared: list[Hashable] = [size, None, *self.accesses]
        self.outputs = tuple(outputs)
        self.first_output = outputs[0] if outputs else None
        self.faults = False
        # In multiply-adds, or what would take as long. Zero for steps that cost next to nothing.
        self.work = 0
        # All operands are arrays with no offset, which the tape has a shorter way to record.
        self.is_simple = True
        self.takes_floats = False
        # An upper bound on the parameter words that the step adds to a fused kernel.
        self.words = 0
        for kind, dtype, sizes, _, shift in self.accesses:
            self.words += 2 * len(sizes) + 2
            if shift or kind is SCALAR or kind is ADDRESS:
                self.is_simple = False
                self.takes_floats |= kind is SCALAR and dtype.is_floating_point
        for layout in outputs:
            if layout.nbytes > _FITS_EVERYWHERE:
                _gpu.get_device().buffer_size(layout.nbytes)
        if size > _MAX_ELEMENTS:
            raise OutOfMemoryError(
                f"{name} covers {size} elements, but a GPU op covers at most {_MAX_ELEMENTS}"
            )


class MapStep(Step):
    """One elementwise operation. `replaces` says that it overwrites the whole storage."""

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
        super().__init__(operation.name, size, reads, [write], [output] if output else [])
        self.operation = operation
        self.compute = compute
        self.replaces = replaces or output is not None
        self.faults = operation.faults and not compute.is_floating_point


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

    @property
    def abreast(self) -> int:
        """The outputs that a thread works on."""
        return 1 if self.reduces_innermost else self.width


class ReduceStep(Step):
    """Where the geometry has splits, a later step combines them, finishes and divides."""

    def __init__(
        self,
        operation: Operation,
        size: int,
        read: Access,
        output: Layout,
        geometry: Geometry,
        divisor: float | None,
    ) -> None:
        super().__init__(f"reduce_{operation.name}", size, [read], [opaque(output)], [output])
        self.operation = operation
        self.geometry = self.compared[1] = geometry
        self.finish = operation.finish if geometry.splits == 1 else "{}"
        self.divisor = divisor if geometry.splits == 1 else None


class Pattern(NamedTuple):
    """An index function for a template. Each stride may be a tuple, giving a vector result.

    `fixed` sizes go into the shader's text, where dividing by them is cheap.
    """

    sizes: Shape
    strides: tuple[int | Shape, ...]
    fixed: bool = False


class RoutineStep(Step):
    """A hand-written kernel from shaders/. Arrays are given as name: (layout, WGSL element type).

    Each input also gets the parameter `<name>_offset`. With an `emit_width` of 1 or 4, the
    template hands its first output to `emit(index, value)`, where later maps can be fused.
    If it `emits_often`, their code is repeated many times, so only cheap ones are.
    `numbers` are u32 parameters that follow the inputs at each call, and so are no part of a plan.
    A routine that works `in_place` has one output, which is not new but given as its last operand.
    """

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
        results = [layout for layout, _ in outputs.values()]
        writes = [opaque(layout) for layout in results]
        if emit_width:
            writes[0] = linear(results[0])
        reads = [opaque(layout) for layout, _ in inputs.values()]
        reads += [Access(SCALAR, int32)] * len(numbers)
        super().__init__(name, results[0].size, reads, writes, [] if in_place else results)
        self.template = template
        self.numbers = tuple(numbers)
        self.in_place = in_place
        self.faults = faults
        self.bindings = tuple([(key, pair[1]) for key, pair in {**inputs, **outputs}.items()])
        self.workgroups = workgroups
        self.constants = tuple(constants.items())
        self.parameters = parameters
        self.patterns = patterns or {}
        self.emit_width = emit_width
        self.emits_often = emits_often
        self.work = work or 20 * self.size
        self.words += 128
