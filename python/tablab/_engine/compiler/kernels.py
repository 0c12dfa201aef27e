"""Writes the kernel for one group: maps alone, maps into reductions, or a routine into maps."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import indent
from typing import NamedTuple

from tablab._engine.compiler import registers
from tablab._engine.compiler.body import write_body
from tablab._engine.compiler.builder import Kernel, KernelBuilder
from tablab._engine.compiler.nodes import NONE, Node
from tablab._engine.compiler.symbols import parameters_of
from tablab._engine.forms import Form, ReduceForm, RoutineForm
from tablab._engine.memo import memoize
from tablab._gpu import wgsl

_NAMED_STEPS = 6

IDENTITIES = {
    "add": {"f32": "0.0", "i32": "0", "i64": "vec2(0u)", "c64": "vec2(0.0)"},
    "mul": {"f32": "1.0", "i32": "1", "i64": "vec2(1u, 0u)", "c64": "vec2(1.0, 0.0)"},
    "maximum": {
        "f32": "f32_from_bits(0xff800000u)",
        "i32": "i32(-2147483647) - 1",
        "i64": "vec2(0u, 0x80000000u)",
    },
    "minimum": {"f32": "f32_inf()", "i32": "2147483647", "i64": "vec2(0xffffffffu, 0x7fffffffu)"},
    "add_shifted": {"c64": "vec2(f32_from_bits(0xff7fffffu), 0.0)"},
}
IDENTITIES["place_of_least"] = IDENTITIES["minimum"]


class _Total(NamedTuple):
    """What the reduction template needs to know of each reduction."""

    register: str
    identity: str
    combine: str
    finish: str
    binding: str


def leader_of(forms: Sequence[Form]) -> int:
    """The place of the form that gives a group its grid: its first reduction, or else its head."""
    return next((place for place, form in enumerate(forms) if isinstance(form, ReduceForm)), 0)


def write_kernel(nodes: Sequence[Node], bound: frozenset[int], threads: int) -> Kernel:
    """The forms have symbols for their numbers."""
    builder = KernelBuilder()
    forms = [node.form for node in nodes]
    leader = leader_of(forms)
    reduces = isinstance(forms[leader], ReduceForm)
    for name, symbol in parameters_of(forms[leader], leader).items():
        if not (reduces and name == "divisor"):
            builder.size(symbol, name)
    for name, pattern in zip(forms[leader].pattern_names, forms[leader].patterns, strict=True):
        builder.index_function(pattern, name)
    if isinstance(head := forms[0], RoutineForm):
        main = _routine(builder, head, nodes, bound)
    elif reduces:
        main = _reduction(builder, nodes, bound, threads)
    else:
        body = indent(write_body(builder, nodes, bound, 4), "    ")
        main = _expand("engine/map", (("threads", threads), ("body", body)))
    names = list(dict.fromkeys(form.name for form in forms))
    name = "+".join(names[:_NAMED_STEPS]) + ("+..." if len(names) > _NAMED_STEPS else "")
    return builder.finish(name, main, any(form.faults for form in forms))


@memoize
def _expand(template: str, constants: tuple[tuple[str, object], ...]) -> str:
    return wgsl.expand(template, **dict(constants))


def _reduction(
    builder: KernelBuilder, nodes: Sequence[Node], bound: frozenset[int], threads: int
) -> str:
    totals: list[_Total] = []
    for place, (form, _, writes) in enumerate(nodes):
        if isinstance(form, ReduceForm):
            last, register = form, form.writes[0].dtype.register
            finish = form.finish
            if form.divides:
                divisor = builder.size(parameters_of(form, place)["divisor"])
                divide = "c64_over_real" if register == "c64" else "f32_div"
                finish = f"{divide}({{}}, {divisor})"
            element = registers.TYPES[register]
            identity = IDENTITIES[form.operation.name][register]
            binding = builder.bind(writes[0].slot, "w", element)
            totals.append(_Total(element, identity, form.operation.wgsl[register], finish, binding))
    constants = {
        "threads": threads,
        "abreast": last.abreast,
        "stride": last.width // last.abreast,
        "reduces_innermost": last.reduces_innermost,
        "totals": tuple(totals),
        "body": indent(write_body(builder, nodes, bound, last.width), "      "),
    }
    return _expand("engine/reduce", tuple(constants.items()))


def _routine(
    builder: KernelBuilder, form: RoutineForm, nodes: Sequence[Node], bound: frozenset[int]
) -> str:
    _, operands, writes = nodes[0]
    reads = operands[: len(operands) - len(form.numbers)]
    for name, (_, word) in zip(form.numbers, operands[len(reads) :], strict=True):
        builder.data(word, name)
    given = [(read, "r") for read in reads] + ([(writes[0], "u")] if form.in_place else [])
    for (name, element), ((slot, word), mode) in zip(form.bindings, given, strict=False):
        builder.bind(slot, mode, element, name)
        if word == NONE:
            builder.field(f"{name}_offset")
        else:
            builder.data(word, f"{name}_offset")
    outputs = list(zip(form.bindings[len(given) :], writes, strict=False))
    for (name, element), (slot, _) in outputs[1:] if form.emit_width else outputs:
        builder.bind(slot, "w", element, name)
    if form.emit_width:
        value_type = "f32" if form.emit_width == 1 else "vec4<f32>"
        body = indent(write_body(builder, nodes, bound, form.emit_width), "  ")
        builder.declare(f"fn emit(first: u32, value: {value_type}) {{\n{body}\n}}")
    return _expand(form.template, form.constants)
