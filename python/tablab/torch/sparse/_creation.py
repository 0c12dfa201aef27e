"""Makes sparse tensors from their parts, and from dense ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from numpy.typing import ArrayLike

import tablab.torch as torch
from tablab._engine.dtypes import DType
from tablab.torch import _device
from tablab.torch._ops.creation import legacy_types
from tablab.torch._tensor import Tensor
from tablab.torch.sparse._tensors import CompressedTensor, SparseTensor

_Data = Tensor | ArrayLike
_Place = _device.device | str | int | None
_Sparse = TypeVar("_Sparse", bound=SparseTensor)


def _finished(made: _Sparse, requires_grad: bool) -> _Sparse:
    return made.detach().requires_grad_() if requires_grad else made


def _checked_size(places: Tensor, entries: Tensor, size: Sequence[int] | None) -> Sequence[int]:
    if places.dim() != 2 or entries.shape[:1] != places.shape[1:]:
        raise RuntimeError(
            f"indices must be sparse_dim x nnz, but got {list(places.shape)} for values of shape "
            f"{list(entries.shape)}"
        )
    if size is None:
        ends = (places.amax(1) + 1).tolist() if len(entries) else [0] * len(places)
        size = [*ends, *entries.shape[1:]]
    if len(size) < len(places) or tuple(size[len(places) :]) != entries.shape[1:]:
        raise RuntimeError(
            f"a size of {list(size)} does not fit {len(places)} rows of indices and values of "
            f"shape {list(entries.shape)}"
        )
    if ((places < 0) | (places >= places.new_tensor(size[: len(places)])[:, None])).any():
        raise RuntimeError(f"size is inconsistent with indices: some lie outside {list(size)}")
    return size


def sparse_coo_tensor(
    indices: _Data,
    values: _Data,
    size: Sequence[int] | None = None,
    *,
    dtype: DType | None = None,
    device: _Place = None,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> SparseTensor:
    """A tensor with these values at these indices, and zeros elsewhere."""
    entries = torch.as_tensor(values, dtype, device)
    places = torch.as_tensor(indices, torch.int64, entries.device)
    made = SparseTensor(places, entries, _checked_size(places, entries, size), bool(is_coalesced))
    return _finished(made, requires_grad)


def _compressed(
    layout: _device.layout,
    starts: _Data,
    others: _Data,
    entries: Tensor,
    size: Sequence[int] | None,
) -> CompressedTensor:
    bounds, minor = (torch.as_tensor(each, device=entries.device) for each in (starts, others))
    if not 0 < bounds.dim() == minor.dim() == entries.dim():
        raise NotImplementedError("tablab's compressed tensors are matrices of numbers")
    if minor.numel() and (bounds.is_floating_point() or minor.is_floating_point()):
        raise RuntimeError("a compressed tensor's indices must be int32 or int64")
    (*batch, lines), count = bounds.shape, minor.shape[-1]
    if not minor.shape == entries.shape == (*batch, count):
        shapes = ", ".join(str(list(each.shape)) for each in (bounds, minor, entries))
        raise RuntimeError(f"the indices and values of a compressed tensor do not fit: {shapes}")
    if not lines or (
        ((bounds[..., 0] != 0) | (bounds[..., -1] != count)).any() | (bounds.diff() < 0).any()
    ):
        raise RuntimeError(f"compressed indices must rise from 0 to the {count} entries")
    *matrices, numbers = torch.meshgrid(
        [torch.arange(size, device=bounds.device) for size in minor.shape], indexing="ij"
    )
    major = torch.searchsorted(bounds.long(), numbers.contiguous(), right=True) - 1
    order = 1 if layout is _device.sparse_csr else -1
    if size is None:
        size = [*batch, *[lines - 1, int(minor.max()) + 1 if minor.numel() else 0][::order]]
    if (*size[:-2], *size[-2:][::order][:1]) != (*batch, lines - 1):
        raise RuntimeError(f"{lines} compressed indices do not fit a size of {list(size)}")
    places = torch.stack([*matrices, *[major, minor.long()][::order]]).flatten(1)
    entries = entries.flatten()
    return CompressedTensor(places, entries, _checked_size(places, entries, size), layout, bounds)


def sparse_csr_tensor(
    crow_indices: _Data,
    col_indices: _Data,
    values: _Data,
    size: Sequence[int] | None = None,
    *,
    dtype: DType | None = None,
    device: _Place = None,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> CompressedTensor:
    """A matrix whose row i has the entries from `crow_indices[i]` to before the next."""
    entries = torch.as_tensor(values, dtype, device)
    made = _compressed(_device.sparse_csr, crow_indices, col_indices, entries, size)
    return _finished(made, requires_grad)


def sparse_csc_tensor(
    ccol_indices: _Data,
    row_indices: _Data,
    values: _Data,
    size: Sequence[int] | None = None,
    *,
    dtype: DType | None = None,
    device: _Place = None,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> CompressedTensor:
    """A matrix whose column i has the entries from `ccol_indices[i]` to before the next."""
    entries = torch.as_tensor(values, dtype, device)
    made = _compressed(_device.sparse_csc, ccol_indices, row_indices, entries, size)
    return _finished(made, requires_grad)


def from_dense(input: Tensor, sparse_dim: int | None = None) -> SparseTensor:
    rank = input.dim() if sparse_dim is None else sparse_dim
    if not min(1, input.dim()) <= rank <= input.dim():
        raise RuntimeError(f"sparse_dim must be from 1 to {input.dim()}, but got {rank}")
    is_kept = input != 0 if rank == input.dim() else (input != 0).flatten(rank).any(-1)
    made = SparseTensor(is_kept.nonzero().t(), input[is_kept], input.shape, is_coalesced=True)
    if made.requires_grad:
        # At once, since the input may change.
        gaps = input.masked_fill(is_kept.view(*is_kept.shape, *[1] * (input.dim() - rank)), 0)
        made._gaps = lambda: gaps
    return made


class _LegacyType(type):
    """`torch.sparse.FloatTensor` and its kin: the old way to make a COO tensor, or test for one."""

    dtype: DType
    is_cuda: bool

    def __instancecheck__(cls, instance: object) -> bool:
        if not (isinstance(instance, Tensor) and instance.is_sparse):
            return False
        return instance.dtype is cls.dtype and instance.is_cuda == cls.is_cuda

    def __call__(
        cls, indices: Tensor, values: Tensor, size: Sequence[int] | None = None
    ) -> SparseTensor:
        device = "cuda" if cls.is_cuda else None
        return sparse_coo_tensor(indices, values, size, dtype=cls.dtype, device=device)


def legacy_sparse_types(module: str, is_cuda: bool) -> dict[str, _LegacyType]:
    return {
        name: _LegacyType(name, (), {"dtype": each.dtype, "is_cuda": is_cuda, "__module__": module})
        for name, each in legacy_types(module, is_cuda).items()
    }
