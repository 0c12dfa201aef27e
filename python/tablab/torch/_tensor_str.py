"""The parts of PyTorch's printing that subclasses of Tensor call in their own `__repr__`."""

from __future__ import annotations

from tablab.torch import _printing

PRINT_OPTS = _printing._options
set_printoptions = _printing.set_printoptions
_tensor_str = _printing.format_values


def _add_suffixes(tensor_str: str, suffixes: list[str], indent: int, force_newline: bool) -> str:
    return _printing.with_suffixes(tensor_str, suffixes, indent)
