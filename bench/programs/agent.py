"""Runs and times programs at the harness's request, in whichever Python it is loaded."""

from __future__ import annotations

import gc
import importlib
import importlib.util
import json
import os
import platform
import sys
import time
import traceback
from typing import Any

import numpy as np

from bench.programs.kit import Trial

_LEAST_SAMPLES, _MOST_SAMPLES = 3, 100
_SLOW_SECONDS = 0.5
_COUNTS = ("dispatches", "submits", "readbacks", "fallbacks")

_trials: dict[str, Trial] = {}


def answer(request_json: str) -> str:
    request = json.loads(request_json)
    commands: dict[str, Any] = {f.__name__: f for f in (describe, prepare, sample, release)}
    try:
        return json.dumps(commands[request.pop("command")](**request))
    except Exception as error:
        return json.dumps({"error": f"{type(error).__name__}: {error}\n{traceback.format_exc(-4)}"})


def describe() -> dict[str, object]:
    facts: dict[str, object] = {"python": platform.python_version(), "numpy": np.__version__}
    if sys.platform != "emscripten" and importlib.util.find_spec("torch"):
        import torch

        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        name = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU (no CUDA)"
        facts |= {"version": f"PyTorch {torch.__version__}", "adapter": {"name": name}}
    return facts


def prepare(side: str, entry: str, size: dict[str, Any]) -> dict[str, object]:
    module, _, function = entry.partition(":")
    trial = getattr(importlib.import_module(f"bench.programs.{module}"), function)(**size)
    _trials[side] = trial
    trial.wait()
    first_step, outputs = _run(trial, 1)
    return {"first_step": first_step, "result": [float(x) for x in trial.result(outputs[0])]}


def sample(side: str, repeat: int, seconds: float) -> dict[str, object]:
    trial = _trials[side]
    before = _gpu_counts()
    samples = [_run(trial, repeat)[0]]
    # A slow program is spared the warm-up, since the median sheds one cold sample.
    if samples[0] * repeat < _SLOW_SECONDS:
        _run(trial, repeat)
        before, samples = _gpu_counts(), []
    deadline = time.perf_counter() + seconds
    while len(samples) < _LEAST_SAMPLES or (
        len(samples) < _MOST_SAMPLES and time.perf_counter() < deadline
    ):
        samples.append(_run(trial, repeat)[0])
    steps = len(samples) * repeat
    counts = {name: (count - before[name]) / steps for name, count in _gpu_counts().items()}
    return {"samples": samples, "counts_per_step": counts, "notes": dict(trial.notes())}


def release(side: str) -> dict[str, object]:
    _trials.pop(side, None)
    gc.collect()
    return {}


def _run(trial: Trial, repeat: int) -> tuple[float, list[Any]]:
    started = time.perf_counter()
    outputs = [trial.step() for _ in range(repeat)]
    trial.wait()
    seconds = sum(outputs) if trial.times_itself else time.perf_counter() - started
    return seconds / repeat, outputs


def _gpu_counts() -> dict[str, int]:
    if "tablab._engine" not in sys.modules:
        return {}
    gpu = importlib.import_module("tablab.gpu")
    stats = gpu.stats()
    counts = {name: getattr(stats, name) for name in _COUNTS}
    return {**counts, "compilations": gpu.pipelines.stats().compilations}


if __name__ == "__main__":
    # Replies get the real standard output; whatever a program prints goes to standard error.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        print(answer(line), file=replies, flush=True)
