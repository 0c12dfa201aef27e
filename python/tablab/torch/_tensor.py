"""The Tensor class: its state and attributes.

Ops attach themselves through `_registry.op`, and `_methods.pyi` declares them for type checkers.
`_torch_function` builds on every op, so it is imported only once a program has a subclass.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, overload

import tablab.torch as torch
from tablab._engine import elementwise
from tablab._engine.array import Array, MetaStorage
from tablab._engine.dtypes import DType
from tablab._engine.layout import Layout
from tablab.torch import _device
from tablab.torch._checks import wrap_dim
from tablab.torch._device import Size

if TYPE_CHECKING:
    from tablab.torch._graph import Edge
    from tablab.torch._methods import Methods
else:
    Methods = object


class Tensor(Methods):
    """An array of numbers of one dtype, on the CPU or the GPU, that autograd can differentiate.

    Make one with `torch.tensor`, `torch.from_numpy`, or a factory such as `torch.zeros`.
    """

    __slots__ = (
        "__dict__",
        "__weakref__",
        "_array",
        "_base",
        "_edge",
        "_grad",
        "_stamp",
        "_watched",
    )
    _array: Array
    # The same slot. The two differ only for a lazy tensor, as `_lazy` explains.
    _stored: Array
    _is_lazy = False
    # The tensor that it is a view of.
    _base: Tensor | None
    # Where its gradient goes.
    _edge: Edge | None
    _grad: Tensor | None
    # For a watched view, the storage version for which its edge holds.
    _stamp: int
    # The ops' quick test: it requires grad, or is a view whose base might.
    _watched: bool
    # Writes through `.data` do not count as changes, as in PyTorch.
    _unversioned = False

    __array_priority__ = 1000
    layout = _device.strided
    # In any sparse layout, where `is_sparse` means COO alone.
    _is_sparse = False
    is_sparse = is_sparse_csr = is_quantized = is_nested = is_mkldnn = False
    is_mps = is_xla = is_xpu = False

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        made = torch._ops.creation.legacy_tensor(torch.get_default_dtype(), *arguments, **options)
        return made if cls is Tensor else made.as_subclass(cls)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        pass

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if "__torch_function__" in vars(cls) and cls.__torch_function__ != disabled_torch_function:
            from tablab.torch._torch_function import guarded_array

            cls._array = guarded_array  # type: ignore[assignment]

    @staticmethod
    def _make_subclass(cls: type, data: Tensor, require_grad: bool = False) -> Any:
        return _become(same_memory(data).requires_grad_(require_grad), cls)

    @staticmethod
    def _make_wrapper_subclass(cls: type, *arguments: object, **options: object) -> NoReturn:
        disabled_torch_dispatch(cls)

    def as_subclass(self, cls: type) -> Any:
        """A view of this tensor that is an instance of `cls`."""
        return _become(torch._ops.strided.alias(self), cls)

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Iterable[type],
        args: Iterable[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        """Gets each op on a subclass. This one runs it, and gives its results that class."""
        from tablab.torch._torch_function import run_as

        return run_as(cls, func, types, args, kwargs or {})

    @property
    def _layout(self) -> Layout:
        """Unlike `_array`, a tensor under `vmap` has one too."""
        return self._stored.layout

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        layout = self._stored.layout
        shape = layout.public_shape
        if shape.__class__ is not Size:
            shape = layout.public_shape = Size(shape)
        return shape

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._stored.layout.dtype

    @property
    def device(self) -> _device.device:
        """Where the tensor is: "cpu", "cuda" or "meta"."""
        if self._stored.layout.gpu:
            return _device.GPU
        return _device.META if self.is_meta else _device.CPU

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._stored.layout.ndim

    @property
    def is_cuda(self) -> bool:
        """Whether it is on the GPU."""
        return self._stored.layout.gpu

    @property
    def is_cpu(self) -> bool:
        """Whether it is on the CPU."""
        return self.device is _device.CPU

    @property
    def is_meta(self) -> bool:
        """Whether it has only a shape and a dtype, and no values."""
        return self._stored.storage.__class__ is MetaStorage

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in all elements."""
        return self._stored.layout.nbytes

    @property
    def _version(self) -> int:
        return self._stored.storage.version

    @property
    def _cdata(self) -> int:
        """Libraries compare it to tell whether two tensors are one."""
        return id(self)

    @overload
    def size(self, dim: None = None) -> Size: ...

    @overload
    def size(self, dim: int) -> int: ...

    def size(self, dim: int | None = None) -> Size | int:
        """The shape, or the size of one dimension."""
        layout = self._stored.layout
        if dim is None:
            return self.shape
        if not layout.ndim:
            raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
        return layout.shape[wrap_dim(dim, layout.ndim)]

    def stride(self, dim: int | None = None) -> Any:
        """How many elements apart neighbours lie in memory, along each dimension or one."""
        strides = self._stored.layout.strides
        return strides if dim is None else strides[wrap_dim(dim, len(strides))]

    def storage_offset(self) -> int:
        """How many elements into its memory the tensor starts."""
        return self._stored.offset

    def dim(self) -> int:
        """The number of dimensions."""
        return self._stored.layout.ndim

    def numel(self) -> int:
        """The number of elements."""
        return self._stored.layout.size

    def ndimension(self) -> int:
        """As `dim`."""
        return self.dim()

    def nelement(self) -> int:
        """As `numel`."""
        return self.numel()

    def element_size(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def get_device(self) -> int:
        """0 on the GPU, and -1 on the CPU."""
        return 0 if self.is_cuda else -1

    def is_floating_point(self) -> bool:
        """Whether the dtype is a real floating-point one."""
        return self._stored.layout.dtype.is_floating_point

    def is_complex(self) -> bool:
        """Whether the dtype is a complex one."""
        return self._stored.layout.dtype.is_complex

    def is_signed(self) -> bool:
        """Whether the dtype can hold negative numbers."""
        return self.dtype.is_signed

    def is_contiguous(self, memory_format: Any = _device.contiguous_format) -> bool:
        """Whether the elements lie in memory in order, with no gaps."""
        if memory_format in (_device.contiguous_format, _device.preserve_format):
            return self._stored.layout.contiguous
        if self.ndim != (4 if memory_format is _device.channels_last else 5):
            return False
        return self.permute(_device.dimension_order(memory_format, self.ndim)).is_contiguous()

    def data_ptr(self) -> int:
        """Equal for tensors that start at the same element. On the GPU it is no real address."""
        array = self._stored
        if self.is_meta:
            return 0
        if not array.layout.resident:
            return int(array.memory().ctypes.data)
        return (id(array.storage) << 36) + array.offset * self.itemsize

    def item(self) -> Any:
        """The one element as a Python number. It waits for the GPU."""
        array = self._array
        if array.layout.size != 1:
            raise RuntimeError(
                f"a Tensor with {array.layout.size} elements cannot be converted to Scalar"
            )
        return elementwise.values(array).item()

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers. It waits for the GPU."""
        return elementwise.values(self._array).tolist()

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of a 0-d tensor")
        return self._stored.layout.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d tensor")
        return iter(self.unbind(0))

    def __reversed__(self) -> Any:
        return self.flip(0) if self.ndim else self

    def __contains__(self, element: Any) -> bool:
        return bool((self == element).any())

    def __bool__(self) -> bool:
        if self.numel() != 1:
            amount = "more than one value" if self.numel() else "no values"
            raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous")
        return bool(self.item())

    def _number(self) -> Any:
        if self.numel() != 1:
            raise ValueError("only one element tensors can be converted to Python scalars")
        return self.item()

    def __float__(self) -> float:
        return float(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __index__(self) -> int:
        if self.numel() != 1 or self.is_floating_point() or self.is_complex():
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self.item())

    def __format__(self, spec: str) -> str:
        if not self.ndim and torch._lazy.plain_class(type(self)) is Tensor:
            return format(self.item(), spec)
        return object.__format__(self, spec)

    __hash__ = object.__hash__


def disabled_torch_function(
    func: Callable[..., Any],
    types: Iterable[type],
    args: Iterable[Any] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    """As a class's `__torch_function__`, it says that ops treat it as a plain tensor."""
    from tablab.torch._torch_function import DisableTorchFunctionSubclass

    with DisableTorchFunctionSubclass():
        return func(*args, **(kwargs or {}))


def disabled_torch_dispatch(kind: type, *arguments: object, **options: object) -> NoReturn:
    """As a class's `__torch_dispatch__`, it says that there is none. A call refuses `kind`."""
    raise NotImplementedError(
        f"{kind.__name__} needs __torch_dispatch__, but tablab does not run ATen's operators, so "
        "it would never be called. Use __torch_function__ or a TorchFunctionMode."
    )


def _become(tensor: Tensor, kind: Any) -> Tensor:
    is_lazy, kind = tensor._is_lazy, torch._lazy.plain_class(kind)
    if getattr(kind, "__torch_dispatch__", disabled_torch_dispatch) is not disabled_torch_dispatch:
        disabled_torch_dispatch(kind)
    if kind is not Tensor and kind.__torch_function__ is not disabled_torch_function:
        from tablab.torch._torch_function import watch

        watch(tensor)
    tensor.__class__ = kind
    return torch._lazy.set_lazy(tensor, True) if is_lazy else tensor


Tensor.__module__ = "torch"
Tensor._stored = vars(Tensor)["_array"]
_new = object.__new__


def wrap(array: Array) -> Tensor:
    """A plain tensor with no history."""
    tensor = _new(Tensor)
    tensor._array = array
    tensor._watched = False
    tensor._edge = tensor._base = tensor._grad = None
    return tensor


def same_memory(tensor: Tensor) -> Tensor:
    """With no history, and as no view."""
    made = wrap(tensor._stored)
    return torch._lazy.set_lazy(made, True) if tensor._is_lazy else made


def widened(tensor: Tensor) -> Tensor:
    """Half types as float32, so that a chain of ops rounds once, at its end."""
    return tensor.float() if tensor.dtype.is_half else tensor


def wrap_each(arrays: Iterable[Array | None]) -> list[Any]:
    return [None if array is None else wrap(array) for array in arrays]
