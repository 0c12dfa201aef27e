"""The base class of all layers and models."""

from __future__ import annotations

import builtins
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import tablab.torch as torch
from tablab.torch._ops.conversion import parse_to
from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules._hooks import (
    CALL_TABLES,
    Hookable,
    call_with_hooks,
    global_keys,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
)
from tablab.torch.nn.modules._members import TABLES, Members, show_to_inspect
from tablab.torch.nn.modules._state import (
    _EXTRA_STATE_KEY_SUFFIX,
    STATE_TABLES,
    Stateful,
    _IncompatibleKeys,
)
from tablab.torch.nn.parameter import Buffer, Parameter, is_lazy

__all__ = [
    "_EXTRA_STATE_KEY_SUFFIX",
    "Module",
    "_IncompatibleKeys",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
]

_HOOK_TABLES = CALL_TABLES + STATE_TABLES
# Setting one of these changes what a member's name stands for.
_LOOKUP_NAMES = frozenset({*TABLES, "__class__", "__dict__"})


def _type_name(value: object) -> str:
    if isinstance(value, Tensor):
        return str(value.type())
    return type(value).__name__


def _missing_forward(self: Module, *input: Any) -> Any:
    raise NotImplementedError(
        f'Module [{type(self).__name__}] is missing the required "forward" function'
    )


def _indent(text: str) -> str:
    return text.replace("\n", "\n  ")


class Module(Hookable, Stateful):
    """A layer or model: a tree of parameters, buffers and other modules with a `forward`."""

    training: bool
    call_super_init = False
    forward: Callable[..., Any] = _missing_forward
    # The instance's dictionary as it is, with the members that are cached there.
    _own_dict: dict[str, Any] = vars(Hookable)["__dict__"]
    _hides_cache = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A mixin that comes first brings a `__dict__` of its own.
        cls._hides_cache = next(each for each in cls.__mro__ if "__dict__" in vars(each)) is Module

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        state = self._without_cache()
        state["training"] = True
        state["_non_persistent_buffers_set"] = set()
        for name in TABLES:
            state[name] = Members(owner=self)
        for name in _HOOK_TABLES:
            state[name] = OrderedDict()
        if self.call_super_init:
            super().__init__(*args, **kwargs)
        elif args or kwargs:
            raise TypeError(f"{type(self).__name__}.__init__() got unexpected arguments")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (
            self._forward_hooks
            or self._forward_pre_hooks
            or self._backward_hooks
            or self._backward_pre_hooks
            or global_keys
        ):
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs)

    # Attributes

    def _without_cache(self) -> dict[str, Any]:
        """Programs copy `__dict__`, and in a copy a cached member would hide its replacement."""
        state = self._own_dict
        for name in TABLES:
            if type(table := state.get(name)) is Members:
                table.forget()
        return state

    def _take_dict(self, state: dict[str, Any]) -> None:
        # Two modules may now share it, and a table can clear the cache of only one.
        for name in TABLES:
            if type(table := state.get(name)) is Members:
                table.forget()
                table.owner = None
        object.__setattr__(self, "_own_dict", state)

    __dict__ = property(_without_cache, _take_dict)
    show_to_inspect(__dict__)

    def __getattr__(self, name: str) -> Any:
        state = self._own_dict
        for table_name in TABLES:
            table = state.get(table_name, ())
            if name in table:
                # A subclass's own `__getattr__` must see every use.
                is_plain = self._hides_cache and type(self).__getattr__ is Module.__getattr__
                if is_plain and type(table) is Members:
                    table.cache(self, name)
                return table[name]
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        state = self._own_dict
        if isinstance(value, Parameter):
            self._release(name, "_parameters")
            self.register_parameter(name, value)
        elif name in state.get("_parameters", ()):
            self._require_none(name, value, "parameter", "torch.nn.Parameter")
            self.register_parameter(name, None)
        elif isinstance(value, Module):
            self._release(name, "_modules")
            self._modules[name] = value
        elif name in state.get("_modules", ()):
            self._require_none(name, value, "child module", "torch.nn.Module")
            self._modules[name] = None
        elif isinstance(value, Buffer):
            self._release(name, "_buffers")
            marked: Any = value
            self.register_buffer(name, marked, marked.persistent)
        elif name in state.get("_buffers", ()):
            if not isinstance(value, Tensor):
                self._require_none(name, value, "buffer", "torch.nn.Buffer, torch.Tensor")
            self._buffers[name] = value
        else:
            if name in _LOOKUP_NAMES:
                self._without_cache()
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        for table_name in TABLES:
            if name in self._own_dict[table_name]:
                del self._own_dict[table_name][name]
                self._non_persistent_buffers_set.discard(name)
                return
        object.__delattr__(self, name)

    def _release(self, name: str, new_table: str) -> None:
        """Free `name` for an entry of `new_table`, where it keeps its position."""
        state = self._own_dict
        if new_table not in state:
            raise AttributeError(f"cannot assign '{name}' before Module.__init__() call")
        state.pop(name, None)
        self._non_persistent_buffers_set.discard(name)
        for table_name in TABLES:
            if table_name != new_table and name in state[table_name]:
                del state[table_name][name]

    @staticmethod
    def _require_none(name: str, value: object, role: str, expected: str) -> None:
        if value is not None:
            raise TypeError(
                f"cannot assign '{_type_name(value)}' as {role} '{name}' "
                f"({expected} or None expected)"
            )

    def _check_name(self, name: str, role: str, table_name: str) -> None:
        if table_name not in self._own_dict:
            raise AttributeError(f"cannot assign {role} before Module.__init__() call")
        if not isinstance(name, str):
            raise TypeError(f"{role} name should be a string. Got {_type_name(name)}")
        if "." in name:
            raise KeyError(f'{role} name can\'t contain ".", got: {name}')
        if not name:
            raise KeyError(f'{role} name can\'t be empty string ""')
        if name not in self._own_dict[table_name] and hasattr(self, name):
            raise KeyError(f"attribute '{name}' already exists")

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter, or reserve its name with None."""
        self._check_name(name, "parameter", "_parameters")
        if not isinstance(param, Parameter):
            self._require_none(name, param, "parameter", "torch.nn.Parameter")
        elif param.grad_fn is not None:
            raise ValueError(f"Cannot assign non-leaf Tensor to parameter '{name}'.")
        self._parameters[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that moves with the module but is not trained."""
        self._check_name(name, "buffer", "_buffers")
        if not isinstance(tensor, Tensor):
            self._require_none(name, tensor, "buffer", "torch Tensor")
        self._buffers[name] = tensor
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child module."""
        if module is not None and not isinstance(module, Module):
            raise TypeError(f"{_type_name(module)} is not a Module subclass")
        self._check_name(name, "module", "_modules")
        self._modules[name] = module

    register_module = add_module

    def __getstate__(self) -> dict[str, Any]:
        state = self._without_cache()
        # Plain dicts, since a `weights_only` load accepts no other kind of table.
        return {**state, **{name: dict(state[name]) for name in TABLES}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        own = self._without_cache()
        own.update(state)
        own.setdefault("_non_persistent_buffers_set", set())
        for name in TABLES:
            own[name] = Members(own[name], owner=self)
        for name in _HOOK_TABLES:
            own.setdefault(name, OrderedDict())

    def __copy__(self) -> Self:
        """As in PyTorch, it has the same tables, so a member set on one is set on both."""
        made = object.__new__(type(self))
        made.__setstate__(self.__getstate__())
        for name in TABLES:
            Module.__setattr__(made, name, self._own_dict[name])
        return made

    def __dir__(self) -> list[str]:
        names = {*super().__dir__(), *self._parameters, *self._buffers, *self._modules}
        return sorted(name for name in names if not name[0].isdigit())

    # The tree

    def _member(self, name: str, kind: builtins.type, description: str) -> Any:
        if not hasattr(self, name):
            raise AttributeError(f"{self._get_name()} has no attribute `{name}`")
        member = getattr(self, name)
        if not isinstance(member, kind):
            raise AttributeError(f"`{name}` is not {description}")
        return member

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path."""
        module = self
        for name in target.split(".") if target else ():
            module = module._member(name, Module, "an nn.Module")
        return module

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module at a dotted path. With `strict`, one must be there already."""
        if not target:
            raise ValueError("Cannot set the submodule without a target name!")
        if not isinstance(module, Module):
            raise ValueError(f"`module` is not an nn.Module, found {type(module)}")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Any:
        """The parameter at a dotted path."""
        path, _, name = target.rpartition(".")
        return self.get_submodule(path)._member(name, Parameter, "an nn.Parameter")

    def get_buffer(self, target: str) -> Any:
        """The buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        buffers = self.get_submodule(path)._buffers
        if name not in buffers:
            raise AttributeError(f"`{name}` is not a buffer")
        return buffers[name]

    def named_children(self) -> Iterator[tuple[str, Module]]:
        seen = set()
        for name, child in self._modules.items():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, parents first."""
        seen = set() if memo is None else memo
        if self in seen:
            return
        if remove_duplicate:
            seen.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                path = f"{prefix}.{name}" if prefix else name
                yield from child.named_modules(seen, path, remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def _named_members(
        self,
        get_members_fn: Callable[[Module], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        modules = (
            self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        )
        for path, module in modules:
            for name, tensor in get_members_fn(module):
                if tensor is not None and id(tensor) not in seen:
                    if remove_duplicate:
                        seen.add(id(tensor))
                    yield f"{path}.{name}" if path else name, tensor

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named_members(
            lambda each: each._own_dict["_parameters"].items(), prefix, recurse, remove_duplicate
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_members(
            lambda each: each._own_dict["_buffers"].items(), prefix, recurse, remove_duplicate
        )

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module of the tree, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Training

    def train(self, mode: bool = True) -> Self:
        if not isinstance(mode, bool):
            raise ValueError("training mode is expected to be boolean")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif (grad := parameter.grad) is not None:
                (grad if grad.grad_fn is None else grad.detach_()).requires_grad_(False).zero_()

    # Devices and dtypes

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        if recurse:
            for child in self.children():
                child._apply(fn)
        # Parameters keep their identity, so optimizers and tied weights survive a move.
        with torch.no_grad():
            for parameter in self._parameters.values():
                if parameter is not None and (moved := fn(parameter)) is not parameter:
                    grad, parameter.grad = parameter.grad, None
                    parameter.data = moved
                    if grad is not None:
                        parameter.grad = fn(grad)
        for name, buffer in self._buffers.items():
            if buffer is None:
                continue
            if is_lazy(buffer):
                buffer.data = fn(buffer)
            else:
                self._buffers[name] = fn(buffer)
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move the module to a device, or cast its floating-point tensors, in place."""
        device, dtype, _, memory_format = parse_to(*args, **kwargs)
        if dtype is not None and not (dtype.is_floating_point or dtype.is_complex):
            raise TypeError(
                "nn.Module.to only accepts floating point or complex dtypes, "
                f"but got desired dtype={dtype}"
            )

        def convert(tensor: Tensor) -> Tensor:
            inexact = tensor.is_floating_point() or tensor.is_complex()
            moved = tensor.to(device=device, dtype=dtype if inexact else None)
            if memory_format is not None and tensor.ndim in (4, 5):
                return moved.to(memory_format=memory_format)
            return moved

        return self._apply(convert)

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        return self._apply(lambda tensor: torch.empty_like(tensor, device=device), recurse)

    def cuda(self, device: Any = None) -> Self:
        return self._apply(lambda tensor: tensor.cuda(device))

    def cpu(self) -> Self:
        return self._apply(lambda tensor: tensor.cpu())

    def type(self, dst_type: Any) -> Self:
        return self._apply(lambda tensor: tensor.type(dst_type))

    def _cast(self, dtype: Any) -> Self:
        return self._apply(
            lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor
        )

    def float(self) -> Self:
        return self._cast(torch.float32)

    def double(self) -> Self:
        return self._cast(torch.float64)

    def half(self) -> Self:
        return self._cast(torch.float16)

    def bfloat16(self) -> Self:
        return self._cast(torch.bfloat16)

    def share_memory(self) -> Self:
        for tensor in (*self.parameters(), *self.buffers()):
            tensor.share_memory_()
        return self

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """GPU ops are always fused, so there is nothing left to compile."""

    # Printing

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """The settings that `repr` shows between the parentheses."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {_indent(repr(child))}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        extra = self.extra_repr()
        children = self._child_lines()
        if not children and "\n" not in extra:
            return f"{self._get_name()}({extra})"
        lines = (extra.split("\n") if extra else []) + children
        return f"{self._get_name()}(\n  " + "\n  ".join(lines) + "\n)"
