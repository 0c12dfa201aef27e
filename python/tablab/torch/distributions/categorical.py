"""Distributions over a finite set of classes."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions.distribution import Shape, _FromProbsOrLogits

__all__ = ["Categorical", "OneHotCategorical", "OneHotCategoricalStraightThrough"]


class OverClasses(_FromProbsOrLogits):
    """A distribution whose parameter is a weight for each class, along the last dimension."""

    arg_constraints: ClassVar = {"probs": constraints.simplex, "logits": constraints.real_vector}
    _is_binary = False
    _events_are_vectors = True

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        name, value = self._choose(probs, logits)
        if value.dim() < 1:
            raise ValueError(f"`{name}` parameter must be at least one-dimensional.")
        value = value if value.is_floating_point() else value.to(torch.get_default_dtype())
        normalised = (
            value / value.sum(-1, keepdim=True) if name == "probs" else value.log_softmax(-1)
        )
        setattr(self, name, normalised)
        self._num_events = value.shape[-1]
        event_shape = value.shape[-1:] if self._events_are_vectors else ()
        super().__init__(value.shape[:-1], event_shape, validate_args)

    def _classes(self, sample_shape: Shape) -> Tensor:
        rows = self.probs.reshape(-1, self._num_events)
        picks = rows.multinomial(math.prod(sample_shape), True)
        return (picks.T if sample_shape else picks).reshape((*sample_shape, *self.batch_shape))

    def _one_hot(self, classes: Tensor) -> Tensor:
        every_class = torch.arange(self._num_events, device=classes.device)
        return (classes.unsqueeze(-1) == every_class).to(self.probs.dtype)

    def _log_prob_of(self, classes: Tensor) -> Tensor:
        table, classes = self.logits, classes.long()
        if classes.shape != self.batch_shape:
            shape = torch.broadcast_shapes(classes.shape, self.batch_shape)
            table, classes = table.expand((*shape, self._num_events)), classes.expand(shape)
        return table.gather(-1, classes.unsqueeze(-1)).squeeze(-1)

    def _class_entropy(self) -> Tensor:
        # An impossible class has a logit of minus infinity, and adds nothing.
        return -(self.logits.clamp(min=torch.finfo(self.logits.dtype).min) * self.probs).sum(-1)


class Categorical(OverClasses):
    """An index along the last dimension of `probs` or `logits`."""

    has_enumerate_support = True
    _events_are_vectors = False

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        return self.probs.new_full(self.batch_shape, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.mean

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._classes(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._log_prob_of(value)

    def entropy(self) -> Tensor:
        return self._class_entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._count_up(self._num_events, torch.int64, expand)


class OneHotCategorical(OverClasses):
    """A `Categorical` whose samples are one-hot vectors."""

    support = constraints.one_hot
    has_enumerate_support = True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    @property
    def mode(self) -> Tensor:
        return self._one_hot(self.probs.argmax(-1))

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._one_hot(self._classes(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._log_prob_of(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._class_entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._one_hot(self._count_up(self._num_events, torch.int64, expand))


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """A sample has the gradient of the probabilities (Bengio et al., 2013)."""

    has_rsample = True

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())
