"""Type aliases that libraries import from PyTorch under these names."""

from collections.abc import Sequence
from typing import TypeAlias

_size_any_t: TypeAlias = int | Sequence[int]
_size_1_t: TypeAlias = _size_any_t
_size_2_t: TypeAlias = _size_any_t
_size_3_t: TypeAlias = _size_any_t
_size_4_t: TypeAlias = _size_any_t
_size_6_t: TypeAlias = _size_any_t
_size_any_opt_t: TypeAlias = int | Sequence[int | None]
_ratio_any_t: TypeAlias = float | Sequence[float]
