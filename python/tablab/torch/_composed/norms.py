"""Vector norms and distances."""

from __future__ import annotations

import math
from collections.abc import Sequence

import tablab.torch as torch
from tablab._algorithms import matrices
from tablab._gpu import get_device
from tablab.torch._checks import wrap_dim
from tablab.torch._composed.support import (
    Dims,
    DType,
    drop_dims,
    reduced_dims,
    require_inexact,
    widen,
)
from tablab.torch._facade import one_op
from tablab.torch._graph import record
from tablab.torch._primitives import TENSORS
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor

# Above this many points, cdist's Euclidean distances come from one matrix product.
_DIRECT_DISTANCE_LIMIT = 25
# With no more differences than this, the direct form is as quick, and it loses no digits.
_SMALL_DISTANCE_PROBLEM = 2**14
# The differences taken at once on the CPU, and on the GPU, which stores none.
_MOST_DIFFERENCES, _MOST_ON_GPU = 2**25, 2**28


def _norm_rule(
    grad: Tensor, needs: Sequence[bool], x: Tensor, norm: Tensor, order: float
) -> tuple[Tensor]:
    """The subgradient is zero wherever the derivative is undefined."""
    ratio = x / norm.masked_fill(norm == 0, 1)
    if order == 2:
        return (grad * ratio,)
    is_flat = ((x == 0) & norm.isfinite()) | (norm == 0)
    slope = x.sgn() * ratio.abs().masked_fill(is_flat, 1) ** (order - 1)
    return (grad * slope.masked_fill(is_flat, 0),)


def _extreme_norm_rule(
    grad: Tensor, needs: Sequence[bool], x: Tensor, norm: Tensor, dims: Sequence[int]
) -> tuple[Tensor]:
    """The elements that give the norm share its gradient."""
    gives = (x.abs() == norm) | x.isnan()
    return (x.sgn() * (grad / gives.sum(dims, True) * gives),)


def norm_operand(name: str, x: Tensor, dtype: DType | None) -> tuple[Tensor, DType]:
    """The tensor in the type to compute in, and the dtype of its norm."""
    require_inexact(name, x)
    if dtype is not None and torch.promote_types(x.dtype, dtype) != dtype:
        raise RuntimeError(f"{name}: {x.dtype} cannot become {dtype} without narrowing")
    x, dtype = widen(x if dtype is None else x.to(dtype))
    return x, dtype.to_real()


@one_op("LinalgVectorNormBackward0")
def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The `ord`-norm of the elements over `dim`, or of all of them."""
    x, dtype = norm_operand("linalg.vector_norm", x, dtype)
    dims = reduced_dims(dim, x.ndim)
    if (ord < 0 or ord == math.inf) and any(x.shape[each] == 0 for each in dims):
        raise RuntimeError(
            f"linalg.vector_norm cannot compute the {ord} norm on an empty dimension because the "
            "operation does not have an identity"
        )
    if ord == 0:
        norm = x.abs().sign().masked_fill(x.isnan(), 1).sum(dims, keepdim)
    elif ord == 1 or (math.isinf(ord) and not x.requires_grad):
        norm = matrices.vector_norm(TENSORS, x, ord, dims, keepdim)
    else:
        with torch.no_grad():
            norm = matrices.vector_norm(TENSORS, x, ord, dims, True)
        if math.isinf(ord):
            record(norm, "LinalgVectorNormBackward0", (x,), _extreme_norm_rule, (x, norm, dims))
        else:
            record(norm, "LinalgVectorNormBackward0", (x,), _norm_rule, (x, norm, ord))
        norm = drop_dims(norm, dims, keepdim)
    return norm.to(dtype)


@op()
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    """The `p`-norm over `dim`, or of everything."""
    if p == "nuc":
        dims = reduced_dims(dim, input.ndim)
        return torch.linalg.matrix_norm(input, "nuc", dims, keepdim, dtype=dtype)
    if isinstance(p, str) and p != "fro":
        raise RuntimeError(f"norm: the order must be a number, 'fro' or 'nuc', but got {p!r}")
    order = 2 if p is None or isinstance(p, str) else p
    return vector_norm(input, order, dim, keepdim, dtype=dtype)


@op()
@one_op("DistBackward0")
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of `input - other`."""
    return vector_norm(input - other, p)


@op(inplace=True)
def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """A copy in which no slice along `dim` has a `p`-norm above `maxnorm`."""
    if p <= 0 or maxnorm < 0 or input.ndim < 2:
        raise RuntimeError("renorm: needs p > 0, maxnorm >= 0 and at least 2 dimensions")
    x, dtype = widen(input)
    others = [each for each in range(x.ndim) if each != wrap_dim(dim, x.ndim)]
    norms = vector_norm(x, p, others, keepdim=True)
    if norms.requires_grad:
        # A slice that is left alone takes no gradient from its norm, which may be NaN.
        norms = vector_norm(x.where(norms > maxnorm, 0), p, others, keepdim=True)
    return (x * torch.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)).to(dtype)


@op(method=False)
def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """The `p`-norm distance from each row of one tensor to each row of the other."""
    if x1.ndim < 2 or x2.ndim < 2 or x1.shape[-1] != x2.shape[-1]:
        raise RuntimeError(
            "cdist needs tensors of at least 2 dimensions with the same number of columns, but "
            f"got {list(x1.shape)} and {list(x2.shape)}"
        )
    if p < 0:
        raise RuntimeError("cdist only supports non-negative p values")
    uses_product = {
        "use_mm_for_euclid_dist_if_necessary": (
            max(x1.shape[-2], x2.shape[-2]) > _DIRECT_DISTANCE_LIMIT
        ),
        "use_mm_for_euclid_dist": True,
        "donot_use_mm_for_euclid_dist": False,
    }
    if compute_mode not in uses_product:
        raise ValueError(f"{compute_mode} is not a valid value for compute_mode")
    is_small = x1.numel() * x2.shape[-2] <= _SMALL_DISTANCE_PROBLEM
    if p == 2 and uses_product[compute_mode] and not is_small:
        lengths = x1.square().sum(-1).unsqueeze(-1) + x2.square().sum(-1).unsqueeze(-2)
        squared = lengths - 2 * (x1 @ x2.mT)
        is_zero = squared <= 0
        return squared.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0)
    batch = math.prod(torch.broadcast_shapes(x1.shape[:-2], x2.shape[:-2]))
    most = _MOST_DIFFERENCES
    if x1.is_cuda:
        most = min(get_device().max_buffer_bytes // 4, _MOST_ON_GPU)
    rows = max(most // max(batch * x2.shape[-2] * x2.shape[-1], 1), 1)
    if x1.shape[-2] > rows:
        return torch.cat([_distances(each, x2, p) for each in x1.split(rows, -2)], -2)
    return _distances(x1, x2, p if x1.shape[-1] else 1)


def _distances(x1: Tensor, x2: Tensor, p: float) -> Tensor:
    with torch.no_grad():
        gaps = x1.unsqueeze(-2) - x2.unsqueeze(-3)
        # Unlike a norm, PyTorch's count passes NaN on, and its maximum leaves it out.
        if p == 0:
            distances = gaps.abs().ceil().clamp(max=1).sum(-1)
        else:
            gaps = gaps.masked_fill(gaps.isnan(), 0) if p == math.inf else gaps
            distances = vector_norm(gaps, p, -1)
    return record(distances, "CdistBackward0", (x1, x2), _distance_rule, (x1, x2, distances, p))


def _distance_rule(
    grad: Tensor, needs: Sequence[bool], x1: Tensor, x2: Tensor, distances: Tensor, p: float
) -> tuple[Tensor | None, Tensor | None]:
    weights, norms = grad.unsqueeze(-1), distances.unsqueeze(-1)

    def terms() -> Tensor:
        gaps = x1.unsqueeze(-2) - x2.unsqueeze(-3)
        if p == 0:
            return torch.zeros_like(gaps)
        if p not in (1, math.inf):
            slopes = _norm_rule(weights, needs, gaps, norms, p)[0]
            return slopes.masked_fill(gaps == 0, 0) if p < 1 else slopes
        slopes = weights * gaps.where(gaps.isnan(), gaps.sign())
        if p == 1:
            return slopes
        return slopes * (1 - (norms - gaps.abs()).ceil().clamp(max=1))

    # The GPU stores no terms if each sum makes its own.
    first = terms()
    second = terms() if grad.is_cuda else first
    return first.sum(-2) if needs[0] else None, -second.sum(-3) if needs[1] else None
