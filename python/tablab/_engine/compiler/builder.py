"""Collects one kernel's parameters, bindings and index functions, and writes their declarations."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from tablab._engine.compiler.symbols import Symbol
from tablab._engine.forms import Pattern
from tablab._gpu import Shader, get_device, wgsl

# These take the place of the exact functions in shaders/lib. The zero keeps a compiler from
# dropping a conversion there and back.
_BUILT_IN_FLOAT16 = """
fn f16_encode(x: f32) -> u32 { return pack2x16float(vec2(x, 0.0)) | p.zero; }
fn f16_decode(bits: u32) -> f32 { return unpack2x16float(bits).x; }
fn f16_decode_quad(bits: vec2<u32>) -> vec4<f32> {
  return vec4(unpack2x16float(bits.x), unpack2x16float(bits.y));
}
"""


@lru_cache(1024)
def link(source: str, has_exact_float16: bool) -> str:
    """Metal's compiler may fold a NaN or an infinity that it can see, so a parameter hides them."""
    if has_exact_float16 and "f16_" in source.replace("bf16_", ""):
        source += _BUILT_IN_FLOAT16
    return wgsl.link(source).replace("var value = bits;", "let value = bits | p.zero;")


@dataclass(frozen=True, eq=False)
class Kernel:
    """`sizes` has parameters' places with their symbols' nodes and places, and `data` with words.

    The first parameter numbers the dispatch's first workgroup, as a kernel may need several. The
    others are zero.
    """

    shader: Shader
    slots: tuple[int, ...]
    parameter_count: int
    sizes: tuple[tuple[int, int, int], ...]
    data: tuple[tuple[int, int], ...]


class KernelBuilder:
    def __init__(self) -> None:
        self._fields = ["first_group: u32", "zero: u32"]
        self._sizes: dict[int, Symbol] = {}
        self._data: dict[int, int] = {}
        self._slots: list[int] = []
        self._access = ""
        self._declarations: list[str] = []
        self._index_functions: dict[Pattern, str] = {}

    def size(self, value: int | Symbol, name: str = "") -> str:
        """A parameter for a symbol. Any other size is part of the kernel's form."""
        if not isinstance(value, Symbol):
            return f"{value}u"
        self._sizes[len(self._fields)] = value
        return self.field(name, "f32" if value.is_float else "u32")

    def data(self, word: int, name: str = "") -> str:
        self._data[len(self._fields)] = word
        return self.field(name)

    def field(self, name: str, element: str = "u32") -> str:
        name = name or f"n{len(self._fields)}"
        self._fields.append(f"{name}: {element}")
        return f"p.{name}"

    def bind(self, slot: int, mode: str, element: str, name: str = "") -> str:
        name = name or f"b{len(self._slots)}"
        self._slots.append(slot)
        self._declare_binding(mode, name, f"array<{element}>")
        return name

    def declare(self, text: str) -> None:
        self._declarations.append(text)

    def index_function(self, pattern: Pattern, name: str = "") -> str:
        """A function from a flat index to the sum of its digits times their strides."""
        if not name and pattern in self._index_functions:
            return self._index_functions[pattern]
        name = name or f"index{len(self._index_functions)}"
        self._index_functions[pattern] = name
        strides = [each if isinstance(each, tuple) else (each,) for each in pattern.strides]
        lines = ["var rest = index;"]
        terms: list[list[str]] = [[] for _ in strides[0]]
        outermost = next((dim for dim, stride in enumerate(strides) if any(stride)), len(strides))
        for dim in reversed(range(outermost, len(strides))):
            size = pattern.sizes[dim]
            if dim == 0:
                lines.append("let d0 = rest;")
            else:
                divisor = self.size(size)
                lines.append(f"let q{dim} = rest / {divisor};")
                lines.append(f"let d{dim} = rest - q{dim} * {divisor};")
                lines.append(f"rest = q{dim};")
            for term, stride in zip(terms, strides[dim], strict=True):
                if stride:
                    term.append(f"d{dim}" if stride == 1 else f"d{dim} * {self.size(stride)}")
        sums = ", ".join(" + ".join(term) or "0u" for term in terms)
        result = "u32" if len(terms) == 1 else f"vec{len(terms)}<u32>"
        body = "\n  ".join([*lines, f"return {result}({sums});"])
        self.declare(f"fn {name}(index: u32) -> {result} {{\n  {body}\n}}")
        return name

    def finish(self, name: str, main: str, faults: bool) -> Kernel:
        if faults:
            self._declare_binding("f", "fault", "array<atomic<u32>, 4>")
        header = [
            f"struct Parameters {{ {', '.join(self._fields)} }}",
            "@group(0) @binding(0) var<uniform> p: Parameters;",
        ]
        source = link(
            "\n".join([*header, *self._declarations, main]), get_device().has_exact_float16
        )
        return Kernel(
            Shader(name, source, self._access),
            tuple(self._slots),
            len(self._fields),
            tuple([(place, each.node, each.place) for place, each in self._sizes.items()]),
            tuple(self._data.items()),
        )

    def _declare_binding(self, mode: str, name: str, contents: str) -> None:
        self._access += mode
        usage = "read" if mode == "r" else "read_write"
        place = len(self._access)
        self.declare(f"@group(0) @binding({place}) var<storage, {usage}> {name}: {contents};")
