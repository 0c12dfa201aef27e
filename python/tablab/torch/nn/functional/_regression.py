"""Losses for regression, ranking and metric learning."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from functools import partial

import tablab.torch as torch
from tablab.torch._facade import one_op
from tablab.torch._graph import user_level
from tablab.torch._tensor import Tensor
from tablab.torch.nn.functional._normalization import pairwise_distance
from tablab.torch.nn.functional._reduction import choose, reduced

__all__ = [
    "cosine_embedding_loss",
    "gaussian_nll_loss",
    "hinge_embedding_loss",
    "huber_loss",
    "l1_loss",
    "margin_ranking_loss",
    "mse_loss",
    "poisson_nll_loss",
    "smooth_l1_loss",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]


def _error(input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
    if target.shape != input.shape:
        warnings.warn(
            f"Using a target size ({target.shape}) that is different to the input size "
            f"({input.shape}). This will likely lead to incorrect results due to broadcasting. "
            "Please ensure they have the same size.",
            stacklevel=user_level(),
        )
    if weight is not None and weight.shape != input.shape:
        raise ValueError("Weights and input must have the same size.")
    return input - target


def _weighted(losses: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is None:
        return reduced(losses, reduction)
    if reduction == "mean":
        return (losses * weight).sum() / weight.sum()
    return reduced(losses * weight, reduction)


@one_op("MseLossBackward0", rounds_once=True)
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared error."""
    return _weighted(
        _error(input, target, weight) ** 2, weight, choose(size_average, reduce, reduction)
    )


@one_op(rounds_once=True)
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute error."""
    return _weighted(
        _error(input, target, weight).abs(), weight, choose(size_average, reduce, reduction)
    )


def _huber(error: Tensor, delta: float) -> Tensor:
    size = error.abs()
    # Large errors stay out of the square, where infinity would make their gradient NaN.
    near = torch.where(size >= delta, 0, error)
    return torch.where(size >= delta, delta * (size - 0.5 * delta), 0.5 * near * near)


@one_op("HuberLossBackward0", rounds_once=True)
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared error up to `delta`, and linear beyond."""
    if delta <= 0:
        raise RuntimeError("huber_loss does not support non-positive values for delta.")
    losses = _huber(_error(input, target, weight), delta)
    return reduced(losses if weight is None else losses * weight, reduction)


@one_op("SmoothL1LossBackward0", rounds_once=True)
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute error, rounded off within `beta` of zero."""
    if beta < 0:
        raise RuntimeError("smooth_l1_loss does not support negative values for beta.")
    error = _error(input, target)
    losses = _huber(error, beta) / beta if beta else error.abs()
    return reduced(losses, choose(size_average, reduce, reduction))


@one_op(rounds_once=True)
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of counts. `full` adds Stirling's term for log(target!)."""
    losses = input.exp() - target * input if log_input else input - target * (input + eps).log()
    if full:
        stirling = target * target.log() - target + 0.5 * (2 * math.pi * target).log()
        losses = losses + stirling.masked_fill(target <= 1, 0)
    return reduced(losses, choose(size_average, reduce, reduction))


@one_op(rounds_once=True)
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of `target` under a normal with mean `input`."""
    if not isinstance(var, Tensor):
        var = torch.full_like(input, var)
    if not (~(var < 0))._is_all_true():
        raise ValueError("var has negative entry/entries")
    if var.shape == input.shape[:-1] and var.shape != input.shape:
        var = var.unsqueeze(-1)
    if var.ndim != input.ndim or any(
        v not in (1, n) for v, n in zip(var.shape, input.shape, strict=True)
    ):
        raise ValueError("var is of incorrect size")
    # The floor changes the value but not the gradient.
    var = var + (eps - var.detach()).clamp(min=0)
    losses = 0.5 * (var.log() + (input - target) ** 2 / var)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)


@one_op(rounds_once=True)
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """A hinge on `input1` ranking above (target 1) or below (target -1) `input2`."""
    if not input1.ndim == input2.ndim == target.ndim:
        raise RuntimeError(
            "margin_ranking_loss : All input tensors should have same dimension but got sizes: "
            f"input1: {input1.shape}, input2: {input2.shape}, target: {target.shape}"
        )
    losses = (float(margin) - target * (input1 - input2)).clamp(min=0)
    return reduced(losses, choose(size_average, reduce, reduction))


@one_op(rounds_once=True)
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The distance `input` for similar pairs (target 1), and a hinge on it for others (-1)."""
    apart = torch.where(target != 1, (margin - input).clamp(min=0), 0.0)
    together = torch.where(target != -1, input, 0.0)
    return reduced(apart + together, choose(size_average, reduce, reduction))


@one_op(rounds_once=True)
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """One minus the cosine for similar pairs (target 1), and a hinge on it for others (-1)."""
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError(
            "cosine_embedding_loss expects 2D inputs with a 1D target, "
            "or 1D inputs with a 0D target, "
            f"but got sizes {list(input1.shape)}, {list(input2.shape)} and {list(target.shape)}"
        )
    squares = ((input1 * input1).sum(-1) + 1e-12) * ((input2 * input2).sum(-1) + 1e-12)
    cosine = (input1 * input2).sum(-1) / squares.sqrt()
    together = torch.where(target == 1, 1 - cosine, 0.0)
    apart = torch.where(target == -1, (cosine - margin).clamp(min=0), 0.0)
    return reduced(together + apart, choose(size_average, reduce, reduction))


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """A hinge on `positive` being nearer to `anchor` than `negative` is."""
    if margin <= 0:
        raise ValueError(f"margin must be greater than 0, got {margin}")
    if not anchor.ndim == positive.ndim == negative.ndim:
        raise RuntimeError(
            "The anchor, positive, and negative tensors are expected to have the same number of "
            f"dimensions, but got: anchor {anchor.ndim}D, positive {positive.ndim}D, "
            f"and negative {negative.ndim}D inputs"
        )
    distance = distance_function or pairwise_distance
    far = distance(anchor, negative)
    if swap:
        far = torch.minimum(far, distance(positive, negative))
    return reduced((margin + distance(anchor, positive) - far).clamp(min=0), reduction)


@one_op(rounds_once=True)
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The triplet loss with the `p`-norm as distance."""
    return triplet_margin_with_distance_loss(
        anchor,
        positive,
        negative,
        distance_function=partial(pairwise_distance, p=p, eps=eps),
        margin=margin,
        swap=swap,
        reduction=choose(size_average, reduce, reduction),
    )
