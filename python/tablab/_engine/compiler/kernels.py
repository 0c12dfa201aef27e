"""Writes the kernel for one group: maps alone, maps into reductions, or a routine into maps."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from textwrap import indent
from typing import NamedTuple

from tablab import _gpu
from tablab._engine.compiler import registers
from tablab._engine.compiler.body import write_body
from tablab._engine.compiler.builder import Kernel, KernelBuilder
from tablab._engine.compiler.nodes import NONE, Node
from tablab._engine.memo import memoize
from tablab._engine.steps import Pattern, ReduceStep, RoutineStep
from tablab._gpu import wgsl

_NAMED_STEPS = 6
# Past this many workgroups, each thread of a map takes several blocks.
_ENOUGH_WORKGROUPS = 4096
_MAX_BLOCKS_PER_THREAD = 4
# In multiply-adds, for one element. It bounds a dispatch's time, so it suits a sine or a load.
_WORK_PER_OP = 32

IDENTITIES = {
    "add": {"f32": "0.0", "i32": "0", "i64": "vec2(0u)", "c64": "vec2(0.0)"},
    "mul": {"f32": "1.0", "i32": "1", "i64": "vec2(1u, 0u)", "c64": "vec2(1.0, 0.0)"},
    "maximum": {
        "f32": "f32_from_bits(0xff800000u)",
        "i32": "i32(-2147483647) - 1",
        "i64": "vec2(0u, 0x80000000u)",
    },
    "minimum": {"f32": "f32_inf()", "i32": "2147483647", "i64": "vec2(0xffffffffu, 0x7fffffffu)"},
}
IDENTITIES["place_of_least"] = IDENTITIES["minimum"]


class _Total(NamedTuple):
    """What the reduction template needs to know of each reduction."""

    register: str
    identity: str
    combine: str
    finish: str
    binding: str


@memoize
def write_kernel(nodes: tuple[Node, ...], bound: frozenset[int]) -> Kernel:
    """Slots and data words are numbered within the group, so that equal groups share a kernel."""
    builder = KernelBuilder()
    head = nodes[0].step
    work = head.size * len(nodes) * _WORK_PER_OP
    if isinstance(head, RoutineStep):
        main, workgroups, work = _routine(builder, head, nodes, bound), head.workgroups, head.work
    elif any(isinstance(node.step, ReduceStep) for node in nodes):
        main, workgroups = _reduction(builder, nodes, bound)
    else:
        main, workgroups = _maps(builder, nodes, bound)
    names = list(dict.fromkeys(node.step.name for node in nodes))
    name = "+".join(names[:_NAMED_STEPS]) + ("+..." if len(names) > _NAMED_STEPS else "")
    return builder.finish(name, main, workgroups, any(node.step.faults for node in nodes), work)


@memoize
def _expand(template: str, constants: tuple[tuple[str, object], ...]) -> str:
    return wgsl.expand(template, **dict(constants))


def _maps(builder: KernelBuilder, nodes: Sequence[Node], bound: frozenset[int]) -> tuple[str, int]:
    threads = _gpu.get_device().workgroup_size
    size = nodes[0].step.size
    blocks = max(1, min(size // (4 * threads * _ENOUGH_WORKGROUPS), _MAX_BLOCKS_PER_THREAD))
    builder.parameter(size, "size")
    builder.parameter(blocks, "blocks")
    body = indent(write_body(builder, nodes, bound, 4), "    ")
    main = _expand("engine/map", (("threads", threads), ("body", body)))
    return main, -(-size // (4 * threads * blocks))


def _reduction(
    builder: KernelBuilder, nodes: Sequence[Node], bound: frozenset[int]
) -> tuple[str, int]:
    threads = _gpu.get_device().workgroup_size
    totals = []
    for step, _, writes in nodes:
        if isinstance(step, ReduceStep):
            geometry, register = step.geometry, step.outputs[0].dtype.register
            finish = step.finish
            if step.divisor is not None:
                divide = "c64_over_real" if register == "c64" else "f32_div"
                finish = f"{divide}({{}}, {builder.parameter(step.divisor)})"
            element = registers.TYPES[register]
            identity = IDENTITIES[step.operation.name][register]
            binding = builder.bind(writes[0].slot, "w", element)
            totals.append(_Total(element, identity, step.operation.wgsl[register], finish, binding))
    outputs = prod(geometry.kept[0])
    tiles = -(-outputs // (threads // geometry.lanes * geometry.abreast))
    builder.parameter(outputs, "outputs")
    builder.parameter(tiles, "tiles")
    builder.parameter(prod(geometry.reduced[0]), "length")
    builder.parameter(geometry.lanes, "lanes")
    builder.parameter(geometry.chunk, "chunk")
    builder.index_function(Pattern(*geometry.kept), "kept_index")
    builder.index_function(Pattern(*geometry.reduced), "reduced_index")
    constants = {
        "threads": threads,
        "abreast": geometry.abreast,
        "stride": geometry.width // geometry.abreast,
        "reduces_innermost": geometry.reduces_innermost,
        "totals": tuple(totals),
        "body": indent(write_body(builder, nodes, bound, geometry.width), "      "),
    }
    return _expand("engine/reduce", tuple(constants.items())), tiles * geometry.splits


def _routine(
    builder: KernelBuilder, step: RoutineStep, nodes: Sequence[Node], bound: frozenset[int]
) -> str:
    _, operands, writes = nodes[0]
    reads = operands[: len(operands) - len(step.numbers)]
    for name, (_, word) in zip(step.numbers, operands[len(reads) :], strict=True):
        builder.data(word, name)
    given = [(read, "r") for read in reads] + ([] if step.outputs else [(writes[0], "u")])
    for (name, element), ((slot, word), mode) in zip(step.bindings, given, strict=False):
        builder.bind(slot, mode, element, name)
        if word == NONE:
            builder.parameter(0, f"{name}_offset")
        else:
            builder.data(word, f"{name}_offset")
    outputs = list(zip(step.bindings[len(given) :], writes, strict=False))
    for (name, element), (slot, _) in outputs[1:] if step.emit_width else outputs:
        builder.bind(slot, "w", element, name)
    for name, value in step.parameters.items():
        builder.parameter(value, name)
    for name, pattern in step.patterns.items():
        builder.index_function(pattern, name)
    if step.emit_width:
        value_type = "f32" if step.emit_width == 1 else "vec4<f32>"
        body = indent(write_body(builder, nodes, bound, step.emit_width), "  ")
        builder.declare(f"fn emit(first: u32, value: {value_type}) {{\n{body}\n}}")
    return _expand(step.template, step.constants)
