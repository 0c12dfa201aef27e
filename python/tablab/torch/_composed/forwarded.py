"""torch.NAME and Tensor.NAME for functions of the packages that load on first use."""

from __future__ import annotations

from typing import Any, SupportsIndex

import tablab.torch as torch
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor


@op(inplace=True)
def digamma(input: Tensor) -> Tensor:
    """As `special.digamma`."""
    return torch.special.digamma(input)


@op(inplace=True)
def erfinv(input: Tensor) -> Tensor:
    """As `special.erfinv`."""
    return torch.special.erfinv(input)


@op(inplace=True)
def i0(input: Tensor) -> Tensor:
    """As `special.i0`."""
    return torch.special.i0(input)


@op(inplace=True)
def igamma(input: Tensor, other: Tensor) -> Tensor:
    """As `special.gammainc`."""
    return torch.special.gammainc(input, other)


@op(inplace=True)
def igammac(input: Tensor, other: Tensor) -> Tensor:
    """As `special.gammaincc`."""
    return torch.special.gammaincc(input, other)


@op(inplace=True)
def lgamma(input: Tensor) -> Tensor:
    """As `special.gammaln`."""
    return torch.special.gammaln(input)


@op(inplace=True)
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """As `special.multigammaln`."""
    return torch.special.multigammaln(input, p)


@op()
def det(input: Tensor) -> Tensor:
    """As `linalg.det`."""
    return torch.linalg.det(input)


@op()
def inverse(input: Tensor) -> Tensor:
    """As `linalg.inv`."""
    return torch.linalg.inv(input)


@op()
def matrix_exp(A: Tensor) -> Tensor:
    """As `linalg.matrix_exp`."""
    return torch.linalg.matrix_exp(A)


@op()
def matrix_power(input: Tensor, n: int) -> Tensor:
    """As `linalg.matrix_power`."""
    return torch.linalg.matrix_power(input, n)


@op()
def orgqr(input: Tensor, tau: Tensor) -> Tensor:
    """As `linalg.householder_product`."""
    return torch.linalg.householder_product(input, tau)


@op()
def slogdet(input: Tensor) -> Any:
    """As `linalg.slogdet`."""
    return torch.linalg.slogdet(input)


@op()
def geqrf(input: Tensor) -> Any:
    """A QR factorization, packed as reflectors and their scales."""
    return torch.linalg._factorizations.geqrf(input)


@op()
def ormqr(
    input: Tensor, tau: Tensor, other: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    """Multiply `other` by the orthogonal matrix that `geqrf` packed."""
    return torch.linalg._factorizations.ormqr(input, tau, other, left, transpose)


@op(method=False)
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> Any:
    """`P`, `L` and `U`, from what `linalg.lu_factor` packed."""
    return torch.linalg._factorizations.lu_unpack(LU_data, LU_pivots, unpack_data, unpack_pivots)


@op(method=False, aliases=("dsmm",))
def spmm(mat1: Tensor, mat2: Tensor) -> Tensor:
    """As `mm`."""
    return torch.mm(mat1, mat2)


@op(method=False)
def polygamma(n: int, input: Tensor) -> Tensor:
    """As `special.polygamma`."""
    return torch.special.polygamma(n, input)


@op(function=False, inplace=True, name="polygamma")
def _polygamma_method(input: Tensor, n: int) -> Tensor:
    """The `n`th derivative of `digamma`."""
    return polygamma(n, input)


@op(function=False, name="__repr__")
def _text(input: Tensor) -> str:
    return torch._printing.format_tensor(input)


@op(function=False, name="__reduce_ex__")
def _reduced(input: Tensor, protocol: SupportsIndex) -> Any:
    return torch._serialization.reduce_tensor(input)


@op(function=False, name="__deepcopy__")
def _deep_copy(input: Tensor, memo: dict[int, Any]) -> Any:
    return torch._serialization.deepcopy_tensor(input, memo)
