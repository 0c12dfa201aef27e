"""A traced set of equations, with its derivatives and the GPU programs made from it."""

from __future__ import annotations

from functools import cached_property, lru_cache
from math import prod
from typing import Any

from tablab.sim._trace.derivative import differentiate
from tablab.sim._trace.node import Node, literal
from tablab.sim._trace.tape import Tape, replay


class System:
    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        outputs = replay(tape)
        self.derivative = outputs.pop("derivative")
        self.events = outputs.pop("events", None)
        self.resets = {int(name.split()[1]): node for name, node in outputs.items()}
        self.shape = self.derivative.shape
        self.size = self.derivative.size
        self.reads_time = any(op == "time" for op, *_ in tape.instructions)
        self.noises = sum(prod(shape) for op, _, shape, _ in tape.instructions if op == "noise")
        self.constant_shapes = [shape for op, _, shape, _ in tape.instructions if op == "constant"]
        # Of the constants of the last trace that was seen to be repeatable.
        self.repeatable_hash: int | None = None
        self.programs: dict[object, Any] = {}

    @cached_property
    def tangent(self) -> Node:
        """The change of the derivative along the inputs `d_time` and `d_state`."""
        return differentiate(
            self.derivative, Node("d_time", (), ()), Node("d_state", (), self.shape)
        )

    @cached_property
    def event_slopes(self) -> Node:
        """How fast each event function changes along a trajectory."""
        assert self.events is not None
        return differentiate(self.events, literal(1), self.derivative)

    def __reduce__(self) -> tuple[Any, ...]:
        return system_for, (self.tape,)


@lru_cache(maxsize=64)
def system_for(tape: Tape) -> System:
    return System(tape)
