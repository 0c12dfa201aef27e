"""Products with the Jacobian of a recorded graph, shared by torch.func and autograd.functional."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tablab.torch as torch
from tablab.torch._tensor import Tensor

_Tensors = Sequence[Tensor]


def pull_back(
    outputs: _Tensors, inputs: _Tensors, vectors: _Tensors, create_graph: bool, strict: bool = False
) -> list[Tensor]:
    """vectors @ Jacobian. Independence gives zeros, or an error if strict. The graph is kept."""
    from tablab.torch.autograd import grad

    pairs = [pair for pair in zip(outputs, vectors, strict=True) if pair[0].requires_grad]
    found: Sequence[Tensor | None] = [None] * len(inputs)
    if pairs:
        used, weights = zip(*pairs, strict=True)
        found = grad(
            used, inputs, weights, retain_graph=True, create_graph=create_graph, allow_unused=True
        )
    if strict and (len(pairs) < len(outputs) or any(each is None for each in found)):
        raise RuntimeError(
            "An output of the user-provided function is independent of an input. This is not "
            "allowed in strict mode."
        )
    return [
        torch.zeros_like(tensor) if each is None else each
        for tensor, each in zip(inputs, found, strict=True)
    ]


def push_forward(
    outputs: _Tensors, inputs: _Tensors, create_graph: bool, strict: bool = False
) -> Callable[[_Tensors], list[Tensor]]:
    """A function for Jacobian @ vectors. The pull-back is linear, so pull back through it."""
    with torch.enable_grad():
        probes = [torch.zeros_like(each).requires_grad_(each.requires_grad) for each in outputs]
        pulled = pull_back(outputs, inputs, probes, True, strict)
    live = [probe for probe in probes if probe.requires_grad]

    def product(vectors: _Tensors) -> list[Tensor]:
        found = iter(pull_back(pulled, live, vectors, create_graph, strict))
        return [next(found) if probe.requires_grad else probe for probe in probes]

    return product


def _basis(tensor: Tensor) -> list[Tensor]:
    index = torch.arange(tensor.numel(), device=tensor.device).view(tensor.shape)
    return [(index == position).to(tensor.dtype) for position in range(tensor.numel())]


def _assemble(parts: _Tensors, dim: int, output: Tensor, input: Tensor) -> Tensor:
    shape = (*output.shape, *input.shape)
    return torch.stack(parts, dim).reshape(shape) if parts else input.new_zeros(shape)


def jacobian_blocks(
    outputs: _Tensors, inputs: _Tensors, create_graph: bool, forward: bool, strict: bool = False
) -> list[list[Tensor]]:
    """blocks[i][j] is the derivative of output i by input j: one pass for each row or column."""
    blocks: list[list[Tensor]] = [[] for _ in outputs]
    if forward:
        product = push_forward(outputs, inputs, create_graph, strict)
        zeros = [torch.zeros_like(each) for each in inputs]
        for j, input in enumerate(inputs):
            columns = [product([*zeros[:j], unit, *zeros[j + 1 :]]) for unit in _basis(input)]
            for i, output in enumerate(outputs):
                blocks[i].append(_assemble([each[i] for each in columns], -1, output, input))
        return blocks
    for i, output in enumerate(outputs):
        rows = [
            pull_back([output], inputs, [unit], create_graph, strict) for unit in _basis(output)
        ]
        for j, input in enumerate(inputs):
            blocks[i].append(_assemble([each[j] for each in rows], 0, output, input))
    return blocks
