"""The arithmetic of weight and spectral normalisation, shared by their two interfaces."""

from __future__ import annotations

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn.functional import normalize
from tablab.torch.nn.modules.module import Module


def norm_except(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`. None and, as in PyTorch, -1 mean the whole tensor."""
    if dim is None or dim == -1:
        return (weight * weight).sum().sqrt()
    others = tuple(axis for axis in range(weight.ndim) if axis != dim % weight.ndim)
    return (weight * weight).sum(others, keepdim=True).sqrt() if others else weight.abs()


def output_dim(module: Module, dim: int | None) -> int:
    if dim is not None:
        return dim
    return 1 if getattr(module, "transposed", False) else 0


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.shape[dim], -1)


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    """Starting guesses for the leading left and right singular vectors."""
    return [
        normalize(matrix.new_empty(size).normal_(0, 1), dim=0, eps=eps) for size in matrix.shape
    ]


def align(vector: Tensor, matrix: Tensor, other: Tensor, eps: float) -> None:
    """Half a step of power iteration, in place."""
    with torch.no_grad():
        vector.copy_(normalize(matrix @ other, dim=0, eps=eps))


def singular_value(matrix: Tensor, left: Tensor, right: Tensor) -> Tensor:
    # Copies survive the next power iteration, so two forward passes can share a backward pass.
    return left.clone() @ (matrix @ right.clone())


def check_iterations(count: int) -> int:
    if count <= 0:
        raise ValueError(f"Expected n_power_iterations to be positive, but got {count}")
    return count
