"""The base class of distributions."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions.constraints import Constraint, is_dependent
from tablab.torch.distributions.utils import logits_to_probs, probs_to_logits

Shape = Sequence[int]


class Distribution:
    """Validation reads the GPU, as in PyTorch. `validate_args=False` turns it off."""

    has_rsample = False
    has_enumerate_support = False
    arg_constraints: ClassVar[Mapping[str, Constraint]] = {}
    _validate_args = True
    _unbatched: tuple[str, ...] = ()

    def __init__(
        self, batch_shape: Shape = (), event_shape: Shape = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape = torch.Size(batch_shape)
        self._event_shape = torch.Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        given = self._given_parameters() if self._validate_args else {}
        if not self._are_valid_on_gpu(given):
            for name, value in given.items():
                self._require(f"parameter {name}", value, self.arg_constraints[name])
        super().__init__()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        Distribution._validate_args = bool(value)

    @property
    def batch_shape(self) -> Any:
        return self._batch_shape

    @property
    def event_shape(self) -> Any:
        return self._event_shape

    @property
    def support(self) -> Constraint | None:
        return None

    @property
    def mean(self) -> Tensor:
        raise NotImplementedError

    @property
    def mode(self) -> Tensor:
        raise NotImplementedError

    @property
    def variance(self) -> Tensor:
        raise NotImplementedError

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with torch.no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        raise NotImplementedError

    def sample_n(self, n: int) -> Tensor:
        return self.sample((n,))

    def log_prob(self, value: Tensor) -> Tensor:
        raise NotImplementedError

    def cdf(self, value: Tensor) -> Tensor:
        raise NotImplementedError

    def icdf(self, value: Tensor) -> Tensor:
        raise NotImplementedError

    def enumerate_support(self, expand: bool = True) -> Tensor:
        raise NotImplementedError

    def entropy(self) -> Tensor:
        raise NotImplementedError

    def perplexity(self) -> Tensor:
        return self.entropy().exp()

    def expand(self, batch_shape: Shape, _instance: Self | None = None) -> Self:
        """Every tensor that a distribution holds starts with the batch, but for `_unbatched`.

        A subclass may pass an `_instance` on which it has set its own attributes.
        """
        expanded, rank = self._get_checked_instance(type(self), _instance), len(self.batch_shape)
        for name, value in vars(self).items():
            if name in vars(expanded):
                continue
            if isinstance(value, Tensor) and name not in self._unbatched:
                value = value.expand((*batch_shape, *value.shape[rank:]))
            elif isinstance(value, Distribution) and name not in self._unbatched:
                value = value.expand((*batch_shape, *value.batch_shape[rank:]))
            vars(expanded)[name] = value
        expanded._batch_shape = torch.Size(batch_shape)
        return expanded

    def _get_checked_instance(self, cls: type, _instance: Self | None = None) -> Self:
        return object.__new__(type(self)) if _instance is None else _instance

    def __repr__(self) -> str:
        shown = (
            f"{name}: {value if value.numel() == 1 else value.size()}"
            for name, value in self._given_parameters().items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _given_parameters(self) -> dict[str, Tensor]:
        checked = (name for name, each in self.arg_constraints.items() if not is_dependent(each))
        return {
            name: getattr(self, name)
            for name in checked
            if name in vars(self) or isinstance(getattr(type(self), name, None), property)
        }

    def _extended_shape(self, sample_shape: Shape = ()) -> Any:
        return torch.Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _are_valid_on_gpu(self, given: dict[str, Tensor]) -> bool:
        """One read serves all parameters."""
        if len(given) < 2 or not all(value.is_cuda for value in given.values()):
            return False
        with torch.no_grad():
            checks = [self.arg_constraints[name].check(value) for name, value in given.items()]
            verdicts = [each._is_all_true() for each in checks]
            return bool(functools.reduce(torch.logical_and, verdicts))

    def _require(self, what: str, value: Tensor, constraint: Constraint) -> None:
        with torch.no_grad():
            if not constraint.check(value)._is_all_true():
                raise ValueError(
                    f"Expected {what} (Tensor of shape {tuple(value.shape)}) of distribution "
                    f"{self!r} to satisfy the constraint {constraint!r}, but found invalid "
                    f"values:\n{value}"
                )

    def _validate_sample(self, value: Tensor) -> None:
        if not self._validate_args:
            return
        if not isinstance(value, Tensor):
            raise ValueError("The value argument to log_prob must be a Tensor")
        expected = self._extended_shape()
        pairs = zip(reversed(value.shape), reversed(expected), strict=False)
        whole_events = value.shape[value.dim() - len(self.event_shape) :] == self.event_shape
        if not whole_events or any(a != b and 1 not in (a, b) for a, b in pairs):
            raise ValueError(f"A value of shape {value.shape} does not broadcast with {expected}")
        if self.support is not None:
            self._require("value argument", value, self.support)


class _FromProbsOrLogits(Distribution):
    """Given one of `probs` and `logits`, it works out the other on first use."""

    probs: Tensor
    logits: Tensor
    _is_binary = True

    def _choose(self, probs: Any, logits: Any) -> tuple[str, Any]:
        if (probs is None) == (logits is None):
            raise ValueError("Either `probs` or `logits` must be specified, but not both.")
        return ("logits", logits) if probs is None else ("probs", probs)

    @property
    def param_shape(self) -> Any:
        return self._param.shape

    @property
    def _param(self) -> Tensor:
        """The one that was given."""
        given: Tensor = next(x for name, x in vars(self).items() if name in ("probs", "logits"))
        return given

    def __getattr__(self, name: str) -> Tensor:
        if name not in ("probs", "logits"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        # The result is kept, so it needs its gradient even if first asked for while sampling.
        with torch.enable_grad():
            if name == "probs":
                value = logits_to_probs(vars(self)["logits"], self._is_binary)
            else:
                value = probs_to_logits(vars(self)["probs"], self._is_binary)
        setattr(self, name, value)
        return value

    def _count_up(self, count: int, dtype: Any, expand: bool) -> Tensor:
        """0 to `count - 1` along a new first dimension, for `enumerate_support`."""
        values = torch.arange(count, dtype=dtype, device=self.probs.device)
        values = values.view((count, *[1] * len(self.batch_shape)))
        return values.expand((count, *self.batch_shape)) if expand else values
