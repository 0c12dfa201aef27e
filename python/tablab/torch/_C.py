"""What libraries use of PyTorch's compiled core."""

from __future__ import annotations

from types import SimpleNamespace

from tablab.torch._absent import absent_class
from tablab.torch._ops.conversion import parse_to

PyTorchFileReader = absent_class("PyTorchFileReader", "tablab reads files only with torch.load")
# The metaclass of Tensor.
_TensorMeta = type
_nn = SimpleNamespace(_parse_to=parse_to)


def _log_api_usage_once(event: str) -> None:
    """Nothing is logged."""
