"""Checks gradients against central differences."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.autograd._products import jacobian_blocks, pull_back

# These choose how PyTorch runs its check, or add checks of machinery that tablab does not have.
_IRRELEVANT_OPTIONS = {"nondet_tol", "fast_mode", "check_undefined_grad", "check_grad_dtypes"}


class GradcheckError(RuntimeError):
    pass


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _differentiable(values: Any) -> list[Tensor]:
    return [each for each in _as_tuple(values) if isinstance(each, Tensor) and each.requires_grad]


def _real_outputs(result: Any) -> list[Tensor]:
    tensors = [each for each in _as_tuple(result) if isinstance(each, Tensor)]
    real = [torch.view_as_real(each) if each.is_complex() else each for each in tensors]
    return [each for each in real if each.is_floating_point()]


def _numerical_columns(run: Callable[[], list[Tensor]], input: Tensor, eps: float) -> list[Any]:
    """Inputs change in place, so that a function may also reach them through its closure."""
    values, columns = input.data, []
    for position in range(input.numel()):
        index = tuple(int(i) for i in torch.unravel_index(torch.tensor(position), input.shape))
        original, slopes = values[index].clone(), []
        for direction in (1, 1j) if input.is_complex() else (1,):
            sides = []
            for step in (eps, -eps):
                values[index] = original + direction * step
                sides.append([each.detach().clone() for each in run()])
            slopes.append([direction * (a - b) / (2 * eps) for a, b in zip(*sides, strict=True)])
        values[index] = original
        columns.append([sum(parts) for parts in zip(*slopes, strict=True)])
    return columns


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    **options: Any,
) -> bool:
    for name, value in options.items():
        if value and name not in _IRRELEVANT_OPTIONS:
            raise NotImplementedError(f"gradcheck does not support {name}={value!r}")
    variables = _differentiable(inputs)
    if not variables:
        raise ValueError("gradcheck expects at least one input tensor to require gradient")
    if any(each.dtype not in (torch.float64, torch.complex128) for each in variables):
        warnings.warn("An input is not double precision, so gradcheck may fail.", stacklevel=2)

    def run() -> list[Tensor]:
        return _real_outputs(func(*_as_tuple(inputs)))

    blocks = jacobian_blocks(run(), variables, create_graph=False, forward=False)
    for j, variable in enumerate(variables):
        for i, parts in enumerate(zip(*_numerical_columns(run, variable, eps), strict=True)):
            analytical = blocks[i][j]
            numerical = torch.stack(parts, -1).reshape(analytical.shape).to(analytical.dtype)
            if torch.allclose(analytical, numerical, rtol, atol):
                continue
            if raise_exception:
                raise GradcheckError(
                    f"Jacobian mismatch for output {i} with respect to input {j},\n"
                    f"numerical:{numerical}\nanalytical:{analytical}"
                )
            return False
    return True


def gradgradcheck(
    func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **options: Any
) -> bool:
    arguments = _as_tuple(inputs)
    if grad_outputs is None:
        outputs = _differentiable(func(*arguments))
        grad_outputs = [torch.randn_like(each).requires_grad_() for each in outputs]

    def gradients(*values: Any) -> Sequence[Tensor]:
        given, weights = values[: len(arguments)], values[len(arguments) :]
        return pull_back(_differentiable(func(*given)), _differentiable(given), weights, True)

    return gradcheck(gradients, (*arguments, *_as_tuple(grad_outputs)), **options)
