"""What the optimizers that update each parameter on its own have in common.

An update is a few in-place elementwise ops, which the engine fuses. Everything that depends on
the step count is worked out on the host and passed as a scalar, so a step never reads the GPU.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias

import tablab.torch as torch
from tablab import _stop
from tablab._engine import views
from tablab._engine.dtypes import Values
from tablab.torch._graph import mode
from tablab.torch._tensor import Tensor, wrap
from tablab.torch.optim.optimizer import Optimizer, ParamsT

Options: TypeAlias = SimpleNamespace
State: TypeAlias = dict[str, Any]
Rate: TypeAlias = float | Tensor

_NON_NEGATIVE = {
    "lr": "learning rate",
    "eps": "epsilon value",
    "momentum": "momentum value",
    "weight_decay": "weight_decay value",
    "alpha": "alpha value",
    "lr_decay": "lr_decay value",
    "momentum_decay": "momentum_decay value",
    "initial_accumulator_value": "initial_accumulator_value value",
}

# Options that older releases of PyTorch lack, with the value that acts as they did.
_LATER_OPTIONS = {
    **dict.fromkeys(("amsgrad", "centered", "decoupled_weight_decay", "nesterov"), False),
    **dict.fromkeys(("capturable", "differentiable", "maximize"), False),
    **dict.fromkeys(("foreach", "fused"), None),
    "momentum": 0,
}


def defaults_among(arguments: Mapping[str, object]) -> dict[str, Any]:
    """From a constructor's `locals()`: each argument after `params` is an option of every group."""
    others = ("self", "params", "__class__")
    return {name: value for name, value in arguments.items() if name not in others}


def check_options(options: dict[str, Any]) -> None:
    if isinstance(options["lr"], Tensor) and options["lr"].numel() != 1:
        raise ValueError("Tensor lr must be 1-element")
    for key, label in _NON_NEGATIVE.items():
        value = options.get(key, 0)
        if not isinstance(value, (tuple, list)) and not value >= 0:
            raise ValueError(f"Invalid {label}: {value}")
    for index, beta in enumerate(options.get("betas", ())):
        if not 0 <= beta < 1:
            raise ValueError(f"Invalid beta parameter at index {index}: {beta}")
    if options.get("fused") and options.get("foreach"):
        raise RuntimeError("`fused` and `foreach` cannot be `True` together.")
    if options.get("fused") and options.get("differentiable"):
        raise RuntimeError("`fused` does not support `differentiable`")
    if options.get("differentiable"):
        raise NotImplementedError("tablab's optimizers do not support differentiable=True")


def host_scalar(value: float) -> Tensor:
    wide = torch.get_default_dtype() is torch.float64
    return torch.tensor(value, dtype=torch.float64 if wide else torch.float32, device="cpu")


def host_number(state: State, key: str) -> Values:
    """The memory of a number in the state, which a checkpoint may have left in another form."""
    number = state[key]
    if not isinstance(number, Tensor) or number._array.layout.gpu:
        number = state[key] = host_scalar(float(number))
    return number._array.memory()


def next_step(state: State) -> float:
    """Count a step. The count is a tensor because PyTorch's checkpoints hold one."""
    count = host_number(state, "step")
    count[()] = step = count.item() + 1
    return float(step)


def options_of(group: dict[str, Any]) -> Options:
    options = Options(**group)
    options.lr = float(options.lr)
    if "betas" in group:
        options.betas = tuple(map(float, options.betas))
    return options


def as_real(value: Any) -> Any:
    is_complex = isinstance(value, Tensor) and value.is_complex()
    return wrap(views.as_pairs(value._array)) if is_complex else value


def _option_names(kind: type) -> set[str]:
    own = [each for each in kind.__mro__ if each.__module__.startswith(__package__)]
    return {name for each in own for name in inspect.signature(each).parameters}


class UpdateRule(Optimizer):
    """`foreach`, `fused` and `capturable` choose among PyTorch's kernels, and change nothing."""

    # State tensors that start as zeros of the parameter's shape.
    _zeroed_state: tuple[str, ...] = ()
    _host_state = ("step", "mu_product", "eta", "mu")
    _supports_complex = True
    _counts_in_tensors = True

    def __init__(self, params: ParamsT, **defaults: Any) -> None:
        check_options(defaults)
        super().__init__(params, defaults)

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        # An old pickle's own defaults lack the options too.
        later = _option_names(type(self)) & _LATER_OPTIONS.keys()
        for group in (self.defaults, *self.param_groups):
            for name in later:
                group.setdefault(name, _LATER_OPTIONS[name])
        for each in self.state.values():
            if isinstance(each, dict) and self._counts_in_tensors:
                for name in each.keys() & self._host_state:
                    if not isinstance(each[name], Tensor):
                        host_number(each, name)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = _stop.stoppable(closure)
        was_enabled, mode.enabled = mode.enabled, False
        try:
            for group in self.param_groups:
                # Updates work on plain memory, so a conjugate view is stepped as a copy.
                lazy = [(each, each.detach()) for each in group["params"] if each._is_lazy]
                for each, view in lazy:
                    each.data = view.clone()
                self._step_group(group)
                for each, view in lazy:
                    each.data = view.copy_(each)
        finally:
            mode.enabled = was_enabled
        return loss

    def _step_group(self, group: dict[str, Any]) -> None:
        options = options_of(group)
        maximize = group.get("maximize")
        for parameter in group["params"]:
            grad = parameter._grad
            if grad is None:
                continue
            if maximize:
                grad = -grad
            state = self._state_of(parameter, options)
            if not parameter.is_complex():
                self._update(parameter, grad, state, options)
            elif self._supports_complex:
                self._update_complex(parameter, grad, state, options)
            else:
                raise RuntimeError(f"{type(self).__name__} does not support complex parameters")

    def _update_complex(
        self, parameter: Tensor, grad: Tensor, state: State, options: Options
    ) -> None:
        real_state = {key: as_real(value) for key, value in state.items()}
        self._update(as_real(parameter), as_real(grad), real_state, options)
        state["step"] = real_state["step"]

    def _state_of(self, parameter: Tensor, options: Options) -> State:
        state: State = self.state[parameter]
        if not state:
            state.update(self._new_state(parameter, options))
        return state

    def _state_names(self, options: Options) -> Sequence[str]:
        """In the order in which a formula takes them."""
        return self._zeroed_state

    def _new_state(self, parameter: Tensor, options: Options) -> State:
        zeros = {name: torch.zeros_like(parameter) for name in self._state_names(options)}
        return {"step": host_scalar(0.0), **zeros}

    def _update(self, parameter: Tensor, grad: Tensor, state: State, options: Options) -> None:
        raise NotImplementedError


def filled_like(parameter: Tensor, value: float) -> Tensor:
    """A complex parameter counts as two real ones, so both parts get the value."""
    return torch.full_like(parameter, complex(value, value) if parameter.is_complex() else value)
