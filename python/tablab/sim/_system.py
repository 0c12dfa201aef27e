"""A traced set of equations, with its derivatives and the GPU programs made from it."""

from __future__ import annotations

from functools import cached_property, lru_cache
from math import prod
from typing import Any

import numpy as np

from tablab.sim._trace.derivative import differentiate
from tablab.sim._trace.evaluate import Evaluator
from tablab.sim._trace.node import MOVES, Array, Node, in_order, literal
from tablab.sim._trace.removable import with_limits
from tablab.sim._trace.tape import Tape, replay

_NO_FACTORS = {"add", "subtract", "maximum", "minimum", "less", "less_equal", "equal", "not_equal"}


class System:
    def __init__(self, tape: Tape, outputs: dict[str, Node] | None = None) -> None:
        """Other `outputs` may be made from those of the tape, with one more scalar constant."""
        self.tape = tape
        self.constant_shapes = [shape for op, _, shape, _ in tape.instructions if op == "constant"]
        self._is_projection: bool | None = None
        if outputs is None:
            outputs = replay(tape)
            outputs["derivative"] = with_limits(outputs["derivative"])
        else:
            self.constant_shapes.append(())
            self._is_projection = True
        self.derivative = outputs.pop("derivative")
        self.events = outputs.pop("events", None)
        self._written = outputs.pop("written", None)
        if "written once" in outputs:
            self._written, self._is_projection = outputs.pop("written once"), True
        self.writes_state = self._written is not None
        self.resets = {int(name.split()[1]): node for name, node in outputs.items()}
        self.shape = self.derivative.shape
        self.size = self.derivative.size
        self.reads_time = any(op == "time" for op, *_ in tape.instructions)
        self.reads_hits = any(op == "hits" for op, *_ in tape.instructions)
        self.has_exp = any(op in ("exp", "expm1") for op, *_ in tape.instructions)
        self.is_plain = any(op == "python" for op, *_ in tape.instructions)
        self.noises = sum(prod(shape) for op, _, shape, _ in tape.instructions if op == "noise")
        # Of the constants of the last trace that was seen to be repeatable.
        self.repeatable_hash: int | None = None
        # For each source that was compared with this trace of it, how they differ, if they do.
        self.disagreements: dict[int, str] = {}
        # Hashes of the problems in which an audit found float32 good enough.
        self.sound: set[int] = set()
        self.programs: dict[object, Any] = {}

    @cached_property
    def tangent(self) -> Node:
        """The change of the derivative along the inputs `d_time` and `d_state`."""
        rates = {"time": Node("d_time", (), ()), "state": Node("d_state", (), self.shape)}
        return differentiate(self.derivative, lambda leaf: rates.get(leaf.op))

    @cached_property
    def dependencies(self) -> tuple[Array, Array] | None:
        from tablab.sim._trace.sparsity import dependencies

        return dependencies(self.derivative)

    @cached_property
    def event_slopes(self) -> Node:
        """How fast each event function changes along a trajectory."""
        assert self.events is not None
        rates = {"time": literal(1), "state": self.derivative}
        return differentiate(self.events, lambda leaf: rates.get(leaf.op))

    @cached_property
    def factor_slots(self) -> set[int]:
        """The constants that scale something. A tiny one that is only added is harmless."""
        factors: set[Node] = set()
        outputs = [
            self.derivative,
            *filter(None, [self.events, self._written]),
            *self.resets.values(),
        ]
        for node in reversed(in_order(outputs)):
            if node in factors or node.op not in MOVES | _NO_FACTORS:
                factors.update(() if node.op in _NO_FACTORS else node.args)
        return {node.detail for node in factors if node.op == "constant"}

    def projection(self, constants: list[Any], y0: Array, swept: Array, t: float) -> Node | None:
        """What the model writes to `y`, if that holds a boundary or a bound, as it does in SciPy.

        A write that does more when it is repeated, such as `y -= offset`, only borrows the array.
        """
        if self._written is not None and self._is_projection is None:
            write, y = Evaluator([self._written], constants), y0.reshape(-1, 1).astype(np.float64)
            inputs = {"time": np.array([t]), "swept": swept[:, :1].astype(np.float64)}
            with np.errstate(all="ignore"):
                state = y + (abs(y) + 1) * np.sin(np.arange(2 * len(y)).reshape(-1, 2) + 1)
                (once,) = write({**inputs, "state": state})
                (twice,) = write({**inputs, "state": once.reshape(len(y), -1)})
            self._is_projection = np.allclose(once, twice, 1e-9, 0, equal_nan=True)
        return self._written if self._is_projection else None

    def __reduce__(self) -> tuple[Any, ...]:
        return system_for, (self.tape,)


@lru_cache(maxsize=64)
def system_for(tape: Tape) -> System:
    return System(tape)
