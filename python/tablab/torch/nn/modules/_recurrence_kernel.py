"""`_recurrence.sweep` with the loop over time inside a kernel, so a step costs no Python."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import tablab.torch as torch
from tablab import _gpu
from tablab._engine import dtypes, tape, transfer, tuning
from tablab._engine.layout import Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.steps import RoutineStep
from tablab.torch._graph import mode as graph_mode
from tablab.torch._graph import record
from tablab.torch._tensor import Tensor, wrap
from tablab.torch.nn.modules import _recurrence
from tablab.torch.nn.modules._recurrence import GATES, State

# What the forward kernel keeps of each step, by the names in the shaders.
_NOTED = {
    "LSTM": ("previous", "admit", "keep", "candidate", "show", "old_cell", "squashed"),
    "GRU": ("previous", "reset", "update", "candidate", "recalled"),
    "RNN_TANH": ("previous", "fresh"),
    "RNN_RELU": ("previous", "fresh"),
}
_SEQUENCES_PER_WORKGROUP = 4
# The backward kernel's tile then fills the workgroup memory that every device has.
_MOST_THREADS = 256
# One workgroup reads all the weights at each step. Past this, a matmul a step is quicker.
_MOST_UNITS_PER_THREAD = 4
_FEWEST_STEPS = 3
# Steps times width in one dispatch. It stays far from a driver's watchdog, and from the 65,535
# turns after which Mesa's software driver ends a loop.
_MOST_UNIT_STEPS = 1 << 16
_MOST_STEPS = 1024


class _Stretch(NamedTuple):
    """Steps that one dispatch covers."""

    mode: str
    sizes: Sequence[int]
    reverse: bool


def applies(sizes: Sequence[int], driven: Tensor, state: State, weight: Tensor) -> bool:
    # The kernel has no batching rule and no forward rule, and the plain steps have both.
    if len(sizes) < _FEWEST_STEPS or not driven.numel() or graph_mode.transforms:
        return False
    if not all(each.is_cuda and each.dtype is torch.float32 for each in (driven, weight, *state)):
        return False
    width, most_notes = int(weight.shape[1]), len(_NOTED["LSTM"])
    largest = 4 * most_notes * width * sum(sizes[: _stretch_length(width)])
    fits = largest <= _gpu.get_device().max_buffer_bytes
    return fits and width <= _MOST_UNITS_PER_THREAD * _threads(width)


def sweep(
    mode: str,
    sizes: Sequence[int],
    reverse: bool,
    driven: Tensor,
    state: State,
    weight: Tensor,
    bias: Tensor | None,
) -> tuple[Tensor, State]:
    length, order = _stretch_length(weight.shape[1]), -1 if reverse else 1
    stretches = [sizes[start : start + length] for start in range(0, len(sizes), length)]
    pieces = driven.split(list(map(sum, stretches))) if len(stretches) > 1 else [driven]
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    joined, outputs = torch.stack(state), []
    for steps, rows in list(zip(stretches, pieces, strict=True))[::order]:
        output, joined = _forward(_Stretch(mode, steps, reverse), rows, joined, weight, bias)
        outputs.append(output)
    return torch.cat(outputs[::order]) if len(outputs) > 1 else outputs[0], tuple(joined.unbind(0))


def _stretch_length(width: int) -> int:
    return max(min(_MOST_UNIT_STEPS // width, _MOST_STEPS), 1)


def _threads(width: int) -> int:
    most = min(_gpu.get_device().workgroup_size, _MOST_THREADS)
    return min(max(tuning.power_of_two_above(width), 32), most)


def _forward(
    stretch: _Stretch, driven: Tensor, before: Tensor, weight: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    inputs = driven, before, weight, bias
    is_tracked = torch.is_grad_enabled() and any(each.requires_grad for each in inputs)
    bounds = np.array([0, *itertools.accumulate(stretch.sizes)], np.int32)
    starts = wrap(transfer.from_values(bounds, dtypes.int32, True))
    weights = _interleaved(weight, (2, 1, 0))
    output, after, *notes = _run(
        stretch, False, is_tracked, starts, weights, before=before, driven=driven, bias=bias
    )
    if not is_tracked:
        return output, after
    saved = stretch, starts, *notes, *inputs
    return record((output, after), "CudnnRnnBackward0", inputs, _backward, saved)


def _backward(
    grads: Sequence[Tensor],
    needs: Sequence[bool],
    stretch: _Stretch,
    starts: Tensor,
    notes: Tensor,
    *inputs: Tensor,
) -> Sequence[Tensor | None]:
    if torch.is_grad_enabled():
        return _recorded_backward(grads, needs, stretch, inputs)
    weights = _interleaved(inputs[2], (1, 2, 0))
    grad_sums, grad_before, *grad_driven = _run(
        stretch, True, True, starts, weights, grad_after=grads[1], grad_out=grads[0], notes=notes
    )
    return (
        grad_driven[0] if grad_driven else grad_sums,
        grad_before,
        grad_sums.t() @ notes[:, 0] if needs[2] else None,
        grad_sums.sum(0) if needs[3] else None,
    )


def _recorded_backward(
    grads: Sequence[Tensor], needs: Sequence[bool], stretch: _Stretch, inputs: Sequence[Tensor]
) -> list[Tensor | None]:
    """For a second derivative, the steps are taken again in tensor ops."""
    # Through new views, the gradient of one input cannot include its way through another.
    driven, before, weight, bias = views = [each.view(each.shape) for each in inputs]
    output, after = _recurrence.sweep(*stretch, driven, tuple(before.unbind(0)), weight, bias)
    wanted = list(itertools.compress(views, needs))
    results = output, torch.stack(after)
    found = iter(torch.autograd.grad(results, wanted, grads, create_graph=True))
    return [next(found) if needed else None for needed in needs]


def _interleaved(weight: Tensor, order: tuple[int, ...]) -> Tensor:
    """(gate, unit, source) in the given order, with the gates side by side in a vec4."""
    width = weight.shape[1]
    by_gate = weight.detach().reshape(-1, width, width).permute(order)
    whole = by_gate.new_zeros(width, width, 4)
    whole.narrow(2, 0, by_gate.shape[2]).copy_(by_gate)
    return whole


def _run(
    stretch: _Stretch,
    is_backward: bool,
    has_notes: bool,
    starts: Tensor,
    weights: Tensor,
    **others: Tensor,
) -> list[Tensor]:
    """The first of `others` has the shape of the state."""
    arrays = {name: tensor.detach().contiguous()._array for name, tensor in others.items()}
    layouts = tuple((name, array.layout) for name, array in arrays.items())
    mode, sizes, reverse = stretch
    step = _step(mode, len(sizes), sum(sizes), reverse, is_backward, has_notes, layouts)
    results = tape.record_routine(step, starts._array, weights._array, *arrays.values())
    return list(map(wrap, results))


@memoize
def _step(
    mode: str,
    steps: int,
    rows: int,
    reverse: bool,
    is_backward: bool,
    has_notes: bool,
    layouts: tuple[tuple[str, Layout], ...],
) -> RoutineStep:
    _, batch, width = state = layouts[0][1].shape
    gates, threads, noted = GATES[mode], _threads(width), _NOTED[mode] if has_notes else ()
    if is_backward:
        shapes = {"grad_sums": (rows, gates * width), "grad_before": state}
        if mode == "GRU":
            shapes["grad_driven"] = shapes["grad_sums"]
    else:
        shapes = {"out": (rows, width), "after": state}
        if noted:
            shapes["notes"] = (rows, len(noted), width)
    name = "recurrence_backward" if is_backward else "recurrence_forward"
    return RoutineStep(
        name,
        f"torch/{name}",
        inputs={
            "starts": (dense((steps + 1,), dtypes.int32, True), "u32"),
            "weights": (dense((width, width, 4), dtypes.float32, True), "vec4<f32>"),
            **{key: (layout, "f32") for key, layout in layouts},
        },
        outputs={key: (dense(shape, dtypes.float32, True), "f32") for key, shape in shapes.items()},
        workgroups=-(-batch // _SEQUENCES_PER_WORKGROUP),
        constants={
            "mode": mode,
            "gates": gates,
            "threads": threads,
            "units": -(-width // threads),
            "noted": noted,
            "loaded": tuple(key for key, _ in layouts if key != "bias"),
            "stored": tuple(shapes),
        },
        parameters={"steps": steps, "batch": batch, "width": width, "reverse": int(reverse)},
        # With little reuse of the weights, it is several times slower than a matmul.
        work=16 * rows * width * width,
    )
