"""PyTorch's two spellings of the switch for TF32."""

from __future__ import annotations

from typing import ClassVar

from tablab._engine import precision


def is_tf32(name: str) -> bool:
    if name not in ("ieee", "tf32", "none"):
        raise RuntimeError(f"fp32_precision must be 'ieee', 'tf32' or 'none', got {name!r}")
    return name == "tf32"


class Switch:
    kinds: ClassVar[tuple[precision.Kind, ...]]

    @property
    def allow_tf32(self) -> bool:
        return all(map(precision.may_round, self.kinds))

    @allow_tf32.setter
    def allow_tf32(self, is_allowed: bool) -> None:
        for kind in self.kinds:
            precision.allow_rounding(kind, is_allowed)

    @property
    def fp32_precision(self) -> str:
        return "tf32" if self.allow_tf32 else "ieee"

    @fp32_precision.setter
    def fp32_precision(self, name: str) -> None:
        self.allow_tf32 = is_tf32(name)
