"""Forward-mode differentiation with dual tensors, which carry a tangent through each op."""

from __future__ import annotations

from contextlib import ContextDecorator
from typing import NamedTuple

from tablab.torch._batched import keep_samples_apart, physical
from tablab.torch._tensor import Tensor
from tablab.torch.autograd import _tangents

__all__ = [
    "UnpackedDualTensor",
    "dual_level",
    "enter_dual_level",
    "exit_dual_level",
    "make_dual",
    "unpack_dual",
]


class UnpackedDualTensor(NamedTuple):
    """A tensor's value, and its tangent or None."""

    primal: Tensor
    tangent: Tensor | None


def enter_dual_level() -> int:
    """Start a level in which dual tensors can be made, and give its number."""
    _tangents.enter()
    return len(_tangents.active) - 1


def exit_dual_level(*, level: int | None = None) -> None:
    """End the newest level. Its tangents are dropped."""
    if not _tangents.active or level not in (None, len(_tangents.active) - 1):
        raise RuntimeError("Trying to exit a forward AD level that was not the last one created")
    _tangents.leave()


class dual_level(ContextDecorator):
    """Dual tensors keep their tangents until this ends."""

    def __enter__(self) -> int:
        return enter_dual_level()

    def __exit__(self, *exception: object) -> None:
        exit_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A tensor that shares the memory of `tensor`, and carries `tangent`."""
    if not _tangents.active:
        raise RuntimeError(
            "Trying to create a dual Tensor for forward AD but no level exists, make sure to "
            "enter_dual_level() first."
        )
    for name, each in (("primal", tensor), ("tangent", tangent)):
        if not (each.is_floating_point() or each.is_complex()):
            raise ValueError(f"Expected {name} to be floating point or complex, not {each.dtype}")
    if tangent.shape != tensor.shape:
        raise RuntimeError(
            "Trying to set a forward gradient that has a different size than that of the original "
            f"Tensor: {list(tangent.shape)} and {list(tensor.shape)}"
        )
    own = _tangents.active[-1 if level is None else level]
    if own.tangent_of(tensor) is not None or own.tangent_of(tangent) is not None:
        raise RuntimeError("make_dual got a tensor that already has a tangent at this level")
    keep_samples_apart()
    dual = _tangents.dual_alias(tensor)
    own.give(dual, tangent.to(tensor))
    return dual


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """The tensor without its tangent, and the tangent."""
    own = _tangents.active[-1 if level is None else level] if _tangents.active else None
    if own is None or (tangent := own.tangent_of(tensor)) is None:
        return UnpackedDualTensor(tensor, None)
    primal = _tangents.dual_alias(tensor)
    own.set(physical(primal), None)
    return UnpackedDualTensor(primal, tangent)
