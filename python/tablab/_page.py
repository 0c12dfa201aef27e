"""What the page offers to layers below the kernel. Outside a browser there is no page."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# Blocks for the answer to one of the calls in web/src/session/devices.ts. The kernel sets it.
ask: Callable[..., Any] | None = None
