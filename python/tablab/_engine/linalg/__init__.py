"""Factorizations and solvers for stacks of float32 matrices on the GPU. Some take complex64 too.

A kernel factors a narrow panel, and matrix products do the rest. A small matrix is a single panel.
"""

from tablab._engine.linalg.complex_matrices import (
    cholesky,
    eigvalsh,
    solve,
    solve_triangular,
    svdvals,
)
from tablab._engine.linalg.elimination import determinant, lu, row_order
from tablab._engine.linalg.reflections import qr, reflectors
from tablab._engine.linalg.spectral import eigh, svd

__all__ = [
    "cholesky",
    "determinant",
    "eigh",
    "eigvalsh",
    "lu",
    "qr",
    "reflectors",
    "row_order",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
]
