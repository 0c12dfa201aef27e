"""The factors of a product, as its kernels see them: three walks over an array."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from math import prod
from typing import NamedTuple

from tablab._engine.forms import Pattern
from tablab._engine.layout import UNALIGNED, UNSHIFTED, Layout, Shape, collapse
from tablab._engine.sources import Source
from tablab._engine.steps import RoutineStep

# Takes the batch, the row and the column to their place in the result.
Placement = tuple[Pattern, Pattern, Pattern]


class Side(NamedTuple):
    """One factor. `outer` walks its rows or columns, and `inner` the summed index.

    For a sliding window the patterns also give coordinates, which start at `origin` and must stay
    below `bounds`. `start` is the address of that origin, relative to the array's first element.
    """

    layout: Layout
    batch: Pattern
    outer: Pattern
    inner: Pattern
    bounds: Shape = ()
    origin: Shape = ()
    start: int = 0

    @property
    def count(self) -> int:  # type: ignore[override]
        return prod(self.outer.sizes)

    def parameters(self, name: str) -> dict[str, int]:
        found = {f"{name}_count": self.count, f"{name}_start": self.start}
        for dim, (bound, origin) in enumerate(zip(self.bounds, self.origin, strict=True)):
            found[f"{name}_bound{dim}"], found[f"{name}_origin{dim}"] = bound, origin
        return found

    def patterns(self, name: str) -> dict[str, Pattern]:
        return {
            f"{name}_batch": self.batch,
            f"{name}_outer": self.outer,
            f"{name}_inner": self.inner,
        }

    def has_runs(self, run: int, along_k: bool) -> bool:
        """Whether one load can take so many neighbours, along the summed index or across it."""
        shift = self.layout.shift
        if self.bounds or shift == UNALIGNED or (run > 4 and shift != UNSHIFTED):
            return False
        walk, other = (self.inner, self.outer) if along_k else (self.outer, self.inner)
        return runs_in(run, walk, (self.batch, other))

    def lies_along_k(self) -> bool:
        return _closest_step(self.inner) < _closest_step(self.outer)


class Form(NamedTuple):
    """A kernel for a product. Each workgroup takes `chunk` of the summed index."""

    template: str
    sources: tuple[Source, Source]
    chunk: int
    workgroups_per_split: int
    emit_width: int
    constants: Mapping[str, Hashable]
    parameters: Mapping[str, int]
    # For each factor, a step to run on it first. The kernel reads its outputs too.
    preparations: Sequence[RoutineStep | None] = (None, None)


class PlainSide(NamedTuple):
    """What shaders/engine/contract_sides.wgsl needs to know of a side."""

    name: str
    source: Source
    bounds: int


def pattern(sizes: Sequence[int], strides: Sequence[int], fixed: bool = False) -> Pattern:
    return _pattern(tuple(sizes), tuple(strides), fixed)


@lru_cache(1024)
def _pattern(sizes: Shape, strides: Shape, fixed: bool) -> Pattern:
    sizes, strides = collapse(sizes, strides)
    return Pattern(sizes, (0,) if sizes == (1,) else strides, fixed)


def runs_in(run: int, walk: Pattern, others: Sequence[Pattern]) -> bool:
    if walk.strides[-1] != 1 or walk.sizes[-1] % run:
        return False
    for stride in chain(walk.strides[:-1], *[other.strides for other in others]):
        if isinstance(stride, tuple) or stride % run:
            return False
    return True


def _closest_step(walk: Pattern) -> float:
    """How far apart neighbouring indices are. Short runs, such as taps, count as farther."""
    stride = walk.strides[-1]
    distance = abs(stride[0] if isinstance(stride, tuple) else stride)
    return distance + 1 / walk.sizes[-1] if distance else float("inf")
