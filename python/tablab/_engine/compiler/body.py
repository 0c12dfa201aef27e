"""The straight-line code of a group: one `let` for each node, since deep nesting breaks parsers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from tablab._engine import dtypes
from tablab._engine.compiler import registers
from tablab._engine.compiler.builder import KernelBuilder
from tablab._engine.compiler.memory import Memory, Use
from tablab._engine.compiler.nodes import NONE, Argument, Node
from tablab._engine.forms import ADDRESS, DIRECT, OPAQUE, SCALAR, Access, MapForm, ReduceForm
from tablab._engine.operations import COPY, LOAD, STORE


def write_body(
    builder: KernelBuilder, nodes: Sequence[Node], bound: Collection[int], width: int
) -> str:
    """Code for the `width` indices from `first`. A leading routine's result is in `value`."""
    size = nodes[0].form.size
    memory = Memory(builder, _uses(nodes, bound), size, width)
    body = _Body(builder, memory, width)
    for node in nodes:
        body.add(node)
    for slot, (argument, access) in body.written.items():
        if slot in bound:
            memory.store(argument, access, body.values[argument, access])
    if width == 1:
        return "\n".join(["let i = first;", *memory.lane])
    lane = ["let i = first + lane;"]
    if size % 4 and (memory.needs_guard or any(node.form.faults for node in nodes)):
        lane.append(f"if (i >= {builder.size(size)}) {{ break; }}")
    loop = [
        "for (var lane = 0u; lane < 4u; lane++) {",
        *(f"  {x}" for x in lane + memory.lane),
        "}",
    ]
    return "\n".join([*memory.before, *loop, *memory.after])


def _uses(nodes: Sequence[Node], bound: Collection[int]) -> Iterator[Use]:
    computed: set[int] = set()
    replaced: set[int] = set()
    for form, reads, writes in nodes:
        if isinstance(form, (MapForm, ReduceForm)):
            for (slot, _), access in zip(reads, form.reads, strict=True):
                if slot != NONE and slot not in computed:
                    yield Use(slot, access, "r")
        if not isinstance(form, ReduceForm):
            slot = writes[0].slot
            computed.add(slot)
            if not isinstance(form, MapForm) or form.replaces:
                replaced.add(slot)
            if slot in bound:
                yield Use(slot, form.writes[0], "w" if slot in replaced else "u")


class _Body:
    def __init__(self, builder: KernelBuilder, memory: Memory, width: int) -> None:
        self.values: dict[tuple[Argument, Access], str] = {}
        self.written: dict[int, tuple[Argument, Access]] = {}
        self._builder = builder
        self._memory = memory
        self._width = width
        self._reductions = 0

    def add(self, node: Node) -> None:
        form = node.form
        if isinstance(form, ReduceForm):
            self._reduce(node, form)
        elif not isinstance(form, MapForm):
            self._define(node, "value" if self._width == 1 else "value[lane]")
        elif form.writes[0].kind == OPAQUE:
            self._scatter(node, form)
        elif form.operation is LOAD:
            index = self._memory.let(f"u32({self._read(node.reads[1], form.reads[1])})")
            self._define(node, self._memory.load_at(node.reads[0].slot, index, form.compute))
        else:
            self._map(node, form)

    def _define(self, node: Node, value: str) -> None:
        target = node.writes[0], node.form.writes[0]
        self.values[target] = self._memory.let(value)
        self.written[node.writes[0].slot] = target

    def _map(self, node: Node, form: MapForm) -> None:
        operation, compute = form.operation, form.compute
        operands = []
        for place, (argument, access) in enumerate(zip(node.reads, form.reads, strict=True)):
            value = self._read(argument, access)
            # Arithmetic takes a Python number unrounded, as PyTorch does for half types.
            if access.kind == SCALAR and (operation.result or not compute.is_half):
                converted = registers.narrow(value, compute)
            else:
                wanted = operation.fixed.get(place, compute)
                converted = registers.convert(value, access.dtype, wanted)
            operands.append(value if converted == value else self._memory.let(converted))
        value = operation.wgsl[compute.register].format(*operands)
        if operation.name == "bitwise_not" and compute is dtypes.bool_:
            value = f"1 - {operands[0]}"
        if operation.result is None and (operation is not COPY or form.reads[0].kind == SCALAR):
            value = registers.narrow(value, compute)
        result = operation.result or compute
        self._define(node, registers.convert(value, result, form.writes[0].dtype))

    def _reduce(self, node: Node, form: ReduceForm) -> None:
        dtype, total = form.writes[0].dtype, f"total{self._reductions}"
        if form.abreast > 1:
            total = f"totals{self._reductions}[lane]"
        self._reductions += 1
        value = self._read(node.reads[0], form.reads[0])
        value = self._memory.let(registers.convert(value, form.reads[0].dtype, dtype))
        combined = form.operation.wgsl[dtype.register].format(total, value)
        self._memory.lane.append(f"{total} = {combined};")
        self._memory.needs_guard = True

    def _scatter(self, node: Node, form: MapForm) -> None:
        position, value = map(self._read, node.reads, form.reads)
        index, dtype = self._memory.let(f"u32({position})"), form.compute
        target = node.writes[0].slot, index, dtype, value
        if form.operation is STORE:
            lines = self._memory.store_at(*target)
        else:
            lines = self._memory.update_at(*target, form.operation.wgsl[dtype.register])
        self._memory.lane += [f"if ({position} >= 0) {{", *(f"  {line}" for line in lines), "}"]

    def _read(self, argument: Argument, access: Access) -> str:
        if (argument, access) not in self.values:
            self.values[argument, access] = self._fetch(argument, access)
        return self.values[argument, access]

    def _fetch(self, argument: Argument, access: Access) -> str:
        if access.kind == ADDRESS:
            return self._memory.let(f"i32({self._memory.index(argument, access)})")
        if argument.slot != NONE:
            return self._memory.load(argument, access)
        bits = self._builder.data(argument.word)
        if access.dtype is dtypes.int64:
            bits = f"vec2({bits}, {self._builder.data(argument.word + 1)})"
        number = registers.decode(bits, dtypes.widened(access.dtype))
        is_constant_array = access.kind == DIRECT
        return self._memory.let(
            registers.narrow(number, access.dtype) if is_constant_array else number
        )
