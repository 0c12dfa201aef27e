"""A graph as a flat value, which keys the program cache and travels to other machines.

Known values leave the graph here and become data, so no number changes a tape.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tablab.sim._errors import TraceError
from tablab.sim._trace.node import Node, Shape, in_order

Instruction = tuple[str, tuple[int, ...], Shape, Any]


class Tape(NamedTuple):
    instructions: tuple[Instruction, ...]
    outputs: tuple[tuple[str, int], ...]
    # What the model does on a path where its result is NaN, if it has such a path.
    dead_end: str
    # Whether the result is also NaN where the model might catch an error.
    is_guarded: bool


def record(
    outputs: Mapping[str, Node], inputs: Collection[Node], dead_end: str, is_guarded: bool
) -> tuple[Tape, list[Any]]:
    """The tape, in which equal computations appear once, and the values of its constants."""
    numbers: dict[Instruction, int] = {}
    place: dict[Node, int] = {}
    constants: list[Any] = []
    for node in in_order(outputs.values()):
        instruction: Instruction
        if not node.args and node.op in ("time", "state", "swept", "past") and node not in inputs:
            raise TraceError("The model reads a value that it stored during an earlier call.")
        if node.op != "known":
            instruction = (node.op, tuple([place[a] for a in node.args]), node.shape, node.detail)
        elif node.size > 1 and not any(node.detail.strides):
            # np.zeros((1024, 1024)) is one number, not four megabytes to upload.
            number = numbers[("constant", (), (), len(constants))] = len(numbers)
            instruction = ("view", (number,), node.shape, ())
            constants.append(float(node.detail.flat[0]))
        else:
            instruction = ("constant", (), node.shape, len(constants))
            constants.append(node.detail if node.shape else float(node.detail))
        place[node] = numbers.setdefault(instruction, len(numbers))
    ends = tuple([(name, place[node]) for name, node in outputs.items()])
    return Tape(tuple(numbers), ends, dead_end, is_guarded), constants


def replay(tape: Tape) -> dict[str, Node]:
    nodes: list[Node] = []
    for op, args, shape, detail in tape.instructions:
        nodes.append(Node(op, tuple(nodes[arg] for arg in args), shape, detail))
    return {name: nodes[number] for name, number in tape.outputs}
