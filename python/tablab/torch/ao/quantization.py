"""The marks that a model carries for quantization. They do nothing until it is converted."""

from __future__ import annotations

from tablab.torch._absent import absent_function as _absent_function
from tablab.torch._tensor import Tensor
from tablab.torch.nn import Module


class _Stub(Module):
    def __init__(self, qconfig: object = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return x


class QuantStub(_Stub):
    """Where values would become integers."""


class DeQuantStub(_Stub):
    """Where values would become floats again."""


_refuse = _absent_function("tablab has no quantized tensors. For a smaller model, use .half()")
convert = fuse_modules = fuse_modules_qat = prepare = prepare_qat = quantize_dynamic = _refuse
get_default_qconfig = get_default_qat_qconfig = _refuse
