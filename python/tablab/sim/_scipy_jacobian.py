"""SciPy's ways to give a Jacobian or its pattern, as entries of a matrix."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tablab.sim import _arguments
from tablab.sim._problem import Entries
from tablab.sim._trace.node import Array


def sparsity(options: Mapping[str, Any], size: int) -> Entries | None:
    if options.get("jac_sparsity") is not None:
        return _arguments.read_matrix(options["jac_sparsity"], size, "jac_sparsity")
    if (band := _band(options)) is None:
        return None
    return _unpacked(np.ones((sum(band) + 1, size)), band[1])


def jacobian(
    options: Mapping[str, Any], args: Sequence[object], state: Array, may_be_packed: bool
) -> Callable[[float, Array], Entries] | None:
    """Of the solver's state, which for a complex one has the real parts and then the others."""
    jac, size, is_complex = options.get("jac"), state.size, np.iscomplexobj(state)
    band = _band(options) if may_be_packed else None

    def entries(t: float, y: Array) -> Entries:
        y = y[:size] + 1j * y[size:] if is_complex else y.copy()
        matrix: Any = jac(t, y, *args) if callable(jac) else jac
        matrix = matrix if hasattr(matrix, "tocoo") else np.atleast_2d(matrix)
        if band and len(matrix) > sum(band) and matrix.shape[1] == size:
            return _unpacked(matrix[: sum(band) + 1], band[1])
        real = _arguments.read_matrix(matrix.real, size, "`jac`")
        if not is_complex:
            return real
        (i, j, a), (k, m, b) = real, _arguments.read_matrix(matrix.imag, size, "`jac`")
        parts = [i, i + size, k, k + size], [j, j + size, m + size, m], [a, a, -b, b]
        return Entries(*map(np.concatenate, parts))

    return None if jac is None else entries


def _band(options: Mapping[str, Any]) -> tuple[int, int] | None:
    below, above = options.get("lband"), options.get("uband")
    return None if below is None and above is None else (below or 0, above or 0)


def _unpacked(diagonals: Array, above: int) -> Entries:
    """LAPACK's form: each row is a diagonal, the highest first."""
    diagonal, columns = np.divmod(np.arange(diagonals.size, dtype=np.intp), diagonals.shape[1])
    rows = columns + diagonal - above
    is_inside = (rows >= 0) & (rows < diagonals.shape[1])
    return Entries(rows[is_inside], columns[is_inside], diagonals.flat[is_inside].astype(float))
