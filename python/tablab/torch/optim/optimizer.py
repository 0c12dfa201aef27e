"""The base class of optimizers: parameter groups, state, checkpoints and hooks."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Container, Iterable
from typing import Any, TypeAlias

from tablab import _stop
from tablab._engine import residence, tape
from tablab.torch._graph import user_level
from tablab.torch._tensor import Tensor
from tablab.torch.utils.hooks import RemovableHandle

ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
StateDict: TypeAlias = dict[str, Any]
_Hook: TypeAlias = Callable[..., Any]


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"


required = _Required()


def _with_step_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        optimizer = args[0]
        optimizer._opt_called = True
        for hook in optimizer._hooks_of("step_pre"):
            changed = hook(optimizer, args, kwargs)
            if changed is not None:
                args, kwargs = changed
        loss = _stop.whole(step, *args, **kwargs)
        for hook in optimizer._hooks_of("step_post"):
            hook(optimizer, args, kwargs)
        tape.boundary()
        residence.boundary()
        return loss

    return hooked


def _placed_like(parameter: Tensor, value: Any, on_host: Container[str], key: Any = None) -> Any:
    """A copy of loaded state, with its tensors where this parameter's update needs them."""
    if isinstance(value, Tensor):
        if key in on_host and value.dim() == 0:
            return value.detach().to("cpu", copy=True)
        follows = parameter.is_floating_point() and value.is_floating_point()
        dtype = parameter.dtype if follows else value.dtype
        return value.detach().to(device=parameter.device, dtype=dtype, copy=True)
    if isinstance(value, dict):
        return {name: _placed_like(parameter, item, on_host, name) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(_placed_like(parameter, item, on_host) for item in value)
    return value


class Optimizer:
    """Holds parameter groups and their state. Subclasses define `step`."""

    _opt_called = False
    # State that the host reads on every step. On the GPU each read would be a round trip.
    _host_state: tuple[str, ...] = ("step",)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "step" in vars(cls):
            cls.step = _with_step_hooks(cls.step)  # type: ignore[method-assign]

    def _patch_step_function(self) -> None:
        """Wrappers call it in place of `__init__`. Here `step` got its hooks with its class."""

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(
                "params argument given to the optimizer should be an iterable of Tensors or "
                f"dicts, but got {params.type()}"
            )
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        groups: list[Any] = list(params)
        if not groups:
            raise ValueError("optimizer got an empty parameter list")
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        raise NotImplementedError

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            for parameter in group["params"]:
                if set_to_none:
                    parameter._grad = None
                elif parameter.grad is not None:
                    parameter.grad = parameter.grad.detach().zero_()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if not isinstance(param_group, dict):
            raise TypeError(f"param_group must be a dict, but got {type(param_group)}")
        self._unpack_parameters(param_group)
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(
                    "parameter group didn't specify a value of required optimization parameter "
                    + name
                )
        own = {id(parameter) for parameter in param_group["params"]}
        if len(own) != len(param_group["params"]):
            warnings.warn(
                "optimizer contains a parameter group with duplicate parameters",
                stacklevel=user_level(),
            )
        for group in self.param_groups:
            if ("param_names" in group) != ("param_names" in param_group):
                kind = "with" if "param_names" in param_group else "without"
                raise ValueError(
                    "all optimizer param groups should be with/without names. "
                    f"cannot add param group {kind} names to the optimizer"
                )
            if not own.isdisjoint(map(id, group["params"])):
                raise ValueError("some parameters appear in more than one parameter group")
        self.param_groups.append(param_group)

    def _unpack_parameters(self, group: dict[str, Any]) -> None:
        given = group["params"]
        if isinstance(given, set):
            raise TypeError(
                "optimizer parameters need to be organized in ordered collections, but the "
                "ordering of tensors in sets will change between runs. Please use a list instead."
            )
        entries = [given] if isinstance(given, Tensor) else list(given)
        group["params"] = [entry[1] if isinstance(entry, tuple) else entry for entry in entries]
        if names := [entry[0] for entry in entries if isinstance(entry, tuple)]:
            if len(names) != len(entries):
                raise ValueError(
                    "all optimizer params should be with/without names. "
                    "Some param names are missing"
                )
            group["param_names"] = names
        for parameter in group["params"]:
            if not isinstance(parameter, Tensor):
                raise TypeError(
                    "optimizer can only optimize Tensors, but one of the params is "
                    + type(parameter).__name__
                )
            if not (parameter.is_leaf or parameter.retains_grad):
                raise ValueError("can't optimize a non-leaf Tensor")

    def state_dict(self) -> StateDict:
        for hook in self._hooks_of("state_dict_pre"):
            hook(self)
        numbers: dict[int, int] = {}
        groups = []
        for group in self.param_groups:
            packed = {key: value for key, value in group.items() if key != "params"}
            packed["params"] = [numbers.setdefault(id(p), len(numbers)) for p in group["params"]]
            groups.append(packed)
        state = {
            numbers[id(key)] if isinstance(key, Tensor) else key: value
            for key, value in self.state.items()
        }
        return self._filtered("state_dict_post", {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: StateDict) -> None:
        state_dict = self._filtered("load_pre", dict(state_dict))
        groups = copy.deepcopy(state_dict["param_groups"])
        if len(groups) != len(self.param_groups):
            raise ValueError("loaded state dict has a different number of parameter groups")
        parameters: dict[Any, Tensor] = {}
        for index, (loaded, current) in enumerate(zip(groups, self.param_groups, strict=True)):
            if len(loaded["params"]) != len(current["params"]):
                raise ValueError(
                    "loaded state dict contains a parameter group that doesn't match the size of "
                    "optimizer's group"
                )
            parameters.update(zip(loaded["params"], current["params"], strict=True))
            if "param_names" in current:
                loaded.setdefault("param_names", current["param_names"])
            groups[index] = {**loaded, "params": current["params"]}
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            if key in parameters:
                state[parameters[key]] = _placed_like(parameters[key], value, self._host_state)
            else:
                state[key] = value
        self.__setstate__({"state": state, "param_groups": groups})
        # Only now, since `__setstate__` knows best what an option was before it existed.
        for group in self.param_groups:
            group.update({key: value for key, value in self.defaults.items() if key not in group})
        for hook in self._hooks_of("load_post"):
            hook(self)

    def register_step_pre_hook(self, hook: _Hook) -> RemovableHandle:
        return self._register("step_pre", hook)

    def register_step_post_hook(self, hook: _Hook) -> RemovableHandle:
        return self._register("step_post", hook)

    def register_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        return self._register("state_dict_pre", hook, prepend)

    def register_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        return self._register("state_dict_post", hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        return self._register("load_pre", hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        return self._register("load_post", hook, prepend)

    def _register(self, event: str, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        # Made on demand: wrappers such as Lookahead never call `Optimizer.__init__`.
        hooks = vars(self).setdefault("_hooks", {}).setdefault(event, OrderedDict())
        handle = RemovableHandle(hooks)
        hooks[handle.id] = hook
        hooks.move_to_end(handle.id, last=not prepend)
        return handle

    def _hooks_of(self, event: str) -> list[_Hook]:
        hooks = vars(self).get("_hooks")
        return list(hooks[event].values()) if hooks and event in hooks else []

    def _filtered(self, event: str, state_dict: StateDict) -> StateDict:
        for hook in self._hooks_of(event):
            changed = hook(self, state_dict)
            state_dict = state_dict if changed is None else changed
        return state_dict
