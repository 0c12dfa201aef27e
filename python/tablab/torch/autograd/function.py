"""Ops with a backward that the user writes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from tablab.torch import _mutation
from tablab.torch._graph import attach, edges_of, mode, record
from tablab.torch._tensor import Tensor, wrap
from tablab.torch.autograd.grad_mode import no_grad


class FunctionCtx:
    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._dirty: Sequence[Tensor] = ()
        self._constant: Sequence[Tensor] = ()
        self._materializes = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        for place, tensor in enumerate(tensors):
            if not (tensor is None or isinstance(tensor, Tensor)):
                raise TypeError(
                    f"save_for_backward can only save variables, but argument {place} is of type "
                    f"{type(tensor).__name__}"
                )
        self.saved_tensors = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        self._materializes = value


class _UserRule:
    def __init__(self, function: type[Function], context: FunctionCtx, inputs: int) -> None:
        self._function, self._context, self._inputs = function, context, inputs
        self.takes_none = not context._materializes

    def __call__(self, grads: Sequence[Any], needs: Sequence[bool], *saved: Any) -> Sequence[Any]:
        self._context.saved_tensors = saved
        try:
            results = self._function.backward(self._context, *grads)
        finally:
            self._context.saved_tensors = ()
        results = results if isinstance(results, tuple | list) else (results,)
        if len(results) < self._inputs or any(x is not None for x in results[self._inputs :]):
            raise RuntimeError(
                f"function {self._function.__name__}Backward returned an incorrect number of "
                f"gradients (expected {self._inputs}, got {len(results)})"
            )
        return results


class Function:
    setup_context: Callable[..., None] | None = None

    @staticmethod
    def forward(*arguments: Any, **options: Any) -> Any:
        raise NotImplementedError("You must implement the forward function for autograd.Function.")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("You must implement the backward function for autograd.Function.")

    @classmethod
    def apply(cls, *inputs: Any, **options: Any) -> Any:
        if cls.setup_context is not None:
            bound = inspect.signature(cls.forward).bind(*inputs, **options)
            bound.apply_defaults()
            inputs, options = bound.args, bound.kwargs
        edges = edges_of(inputs)
        context = FunctionCtx(tuple(edge is not None for edge in edges))
        with no_grad():
            if cls.setup_context is None:
                result = cls.forward(context, *inputs, **options)
            else:
                result = cls.forward(*inputs, **options)
                cls.setup_context(context, inputs, result)
        if not (mode.enabled and any(edges)):
            return result
        given = result if isinstance(result, tuple) else (result,)
        # New tensor objects, since an output may be an input or a view of one.
        fresh = [
            wrap(each._array)
            if isinstance(each, Tensor) and not _is_among(each, context._constant)
            else None
            for each in given
        ]
        renamed = {
            id(old): new
            for old, new in zip(given, fresh, strict=True)
            if new is not None and (_is_among(old, context._dirty) or not _is_among(old, inputs))
        }
        saved = [renamed.get(id(each), each) for each in context.saved_tensors]
        rule = _UserRule(cls, context, len(inputs))
        node = attach(fresh, f"{cls.__name__}Backward", edges, rule, saved)
        # The backward pass takes the same care before a user's rule as before a hook.
        node.attached()
        node.outputs = [x._array.layout if isinstance(x, Tensor) else None for x in given]
        outputs = [_settle(old, new, context) for old, new in zip(given, fresh, strict=True)]
        context.saved_tensors = context._dirty = context._constant = ()
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def once_differentiable(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def backward(*arguments: Any) -> Any:
        is_recording = mode.enabled
        with no_grad():
            result = function(*arguments)
        if not is_recording:
            return result
        results = [
            each.detach() if isinstance(each, Tensor) else each
            for each in (result if isinstance(result, tuple) else (result,))
        ]
        sources = [*arguments[1:], *arguments[0].saved_tensors]
        record(results, "Error", sources, _refuse_second_derivative)
        return tuple(results)

    return backward


def _refuse_second_derivative(*_: Any) -> None:
    raise RuntimeError(
        "trying to differentiate twice a function that was marked with @once_differentiable"
    )


def _settle(old: Any, new: Tensor | None, context: FunctionCtx) -> Any:
    if new is None:
        return old.detach() if isinstance(old, Tensor) else old
    if not _is_among(old, context._dirty):
        return new
    _mutation.begin_write(old)
    _mutation.adopt_history(old, new)
    return old


def _is_among(item: object, items: Sequence[object]) -> bool:
    return any(item is each for each in items)
