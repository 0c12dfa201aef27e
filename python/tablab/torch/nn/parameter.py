"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

from typing import Any, Self, cast

import tablab.torch as torch
from tablab.torch._tensor import Tensor, disabled_torch_function


class _ParameterType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        if cls is Parameter and isinstance(instance, Tensor) and "_is_param" in vars(instance):
            return True
        return super().__instancecheck__(instance)


class Parameter(Tensor, metaclass=_ParameterType):
    """A tensor that a module lists in `parameters()`. It shares the memory of `data`."""

    __torch_function__ = staticmethod(disabled_torch_function)

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if data is None:
            data = torch.empty(0)
        if not isinstance(data, Tensor):
            raise TypeError(f"Parameter expects a Tensor, but got {type(data).__name__}")
        has_hook = (
            type(data) is not Tensor and data.__torch_function__ is not disabled_torch_function
        )
        if has_hook or data._is_sparse:
            # It keeps its class, and so its ops.
            marked = data.detach().requires_grad_(requires_grad)
            if type(marked) is type(data):
                vars(marked)["_is_param"] = True
                return cast(Self, marked)
        return cast(Self, Tensor._make_subclass(cls, data, requires_grad))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = type(self)(self.detach().clone(), self.requires_grad)
        memo[id(self)] = duplicate
        return duplicate

    def __repr__(self) -> str:
        return "Parameter containing:\n" + super().__repr__()


class _BufferType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and vars(instance).get("_is_buffer", False)


class Buffer(metaclass=_BufferType):
    """Marks a tensor so that assigning it to a module registers it as a buffer."""

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Any:
        if data is None:
            data = torch.empty(0)
        marked = data.detach().requires_grad_(data.requires_grad)
        vars(marked).update(_is_buffer=True, persistent=persistent)
        return marked


class UninitializedTensorMixin:
    """A placeholder that becomes a real tensor once a lazy module has seen an input."""

    cls_to_become: type

    def materialize(
        self: Any, shape: tuple[int, ...], device: Any = None, dtype: Any = None
    ) -> None:
        self.data = torch.empty(shape, device=device or self.device, dtype=dtype or self.dtype)
        self.__class__ = self.cls_to_become

    def numel(self) -> int:
        raise ValueError(
            "Attempted to use an uninitialized parameter. Run the lazy module on a batch first."
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        return type(self), (self.requires_grad, self.device, self.dtype)

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Any:
        return type(self)(self.requires_grad, self.device, self.dtype)


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter whose shape is not known yet."""

    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> Self:
        data = torch.empty(0, device=device, dtype=dtype)
        return cast(Self, Tensor._make_subclass(cls, data, requires_grad))


class UninitializedBuffer(UninitializedTensorMixin, Tensor):
    """A buffer whose shape is not known yet."""

    cls_to_become = Tensor
    __torch_function__ = staticmethod(disabled_torch_function)

    def __new__(
        cls,
        requires_grad: bool = False,
        device: Any = None,
        dtype: Any = None,
        persistent: bool = True,
    ) -> Self:
        data = torch.empty(0, device=device, dtype=dtype)
        buffer = cast(Self, Tensor._make_subclass(cls, data, requires_grad))
        vars(buffer).update(_is_buffer=True, persistent=persistent)
        return buffer

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass


def is_lazy(param: object) -> bool:
    """Whether `param` still waits for its shape."""
    return isinstance(param, UninitializedTensorMixin)
