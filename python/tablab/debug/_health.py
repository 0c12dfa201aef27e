"""Checks for the usual signs of numerical trouble."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tablab.debug import _values
from tablab.debug._display import Displayed, Table, View, show
from tablab.debug._inspect import Inspection, inspect

MAX_ABS = 1e6
_MIN_ABS = 1e-12
_MAX_SUBNORMAL_SHARE = 0.5
# A value this near to its type's limit is one addition from overflow.
_NEAR_LIMIT = 0.5


@dataclass(frozen=True, repr=False)
class Health(Displayed):
    """What `health` found. Each issue starts with its kind, then a colon."""

    healthy: bool
    issues: list[str]
    inspection: Inspection

    def __bool__(self) -> bool:
        return self.healthy

    def _view(self) -> View:
        return View(
            f"{'Healthy' if self.healthy else 'Unhealthy'}: {self.inspection}",
            self.healthy,
            self.issues,
        )


def issues_of(
    found: Inspection,
    max_abs: float = MAX_ABS,
    min_abs: float = _MIN_ABS,
    max_subnormal_share: float = _MAX_SUBNORMAL_SHARE,
) -> list[str]:
    issues = []
    for kind, count in (("NaN", found.nan_count), ("infinity", found.inf_count)):
        if count:
            first = list(found.first_nonfinite or ())
            issues.append(
                f"{kind}: {count} of {found.size} values; the first that is not finite is at "
                f"{first}"
            )
    if found.size and found.zero_count == found.size:
        issues.append(f"all zeros: {found.size} values")
    limits = _values.float_limits(found.dtype)
    if limits is None or not found.max_abs:
        return issues
    if found.max_abs > (ceiling := min(max_abs, limits[1] * _NEAR_LIMIT)):
        issues.append(
            f"extreme values: a magnitude of {show(found.max_abs)} is above {show(ceiling)}"
        )
    if found.max_abs < min_abs:
        issues.append(
            f"underflow: the largest magnitude, {show(found.max_abs)}, is below {show(min_abs)}"
        )
    elif found.subnormal_count > max_subnormal_share * (found.size - found.zero_count):
        issues.append(f"underflow: {found.subnormal_count} values are subnormal in {found.dtype}")
    return issues


def health(
    x: Any,
    *,
    max_abs: float = MAX_ABS,
    min_abs: float = _MIN_ABS,
    max_subnormal_share: float = _MAX_SUBNORMAL_SHARE,
) -> Health:
    """Look through all of `x` for NaN, infinity, all zeros, extreme values and underflow.

    Floating values are extreme above `max_abs`, or above half of what their type holds. They
    underflow if all are below `min_abs`, or if too large a share of the nonzero ones is subnormal.
    """
    found = inspect(x)
    issues = issues_of(found, max_abs, min_abs, max_subnormal_share)
    return Health(not issues, issues, found)


@dataclass(frozen=True)
class Candidate:
    """One of the likeliest next tokens."""

    token: int
    logit: float
    probability: float
    text: str | None


@dataclass(frozen=True, repr=False)
class LogitsCheck(Displayed):
    """What `check_logits` found. `top` and `entropy` (in nats) describe the last position."""

    healthy: bool
    issues: list[str]
    top: list[Candidate]
    entropy: float | None
    inspection: Inspection

    def __bool__(self) -> bool:
        return self.healthy

    def _view(self) -> View:
        rows = [
            (c.token, None if c.text is None else repr(c.text), c.logit, f"{c.probability:.2%}")
            for c in self.top
        ]
        title = f"{'Healthy' if self.healthy else 'Unhealthy'} logits, entropy {show(self.entropy)}"
        return View(
            title,
            self.healthy,
            self.issues,
            [Table(["token", "text", "logit", "probability"], rows)],
        )


def check_logits(
    logits: Any,
    *,
    top: int = 5,
    decode: Callable[[int], str] | None = None,
    max_abs: float = 1e4,
    min_spread: float = 1e-3,
) -> LogitsCheck:
    """Check scores whose last dimension is the vocabulary, and list the likeliest tokens.

    Minus infinity is how tokens are masked, so it is an issue only if it leaves none.
    """
    tensor = _values.as_tensor(logits)
    logits = _values.to_numpy(logits) if tensor is None else tensor
    found = inspect(logits)
    if not found.shape or not found.size:
        raise ValueError(
            f"logits need a last dimension of tokens, but the shape is {list(found.shape)}"
        )
    issues = [issue for issue in issues_of(found, max_abs) if not issue.startswith("infinity")]
    if found.inf_count and bool((logits == math.inf).any()):
        issues.append("infinity: a logit is plus infinity")
    if found.inf_count and bool((logits == -math.inf).all(-1).any()):
        issues.append("infinity: every token of a position is masked")
    row = _values.to_numpy(logits[(-1,) * (logits.ndim - 1)]).astype(np.float64)
    if not np.isfinite(row.max()):
        return LogitsCheck(False, issues, [], None, found)
    if row.size > 1 and np.ptp(row) < min_spread:
        issues.append(f"flat: the last position's logits span only {show(float(np.ptp(row)))}")
    weights = np.exp(row - row.max())
    shares = weights / weights.sum()
    entropy = float(-(shares[shares > 0] * np.log(shares[shares > 0])).sum())
    best = [
        Candidate(token, float(row[token]), float(shares[token]), decode(token) if decode else None)
        for token in np.argsort(-row, kind="stable")[:top].tolist()
    ]
    return LogitsCheck(not issues, issues, best, entropy, found)
