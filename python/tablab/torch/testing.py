"""torch.testing: comparing results in users' own tests."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab.torch._tensor import Tensor

__all__ = ["assert_close"]

_TOLERANCES = {
    "torch.float16": (1e-3, 1e-5),
    "torch.bfloat16": (1.6e-2, 1e-5),
    "torch.float32": (1.3e-6, 1e-5),
    "torch.float64": (1e-7, 1e-7),
    "torch.complex64": (1.3e-6, 1e-5),
    "torch.complex128": (1e-7, 1e-7),
}


def _pairs(actual: Any, expected: Any, path: str) -> Iterator[tuple[Any, Any, str]]:
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            raise AssertionError(f"The keys of the mappings{path} do not match.")
        for key in actual:
            yield from _pairs(actual[key], expected[key], f"{path}[{key!r}]")
    elif all(
        isinstance(each, Sequence) and not isinstance(each, str) for each in (actual, expected)
    ):
        if len(actual) != len(expected):
            raise AssertionError(
                f"The length of the sequences{path} mismatch: {len(actual)} != {len(expected)}"
            )
        for position, pair in enumerate(zip(actual, expected, strict=True)):
            yield from _pairs(*pair, f"{path}[{position}]")
    elif actual is not None or expected is not None:
        yield actual, expected, path


def _as_tensors(actual: Any, expected: Any) -> tuple[Tensor, Tensor]:
    if isinstance(actual, Tensor) and isinstance(expected, Tensor):
        return actual.detach(), expected.detach()
    for kind in (np.ndarray, numbers.Number | np.bool_):
        if isinstance(actual, kind) and isinstance(expected, kind):
            return torch.from_numpy(np.array(actual)), torch.from_numpy(np.array(expected))
    raise TypeError(f"Cannot compare inputs of type {type(actual)} and {type(expected)}.")


def _difference(actual: Tensor, expected: Tensor, rtol: float, atol: float, equal_nan: bool) -> str:
    """Compared on the host in double precision, so that the comparison itself adds no error."""
    dtype = torch.promote_types(actual.dtype, expected.dtype)
    if dtype.is_floating_point or dtype.is_complex or rtol or atol:
        dtype = torch.promote_types(dtype, torch.float64)
    got, wanted = (each.cpu().to(dtype).numpy() for each in (actual, expected))
    with np.errstate(all="ignore"):
        is_inexact = got.dtype.kind in "fc"
        wrong = ~np.isclose(got, wanted, rtol, atol, equal_nan) if is_inexact else got != wanted
        if not wrong.any():
            return ""
        errors = np.where(wrong, np.abs(got.astype(complex) - wanted), 0)
    where = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    return (
        f"Tensor-likes are not close!\n\nMismatched elements: {wrong.sum()} / {wrong.size}\n"
        f"Greatest absolute difference: {errors[where]} at index {where} "
        f"(up to {atol} + {rtol} * |expected| allowed)"
    )


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise unless two tensors, or nests of them, agree within a tolerance."""
    if (rtol is None) != (atol is None):
        raise ValueError("Both 'rtol' and 'atol' must be either specified or omitted")
    for first, second, path in _pairs(actual, expected, ""):
        got, wanted = _as_tensors(first, second)
        checks_dtype = check_dtype and isinstance(first, (Tensor, np.ndarray))
        problems = [
            f"The values for attribute '{name}' do not match: {ours} != {theirs}."
            for name, ours, theirs, is_checked in (
                ("shape", got.shape, wanted.shape, True),
                ("device", got.device, wanted.device, check_device),
                ("dtype", got.dtype, wanted.dtype, checks_dtype),
                ("stride()", got.stride(), wanted.stride(), check_stride),
            )
            if is_checked and ours != theirs
        ]
        defaults = [_TOLERANCES.get(str(each.dtype), (0, 0)) for each in (got, wanted)]
        limits = max(defaults) if rtol is None or atol is None else (rtol, atol)
        problem = problems[0] if problems else _difference(got, wanted, *limits, equal_nan)
        if problem:
            problem += f"\n\nThe failure occurred for item {path}" if path else ""
            raise AssertionError(msg(problem) if callable(msg) else msg or problem)
