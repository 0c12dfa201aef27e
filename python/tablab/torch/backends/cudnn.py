"""There is no cuDNN. Convolutions are always deterministic, and TF32 is off unless asked for."""

from __future__ import annotations

import contextlib
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

from tablab.torch.backends._precision import Switch


class _Convolution(Switch):
    kinds = ("convolution",)


class _Module(_Convolution, ModuleType):
    pass


sys.modules[__name__].__class__ = _Module
enabled = True
benchmark = False
deterministic = False
allow_tf32: bool
conv = _Convolution()
rnn = SimpleNamespace(fp32_precision="ieee")


def is_available() -> bool:
    return False


def version() -> None:
    return None


def flags(*switches: Any, **named_switches: Any) -> contextlib.nullcontext[Any]:
    return contextlib.nullcontext()
