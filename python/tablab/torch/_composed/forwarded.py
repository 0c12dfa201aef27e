"""torch.NAME and Tensor.NAME for functions of the packages that load on first use."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

from tablab.torch._registry import op


def _forward(name: str, module: str, target: str | None = None) -> Callable[..., Any]:
    @functools.cache
    def load() -> Any:
        return getattr(importlib.import_module(f"tablab.torch.{module}"), target or name)

    def call(*args: Any, **kwargs: Any) -> Any:
        return load()(*args, **kwargs)

    call.__name__ = call.__qualname__ = name
    return call


for _name, _target in {
    "digamma": "digamma",
    "erfinv": "erfinv",
    "i0": "i0",
    "igamma": "gammainc",
    "igammac": "gammaincc",
    "lgamma": "gammaln",
    "mvlgamma": "multigammaln",
}.items():
    op(inplace=True)(_forward(_name, "special", _target))

for _name, _target in {
    "det": "det",
    "inverse": "inv",
    "matrix_exp": "matrix_exp",
    "matrix_power": "matrix_power",
    "orgqr": "householder_product",
    "slogdet": "slogdet",
}.items():
    op()(_forward(_name, "linalg", _target))

for _name in (
    *("cholesky", "cholesky_inverse", "cholesky_solve", "geqrf", "logdet", "lu", "lu_solve"),
    *("ormqr", "pinverse", "qr", "svd", "triangular_solve"),
):
    op()(_forward(_name, "linalg._legacy"))

for _name in ("chain_matmul", "lu_unpack", "pca_lowrank", "svd_lowrank"):
    op(method=False)(_forward(_name, "linalg._legacy"))

op(method=False)(_forward("sparse_coo_tensor", "sparse"))
op(method=False)(_forward("spmm", "sparse", "mm"))

_polygamma = op(method=False)(_forward("polygamma", "special"))


@op(function=False, inplace=True)
def polygamma(input: Any, n: int) -> Any:
    return _polygamma(n, input)
