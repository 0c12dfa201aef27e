"""Activation checkpointing: what backward needs is dropped, and computed again on demand."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._graph import mode
from tablab.torch._replay import RandomState
from tablab.torch._tensor import Tensor
from tablab.torch.amp.autocast_mode import in_force
from tablab.torch.autograd.graph import saved_tensors_hooks
from tablab.torch.utils._pytree import tree_leaves

__all__ = [
    "CheckpointError",
    "checkpoint",
    "checkpoint_sequential",
    "get_device_states",
    "set_device_states",
]


class CheckpointError(RuntimeError):
    """The function did something else when it ran again."""


class _Complete(BaseException):
    """Ends the second run, once it has saved all that backward needs."""


def _version(tensor: Any) -> object:
    """A write to a sparse tensor either changes its entries or gives it others."""
    return (id(tensor._entries), tensor._entries._version) if tensor._is_sparse else tensor._version


class _Region:
    """Stands in for the tensors that one call would have saved for backward."""

    def __init__(self, call: Callable[[], Any], inputs: Sequence[Any], keeps_random: bool) -> None:
        self._call = call
        self._random = RandomState() if keeps_random else None
        self._versions = [(each, _version(each)) for each in inputs if isinstance(each, Tensor)]
        self._layouts: list[Any] = []
        self._recomputed: dict[int, Tensor] = {}
        # A function that takes gradients itself asks for its tensors before it has saved them all.
        self.stops_early = True

    def pack(self, tensor: Tensor) -> int:
        self._layouts.append((tensor.shape, tensor.dtype))
        return len(self._layouts) - 1

    def unpack(self, position: int) -> Tensor:
        if position not in self._recomputed:
            self._recompute()
        return self._recomputed.pop(position)

    def _recompute(self) -> None:
        if any(_version(tensor) != version for tensor, version in self._versions):
            raise CheckpointError(
                "An input of checkpoint has been modified by an inplace operation"
            )
        saved: list[tuple[Tensor, int]] = []

        def keep(tensor: Tensor) -> Tensor:
            saved.append((tensor.detach(), tensor._version))
            if self.stops_early and len(saved) == len(self._layouts):
                raise _Complete
            return saved[-1][0]

        with contextlib.ExitStack() as stack:
            if self._random is not None:
                stack.callback(RandomState().restore)
                self._random.restore()
            stack.enter_context(contextlib.suppress(_Complete))
            with torch.enable_grad(), saved_tensors_hooks(keep, lambda tensor: tensor):
                self._call()
        if [(tensor.shape, tensor.dtype) for tensor, _ in saved] != self._layouts:
            raise CheckpointError(
                "torch.utils.checkpoint: the function saved different tensors when it ran again"
            )
        if any(tensor._version != version for tensor, version in saved):
            raise CheckpointError(
                "one of the variables needed for gradient computation has been modified by an "
                "inplace operation"
            )
        self._recomputed = dict(enumerate(tensor for tensor, _ in saved))


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], tuple[Any, Any]] | None = None,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> Any:
    """Both values of `use_reentrant` get the non-reentrant form, which is the more general."""
    if not torch.is_grad_enabled():
        return function(*args, **kwargs)
    first, later = context_fn() if context_fn else (contextlib.nullcontext(),) * 2
    casting, device = mode.autocast, torch.get_default_device()

    def call_again() -> None:
        with in_force(casting), device, later:
            function(*args, **kwargs)

    region = _Region(call_again, args, preserve_rng_state)
    with first, saved_tensors_hooks(region.pack, region.unpack):
        result = function(*args, **kwargs)
    # It decides whether the function's last effects, such as a running average, happen twice.
    region.stops_early = early_stop and use_reentrant is not None and not use_reentrant
    return result


def get_device_states(*args: Any) -> tuple[list[int], list[Tensor]]:
    """The GPU generator's state, if any tensor among the arguments is on the GPU."""
    uses_gpu = any(isinstance(leaf, Tensor) and leaf.is_cuda for leaf in tree_leaves(args))
    return ([0], torch.cuda.get_rng_state_all()) if uses_gpu else ([], [])


def set_device_states(devices: Any, states: Sequence[Tensor], *, device_type: Any = None) -> None:
    for state in states:
        torch.cuda.set_rng_state(state)


def _run_in_order(functions: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def checkpoint_sequential(
    functions: Any, segments: int, input: Any, use_reentrant: bool | None = None, **kwargs: Any
) -> Any:
    layers = list(functions)
    starts = [segment * (len(layers) // segments) for segment in range(segments)]
    for start, stop in itertools.pairwise(starts):
        segment = functools.partial(_run_in_order, layers[start:stop])
        input = checkpoint(segment, input, use_reentrant=use_reentrant, **kwargs)
    return _run_in_order(layers[starts[-1] :], input)
