"""The loads and stores of a fused kernel, in which a thread takes 1 or 4 neighbouring indices.

The text has three parts: `before`, the `lane` loop over those indices, and `after`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from tablab._engine import dtypes
from tablab._engine.compiler import registers
from tablab._engine.compiler.builder import KernelBuilder
from tablab._engine.compiler.nodes import NONE, Argument
from tablab._engine.dtypes import DType
from tablab._engine.forms import DIRECT, OPAQUE, Access, Pattern
from tablab._engine.layout import UNALIGNED
from tablab._gpu import wgsl

_BLOCK_TYPES = {1: "u32", 2: "vec2<u32>", 4: "vec4<u32>"}
_ATOMIC = "atomic<u32>"


class Use(NamedTuple):
    """One trip to memory. `mode` is as in `Shader.access`."""

    slot: int
    access: Access
    mode: str


class Memory:
    def __init__(self, builder: KernelBuilder, uses: Iterable[Use], size: int, width: int) -> None:
        self.before: list[str] = []
        self.lane: list[str] = []
        self.after: list[str] = []
        # Blocks may run on into a buffer's padding; single elements may not.
        self.needs_guard = False
        self._builder = builder
        self._size = size
        self._width = width
        self._names = 0
        self._bindings: dict[int, str] = {}
        self._blocks: set[int] = set()
        self._atomic: set[int] = set()
        # Bound as 8-byte elements, which then take one trip to memory and not two.
        self._wide: set[int] = set()
        by_slot = defaultdict(list)
        for use in uses:
            by_slot[use.slot].append(use)
        for slot, slot_uses in by_slot.items():
            self._bind(slot, slot_uses)

    def let(self, expression: str, lines: list[str] | None = None) -> str:
        self._names += 1
        (self.lane if lines is None else lines).append(f"let v{self._names} = {expression};")
        return f"v{self._names}"

    def index(self, argument: Argument, access: Access) -> str:
        """The name of this lane's element index."""
        if self._width == 1 or not self._stays_in_row(access):
            return self.let(self._locate(argument, access, "i"))
        start = self.let(self._locate(argument, access, "first"), self.before)
        stride = access.strides[-1]
        if not stride:
            return start
        step = "lane" if stride == 1 else f"lane * {self._builder.size(stride)}"
        return self.let(f"{start} + {step}")

    def load(self, argument: Argument, access: Access) -> str:
        dtype = access.dtype
        if argument.slot not in self._blocks:
            return self.load_at(argument.slot, self.index(argument, access), dtype)
        block = self.let(self._block(argument, access), self.before)
        if dtype.itemsize == 4:
            return self.let(registers.decode(f"{block}[lane]", dtype))
        place, shift, mask = registers.packed_position("lane", dtype)
        word = block if dtype.itemsize == 1 else f"{block}[{place}]"
        return self.let(registers.decode(f"(({word} >> {shift}) & {mask})", dtype))

    def load_at(self, slot: int, index: str, dtype: DType) -> str:
        if slot in self._wide:
            return self.let(registers.decode(f"{self._bindings[slot]}[{index}]", dtype))
        bits = registers.load_bits(self._bindings[slot], index, dtype, slot in self._atomic)
        return self.let(registers.decode(bits, dtype))

    def store(self, argument: Argument, access: Access, value: str) -> None:
        dtype = access.dtype
        if argument.slot not in self._blocks:
            self.lane += self.store_at(argument.slot, self.index(argument, access), dtype, value)
            return
        block, bits = f"out{argument.slot}", registers.encode_exact(value, dtype)
        # Naga zeroes a `var` with no initializer only once, not on each turn of a loop.
        self.before.append(f"var {block} = {_BLOCK_TYPES[dtype.itemsize]}(0u);")
        if dtype.itemsize == 4:
            self.lane.append(f"{block}[lane] = {bits};")
        else:
            place, shift, _ = registers.packed_position("lane", dtype)
            word = block if dtype.itemsize == 1 else f"{block}[{place}]"
            self.lane.append(f"{word} |= {bits} << {shift};")
        self.after.append(f"{self._block(argument, access)} = {block};")

    def store_at(self, slot: int, index: str, dtype: DType, value: str) -> list[str]:
        self.needs_guard = True
        binding, bits = self._bindings[slot], registers.encode_exact(value, dtype)
        if dtype.itemsize < 4:
            place, shift, mask = registers.packed_position(index, dtype)
            return [
                f"atomicAnd(&{binding}[{place}], ~({mask} << {shift}));",
                f"atomicOr(&{binding}[{place}], {bits} << {shift});",
            ]
        words = [(index, bits)]
        if dtype.itemsize == 8 and slot not in self._wide:
            words = [(f"2u * {index}", f"{bits}.x"), (f"2u * {index} + 1u", f"{bits}.y")]
        form = "atomicStore(&{}[{}], {});" if slot in self._atomic else "{}[{}] = {};"
        return [form.format(binding, place, word) for place, word in words]

    def update_at(self, slot: int, index: str, dtype: DType, value: str, form: str) -> list[str]:
        """Combine `value` into an element that other threads may be updating too."""
        self.needs_guard = True
        binding = self._bindings[slot]
        if dtype is dtypes.int64:
            assert form.startswith("i64_add")
            return [
                f"let low = atomicAdd(&{binding}[2u * {index}], {value}.x) + {value}.x;",
                f"let high = {value}.y + u32(low < {value}.x);",
                f"if (high != 0u) {{ atomicAdd(&{binding}[2u * {index} + 1u], high); }}",
            ]
        if dtype is dtypes.int32 and form == "{0} + {1}":
            return [f"atomicAdd(&{binding}[{index}], u32({value}));"]
        if dtype is dtypes.float32 and form == "{0} + {1}":
            text = wgsl.expand("engine/scatter_add", element=f"{binding}[{index}]", value=value)
            return text.splitlines()
        place, shift, mask = index, "0u", "0xffffffffu"
        if dtype.itemsize < 4:
            place, shift, mask = registers.packed_position(index, dtype)
        combined = registers.narrow(form.format("old", value), dtype)
        return [
            f"var seen = atomicLoad(&{binding}[{place}]);",
            "loop {",
            f"  let old = {registers.decode(f'((seen >> {shift}) & {mask})', dtype)};",
            f"  let bits = {registers.encode(combined, dtype)} << {shift};",
            f"  let wanted = (seen & ~({mask} << {shift})) | bits;",
            "  if (wanted == seen) { break; }",
            f"  let swap = atomicCompareExchangeWeak(&{binding}[{place}], seen, wanted);",
            "  if (swap.exchanged) { break; }",
            "  seen = swap.old_value;",
            "}",
        ]

    def _bind(self, slot: int, uses: Collection[Use]) -> None:
        writes = [use for use in uses if use.mode != "r"]
        itemsizes = {use.access.dtype.itemsize for use in uses}
        element = "u32"
        if len(itemsizes) == 1 and all(map(self._is_block, uses)):
            self._blocks.add(slot)
            element = _BLOCK_TYPES[itemsizes.pop()]
        elif any(use.access.kind == OPAQUE or use.access.dtype.itemsize < 4 for use in writes):
            self._atomic.add(slot)
            element = _ATOMIC
        elif itemsizes == {8}:
            self._wide.add(slot)
            element = "vec2<u32>"
        mode = "r" if not writes else "w" if all(use.mode == "w" for use in uses) else "u"
        self._bindings[slot] = self._builder.bind(slot, mode, element)

    def _stays_in_row(self, access: Access) -> bool:
        return len(access.sizes) == 1 or access.sizes[-1] % 4 == 0

    def _is_block(self, use: Use) -> bool:
        access = use.access
        return (
            self._width == 4
            and access.kind == DIRECT
            and access.dtype.itemsize <= 4
            and access.shift != UNALIGNED
            and access.strides[-1] == 1
            and self._stays_in_row(access)
            and all(stride % 4 == 0 for stride in access.strides[:-1])
            and (use.mode != "u" or self._size % 4 == 0)
        )

    def _block(self, argument: Argument, access: Access) -> str:
        return f"{self._bindings[argument.slot]}[({self._locate(argument, access, 'first')}) / 4u]"

    def _locate(self, argument: Argument, access: Access, flat: str) -> str:
        if access.strides != (1,):
            flat = f"{self._builder.index_function(Pattern(access.sizes, access.strides))}({flat})"
        return flat if argument.word == NONE else f"{self._builder.data(argument.word)} + {flat}"
