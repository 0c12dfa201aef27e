"""How a hand-written kernel binds a floating array, for shaders/engine/sources.wgsl."""

from __future__ import annotations

from typing import NamedTuple

from tablab._engine import dtypes
from tablab._engine.layout import UNALIGNED, Layout

_HALVES = {dtypes.float16: "f16", dtypes.bfloat16: "bf16"}
_WORDS = {1: "u32", 2: "vec2<u32>", 4: "vec4<u32>"}


class Source(NamedTuple):
    """`half` names a half type's functions in shaders/lib. One load takes `run` elements."""

    name: str
    half: str
    run: int

    @property
    def bits(self) -> str:
        return _WORDS[max(self.run // 2, 1) if self.half else self.run]

    @property
    def element(self) -> str:
        return self.bits if self.half else self.bits.replace("u32", "f32")


def source(name: str, layout: Layout, run: int = 1) -> Source:
    return Source(name, _HALVES.get(layout.dtype, ""), run)


def rows_are_quads(layout: Layout) -> bool:
    outer = zip(layout.shape[:-1], layout.strides, strict=False)
    return (
        layout.shift != UNALIGNED
        and layout.shape[-1] % 4 == 0
        and layout.strides[-1] == 1
        and all(size == 1 or stride % 4 == 0 for size, stride in outer)
    )
