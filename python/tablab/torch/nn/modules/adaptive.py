"""A softmax over many classes, of which most are rare (Grave et al., 2017)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import tablab.torch as torch
from tablab._engine.dtypes import DType
from tablab.torch._assertions import raise_if
from tablab.torch._device import device as Device
from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules.container import ModuleList, Sequential
from tablab.torch.nn.modules.linear import Linear
from tablab.torch.nn.modules.module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """The head scores the common classes and each cluster of rare ones as a whole."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        ends = [*cutoffs, n_classes]
        if len(ends) < 2 or any(a >= b or b != int(b) for a, b in pairwise([0, *ends])):
            raise ValueError(
                "cutoffs should be a sequence of unique, positive integers sorted in an increasing "
                "order, where each value is between 1 and n_classes-1"
            )
        self.in_features, self.n_classes, self.cutoffs = in_features, n_classes, ends
        self.div_value, self.head_bias = div_value, head_bias
        self.shortlist_size, self.n_clusters = ends[0], len(ends) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for number, (start, stop) in enumerate(pairwise(ends), 1):
            width = int(in_features // div_value**number)
            sizes = pairwise((in_features, width, stop - start))
            self.tail.append(Sequential(*[Linear(*each, False, device, dtype) for each in sizes]))

    def reset_parameters(self) -> None:
        for layer in self.modules():
            if isinstance(layer, Linear):
                layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        """Each target's log probability, and minus their mean."""
        if target_.dim() > 1 or input_.shape[:-1] != target_.shape:
            raise RuntimeError(
                "Input and target should have the same size in the batch dimension, but got "
                f"{list(input_.shape)} and {list(target_.shape)}"
            )
        if target_.is_floating_point():
            raise RuntimeError(f"Targets should be integers, but are {target_.dtype}")
        rows, targets = torch.atleast_2d(input_), torch.atleast_1d(target_).long()
        problem = f"Target values should be in [0, {self.n_classes - 1}], but one is {{}}"
        is_bad = raise_if((targets < 0) | (targets >= self.n_classes), problem, number=targets)
        in_head = targets = targets.masked_fill(is_bad, 0)
        head = self.head(rows).log_softmax(1)
        output = head.new_zeros(len(rows))
        for number, (start, stop) in enumerate(pairwise(self.cutoffs)):
            is_member = (targets >= start) & (targets < stop)
            members = is_member.nonzero().squeeze(1)
            if len(members):
                in_head = in_head.masked_fill(is_member, self.shortlist_size + number)
                scores = self.tail[number](rows[members]).log_softmax(1)
                own = scores.gather(1, targets[members, None] - start).squeeze(1)
                output = output.index_add(0, members, own)
        output = output + head.gather(1, in_head[:, None]).squeeze(1)
        return _ASMoutput(output.view(target_.shape), -output.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log probabilities of all classes."""
        head = self.head(input).log_softmax(-1)
        clusters = [
            layers(input).log_softmax(-1) + head[..., self.shortlist_size + number, None]
            for number, layers in enumerate(self.tail)
        ]
        return torch.cat([head[..., : self.shortlist_size], *clusters], -1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class. Clusters are scored only for rows where the head prefers one."""
        best: Tensor = self.head(input).argmax(1)
        unsure = (best >= self.shortlist_size).nonzero().squeeze(1)
        return best.index_copy(0, unsure, self.log_prob(input[unsure]).argmax(1))
