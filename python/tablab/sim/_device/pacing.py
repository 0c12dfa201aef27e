"""Keeps each piece of GPU work short, so that Stop answers and no driver watchdog fires."""

from __future__ import annotations

import time

from tablab._gpu import Device

_TARGET_SECONDS = 0.1
# What a weak laptop GPU, and a software adapter, get through in about half a second.
_FIRST_OPERATIONS = {False: 2e11, True: 2e8}


class Pacer:
    """`units` is how much work to send next. It starts from an estimate, then follows the clock."""

    def __init__(
        self, device: Device, operations_per_unit: float, most: int, since: float | None = None
    ) -> None:
        self._most = max(most, 1)
        self.units = self._bounded(
            _FIRST_OPERATIONS[device.adapter.is_software] / operations_per_unit
        )
        self._is_first = True
        self._since = since or time.perf_counter()

    def completed(self) -> None:
        now = time.perf_counter()
        ratio = _TARGET_SECONDS / max(now - self._since, 1e-6)
        # The first wait may have been for the shader compiler.
        if ratio > 1 or not self._is_first:
            self.units = self._bounded(self.units * min(ratio, 4))
        self._is_first, self._since = False, now

    def _bounded(self, units: float) -> int:
        return min(max(round(units), 1), self._most)
