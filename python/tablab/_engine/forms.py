"""What a step is apart from its sizes. Fusion and the writers of kernels see nothing else.

A step's numbers are its size, its workgroups and its work, and then its form's parameters, the
hidden numbers of its patterns and of its accesses, and the bytes of its outputs.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise, starmap
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from tablab._engine.dtypes import DType
from tablab._engine.layout import UNSHIFTED, Shape

if TYPE_CHECKING:
    from tablab._engine.operations import Operation

# How a step touches an operand.
DIRECT = "direct"  # one element for each flat index of the step, found by strides
OPAQUE = "opaque"  # any element
SCALAR = "scalar"  # a number from Python
ADDRESS = "address"  # a number from Python, plus the position that the strides give

SIZE, WORKGROUPS, WORK, PARAMETERS = range(4)
# What a form has in place of a hidden number. Two of these tell whether four divides it.
HIDDEN, FOURFOLD, NOT_FOURFOLD = "hidden", "fourfold", "not fourfold"
_LARGEST_FIXED_SIZE = 16


class Access(NamedTuple):
    kind: str
    dtype: DType
    sizes: Shape = ()
    strides: Shape = ()
    shift: int = UNSHIFTED


class Pattern(NamedTuple):
    """An index function for a template. Each stride may be a tuple, giving a vector result.

    Small `fixed` sizes go into the shader's text, where dividing by them is cheap.
    """

    sizes: Shape
    strides: tuple[int | Shape, ...]
    fixed: bool = False


@lru_cache(4096)
def hide_access(access: Access) -> tuple[Access, Shape]:
    """The access as a form has it, and its numbers. Strides of 0 and 1 belong to the form."""
    kind, dtype, sizes, strides, shift = access
    marks: list[Any] = [HIDDEN] * len(sizes)
    # Only these facts decide whether four neighbours can be loaded at once.
    if len(sizes) > 1:
        marks[-1] = _mark(sizes[-1])
    takes_fours = FOURFOLD in marks and strides[-1] == 1
    steps: list[Any] = [s if s in (0, 1) else _mark(s) if takes_fours else HIDDEN for s in strides]
    numbers = *sizes, *[stride for stride in strides if stride not in (0, 1)]
    return Access(kind, dtype, tuple(marks), tuple(steps), shift), numbers


def _mark(number: int) -> str:
    return NOT_FOURFOLD if number % 4 else FOURFOLD


@lru_cache(4096)
def hide_pattern(pattern: Pattern) -> tuple[Pattern, Shape]:
    numbers: list[int] = []

    def hide(number: int) -> Any:
        numbers.append(number)
        return HIDDEN

    def of_stride(stride: int | Shape) -> Any:
        if isinstance(stride, tuple):
            return tuple(map(of_stride, stride))
        return stride if stride in (0, 1) else hide(stride)

    sizes, strides, fixed = pattern
    kept = tuple([size if fixed and size <= _LARGEST_FIXED_SIZE else hide(size) for size in sizes])
    return Pattern(kept, tuple(map(of_stride, strides))), tuple(numbers)


def _hidden_count(marks: object) -> int:
    return sum(map(_hidden_count, marks)) if isinstance(marks, tuple) else isinstance(marks, str)


@lru_cache(8192)
def token(*traits: Hashable) -> object:
    """One object for equal traits, which is quicker to look up than they are."""
    return object()


@dataclass(eq=False)
class Entry:
    """The form of an entry on the tape. Equal forms are one object, so they make cheap keys.

    `outputs` are new arrays. With none, the step writes to one more operand after its `reads`.
    """

    reads: tuple[Access, ...]
    writes: tuple[Access, ...]
    outputs: tuple[DType, ...]

    def __post_init__(self) -> None:
        self.accesses = accesses = self.reads + self.writes
        self.takes_floats = any(x.kind == SCALAR and x.dtype.is_floating_point for x in accesses)
        # All operands are arrays with no offset, which the tape has a shorter way to record.
        self.is_simple = not any(each.shift or each.kind in (SCALAR, ADDRESS) for each in accesses)
        # The form itself, or those that a composite stands for. Of the `count` numbers, each part's
        # begin at its start, and some others are a composite's 64-bit constants.
        self.parts: list[Form] = []
        self.starts = [0]
        self.constant_places: list[int] = []
        self.count = 0
        # All that fusion can see, but for the values that it only compares.
        self.for_fusion = token(
            type(self).__name__,
            len(self.reads),
            self.outputs,
            *[(each.kind, each.dtype, bool(each.shift)) for each in accesses],
            *self._fusion_traits(),
        )

    def _fusion_traits(self) -> Iterable[Hashable]:
        return ()


@dataclass(eq=False)
class Form(Entry):
    """On its own, it only allocates the outputs. A template knows parameters and patterns by name.

    `floats` tells which parameters are the bits of a float.
    """

    OWN_WORDS: ClassVar[int] = 0

    name: str
    faults: bool
    size: Any
    parameters: tuple[str, ...]
    floats: tuple[bool, ...]
    pattern_names: tuple[str, ...]
    patterns: tuple[Pattern, ...]

    def __post_init__(self) -> None:
        accesses = self.reads + self.writes
        # An upper bound on the parameter words that the step adds to a fused kernel.
        self.words = self.OWN_WORDS + sum(2 * len(each.sizes) + 2 for each in accesses)
        super().__post_init__()
        self.parts = [self]
        self.walks = [(each.sizes, each.strides) for each in accesses]
        walks = [*[(each.sizes, each.strides) for each in self.patterns], *self.walks]
        ends = list(accumulate(map(_hidden_count, walks), initial=PARAMETERS + len(self.floats)))
        # Where each access has its numbers.
        self.spans = list(starmap(range, pairwise(ends[len(self.patterns) :])))
        self.first_output = ends[-1]
        self.count = ends[-1] + len(self.outputs)
        # What fusion may only compare: the size, a reduction's geometry, and the accesses.
        self.compared: list[tuple[Hashable, range]] = [
            (None, range(SIZE, SIZE + 1)),
            (None, range(0)),
            *zip(accesses, self.spans, strict=True),
        ]

    def _fusion_traits(self) -> Iterator[Hashable]:
        yield from (self.faults, self.words)


@dataclass(eq=False)
class MapForm(Form):
    """One elementwise operation. `replaces` says that it overwrites the whole storage."""

    operation: Operation
    compute: DType
    replaces: bool

    def _fusion_traits(self) -> Iterator[Hashable]:
        yield from (*super()._fusion_traits(), self.operation)


@dataclass(eq=False)
class ReduceForm(Form):
    """The first parameter is a divisor, if it `divides`. The rest are its geometry."""

    operation: Operation
    finish: str
    divides: bool
    width: int
    reduces_innermost: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        # The outputs that a thread works on.
        self.abreast = 1 if self.reduces_innermost else self.width
        geometry = self.patterns, self.width, self.reduces_innermost
        self.compared[1] = geometry, range(PARAMETERS + 1, self.spans[0].start)


@dataclass(eq=False)
class RoutineForm(Form):
    """`RoutineStep` explains these."""

    OWN_WORDS = 128

    template: str
    constants: tuple[tuple[str, object], ...]
    bindings: tuple[tuple[str, str], ...]
    numbers: tuple[str, ...]
    in_place: bool
    emit_width: int
    emits_often: bool

    def _fusion_traits(self) -> Iterator[Hashable]:
        yield from (*super()._fusion_traits(), self.emit_width, self.emits_often)
