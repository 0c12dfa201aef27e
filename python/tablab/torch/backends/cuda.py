"""TF32 and the choice of attention kernel. tablab always multiplies in full float32."""

from __future__ import annotations

import contextlib
from types import SimpleNamespace
from typing import Any

matmul = SimpleNamespace(
    allow_tf32=False,
    fp32_precision="ieee",
    allow_fp16_reduced_precision_reduction=False,
    allow_bf16_reduced_precision_reduction=False,
)


def is_built() -> bool:
    return True


def enable_flash_sdp(enabled: bool) -> None:
    """There is one attention kernel, so there is nothing to choose."""


enable_math_sdp = enable_mem_efficient_sdp = enable_cudnn_sdp = enable_flash_sdp


def sdp_kernel(*choices: bool, **named_choices: bool) -> contextlib.nullcontext[Any]:
    return contextlib.nullcontext()
