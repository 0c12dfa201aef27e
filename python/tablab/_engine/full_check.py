"""Makes every trial of the self-check now, for `tablab doctor`."""

from __future__ import annotations

from contextlib import suppress

from tablab._engine import (
    attention,
    attention_matrices,
    dtypes,
    operation_trials,
    rows,
    self_check,
    tape,
    tile_trials,
)
from tablab._engine.layout import dense
from tablab._engine.operations import OPERATIONS
from tablab._gpu.errors import GPUError


def try_all() -> dict[str, str]:
    """Each feature, with why it is turned off, or with "" if it is not."""
    self_check.tries_software = True
    tape.forget_plans()
    for dtype in (dtypes.float32, dtypes.int64):
        for name in operation_trials.TRIED[dtype.register]:
            operation_trials.has_kernel(OPERATIONS[name], dtype)
    with suppress(GPUError):
        operation_trials.require_halves()
    for mode in ("softmax", "log_softmax", "masked_softmax"):
        rows.is_sound(mode)
    for tile in tile_trials.all_tiles():
        tile_trials.is_sound(tile)
    attention.is_sound(False)
    heads = dense((64, 64), dtypes.float16, True)
    if attention_matrices.suits(heads, heads):
        attention.is_sound(True)
    return self_check.findings()
