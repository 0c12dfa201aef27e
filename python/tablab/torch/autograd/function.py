"""Ops with a backward that the user writes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from itertools import zip_longest
from typing import Any

from tablab._engine.layout import Layout
from tablab.torch import _mutation
from tablab.torch._batched import physical
from tablab.torch._graph import mode, record
from tablab.torch._tensor import Tensor
from tablab.torch.autograd._backward import zeros_for
from tablab.torch.autograd.grad_mode import no_grad


class FunctionCtx:
    """What `forward` leaves for `backward` and `jvp`. Any attribute may be set on it."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._dirty: Sequence[Tensor] = ()
        self._constant: Sequence[Tensor] = ()
        self._materializes = True
        self._for_forward: tuple[Any, ...] = ()

    @property
    def saved_variables(self) -> tuple[Any, ...]:
        """The old name of `saved_tensors`."""
        return self.saved_tensors

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep these as the `saved_tensors` of `backward`."""
        for place, tensor in enumerate(tensors):
            if not (tensor is None or isinstance(tensor, Tensor)):
                raise TypeError(
                    f"save_for_backward can only save variables, but argument {place} is of type "
                    f"{type(tensor).__name__}"
                )
        self.saved_tensors = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep these as the `saved_tensors` of `jvp`."""
        self._for_forward = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Say that `forward` has changed these inputs in place."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Say that these outputs have no gradient."""
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether an unused output's gradient is zeros, or else None."""
        self._materializes = value


class UserRule:
    """Its node saves the tensors for `backward`, those for `jvp`, and a tuple of originals."""

    takes_none = is_users = True
    # Sparse tensors by place: the inputs, for which their entries stand, and copies of those saved.
    sparse_inputs: Mapping[int, Any]
    sparse_saved: Mapping[int, Tensor]

    def __init__(
        self,
        function: type[Function],
        context: FunctionCtx,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
    ) -> None:
        self._function, self.context, self._count = function, context, len(context.saved_tensors)
        self.input_layouts, self._output_layouts = (
            [x._layout if isinstance(x, Tensor) else None for x in each]
            for each in (inputs, outputs)
        )
        if function.jvp is not Function.jvp:
            self.push = self._push

    def saved_tensors(self, saved: Sequence[Any]) -> tuple[Any, ...]:
        """Where nothing has changed, the very objects that were saved, with their attributes."""
        pairs = zip_longest(saved[: self._count], saved[-1])
        dense = [own if own is not None and _is_same(own, x) else x for x, own in pairs]
        return _replaced(dense, self.sparse_saved)

    def _run(
        self,
        method: Callable[..., Any],
        saved: tuple[Any, ...],
        given: Sequence[Tensor | None],
        layouts: Sequence[Layout | None],
    ) -> Sequence[Any]:
        context = self.context
        complete = [
            zeros_for(layout) if each is None and layout and context._materializes else each
            for each, layout in zip(given, layouts, strict=True)
        ]
        context.saved_tensors = saved
        try:
            results = method(context, *complete)
        finally:
            context.saved_tensors = ()
        results = results if isinstance(results, (tuple, list)) else (results,)
        for each in results:
            if not (each is None or isinstance(each, Tensor)):
                raise RuntimeError(f"{method.__name__} must give Tensors or None, not {type(each)}")
        return results

    def _push(self, tangents: Sequence[Tensor | None], *saved: Any) -> Sequence[Any]:
        return self._run(self._function.jvp, saved[self._count : -1], tangents, self.input_layouts)

    def __call__(self, grads: Sequence[Any], needs: Sequence[bool], *saved: Any) -> Sequence[Any]:
        function, count = self._function, len(self.input_layouts)
        method = function.vjp if function.backward is Function.backward else function.backward
        results = self._run(method, self.saved_tensors(saved), grads, self._output_layouts)
        if len(results) < count or any(x is not None for x in results[count:]):
            raise RuntimeError(
                f"function {function.__name__}Backward returned an incorrect number of "
                f"gradients (expected {count}, got {len(results)})"
            )
        for place, (result, layout) in enumerate(zip(results, self.input_layouts, strict=False)):
            if layout is None and result is not None:
                raise RuntimeError(
                    f"function {function.__name__}Backward returned a gradient different than None "
                    f"at position {place + 1}, but the corresponding forward input was no Tensor"
                )
        shares = {
            place: each._share_of(results[place]) if needs[place] else None
            for place, each in self.sparse_inputs.items()
            if results[place] is not None
        }
        return _replaced(results, shares)


def _replaced(items: Sequence[Any], by_place: Mapping[int, Any]) -> tuple[Any, ...]:
    return tuple(map(by_place.get, range(len(items)), items) if by_place else items)


def _sparse_among(items: Sequence[Any]) -> dict[int, Any]:
    return {place: x for place, x in enumerate(items) if isinstance(x, Tensor) and x._is_sparse}


def _is_same(original: Tensor, unpacked: Tensor) -> bool:
    return original._stored is unpacked._stored and original._edge is unpacked._edge


class Function:
    """An op with a gradient of your own. Define `forward` and `backward`, and call `apply`."""

    @staticmethod
    def forward(*arguments: Any, **options: Any) -> Any:
        """The outputs. It gets `ctx` before the inputs, unless there is a `setup_context`."""
        raise NotImplementedError("You must implement the forward function for autograd.Function.")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        """Save on `ctx` what the derivatives need, for a `forward` that does not."""
        raise NotImplementedError("setup_context is not implemented.")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """A gradient or None for each input, from those of the outputs."""
        raise NotImplementedError("You must implement the backward function for autograd.Function.")

    vjp = backward

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """The outputs' tangents. Without it, forward mode differentiates `backward`."""
        raise NotImplementedError("You must implement the jvp function for autograd.Function.")

    @classmethod
    def apply(cls, *inputs: Any, **options: Any) -> Any:
        """Run `forward`, and record it for `backward`."""
        has_setup = cls.setup_context is not Function.setup_context
        if has_setup:
            bound = inspect.signature(cls.forward).bind(*inputs, **options)
            bound.apply_defaults()
            inputs, options = bound.args, bound.kwargs
        context = FunctionCtx(tuple(isinstance(x, Tensor) and x.requires_grad for x in inputs))
        is_recording, mode.enabled = mode.enabled, False
        try:
            result = cls.forward(*(() if has_setup else (context,)), *inputs, **options)
            if has_setup:
                cls.setup_context(context, inputs, result)
        finally:
            mode.enabled = is_recording
        given = result if isinstance(result, tuple) else (result,)
        if is_recording and any(context.needs_input_grad):
            outputs = _recorded(cls, context, inputs, given)
        elif any(isinstance(each, Tensor) and each.requires_grad for each in given):
            outputs = [each if _is_among(each, context._dirty) else _cut(each) for each in given]
        else:
            return result
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def _recorded(
    function: type[Function], context: FunctionCtx, inputs: Sequence[Any], given: Sequence[Any]
) -> list[Any]:
    # New tensor objects, since an output may be an input or a view of one.
    fresh = [
        each.detach()
        if isinstance(each, Tensor) and not _is_among(each, context._constant)
        else None
        for each in given
    ]
    # A tensor that is returned twice stays one tensor, whose gradient comes at its last place.
    renamed = {
        id(old): new
        for old, new in zip(given, fresh, strict=True)
        if new is not None and (_is_among(old, context._dirty) or not _is_among(old, inputs))
    }
    for old, new in zip(given, fresh, strict=True):
        if new is not None and not (mode.transforms or _is_among(old, context._dirty)):
            new._base = renamed.get(id(old._base))
            _tie_to_input(new, inputs)
    kept = *context.saved_tensors, *(context._for_forward if mode.transforms else ())
    # The transforms have no way with sparse tensors, and raise when they meet one.
    sparse_inputs, sparse_kept = ({}, {}) if mode.transforms else map(_sparse_among, (inputs, kept))
    if sparse_inputs or sparse_kept:
        inputs = _replaced(inputs, {place: x._entries for place, x in sparse_inputs.items()})
        kept = _replaced(kept, dict.fromkeys(sparse_kept))
        sparse_kept = {place: x.clone() for place, x in sparse_kept.items()}
    # An output would hold its own node, and a hook that packs tensors is there to free them.
    is_plain = not mode.transforms and mode.packing is None
    originals = tuple(None if _is_among(each, given) else each for each in kept if is_plain)
    saved = [*(renamed.get(id(each), each) for each in kept), originals]
    rule = UserRule(function, context, inputs, given)
    rule.sparse_inputs, rule.sparse_saved = sparse_inputs, sparse_kept
    record(fresh, f"{function.__name__}Backward", inputs, rule, saved)
    for each in fresh:
        if each is not None and each._edge is not None:
            # The backward pass takes the same care before a user's rule as before a hook.
            each._edge[0].attached()
    outputs = [
        _settle(old, renamed.get(id(old), new), context)
        for old, new in zip(given, fresh, strict=True)
    ]
    context.saved_tensors = context._for_forward = context._dirty = context._constant = ()
    return outputs


def once_differentiable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a `backward` that autograd cannot follow, so that a second derivative raises."""

    @wraps(function)
    def backward(*arguments: Any) -> Any:
        is_recording = mode.enabled
        with no_grad():
            result = function(*arguments)
        if not is_recording:
            return result
        results = [*map(_cut, result if isinstance(result, tuple) else (result,))]
        sources = [*arguments[1:], *arguments[0].saved_tensors]
        record(results, "Error", sources, _refuse_second_derivative)
        return tuple(results)

    return backward


def _refuse_second_derivative(*_: Any) -> None:
    raise RuntimeError(
        "trying to differentiate twice a function that was marked with @once_differentiable"
    )


def _tie_to_input(output: Tensor, inputs: Sequence[object]) -> None:
    """An output in an input's memory is a view, so that a write to either is noticed."""
    for each in inputs:
        if not isinstance(each, Tensor) or each._is_sparse or output._is_sparse:
            continue
        if each._stored.storage is output._stored.storage:
            output._base = each if each._base is None else each._base


def _cut(output: Any) -> Any:
    return output.detach() if isinstance(output, Tensor) else output


def _settle(old: Any, new: Tensor | None, context: FunctionCtx) -> Any:
    if new is None:
        return _cut(old)
    if not _is_among(old, context._dirty):
        return new
    _mutation.begin_write(physical(old))
    _mutation.adopt_history(physical(old), physical(new))
    return old


def _is_among(item: object, items: Sequence[object]) -> bool:
    return any(item is each for each in items)
