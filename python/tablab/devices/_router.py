"""Decides when work on CPU tensors moves to the GPU, and when it comes home."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from tablab import _gpu
from tablab._engine import measuring, residence, routing
from tablab._engine.array import PINNED, Array
from tablab._gpu.errors import GPUError
from tablab.devices import _rates

# No GPU answers in the time that a CPU needs for this many multiply-adds.
_TOO_LIGHT = 1 << 21
# Calibrating and compiling take about as long as this much work, so less does not repay them.
_WORTH_CALIBRATING = 1 << 31
# Uploads, the op and a download each cost Python about one launch, and a matrix may be copied.
_LAUNCHES = 4
# An offload may fall this many seconds behind the CPU, and keeps at most this much of a lead.
_PATIENCE, _MOST_CREDIT = 0.002, 0.02
# After an offload that did not pay, so many ops must be worth one alone. It grows each time.
_FIRST_WARINESS, _MOST_WARINESS = 32, 1 << 14
_OPS_AFTER_FAILURE = 1024
_MODES = ("auto", "cpu", "gpu")


@dataclass(frozen=True)
class Decision:
    """Where work on CPU tensors went. The seconds are predictions, or None if none was made."""

    op: str
    shapes: tuple[tuple[int, ...], ...]
    device: str
    reason: str
    cpu_seconds: float | None = None
    gpu_seconds: float | None = None

    def __str__(self) -> str:
        shapes = " and ".join("x".join(map(str, shape)) for shape in self.shapes)
        return (
            f"{self.op}{shapes and ' of '}{shapes} ran on the {self.device.upper()}: {self.reason}"
        )


@dataclass
class _Account:
    """The seconds that the present offload has saved: lately, and in all."""

    credit: float = 0.0
    total: float = 0.0
    wariness: int = 0
    wary_ops_left: int = 0


_account = _Account()
_mode = "auto"
_recent: deque[Decision] = deque(maxlen=100)
_work_so_far = 0
# The heavy ops that stay on the CPU after the GPU failed.
_cpu_ops_left = 0


def set_routing(mode: str) -> None:
    """Choose where heavy ops on CPU tensors run: "auto", "cpu" (routing off) or "gpu"."""
    global _mode
    if mode not in _MODES:
        raise ValueError(f"set_routing takes one of {_MODES}, not {mode!r}")
    if mode == "gpu":
        _gpu.get_device()
    if mode != _mode:
        residence.end_offload()
    _mode, routing.least_work = mode, 0 if mode == "gpu" else _TOO_LIGHT


def decisions() -> list[Decision]:
    """The last 100 decisions, oldest first. Very light ops, and offloaded ones, make none."""
    return list(_recent)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def _prefers_gpu(name: str, work: int, inputs: Sequence[Array], result_bytes: int) -> bool:
    if _rates.is_measuring or (work < _TOO_LIGHT and _mode != "gpu"):
        return False
    shapes = tuple(tuple(each.layout.shape) for each in inputs)
    sizes = [each.layout.nbytes for each in inputs]
    if settled := _settled(work, max(*sizes, result_bytes)):
        decision = Decision(name, shapes, *settled)
    else:
        rates = _rates.rates()
        launches = _LAUNCHES * (3 if name == "attention" else 1)
        on_cpu = rates.cpu_seconds(name, work, sum(sizes) + result_bytes)
        on_gpu, how = rates.gpu_seconds(work, sum(sizes), result_bytes, launches), "with transfers"
        _account.wary_ops_left -= 1
        if on_gpu >= on_cpu and _account.wary_ops_left < 0:
            lent = sum(each.layout.nbytes for each in inputs if each.storage.copy is PINNED)
            on_gpu, how = rates.gpu_seconds(work, lent, 0, launches, 0), "if the work stays there"
        reason = f"about {duration(on_cpu)} on the CPU, {duration(on_gpu)} on the GPU {how}"
        _account.credit = _account.total = 0.0
        decision = Decision(
            name, shapes, "gpu" if on_gpu < on_cpu else "cpu", reason, on_cpu, on_gpu
        )
    _recent.append(decision)
    return decision.device == "gpu"


def _still_pays(tally: routing.Tally) -> bool:
    if _mode == "gpu" or (rates := _rates.known()) is None:
        return _mode == "gpu"
    on_cpu = rates.cpu_seconds("matmul", tally.work, tally.bytes, tally.ops)
    # Noting an op costs about as much as launching it.
    transfers = tally.uploaded, tally.downloaded
    on_gpu = rates.gpu_seconds(tally.work, *transfers, 2 * tally.ops, tally.reads)
    _account.credit = min(_account.credit + on_cpu - on_gpu, _MOST_CREDIT)
    _account.total += on_cpu - on_gpu
    if _account.credit > -_PATIENCE:
        return True
    longer = min(max(4 * _account.wariness, _FIRST_WARINESS), _MOST_WARINESS)
    _account.wariness = _account.wary_ops_left = 0 if _account.total > 0 else longer
    reason = "it had become too light for its transfers"
    _recent.append(Decision("the work that followed", (), "cpu", reason, on_cpu, on_gpu))
    return False


def _failed(error: Exception) -> None:
    global _cpu_ops_left
    _cpu_ops_left = _OPS_AFTER_FAILURE
    _recent.append(Decision("the work that followed", (), "cpu", f"the GPU failed: {error}"))


def _settled(work: int, largest_bytes: int) -> tuple[str, str] | None:
    """The device and the reason, where no estimate is called for."""
    global _cpu_ops_left, _work_so_far
    if _mode == "cpu":
        return "cpu", "routing is turned off"
    _work_so_far += work
    is_early = _mode == "auto" and _work_so_far < _WORTH_CALIBRATING
    device = _gpu.current_device() if is_early else _gpu.find_device()
    if device is None:
        return "cpu", "no GPU is in use" if is_early else "there is no GPU"
    if largest_bytes > device.max_buffer_bytes:
        return "cpu", "the data would not fit in one GPU buffer"
    if _mode == "gpu":
        return "gpu", 'routing is set to "gpu"'
    if _cpu_ops_left:
        _cpu_ops_left -= 1
        return "cpu", "the GPU failed a short while ago"
    if device.adapter.is_software:
        return "cpu", "the adapter is software, which runs on this same CPU"
    if is_early and _rates.known() is None:
        return "cpu", "too little heavy work so far to repay measuring the GPU"
    try:
        _rates.rates()
    except GPUError as error:
        _cpu_ops_left = _OPS_AFTER_FAILURE
        return "cpu", f"the GPU failed: {error}"
    return None


def use_idle_moment() -> bool:
    """One step of timing the GPU, for routing or for tuning. False when none is left."""
    device = _gpu.current_device()
    if device is None or device.adapter.is_software:
        return False
    return _rates.take_step() or measuring.take_step()


routing.least_work = _TOO_LIGHT
routing.prefers_gpu, routing.still_pays, routing.failed = _prefers_gpu, _still_pays, _failed
