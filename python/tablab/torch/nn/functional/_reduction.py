"""The `reduction` argument of losses."""

from __future__ import annotations

import warnings

from tablab.torch._graph import user_level
from tablab.torch._tensor import Tensor


def choose(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The reduction that a call asks for, in today's spelling or the deprecated one."""
    if size_average is None and reduce is None:
        return reduction
    if reduce is not None and not reduce:
        reduction = "none"
    else:
        reduction = "mean" if size_average is None or size_average else "sum"
    warnings.warn(
        "size_average and reduce args will be deprecated, "
        f"please use reduction='{reduction}' instead.",
        stacklevel=user_level(),
    )
    return reduction


def reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction == "mean":
        return losses.mean()
    if reduction == "sum":
        return losses.sum()
    if reduction == "none":
        return losses
    raise ValueError(f"{reduction} is not a valid value for reduction")
