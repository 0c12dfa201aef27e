"""A model's graph for TensorBoard: the ops of one forward pass, grouped by module."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack

from tablab.torch._observing import Call, observing
from tablab.torch._tensor import Tensor
from tablab.torch.autograd.grad_mode import no_grad
from tablab.torch.nn.modules.module import Module
from tablab.torch.utils._pytree import tree_leaves

_GRAPH_VERSION = 22


def _tensors(value: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


class _Recorder:
    def __init__(self) -> None:
        self.nodes: list[dict[int, object]] = []
        self.scopes: list[str] = []
        # By id, the node that made each tensor. The tensor must live, or its id could be reused.
        self._makers: dict[int, tuple[str, Tensor]] = {}
        self._is_in_op = False

    def add(self, name: str, op: str, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        sources = [self._makers[id(each)][0] for each in inputs if id(each) in self._makers]
        shapes = [{2: [{1: size} for size in each.shape]} for each in outputs]
        attribute = {1: "_output_shapes", 2: {1: {7: shapes}}}
        self.nodes.append({1: name, 2: op, 3: sources, 5: attribute})
        self._makers.update({id(each): (name, each) for each in outputs})

    def observe(self, call: Call, run: Callable[[], object]) -> object:
        if self._is_in_op:
            return run()
        self._is_in_op = True
        try:
            result = run()
        finally:
            self._is_in_op = False
        if outputs := _tensors(result):
            name = "/".join([*self.scopes, f"{call.name}_{len(self.nodes)}"])
            inputs = _tensors([call.arguments, dict(call.options)])
            self.add(name, f"aten::{call.name}", inputs, outputs)
        return result


def graph_of(model: Module, example: object) -> dict[int, object]:
    """A `GraphDef`. The model runs in evaluation mode, so that its buffers stay as they are."""
    recorder = _Recorder()
    arguments = tuple(example) if isinstance(example, (tuple, list)) else (example,)
    for number, each in enumerate(_tensors(arguments)):
        recorder.add(f"input/{number}", "IO Node", [], [each])

    def leave(*call: object) -> None:
        recorder.scopes.pop()

    with ExitStack() as stack:
        for path, module in model.named_modules():
            scope = type(module).__name__ + (f"[{path.rpartition('.')[2]}]" if path else "")
            enter = module.register_forward_pre_hook(lambda *_, s=scope: recorder.scopes.append(s))
            stack.callback(enter.remove)
            stack.callback(module.register_forward_hook(leave).remove)
            stack.callback(setattr, module, "training", module.training)
            module.training = False
        with no_grad(), observing(recorder.observe):
            result = model(*arguments)
    for number, each in enumerate(_tensors(result)):
        recorder.add(f"output/{number}", "IO Node", [each], [each])
    return {1: recorder.nodes, 4: {1: _GRAPH_VERSION}}
