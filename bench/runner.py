"""Measures one row: every side is prepared and checked, then timed while the others are idle."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from bench import runtimes
from bench.rows import BROWSER_PEERS, OURS, Row, Target
from bench.runtimes.base import Message, ProgramError, Runtime, RuntimeLostError

_SAMPLING_SECONDS = 0.6
# The sides take turns, so that a drift in the host's speed affects all alike.
_ROUNDS = 8
# The speed of a wait changes from turn to turn, by more than the 5% that a baseline must show.
_ROUNDS_WITH_BASELINE = 40
# A side whose turns have taken this long has seen as much drift as the others will.
_ENOUGH_SECONDS = 2
_QUICK_LIMIT_SECONDS = 300


@dataclass(frozen=True)
class Options:
    sides: Sequence[str] | None = None
    quick: bool = False
    limit: float | None = None
    jobs: int = 1
    rounds: int | None = None
    baseline: Path | None = None
    kernels: int = 1


def disagreement(
    result: Sequence[float], expected: Sequence[float], tolerance: float
) -> str | None:
    """Why `result` is wrong. The typical magnitude is the yardstick for values near zero."""
    if len(result) != len(expected) or len(result) == 0:
        return f"{len(result)} numbers, but the reference has {len(expected)}"
    got, wanted = np.array(result, np.float64), np.array(expected, np.float64)
    close = np.abs(got - wanted) <= tolerance * (np.abs(wanted) + np.median(np.abs(wanted)))
    if close.all():
        return None
    first = int(np.argmin(close))
    return f"number {first} is {got[first]:.7g}, but the reference has {wanted[first]:.7g}"


def judge(target: Target, sides: dict[str, Message], quick: bool) -> Message | None:
    figures = {
        name: figure
        for name, side in sides.items()
        if side["status"] == "ok" and (figure := {**side["notes"], **side}.get(target.metric))
    }
    rivals = [name for name in target.against if name in figures]
    if OURS not in figures or not rivals:
        return None
    best = min(rivals, key=figures.__getitem__)
    ratio = figures[best] / figures[OURS]
    return {
        "against": best,
        "metric": target.metric,
        "ratio": ratio,
        "target": target.ratio,
        "met": None if quick else ratio >= target.ratio,
        "unmeasured": [name for name in target.against if name not in figures],
    }


class Runner:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._running: dict[str, Runtime] = {}
        self._unavailable: dict[str, str] = {}
        self.descriptions: dict[str, Message] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for runtime in self._running.values():
            runtime.close()

    def start(self, rows: Sequence[Row]) -> None:
        names = {row.sides[side].runtime for row in rows for side in self._sides(row)}
        with ThreadPoolExecutor(2 * self._options.jobs) as pool:
            list(pool.map(self._ensure_started, names))

    def measure(self, row: Row) -> Message:
        started = time.monotonic()
        names = self._sides(row)
        peers = [name for name in names if row.sides[name].runtime in BROWSER_PEERS]
        sides = {name: self._prepare(row, name) for name in names if name not in peers}
        # Peers may compile side by side, which shortens the run; nothing is sampled meanwhile.
        with ThreadPoolExecutor(self._options.jobs) as pool:
            sides |= zip(peers, pool.map(lambda name: self._prepare(row, name), peers), strict=True)

        expected = sides[row.reference].get("result")
        for name, side in sides.items():
            result = side.pop("result", None)
            if side["status"] == "ok" and not row.sides[name].checks_itself:
                if expected is None:
                    side.update(status="unchecked", reason="the reference gave no result")
                elif reason := disagreement(result, expected, row.tolerance):
                    side.update(status="wrong", reason=reason)
        self._take_turns(row, sides)
        for name, side in sides.items():
            if row.sides[name].runtime in self._running:
                self._call(row, name, {"command": "release"})
            outcome = f"{side['median'] * 1e3:.4g} ms" if "median" in side else side["reason"]
            print(
                f"{row.name:24}{name:14}{side['status']:10}{outcome}", file=sys.stderr, flush=True
            )

        verdicts = [judge(target, sides, self._options.quick) for target in row.targets]
        return {
            "name": row.name,
            "size": self._size(row),
            "repeat": row.repeat,
            "unit": row.unit,
            "sides": sides,
            "targets": [verdict for verdict in verdicts if verdict],
            "wall_seconds": time.monotonic() - started,
        }

    def _sides(self, row: Row) -> list[str]:
        chosen = self._options.sides
        return [name for name in row.sides if not chosen or name in chosen or name == row.reference]

    def _size(self, row: Row) -> Message:
        return {**row.size, **row.quick} if self._options.quick else dict(row.size)

    def _take_turns(self, row: Row, sides: dict[str, Message]) -> None:
        usual = _ROUNDS_WITH_BASELINE if self._options.baseline else _ROUNDS
        rounds = self._options.rounds or (1 if self._options.quick else usual)
        seconds = 0 if self._options.quick else _SAMPLING_SECONDS / rounds
        spent = dict.fromkeys(sides, 0.0)
        for _ in range(rounds):
            for name, side in sides.items():
                is_shared = row.sides[name].runtime in runtimes.OF_SEVERAL_KERNELS
                is_due = spent[name] < _ENOUGH_SECONDS * (self._options.kernels if is_shared else 1)
                if side["status"] == "ok" and is_due:
                    started = time.monotonic()
                    side.update(self._sample(row, name, seconds, side.get("samples", [])))
                    spent[name] += time.monotonic() - started

    def _prepare(self, row: Row, name: str) -> Message:
        program = row.sides[name]
        size = {**self._size(row), **program.arguments}
        return self._call(row, name, {"command": "prepare", "entry": program.entry, "size": size})

    def _sample(self, row: Row, name: str, seconds: float, earlier: list[float]) -> Message:
        reply = self._call(
            row, name, {"command": "sample", "repeat": row.repeat, "seconds": seconds}
        )
        if reply["status"] == "ok":
            reply["samples"] += earlier
            low, median, high = np.percentile(reply["samples"], [25, 50, 75]).tolist()
            reply.update(median=median, quartiles=[low, high])
            if row.work and not self._options.quick:
                reply["rate"] = row.work / median
        return reply

    def _call(self, row: Row, side: str, request: dict[str, Any]) -> Message:
        name = row.sides[side].runtime
        self._ensure_started(name)
        if name in self._unavailable:
            return {"status": "absent", "reason": self._unavailable[name]}
        limit = self._options.limit or (_QUICK_LIMIT_SECONDS if self._options.quick else row.limit)
        try:
            return {"status": "ok", **self._running[name].call({**request, "side": side}, limit)}
        except ProgramError as error:
            return {"status": "failed", "reason": str(error)}
        except (TimeoutError, RuntimeLostError) as error:
            self._running.pop(name).close()
            if isinstance(error, TimeoutError):
                return {"status": "timeout", "reason": f"no answer in {limit:g} s"}
            return {"status": "failed", "reason": str(error)}

    def _ensure_started(self, name: str) -> None:
        if name in self._running or name in self._unavailable:
            return
        try:
            options = self._options
            self._running[name] = runtimes.start(name, options.baseline, options.kernels)
            self.descriptions[name] = self._running[name].describe()
        except (ProgramError, RuntimeLostError, TimeoutError) as error:
            cause = "no answer in time" if isinstance(error, TimeoutError) else error
            self._unavailable[name] = f"it did not start: {cause}"
            with suppress(KeyError):
                self._running.pop(name).close()
