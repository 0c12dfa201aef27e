"""Global settings that programs make. They are remembered, and no result depends on them."""

from __future__ import annotations

import warnings

_matmul_precision = "highest"
_deterministic = False


def set_float32_matmul_precision(precision: str) -> None:
    global _matmul_precision
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"precision must be 'highest', 'high' or 'medium', got {precision!r}")
    _matmul_precision = precision


def get_float32_matmul_precision() -> str:
    return _matmul_precision


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    global _deterministic
    _deterministic = mode
    if mode:
        warnings.warn(
            "use_deterministic_algorithms: on the GPU, ops that add at repeated indices "
            "(scatter_add, index_add, the gradient of embedding) still add in no fixed order",
            stacklevel=2,
        )


def are_deterministic_algorithms_enabled() -> bool:
    return _deterministic


def set_num_threads(count: int) -> None:
    """Python has one thread in the browser."""


def get_num_threads() -> int:
    return 1


set_num_interop_threads = set_num_threads
get_num_interop_threads = get_num_threads
