"""The nodes of a system as functions. States are (states, members)."""

from __future__ import annotations

from collections.abc import Callable

from tablab.sim._problem import Problem
from tablab.sim._trace.evaluate import Evaluator
from tablab.sim._trace.node import Array, Node

Inputs = dict[str, Array]
# From the times and the numbers of the members to their delayed states.
Past = Callable[[Array, Array], Array]


class Function:
    def __init__(self, node: Node, problem: Problem, past: Past | None = None) -> None:
        self._evaluate = Evaluator([node], problem.constants)
        self._size, self._past = node.size, past
        # Plain Python on a vector needs no evaluator, which would cost more than a small model.
        is_plain = node.op == "python" and len(node.args) == 2
        is_direct = is_plain and node.shape == problem.system.shape == (node.size,)
        self._direct: Callable[[Array, Array], Array] | None = node.detail if is_direct else None
        self.drops_writes = problem.system.is_plain and not problem.settings.keeps_writes

    def __call__(self, t: Array, y: Array, inputs: Inputs, is_first: bool = False) -> Array:
        if self.drops_writes and not is_first:
            y = y.copy()
        if self._direct is not None:
            return self._direct(t, y)
        inputs = {**inputs, "time": t, "state": y}
        if self._past is not None:
            inputs["past"] = self._past(t, inputs["member"][0])
        (value,) = self._evaluate(inputs)
        value = value.reshape(self._size, -1)
        return value if value.shape[1] == len(t) else value.repeat(len(t), 1)
