"""Lightning makes a counter for every summary, and enters it only if it has an example input."""

from __future__ import annotations

from typing import Any

from tablab.torch._absent import absent_function as _absent_function


class FlopCounterMode:
    def __init__(self, *arguments: Any, **options: Any) -> None:
        pass

    __enter__ = __exit__ = _absent_function(
        "tablab does not count FLOPs. In Lightning, pass enable_model_summary=False"
    )

    def get_flop_counts(self) -> dict[str, Any]:
        return {}

    def get_total_flops(self) -> int:
        return 0
