"""What the tape records. A step is made once for given layouts, and holds no data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from tablab import _gpu
from tablab._engine.compiler.symbols import token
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


@lru_cache(1024)
def linear(layout: Layout) -> Access:
    return Access(DIRECT, layout.dtype, (layout.size,), (1,), layout.shift)


@lru_cache(1024)
def opaque(layout: Layout) -> Access:
    return unsized(OPAQUE, layout.dtype, layout.shift)


@lru_cache(None)
def unsized(kind: str, dtype: DType, shift: int = UNSHIFTED, /) -> Access:
    return Access(kind, dtype, shift=shift)


class Form:
    """What a step has apart from its sizes. Equal forms are one object, so they make cheap keys."""

    def __init__(
        self,
        kind: type[Step],
        traits: tuple[Hashable, ...],
        counts: tuple[int, int],
        accesses: tuple[tuple[str, DType, int], ...],
        *ranks: int,
    ) -> None:
        self.traits = dict(zip(kind.TRAITS, traits, strict=True))
        # An upper bound on the parameter words that the step adds to a fused kernel.
        self.words = kind.OWN_WORDS + 2 * sum(ranks) + 2 * len(ranks)
        self.takes_floats = any(
            how is SCALAR and dtype.is_floating_point for how, dtype, _ in accesses
        )
        self.is_simple = not any(shift or how in (SCALAR, ADDRESS) for how, _, shift in accesses)
        # All that fusion can see, but for the values that it only compares.
        self.for_fusion = token(
            kind.__name__,
            counts,
            self.words,
            *[(how, dtype, bool(shift)) for how, dtype, shift in accesses],
            *[self.traits[name] for name in kind.FUSION_TRAITS],
        )


_form_for: Callable[..., Form] = lru_cache(8192)(Form)
_without_walk, _sizes_of = itemgetter(0, 1, 4), itemgetter(2)


class Step:
    """On its own, a step only allocates its outputs.

    `outputs` are new arrays. With none, the step writes to one more operand after its `reads`.
    A subclass sets its traits before it calls this constructor.
    """

    # The attributes that the writers of kernels may know, and those of them that fusion may.
    TRAITS: ClassVar[tuple[str, ...]] = ("name", "faults")
    FUSION_TRAITS: ClassVar[tuple[str, ...]] = ("faults",)
    OWN_WORDS: ClassVar[int] = 0
    _traits_of: ClassVar[Callable[[Any], tuple[Hashable, ...]]] = attrgetter(*TRAITS)

    faults = False
    # The 64-bit numbers that a composite holds.
    constants_held: Sequence[int] = ()

    def __init_subclass__(cls) -> None:
        cls._traits_of = attrgetter(*cls.TRAITS)

    def __init__(
        self,
        name: str,
        size: int,
        reads: Sequence[Access],
        writes: Sequence[Access],
        outputs: Sequence[Layout],
        work: int = 0,
    ) -> None:
        self.name = name
        self.size = size
        # In multiply-adds, or what would take as long. Zero for steps that cost next to nothing.
        self.work = work
        self.reads = tuple(reads)
        self.writes = tuple(writes)
        self.accesses = accesses = self.reads + self.writes
        # What fusion may only compare: the size, a reduction's geometry, and the accesses.
        self.compared: list[Hashable] = [size, None, *accesses]
        self.outputs = tuple(outputs)
        self.first_output = outputs[0] if outputs else None
        # The step itself, or those that a composite stands for.
        self.parts: Sequence[Step] = (self,)
        self.form = _form_for(
            self.__class__,
            self.__class__._traits_of(self),
            (len(reads), len(outputs)),
            tuple(map(_without_walk, accesses)),
            *map(len, map(_sizes_of, accesses)),
        )
        # All operands are arrays with no offset, which the tape has a shorter way to record.
        self.is_simple = self.form.is_simple
        for layout in outputs:
            if layout.nbytes > _FITS_EVERYWHERE:
                _gpu.get_device().buffer_size(layout.nbytes)
        if size > _MAX_ELEMENTS:
            raise OutOfMemoryError(
                f"{name} covers {size} elements, but a GPU op covers at most {_MAX_ELEMENTS}"
            )


class MapStep(Step):
    """One elementwise operation. `replaces` says that it overwrites the whole storage."""

    TRAITS = (*Step.TRAITS, "operation", "compute", "replaces")
    FUSION_TRAITS = ("faults", "operation")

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
        self.operation = operation
        self.compute = compute
        self.replaces = replaces or output is not None
        self.faults = operation.faults and not compute.is_floating_point
        super().__init__(operation.name, size, reads, (write,), (output,) if output else ())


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


class ReduceStep(Step):
    """Where the geometry has splits, a later step combines them, finishes and divides."""

    TRAITS = (*Step.TRAITS, "operation", "finish", "width", "abreast", "reduces_innermost")

    def __init__(
        self,
        operation: Operation,
        size: int,
        read: Access,
        output: Layout,
        geometry: Geometry,
        divisor: float | None,
    ) -> None:
        self.operation = operation
        self.geometry = geometry
        self.width, self.reduces_innermost = geometry.width, geometry.reduces_innermost
        # The outputs that a thread works on.
        self.abreast = 1 if geometry.reduces_innermost else geometry.width
        self.finish = operation.finish if geometry.splits == 1 else "{}"
        self.divisor = divisor if geometry.splits == 1 else None
        super().__init__(f"reduce_{operation.name}", size, [read], [opaque(output)], [output])
        self.compared[1] = geometry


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

    FUSION_TRAITS = ("faults", "emit_width", "emits_often")
    TRAITS = ("name", *FUSION_TRAITS, "template", "constants", "bindings", "numbers", "in_place")
    OWN_WORDS = 128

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
        self.template = template
        self.numbers = tuple(numbers)
        self.in_place = in_place
        self.faults = faults
        self.bindings = tuple(zip((*inputs, *outputs), elements, strict=True))
        self.workgroups = workgroups
        self.constants = tuple(constants.items())
        self.parameters = parameters
        self.patterns = patterns or {}
        self.emit_width = emit_width
        self.emits_often = emits_often
        reads = accesses[:count] + [unsized(SCALAR, int32)] * len(numbers)
        size, results = layouts[count].size, () if in_place else layouts[count:]
        super().__init__(name, size, reads, accesses[count:], results, work or 20 * size)
