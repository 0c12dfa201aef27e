"""Sparse tensors are a list of places and a dense tensor of entries, in every layout."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, Self, cast

import tablab.torch as torch
from tablab.torch import _device, _utils
from tablab.torch._checks import wrap_dim
from tablab.torch._dtypes import summed_dtype
from tablab.torch._graph import mode
from tablab.torch._mutation import check_cast
from tablab.torch._tensor import Tensor, disabled_torch_function
from tablab.torch.sparse._gaps import Gaps, LeafGaps


def flat_places(places: Tensor, size: Sequence[int]) -> Tensor:
    strides = [math.prod(size[dim + 1 :]) for dim in range(len(size))]
    return (places * places.new_tensor(strides)[:, None]).sum(0)


class _PickledLayout:
    """Goes into a file as PyTorch writes a layout, which is all that its safe loader takes."""

    def __init__(self, layout: _device.layout) -> None:
        self._name = repr(layout)

    def __reduce__(self) -> tuple[object, ...]:
        return _utils._get_layout, (self._name,)


class SparseTensor(Tensor):
    """Entries at the same place add up. Gradients flow through `values`, which is dense."""

    layout = torch.sparse_coo
    is_sparse = _is_sparse = True
    __torch_function__ = staticmethod(disabled_torch_function)
    _places: Tensor
    _entries: Tensor
    _size: torch.Size
    _is_coalesced: bool
    # The entries, where they are another tensor's gradient and so cannot be exchanged for others.
    _lent: Tensor | None = None
    _gaps: Gaps | None = None

    def __new__(
        cls, places: Tensor, entries: Tensor, size: Sequence[int], is_coalesced: bool = False
    ) -> Self:
        made = object.__new__(cls)
        made._places, made._entries, made._size = places, entries, torch.Size(size)
        made._is_coalesced = is_coalesced
        made._watched = False
        made._edge = made._base = None
        return made

    @property
    def _array(self) -> NoReturn:  # type: ignore[override]
        """Every op that is not defined here comes to this."""
        raise NotImplementedError(
            "tablab's sparse tensors only multiply matrices, scale, add, sum and transpose. "
            "Call .to_dense() for anything else."
        )

    _stored = _array
    shape = property(lambda self: self._size)
    ndim = property(lambda self: len(self._size))
    dtype = property(lambda self: self._entries.dtype)
    device = property(lambda self: self._entries.device)
    is_cuda = property(lambda self: self._entries.is_cuda)
    is_cpu = property(lambda self: self._entries.is_cpu)
    is_meta = property(lambda self: self._entries.is_meta)
    is_leaf = property(lambda self: self._entries.is_leaf)
    grad_fn = property(lambda self: self._entries.grad_fn)
    requires_grad = property(
        lambda self: self._entries.requires_grad, lambda self, flag: self.requires_grad_(flag)
    )
    T = property(lambda self: self.t())
    mT = property(lambda self: self.transpose(-2, -1))
    mH = property(lambda self: self._mapped(Tensor.conj).mT)

    @property
    def grad(self) -> Tensor | None:
        """Sparse until a gap has got one."""
        slopes, gaps = self._entries.grad, self._gaps
        whole = gaps.zeros.grad if isinstance(gaps, LeafGaps) and gaps.zeros is not None else None
        if slopes is None:
            return whole
        made = self._with(slopes)
        made._lent = slopes
        if whole is None:
            return made
        self._entries.grad = None
        return whole.add_(made.to_dense())

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if isinstance(value, SparseTensor) and not value._nnz():
            value = self._with(torch.zeros_like(self._entries))
        is_alike = isinstance(value, SparseTensor) and self._has_places_of(value)
        self._entries.grad = cast(SparseTensor, value)._entries if is_alike else None
        whole = None if value is None or is_alike else value.to_dense()
        if not isinstance(gaps := self._gaps, LeafGaps):
            if whole is not None:
                self._entries.grad = whole[tuple(self._places)]
        elif whole is not None or gaps.zeros is not None:
            gaps.collector().grad = whole

    _grad = grad

    def _dense_leaves(self) -> list[Tensor]:
        """Those that `autograd.grad` differentiates for in this one's place."""
        if not self.requires_grad:
            return [self._entries]
        if not isinstance(self._gaps, LeafGaps):
            raise NotImplementedError("autograd.grad takes a sparse tensor only if it is a leaf")
        return [self._entries] if self._gaps.zeros is None else [self._entries, self._gaps.zeros]

    def _gradient_from(self, parts: Iterator[Tensor | None]) -> Tensor | None:
        """Takes the gradient of each of `_dense_leaves`."""
        slopes, whole, *_ = *(next(parts) for _ in self._dense_leaves()), None
        if slopes is None:
            return whole
        return self._with(slopes) if whole is None else whole + self._with(slopes).to_dense()

    def _share_of(self, gradient: Tensor) -> Tensor:
        """What the entries get of a gradient for the whole tensor."""
        if isinstance(gradient, SparseTensor) and self._has_places_of(gradient):
            groups = self._flat_places().unique(return_inverse=True)[1]
            return gradient.coalesce()._entries[groups]
        if self._gaps:
            raise NotImplementedError(
                "this sparse tensor can take a custom Function's gradient only at its own indices"
            )
        return gradient.to_dense()[tuple(self._places)]

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        if value.layout is not self.layout:
            raise RuntimeError(f"data of layout {self.layout} cannot be set to {value.layout}")
        grad, leaf = self.grad, value.detach().requires_grad_(self.requires_grad)
        vars(self).update(vars(leaf))
        if grad is not None and grad.shape == self._size:
            self.grad = grad.to(self.device, self.dtype)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        if requires_grad != self._entries.requires_grad:
            self._entries = self._entries.detach().requires_grad_(requires_grad)
            self._gaps = (
                LeafGaps(self._places, self._entries, self._size) if requires_grad else None
            )
            if requires_grad and self.is_sparse and not self._is_coalesced:
                # Entries at one place add up in the gradient too, so each gets a share of it.
                _, groups, counts = self._flat_places().unique(True, True, True)
                shares = counts[groups].view(-1, *[1] * self.dense_dim())
                self._entries.register_hook(lambda grad: grad / shares)
        return self

    def sparse_dim(self) -> int:
        return len(self._places)

    def dense_dim(self) -> int:
        return self._entries.dim() - 1

    def size(self, dim: int | None = None) -> Any:
        return self._size if dim is None else self._size[dim]

    def dim(self) -> int:
        return len(self._size)

    def numel(self) -> int:
        return math.prod(self._size)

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

    def _with(self, entries: Tensor, copy: bool = False) -> Self:
        made = object.__new__(type(self))
        places = self._places.to(entries.device, copy=copy)
        vars(made).update(vars(self), _places=places, _entries=entries, _gaps=None)
        vars(made).pop("_is_param", None)
        made._watched = False
        made._edge = made._base = None
        return made

    def _gaps_from(
        self, source: SparseTensor, change: Callable[[Tensor], Tensor] = lambda gaps: gaps
    ) -> Self:
        """Call it on the result of an op on `source`, with what that op does to a dense tensor."""
        gaps = source._gaps
        self._gaps = (lambda: change(gaps())) if gaps and self.requires_grad else None
        return self

    def _mapped(self, change: Callable[[Tensor], Tensor]) -> Self:
        """For a linear change of each element."""
        entries = change(self._entries)
        return self if entries is self._entries else self._with(entries)._gaps_from(self, change)

    def _dense_with_gaps(self) -> Tensor:
        dense = self.to_dense()
        return dense + self._gaps() if self._gaps and mode.enabled else dense

    def _has_places_of(self, other: SparseTensor) -> bool:
        return self._places is other._places or self._places.equal(other._places)

    def to(self, *args: Any, **kwargs: Any) -> SparseTensor:
        return self._mapped(lambda dense: dense.to(*args, **kwargs))

    def cuda(self, *args: Any, **kwargs: Any) -> SparseTensor:
        return self._mapped(lambda dense: dense.cuda(*args, **kwargs))

    def cpu(self, memory_format: Any = None) -> SparseTensor:
        return self.to("cpu")

    def float(self, memory_format: Any = None) -> SparseTensor:
        return self.to(torch.float32)

    def double(self, memory_format: Any = None) -> SparseTensor:
        return self.to(torch.float64)

    def detach(self) -> Self:
        return self._with(self._entries.detach())

    def clone(self, *, memory_format: Any = None) -> SparseTensor:
        return self._with(self._entries.clone(), copy=True)._gaps_from(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> SparseTensor:
        made = self.detach().clone().requires_grad_(self.requires_grad)
        if "_is_param" in vars(self):
            vars(made)["_is_param"] = True
        return made

    def _pickled_parts(self) -> tuple[object, ...]:
        return self._places, self._values(), self._size, self._is_coalesced

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        if "_is_param" in vars(self):
            return _utils._rebuild_parameter, (self.detach(), self.requires_grad, OrderedDict())
        return _utils._rebuild_sparse_tensor, (_PickledLayout(self.layout), self._pickled_parts())

    def _flat_places(self) -> Tensor:
        return flat_places(self._places, self._size[: self.sparse_dim()])

    def coalesce(self) -> SparseTensor:
        if self._is_coalesced:
            return self
        distinct, groups = self._flat_places().unique(return_inverse=True)
        zeros = self._entries.new_zeros((len(distinct), *self._entries.shape[1:]))
        entries = zeros.index_add(0, groups, self._entries)
        places = torch.stack(torch.unravel_index(distinct, self._size[: self.sparse_dim()]))
        return SparseTensor(places, entries, self._size, is_coalesced=True)._gaps_from(self)

    def to_dense(self) -> Tensor:
        count = math.prod(self._size[: self.sparse_dim()])
        flat = self._entries.new_zeros((count, *self._entries.shape[1:]))
        return flat.index_add(0, self._flat_places(), self._entries).view(self._size)

    def to_sparse(
        self, sparse_dim: int | None = None, *, layout: _device.layout | None = None
    ) -> SparseTensor:
        if sparse_dim not in (None, self.sparse_dim()):
            raise RuntimeError("to_sparse cannot change a sparse tensor's sparse_dim")
        if (layout or _device.sparse_coo) is self.layout:
            return self
        listed = SparseTensor(self._places, self._entries, self._size, self._is_coalesced)
        listed._gaps_from(self)
        if layout is _device.sparse_csc:
            return listed.transpose(-2, -1).to_sparse_csr().transpose(-2, -1)
        if layout is not _device.sparse_csr:
            return listed.coalesce()
        if self.dim() < 2 or self.dense_dim():
            raise NotImplementedError("tablab's compressed tensors are matrices of numbers")
        places, entries = (listed := listed.coalesce())._places, listed._entries
        batch, rows = self._size[:-2], self._size[-2]
        count = math.prod(batch)
        firsts = torch.arange(count, device=self.device)[:, None] * rows
        lines = flat_places(places[:-1], self._size[:-1])
        starts = torch.searchsorted(lines, firsts + torch.arange(rows + 1, device=self.device))
        starts = starts - starts[:, :1]
        if count > 1 and (starts[:, -1] != starts[0, -1]).any():
            raise RuntimeError("Expect the same number of specified elements per batch.")
        starts = starts.view(*batch, rows + 1)
        return CompressedTensor(places, entries, self._size, layout, starts)._gaps_from(self)

    to_sparse_coo = to_sparse

    def to_sparse_csr(self) -> CompressedTensor:
        return cast(CompressedTensor, self.to_sparse(layout=_device.sparse_csr))

    def to_sparse_csc(self) -> CompressedTensor:
        return cast(CompressedTensor, self.to_sparse(layout=_device.sparse_csc))

    def transpose(self, dim0: int, dim1: int) -> SparseTensor:
        order = list(range(self.dim()))
        order[dim0], order[dim1] = order[dim1], order[dim0]
        rank = self.sparse_dim()
        if order[rank:] != list(range(rank, self.dim())):
            raise NotImplementedError("only sparse dimensions can be transposed")
        size = [self._size[dim] for dim in order]
        made = SparseTensor(self._places[order[:rank]], self._entries.clone(), size)
        return made._gaps_from(self, lambda gaps: gaps.transpose(dim0, dim1))

    def t(self) -> SparseTensor:
        return self.transpose(0, -1)

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Tensor):
            return self._mapped(lambda dense: dense * other)
        factors = other.expand(self._size)[tuple(self._places)] if other.dim() else other
        # The gaps are scaled later, when `other` may have changed.
        kept = other.detach().clone() if self._gaps else other
        return self._with(self._entries * factors)._gaps_from(self, lambda gaps: gaps * kept)

    def __truediv__(self, other: Any) -> Any:
        kept = other.clone() if isinstance(self._scaling(other), Tensor) else other
        return self._mapped(lambda dense: dense / kept)

    def __neg__(self) -> Self:
        return self._mapped(Tensor.neg)

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Tensor) or other.shape != self._size:
            return self._array
        if not isinstance(other, SparseTensor):
            return self._dense_with_gaps() + other
        total = self._joined(other)
        if self._gaps and (theirs := other._gaps):
            return total._gaps_from(self, lambda gaps: gaps + theirs())
        return total._gaps_from(self if self._gaps else other)

    def _joined(self, other: SparseTensor) -> SparseTensor:
        if self._has_places_of(other):
            return self._with(self._entries + other._entries)
        places = torch.cat([self._places, other._places], 1)
        total = SparseTensor(places, torch.cat([self._entries, other._entries]), self._size)
        if self._is_coalesced and other._is_coalesced:
            total = total.coalesce()
        return total.to_sparse(layout=self.layout)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def add(self, other: Any, *, alpha: Any = 1) -> Any:  # type: ignore[override]
        return self + other * alpha

    def sub(self, other: Any, *, alpha: Any = 1) -> Any:
        return self - other * alpha

    def sum(self, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        dtype = dtype or summed_dtype(self.dtype)
        if dim in (None, (), []):
            total = self._entries.sum(dtype=dtype)
            return total + self._gaps().sum(dtype=dtype) if self._gaps and mode.enabled else total
        return torch.sparse._functions.sum_over(self.to(dtype), dim, keepdim).to(dtype)

    def _scaling(self, other: Any) -> Any:
        return self._array if isinstance(other, Tensor) and other.dim() else other

    def mul_(self, other: Any) -> Self:
        # As in PyTorch, this one op leaves alone the values that a COO tensor was made from.
        is_leaf = self.requires_grad and self._entries.is_leaf
        if self.is_sparse and not is_leaf and self._entries is not self._lent:
            self._entries = self._entries.clone()
        self._entries.mul_(self._scaling(other))
        return self._scale_gaps(Tensor.mul, other)

    def div_(self, other: Any) -> Self:  # type: ignore[override]
        self._entries.div_(self._scaling(other))
        return self._scale_gaps(Tensor.div, other)

    def _scale_gaps(self, scale: Callable[[Tensor, Any], Tensor], other: Any) -> Self:
        if not (self._gaps and mode.enabled):
            return self
        kept = other.detach().clone() if isinstance(other, Tensor) else other
        return self._gaps_from(self, lambda gaps: scale(gaps, kept))

    def add_(self, other: Any, *, alpha: Any = 1) -> Self:  # type: ignore[override]
        if not isinstance(other, SparseTensor):
            raise RuntimeError("only a sparse tensor can be added to a sparse one in place")
        # As in PyTorch, a COO tensor otherwise leaves alone the values that it was made from.
        is_kept = not mode.enabled if self.requires_grad else not (self.is_sparse or other._gaps)
        if is_kept and self.shape == other.shape and self._has_places_of(other):
            self._entries.add_(other._entries, alpha=alpha)
            return self
        return self._take(self + other * alpha)

    def sub_(self, other: Any, *, alpha: Any = 1) -> Self:  # type: ignore[override]
        return self.add_(other, alpha=-alpha)

    def copy_(self, src: Any, non_blocking: bool = False) -> Self:
        if src.layout is not self.layout or src.shape != self._size:
            raise RuntimeError("copy_() into a sparse tensor needs one of its layout and size")
        return self._take(src.to(self.device, self.dtype).clone())

    def zero_(self) -> Self:
        if self._entries is self._lent:
            self._entries.zero_()
            return self
        empty = SparseTensor(self._places[:, :0], self._entries[:0], self._size, True)
        return self._take(empty.to_sparse(layout=self.layout))

    def _take(self, result: SparseTensor) -> Self:
        check_cast(result.dtype, self.dtype)
        if isinstance(self._gaps, LeafGaps) and not mode.enabled:
            self.data = result.to(self.dtype)
        elif self.requires_grad or self._entries is self._lent:
            raise NotImplementedError(
                "the places of a sparse tensor that requires grad, or of its gradient, are fixed"
            )
        else:
            vars(self).update(vars(result.to(self.dtype)))
        return self

    __radd__, __rmul__ = __add__, __mul__
    mul, div, neg = __mul__, __truediv__, __neg__  # type: ignore[assignment]
    __iadd__, __isub__, __imul__, __itruediv__ = add_, sub_, mul_, div_

    def __repr__(self) -> str:
        return self._shown(indices=self._places)

    def _shown(self, **indices: Tensor) -> str:
        parts = [
            f"{name}={part!r}".replace("\n", "\n" + " " * len(f"tensor({name}="))
            for name, part in {**indices, "values": self._values()}.items()
        ]
        sizes = f"size={tuple(self._size)}, nnz={self._nnz()}, layout={self.layout}"
        title = "Parameter containing:\n" if "_is_param" in vars(self) else ""
        return title + "tensor(" + ",\n       ".join([*parts, sizes]) + ")"


class CompressedTensor(SparseTensor):
    """Matrices with equally many entries, in order of rows (CSR) or of columns (CSC)."""

    is_sparse = False
    is_sparse_csr = property(lambda self: self.layout is _device.sparse_csr)
    # Where each row or column starts among the entries. Its dtype is that of all indices shown.
    _starts: Tensor

    def __new__(
        cls,
        places: Tensor,
        entries: Tensor,
        size: Sequence[int],
        layout: _device.layout,
        starts: Tensor,
    ) -> Self:
        made = super().__new__(cls, places, entries, size)
        made.layout, made._starts = layout, starts
        return made

    def _with(self, entries: Tensor, copy: bool = False) -> Self:
        made = super()._with(entries, copy)
        made._starts = self._starts.to(entries.device, copy=copy)
        return made

    def _parts(self, layout: _device.layout) -> tuple[Tensor, Tensor]:
        if layout is not self.layout:
            raise RuntimeError(f"expected a tensor of layout {layout}, but got {self.layout}")
        others = self._places[-1 if self.is_sparse_csr else -2]
        return self._starts, self._by_matrix(others).to(self._starts.dtype)

    def _by_matrix(self, flat: Tensor) -> Tensor:
        return flat.view(*self._size[:-2], self._nnz()) if self.dim() > 2 else flat

    def _nnz(self) -> int:
        return len(self._entries) // max(math.prod(self._size[:-2]), 1)

    def _values(self) -> Tensor:
        return self.values().detach()

    def _pickled_parts(self) -> tuple[object, ...]:
        return *self._parts(self.layout), self._values(), self._size

    def crow_indices(self) -> Tensor:
        return self._parts(_device.sparse_csr)[0]

    def col_indices(self) -> Tensor:
        return self._parts(_device.sparse_csr)[1]

    def ccol_indices(self) -> Tensor:
        return self._parts(_device.sparse_csc)[0]

    def row_indices(self) -> Tensor:
        return self._parts(_device.sparse_csc)[1]

    def values(self) -> Tensor:
        return self._by_matrix(self._entries)

    def transpose(self, dim0: int, dim1: int) -> CompressedTensor:
        last = self.dim() - 1
        dims = {wrap_dim(dim0, last + 1), wrap_dim(dim1, last + 1)}
        if len(dims) == 1:
            return self
        if dims != {last - 1, last}:
            raise NotImplementedError("only a compressed tensor's last two dimensions transpose")
        layout = _device.sparse_csc if self.is_sparse_csr else _device.sparse_csr
        order = [*range(last - 1), last, last - 1]
        places, size = self._places[order], [self._size[dim] for dim in order]
        made = CompressedTensor(places, self._entries, size, layout, self._starts)
        return made._gaps_from(self, lambda gaps: gaps.mT)

    def __repr__(self) -> str:
        starts, others = self._parts(self.layout)
        if self.is_sparse_csr:
            return self._shown(crow_indices=starts, col_indices=others)
        return self._shown(ccol_indices=starts, row_indices=others)
