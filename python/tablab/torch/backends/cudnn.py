"""There is no cuDNN. Convolutions are always deterministic and in full float32."""

from __future__ import annotations

import contextlib
from types import SimpleNamespace
from typing import Any

enabled = True
benchmark = False
deterministic = False
allow_tf32 = False
conv = SimpleNamespace(fp32_precision="ieee")
rnn = SimpleNamespace(fp32_precision="ieee")


def is_available() -> bool:
    return False


def version() -> None:
    return None


def flags(*switches: Any, **named_switches: Any) -> contextlib.nullcontext[Any]:
    return contextlib.nullcontext()
