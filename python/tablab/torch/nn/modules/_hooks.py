"""Forward and backward hooks: their registration, and the slow call path that runs them."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import tablab.torch as torch
from tablab.torch._batched import physical
from tablab.torch._graph import edge_of, edges_of, record, user_level
from tablab.torch._tensor import Tensor
from tablab.torch.autograd._whole_op import Gradients, hook_whole_op
from tablab.torch.utils.hooks import RemovableHandle

if TYPE_CHECKING:
    from tablab.torch.nn.modules.module import Module

Hook: TypeAlias = Callable[..., Any]
HookTable: TypeAlias = OrderedDict[int, Any]


def add_hook(
    table: HookTable, hook: Any, prepend: bool = False, marks: Sequence[HookTable] = ()
) -> RemovableHandle:
    """Put `hook` in `table`, and its key in each table of `marks`."""
    handle = RemovableHandle(table, extra_dict=marks)
    while handle.id in table:  # An unpickled module brings keys from another process.
        handle = RemovableHandle(table, extra_dict=marks)
    table[handle.id] = hook
    if prepend:
        table.move_to_end(handle.id, last=False)
    for mark in marks:
        mark[handle.id] = True
    return handle


class Hookable:
    """The hook tables of a module, under PyTorch's names because libraries read them."""

    _forward_pre_hooks: HookTable
    _forward_pre_hooks_with_kwargs: HookTable
    _forward_hooks: HookTable
    _forward_hooks_with_kwargs: HookTable
    _forward_hooks_always_called: HookTable
    _backward_pre_hooks: HookTable
    _backward_hooks: HookTable
    _is_full_backward_hook: bool | None = None

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. It may return new arguments."""
        marks = [self._forward_pre_hooks_with_kwargs] if with_kwargs else []
        return add_hook(self._forward_pre_hooks, hook, prepend, marks)

    def register_forward_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. It may return a new output."""
        marks = self._forward_marks(with_kwargs, always_call)
        return add_hook(self._forward_hooks, hook, prepend, marks)

    def _forward_marks(self, with_kwargs: bool, always_call: bool) -> list[HookTable]:
        marks = [self._forward_hooks_with_kwargs] if with_kwargs else []
        return [*marks, self._forward_hooks_always_called] if always_call else marks

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` before the module's backward pass."""
        return add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` after the module's backward pass."""
        return self._add_backward_hook(hook, True, prepend)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` with the gradients of the last op."""
        warnings.warn(
            "register_backward_hook is deprecated: grad_input holds the gradients of the module's "
            "last op. For those of its inputs, use register_full_backward_hook.",
            FutureWarning,
            stacklevel=user_level(),
        )
        return self._add_backward_hook(hook, False, False)

    def _add_backward_hook(self, hook: Hook, is_full: bool, prepend: bool) -> RemovableHandle:
        if self._backward_hooks and is_full == _has_old_hooks(self):
            raise RuntimeError(
                "Cannot use both regular backward hooks and full backward hooks on a single "
                "Module. Please use only one of them."
            )
        vars(self)["_is_full_backward_hook"] = is_full
        return add_hook(self._backward_hooks, hook, prepend)


def _has_old_hooks(owner: Hookable) -> bool:
    return owner._is_full_backward_hook is False


CALL_TABLES = tuple(name for name in Hookable.__annotations__ if not hasattr(Hookable, name))

# Hooks that apply to every module. `global_keys` is empty exactly when there are none.
global_hooks = Hookable()
vars(global_hooks).update({name: OrderedDict() for name in CALL_TABLES})
global_keys: HookTable = OrderedDict()


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """Register a forward pre-hook on all modules."""
    return add_hook(global_hooks._forward_pre_hooks, hook, marks=[global_keys])


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """Register a forward hook on all modules."""
    marks = global_hooks._forward_marks(with_kwargs, always_call)
    return add_hook(global_hooks._forward_hooks, hook, marks=[*marks, global_keys])


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """Register a backward pre-hook on all modules."""
    return add_hook(global_hooks._backward_pre_hooks, hook, marks=[global_keys])


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """Register a backward hook on all modules."""
    return add_hook(global_hooks._backward_hooks, hook, marks=[global_keys])


def call_with_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run `module.forward` between its hooks."""
    owners = (global_hooks, module)
    waiting = None
    backward = _BackwardHooks(module)
    output = None

    def run_forward_hook(hook: Hook, with_kwargs: bool) -> Any:
        return hook(module, args, kwargs, output) if with_kwargs else hook(module, args, output)

    try:
        for owner in owners:
            args, kwargs = _run_pre_hooks(owner, module, args, kwargs)
        args = backward.watch_inputs(args)
        is_whole = backward.on_last_op and _is_one_op(module)
        edges = edges_of([*map(physical, args)]) if is_whole else ()
        output = module.forward(*args, **kwargs)
        if any(edges) and (edge := edge_of(physical(_first_tensor(output)))) and edge not in edges:
            edge[0].shown_edges = [*edges, *module._parameters.values()]
        # Listed only now, since a pre-hook or `forward` may add or remove one.
        waiting = _forward_hooks_of(owners)
        while waiting:
            hook, with_kwargs, _ = waiting.pop(0)
            if (replacement := run_forward_hook(hook, with_kwargs)) is not None:
                output = replacement
    except BaseException:
        for hook, with_kwargs, always in _forward_hooks_of(owners) if waiting is None else waiting:
            if always:
                try:
                    run_forward_hook(hook, with_kwargs)
                except Exception as error:
                    warnings.warn(
                        f"An always_call forward hook failed too: {error}", stacklevel=user_level()
                    )
        raise
    output = backward.watch_outputs(output)
    for hook in backward.on_last_op:
        if (node := _first_tensor(output).grad_fn) is not None:
            hook_whole_op(node, partial(_call_old_hook, hook, module))
    return output


def _forward_hooks_of(owners: Sequence[Hookable]) -> list[tuple[Hook, bool, bool]]:
    """Each hook, whether it takes keyword arguments, and whether it runs after an error."""
    return [
        (hook, key in owner._forward_hooks_with_kwargs, key in owner._forward_hooks_always_called)
        for owner in owners
        for key, hook in owner._forward_hooks.items()
    ]


def _is_one_op(module: Module) -> bool:
    """A layer such as a pooling, which may be several ops here and is one in PyTorch."""
    is_built_in = type(module).forward.__module__.startswith(__package__)
    return is_built_in and not module._modules and next(module.parameters(), None) is None


def _first_tensor(output: Any) -> Tensor:
    if isinstance(output, dict):
        return next(each for each in output.values() if isinstance(each, Tensor))
    return output if isinstance(output, Tensor) else _first_tensor(output[0])


def _call_old_hook(
    hook: Hook, module: Hookable, inputs: Gradients, outputs: Gradients
) -> Gradients:
    return _replace_gradients(inputs, hook(module, inputs, outputs))


def _run_pre_hooks(
    owner: Hookable, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    for key, hook in list(owner._forward_pre_hooks.items()):
        if key not in owner._forward_pre_hooks_with_kwargs:
            if (result := hook(module, args)) is not None:
                args = result if isinstance(result, tuple) else (result,)
        elif (result := hook(module, args, kwargs)) is not None:
            if not isinstance(result, tuple) or len(result) != 2:
                raise RuntimeError(
                    "forward pre-hook must return None or a tuple of (new_args, new_kwargs), "
                    f"but got {result}."
                )
            args, kwargs = result
    return args, kwargs


def _intercept(
    values: tuple[Any, ...], callback: Callable[[Gradients], Gradients]
) -> tuple[Any, ...] | None:
    """Pass the gradients of `values` through `callback`. None if there will be no gradient."""
    places = [
        i for i, value in enumerate(values) if isinstance(value, Tensor) and value.requires_grad
    ]
    if not places:
        return None
    count = len(values)

    def rule(grads: Any, needs: Any) -> Gradients:
        by_place = dict(zip(places, grads, strict=True))
        changed = callback(tuple(by_place.get(i) for i in range(count)))
        return tuple(changed[i] for i in places)

    inputs = tuple(values[i] for i in places)
    # Copies, unlike views, let the next layer work in place.
    copies = tuple(tensor.detach().clone() for tensor in inputs)
    copies = record(copies, "BackwardHookFunctionBackward", inputs, rule)
    if (node := copies[0].grad_fn) is not None:
        # The backward pass takes care before any node with hooks, and this rule calls some.
        node.attached()
    replaced = dict(zip(places, copies, strict=True))
    return tuple(replaced.get(i, value) for i, value in enumerate(values))


def _replace_gradients(grads: Gradients, replacement: Any) -> Gradients:
    if replacement is None:
        return grads
    if len(replacement) != len(grads):
        raise RuntimeError(
            "Backward hook returned an invalid number of gradients, "
            f"got {len(replacement)}, but expected {len(grads)}"
        )
    return tuple(replacement)


class _BackwardHooks:
    """Joins the gradients of one call's outputs and inputs for the module's backward hooks."""

    def __init__(self, module: Any) -> None:
        self.module = module
        owners = (global_hooks, module) if torch.is_grad_enabled() else ()
        self.before = [hook for owner in owners for hook in owner._backward_pre_hooks.values()]
        self.after: list[Hook] = []
        self.on_last_op: list[Hook] = []
        for owner in owners:
            hooks = self.on_last_op if _has_old_hooks(owner) else self.after
            hooks += owner._backward_hooks.values()
        self.input_count = 0
        self.inputs_watched = False
        self.grad_output: Gradients | None = None

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self.input_count = len(args)
        watched = _intercept(args, self._on_inputs) if self.after else None
        self.inputs_watched = watched is not None
        return watched or args

    def watch_outputs(self, output: Any) -> Any:
        if not (self.before or self.after):
            return output
        if isinstance(output, Tensor):
            return (_intercept((output,), self._on_outputs) or (output,))[0]
        if not isinstance(output, tuple):
            warnings.warn(
                "For backward hooks to be called, module output should be a Tensor or a tuple of "
                f"Tensors but received {type(output)}",
                stacklevel=user_level(),
            )
            return output
        watched = _intercept(output, self._on_outputs) or output
        return type(output)(*watched) if hasattr(output, "_fields") else watched

    def _on_outputs(self, grads: Gradients) -> Gradients:
        for hook in self.before:
            grads = _replace_gradients(grads, hook(self.module, grads))
        self.grad_output = grads
        if not self.inputs_watched:
            self._on_inputs((None,) * self.input_count)
        return grads

    def _on_inputs(self, grads: Gradients) -> Gradients:
        grad_output, self.grad_output = self.grad_output, None
        if grad_output is not None:
            for hook in self.after:
                grads = _replace_gradients(grads, hook(self.module, grads, grad_output))
        return grads
