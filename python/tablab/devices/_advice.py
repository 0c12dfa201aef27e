"""Recommends a device and a precision for a model, from the measured rates."""

from __future__ import annotations

import math
import numbers
import os
import sys
from dataclasses import dataclass

from tablab import _gpu
from tablab._gpu.errors import format_bytes
from tablab.devices import _overview, _rates
from tablab.devices._rates import Rates
from tablab.devices._router import duration

_PRECISIONS = ("auto", "float32", "float16", "bfloat16", "float64")
_MEASURES = {
    "auto": "a step, with the upload of the weights spread over 100 steps",
    "latency": "one batch, from its upload to its result",
    "throughput": "a batch in a stream of them, with no wait for results",
    "power": "a batch, at typical power draws (which are assumed, not measured)",
}
_STEPS_OF_A_SESSION = 100
# A size does not tell how many ops a model has, so it is taken to be a dense network of this depth.
_LAYERS, _OPS_PER_LAYER = 8, 2
_CPU_WATTS = 15
_GPU_WATTS = {"discrete": 150, "integrated": 15, "software": 45}
# The heap of 32-bit WebAssembly, less what Python itself needs.
_WASM_BYTES = 3 << 30


@dataclass(frozen=True)
class Route:
    """`device` is "cuda" or "cpu". `confidence` is 0.5 for a toss-up and 1 for the only choice."""

    device: str
    precision: str
    mixed_precision: bool
    reason: str
    confidence: float


@dataclass(frozen=True)
class _Job:
    parameters: float
    batch: int
    training: bool

    @property
    def width(self) -> float:
        return math.sqrt(self.parameters / _LAYERS)

    @property
    def passes(self) -> int:
        """Backward is twice the work of forward."""
        return 3 if self.training else 1

    def memory(self, precision: str) -> int:
        size = {"float64": 8, "float32": 4}.get(precision, 2)
        activations = self.batch * self.width * size
        if not self.training:
            return int(self.parameters * size + 2 * activations)
        # Weights, gradients and two moments stay in full precision when training is mixed.
        return int(4 * self.parameters * max(size, 4) + _LAYERS * _OPS_PER_LAYER * activations)


def route(
    model_size: float,
    batch_size: int = 1,
    precision: str = "auto",
    strategy: str = "auto",
    training: bool = False,
) -> Route:
    """Where to run a model of `model_size` parameters. For sequences, `batch_size` counts tokens.

    `strategy` is "auto", "latency", "throughput" or "power". MemoryError says that it fits nowhere.
    """
    if not isinstance(model_size, numbers.Real) or not 1 <= float(model_size) < math.inf:
        raise ValueError(f"model_size is a number of parameters, at least 1, not {model_size!r}")
    if not isinstance(batch_size, numbers.Integral) or batch_size < 1:
        raise ValueError(f"batch_size is a whole number, at least 1, not {batch_size!r}")
    precision = str(precision).removeprefix("torch.")
    if precision not in _PRECISIONS:
        raise ValueError(f"precision is one of {_PRECISIONS}, not {precision!r}")
    if strategy not in _MEASURES:
        raise ValueError(f"strategy is one of {tuple(_MEASURES)}, not {strategy!r}")

    job = _Job(float(model_size), int(batch_size), bool(training))
    cpu_precision = "float64" if precision == "float64" else "float32"
    gpu_precision, gpu_note = _gpu_precision(job, precision)
    cpu_fits = job.memory(cpu_precision) <= _cpu_bytes()
    need = f"it needs about {format_bytes(job.memory(cpu_precision))}"
    cpu_note = f"on the CPU {need}, of {format_bytes(_cpu_bytes())}"
    if gpu_precision is None and not cpu_fits:
        raise MemoryError(f"the model fits no device: {cpu_note}; {gpu_note}")

    if gpu_precision is None or not cpu_fits:
        use_gpu, confidence = not cpu_fits, 1.0
        notes = [cpu_note, gpu_note] if use_gpu else [gpu_note]
    else:
        on_cpu, on_gpu = _costs(job, strategy, _rates.rates())
        use_gpu = on_gpu < on_cpu
        # The assumed watts make a lead in energy less telling than one in time.
        lead = max(on_cpu / on_gpu, on_gpu / on_cpu) ** (0.5 if strategy == "power" else 1)
        confidence = round(min(lead / (1 + lead), 0.99), 2)
        show = (lambda joules: f"{joules:.3g} J") if strategy == "power" else duration
        estimate = f"about {show(on_gpu)} on the GPU and {show(on_cpu)} on the CPU"
        notes = [f"{estimate} for {_MEASURES[strategy]}", gpu_note if use_gpu else ""]
    chosen = gpu_precision if use_gpu and gpu_precision else cpu_precision
    if not use_gpu and precision not in ("auto", chosen):
        notes.append(f"the CPU has no {precision} arithmetic")
    reason = "; ".join(filter(None, notes))
    mixed = job.training and chosen == "float16"
    return Route("cuda" if use_gpu else "cpu", chosen, mixed, reason, confidence)


def _cpu_bytes() -> int:
    if sys.platform in ("emscripten", "win32"):
        return _WASM_BYTES
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _gpu_precision(job: _Job, wanted: str) -> tuple[str | None, str]:
    """The precision in which the GPU can hold the model, if any, and what there is to explain."""
    device = _gpu.find_device()
    if device is None:
        return None, "there is no GPU"
    if wanted == "float64":
        return None, "WebGPU has no float64"
    has_half = "shader-f16" in device.adapter.features
    choices = {"auto": ["float32", "float16"], "float16": ["float16"]}.get(wanted, ["float32"])
    choices = [each for each in choices if has_half or each != "float16"] or ["float32"]
    # WebGPU does not tell the size of the memory. Its largest buffer is what is known to fit.
    room = device.max_buffer_bytes
    for choice in choices:
        if job.memory(choice) <= room:
            if wanted not in ("auto", choice):
                return choice, f"the adapter has no {wanted}"
            return choice, "float32 would not fit" if choice != choices[0] else ""
    need = format_bytes(job.memory(choices[-1]))
    return None, f"on the GPU it needs about {need}, and only {format_bytes(room)} is sure to fit"


def _costs(job: _Job, strategy: str, rates: Rates) -> tuple[float, float]:
    """What the strategy minimises, on the CPU and on the GPU."""
    work = job.passes * job.parameters * job.batch
    ops = job.passes * _LAYERS * _OPS_PER_LAYER
    weights, batch = 4 * job.parameters, 4 * job.batch * job.width
    on_cpu = rates.cpu_seconds("matmul", work, job.passes * weights, ops)
    waited = rates.gpu_seconds(work, batch, 0 if job.training else batch, ops)
    if strategy == "latency":
        return on_cpu, waited
    if strategy == "throughput":
        return on_cpu, rates.gpu_seconds(work, batch, 0, ops, waits=0)
    if strategy == "auto":
        return on_cpu, waited + rates.gpu_seconds(0, weights) / _STEPS_OF_A_SESSION
    watts = _CPU_WATTS + _GPU_WATTS[_overview.kind_in_use()]
    return on_cpu * _CPU_WATTS, waited * watts
