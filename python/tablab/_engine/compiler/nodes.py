"""Decodes a tape's key into nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tablab._engine.dtypes import DType
from tablab._engine.operations import COPY
from tablab._engine.steps import ADDRESS, DIRECT, SCALAR, Access, MapStep, Step

NONE = -1


class Argument(NamedTuple):
    """`slot` is the storage, if any. `word` finds the offset or the number in the tape's data."""

    slot: int
    word: int


class Node(NamedTuple):
    step: Step
    reads: tuple[Argument, ...]
    writes: tuple[Argument, ...]


def decode(key: Sequence[int | Step], float_count: int) -> list[Node]:
    """Arrays that merely repeat a number are read as that number, so that they need no memory."""
    nodes = []
    constants: dict[int, tuple[DType, Argument]] = {}
    numbers: list[int] = []
    slot_count = 0

    def argument(access: Access) -> Argument:
        nonlocal slot_count
        number = numbers.pop(0)
        if access.kind == SCALAR and access.dtype.is_floating_point:
            return Argument(NONE, number)
        if access.kind in (SCALAR, ADDRESS):
            return Argument(NONE, float_count + 2 * number)
        slot_count = max(slot_count, number + 1)
        return Argument(number, float_count + 2 * numbers.pop(0) if access.shift else NONE)

    for step in key:
        if isinstance(step, int):
            numbers.append(step)
            continue
        reads = []
        for access in step.reads:
            read = argument(access)
            if access.kind == DIRECT and read.slot in constants:
                dtype, number = constants[read.slot]
                read = number if dtype is access.dtype else read
            reads.append(read)
        if step.outputs:
            writes = [Argument(slot_count + index, NONE) for index in range(len(step.outputs))]
            slot_count += len(writes)
            is_copy = isinstance(step, MapStep) and step.operation is COPY
            if is_copy and reads[0].slot == NONE and step.reads[0].dtype is step.outputs[0].dtype:
                constants[writes[0].slot] = step.outputs[0].dtype, reads[0]
        else:
            writes = [argument(step.writes[0])]
            constants.pop(writes[0].slot, None)
        nodes.append(Node(step, tuple(reads), tuple(writes)))
    return nodes
