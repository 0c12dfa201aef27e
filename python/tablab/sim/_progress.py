"""A progress bar that appears only when a run turns out to be long."""

from __future__ import annotations

import sys
import time
from typing import Any

_DELAY_SECONDS = 1.0
_INTERVAL_SECONDS = 0.2
_WIDTH = 30


def notebook_shell() -> Any:
    """The running IPython shell, or None. This never imports IPython."""
    module = sys.modules.get("IPython")
    return module.get_ipython() if module else None


class ProgressBar:
    def __init__(self, enabled: bool) -> None:
        self._started = time.perf_counter()
        self._due = self._started + _DELAY_SECONDS if enabled else float("inf")
        self._handle: Any = None
        self._on_terminal = False

    def __call__(self, share: float) -> None:
        now = time.perf_counter()
        if now < self._due:
            return
        self._due = now + _INTERVAL_SECONDS
        share = min(max(share, 0.0), 1.0)
        label = f"{share:4.0%}"
        if share > 0:
            label += f", about {(now - self._started) * (1 - share) / share:.0f} s left"
        bar = f"[{'#' * round(share * _WIDTH):{_WIDTH}}] {label}"
        if notebook_shell() is not None:
            html = f'<progress value="{share:.3f}" max="1"></progress> {label}'
            self._show({"text/html": html, "text/plain": bar})
        elif sys.stderr.isatty():
            self._on_terminal = True
            print(f"\r{bar}\033[K", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._handle is not None:
            self._show({"text/plain": ""})
        if self._on_terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def _show(self, bundle: dict[str, str]) -> None:
        from IPython.display import display

        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
