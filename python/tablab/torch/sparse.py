"""Sparse COO tensors, as far as graph networks need them: a matrix to multiply dense ones by."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import tablab.torch as torch
from tablab.torch._tensor import Tensor, disabled_torch_function

__all__ = ["DoubleTensor", "FloatTensor", "mm", "sum"]


class SparseTensor(Tensor):
    """Entries at the same place add up. Gradients flow through `values`, which is dense."""

    layout = torch.sparse_coo
    is_sparse = True
    __torch_function__ = staticmethod(disabled_torch_function)
    _places: Tensor
    _entries: Tensor
    _size: torch.Size
    _is_coalesced: bool

    def __new__(
        cls, places: Tensor, entries: Tensor, size: Sequence[int], is_coalesced: bool = False
    ) -> SparseTensor:
        made = object.__new__(cls)
        made._places, made._entries, made._size = places, entries, torch.Size(size)
        made._is_coalesced = is_coalesced
        made._watched = False
        made._edge = made._base = made._grad = None
        return made

    @property
    def _array(self) -> NoReturn:  # type: ignore[override]
        """Every op that is not defined here comes to this."""
        raise NotImplementedError(
            "tablab's sparse tensors only multiply dense matrices, scale, add and transpose. "
            "Call .to_dense() for anything else."
        )

    shape = property(lambda self: self._size)
    ndim = property(lambda self: len(self._size))
    dtype = property(lambda self: self._entries.dtype)
    device = property(lambda self: self._entries.device)
    is_cuda = property(lambda self: self._entries.is_cuda)
    requires_grad = property(lambda self: self._entries.requires_grad)
    T = property(lambda self: self.t())

    def size(self, dim: int | None = None) -> Any:
        return self._size if dim is None else self._size[dim]

    def dim(self) -> int:
        return len(self._size)

    def __len__(self) -> int:
        return int(self._size[0])

    def is_floating_point(self) -> bool:
        return self._entries.is_floating_point()

    def is_complex(self) -> bool:
        return self._entries.is_complex()

    def is_coalesced(self) -> bool:
        return self._is_coalesced

    def _nnz(self) -> int:
        return len(self._entries)

    def _indices(self) -> Tensor:
        return self._places

    def _values(self) -> Tensor:
        return self._entries.detach()

    def indices(self) -> Tensor:
        self._require_coalesced("indices")
        return self._places

    def values(self) -> Tensor:
        self._require_coalesced("values")
        return self._entries

    def _require_coalesced(self, what: str) -> None:
        if not self._is_coalesced:
            raise RuntimeError(
                f"Cannot get {what} on an uncoalesced tensor, please call .coalesce() first"
            )

    def _with(self, entries: Tensor) -> SparseTensor:
        places = self._places.to(entries.device)
        return SparseTensor(places, entries, self._size, self._is_coalesced)

    def to(self, *args: Any, **kwargs: Any) -> SparseTensor:
        return self._with(self._entries.to(*args, **kwargs))

    def cuda(self, *args: Any, **kwargs: Any) -> SparseTensor:
        return self._with(self._entries.cuda(*args, **kwargs))

    def cpu(self, memory_format: Any = None) -> SparseTensor:
        return self.to("cpu")

    def float(self, memory_format: Any = None) -> SparseTensor:
        return self.to(torch.float32)

    def double(self, memory_format: Any = None) -> SparseTensor:
        return self.to(torch.float64)

    def detach(self) -> SparseTensor:
        return self._with(self._entries.detach())

    def clone(self, *, memory_format: Any = None) -> SparseTensor:
        return self._with(self._entries.clone())

    def __deepcopy__(self, memo: dict[int, Any]) -> SparseTensor:
        return self.detach().clone()

    def _flat_places(self) -> Tensor:
        strides = [math.prod(self._size[dim + 1 :]) for dim in range(self.dim())]
        return (self._places * self._places.new_tensor(strides)[:, None]).sum(0)

    def coalesce(self) -> SparseTensor:
        if self._is_coalesced:
            return self
        distinct, groups = self._flat_places().unique(return_inverse=True)
        entries = self._entries.new_zeros(len(distinct)).index_add(0, groups, self._entries)
        places = torch.stack(torch.unravel_index(distinct, self._size))
        return SparseTensor(places, entries, self._size, is_coalesced=True)

    def to_dense(self) -> Tensor:
        flat = self._entries.new_zeros(self._size.numel())
        return flat.index_add(0, self._flat_places(), self._entries).view(self._size)

    def to_sparse(self) -> SparseTensor:
        return self

    def transpose(self, dim0: int, dim1: int) -> SparseTensor:
        order = list(range(self.dim()))
        order[dim0], order[dim1] = order[dim1], order[dim0]
        return SparseTensor(self._places[order], self._entries, [self._size[dim] for dim in order])

    def t(self) -> SparseTensor:
        return self.transpose(0, -1)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Tensor) and other.dim():
            return self._array
        return self._with(self._entries * other)

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / other)

    def __add__(self, other: Any) -> Any:
        if not (isinstance(other, SparseTensor) and other.shape == self._size):
            return self._array
        places = torch.cat([self._places, other._places], 1)
        return SparseTensor(places, torch.cat([self._entries, other._entries]), self._size)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return (
            f"tensor(indices={self._places!r},\n       values={self._values()!r},\n"
            f"       size={tuple(self._size)}, nnz={self._nnz()}, layout={self.layout})"
        )


def sparse_coo_tensor(
    indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> SparseTensor:
    entries = torch.as_tensor(values, dtype, device)
    places = torch.as_tensor(indices, torch.int64, entries.device)
    if requires_grad or entries.dim() != 1:
        raise NotImplementedError(
            "tablab's sparse tensors hold one number an entry, and have no .grad of their own. "
            "Let the values require grad instead."
        )
    if places.dim() != 2 or places.shape[1] != len(entries):
        raise RuntimeError(
            f"indices must be sparse_dim x nnz, but got {list(places.shape)} for {len(entries)} "
            "values"
        )
    size = (places.amax(1) + 1).tolist() if size is None else size
    if len(size) != len(places):
        raise RuntimeError(f"a size of {list(size)} needs {len(size)} rows of indices")
    if ((places < 0) | (places >= places.new_tensor(size)[:, None])).any():
        raise RuntimeError(f"size is inconsistent with indices: some lie outside {list(size)}")
    return SparseTensor(places, entries, size, bool(is_coalesced))


def from_dense(input: Tensor) -> SparseTensor:
    places = input.nonzero().t()
    return SparseTensor(places, input[tuple(places)], input.shape, is_coalesced=True)


def mm(mat1: Tensor, mat2: Tensor) -> Tensor:
    """The product of a sparse matrix and a dense one."""
    if mat1.dim() != 2 or mat2.dim() != 2 or mat1.shape[1] != mat2.shape[0]:
        raise RuntimeError(
            f"mat1 and mat2 shapes cannot be multiplied ({list(mat1.shape)} and {list(mat2.shape)})"
        )
    if not isinstance(mat1, SparseTensor):
        return mm(mat2.t(), mat1.t()).t() if mat2.is_sparse else mat1 @ mat2
    rows, columns = mat1._places
    terms = mat2.index_select(0, columns) * mat1._entries[:, None]
    return mat2.new_zeros(len(mat1), mat2.shape[1]).index_add_(0, rows, terms)


def sum(input: SparseTensor, dim: int | None = None) -> Tensor:
    """The total of a sparse tensor's entries, over `dim` or everything."""
    if dim is None or input.dim() == 1:
        return input._entries.sum()
    kept = [each for each in range(input.dim()) if each != dim % input.dim()]
    size = [input.shape[each] for each in kept]
    return SparseTensor(input._places[kept], input._entries, size).coalesce()


def FloatTensor(indices: Tensor, values: Tensor, size: Any = None) -> SparseTensor:
    """The old way to make a sparse tensor from indices, values and a size."""
    return sparse_coo_tensor(indices, values, size, dtype=torch.float32)


def DoubleTensor(indices: Tensor, values: Tensor, size: Any = None) -> SparseTensor:
    """The old way to make a sparse tensor from indices, values and a size."""
    return sparse_coo_tensor(indices, values, size, dtype=torch.float64)
