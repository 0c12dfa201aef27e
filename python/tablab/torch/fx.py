"""Libraries mark functions for PyTorch's tracer. Nothing is traced here."""

from __future__ import annotations

from typing import Any

from tablab.torch._absent import absent_class as _absent_class
from tablab.torch._absent import absent_function as _absent_function

_REASON = "tablab has no torch.fx tracing. Forward hooks can give a model's inner values"

Proxy = _absent_class("Proxy", _REASON)
GraphModule = _absent_class("GraphModule", _REASON)
symbolic_trace = _absent_function(_REASON)


def wrap(fn_or_name: Any) -> Any:
    return fn_or_name
