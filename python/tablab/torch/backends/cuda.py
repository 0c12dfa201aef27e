"""TF32 and the choice of attention kernel."""

from __future__ import annotations

import contextlib
from typing import Any

from tablab.torch.backends._precision import Switch


class _Matmul(Switch):
    kinds = ("matmul",)
    allow_fp16_reduced_precision_reduction = allow_bf16_reduced_precision_reduction = False


matmul = _Matmul()


def is_built() -> bool:
    return True


def enable_flash_sdp(enabled: bool) -> None:
    """There is one attention kernel, so there is nothing to choose."""


enable_math_sdp = enable_mem_efficient_sdp = enable_cudnn_sdp = enable_flash_sdp


def sdp_kernel(*choices: bool, **named_choices: bool) -> contextlib.nullcontext[Any]:
    return contextlib.nullcontext()
