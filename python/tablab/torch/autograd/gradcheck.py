"""Checks gradients against central differences."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._graph import user_level
from tablab.torch._tensor import Tensor
from tablab.torch.func import jacfwd
from tablab.torch.func._products import batched_rows, pull_back, single_rows

# These only choose how PyTorch runs its check.
_IRRELEVANT_OPTIONS = {"nondet_tol", "fast_mode", "check_undefined_grad", "check_grad_dtypes"}


class GradcheckError(RuntimeError):
    """A derivative does not match its central difference."""


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)


def _differentiable(values: Any) -> list[Tensor]:
    return [each for each in _as_tuple(values) if isinstance(each, Tensor) and each.requires_grad]


def _real_outputs(result: Any) -> list[Tensor]:
    tensors = [each for each in _as_tuple(result) if isinstance(each, Tensor)]
    real = [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in tensors]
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


def _forward_blocks(
    func: Callable[..., Any], inputs: Sequence[Any], variables: Sequence[Tensor]
) -> list[list[Tensor]]:
    def of_real(*values: Tensor) -> list[Tensor]:
        given = {
            id(old): torch.view_as_complex(new) if old.is_complex() else new
            for old, new in zip(variables, values, strict=True)
        }
        return _real_outputs(func(*[given.get(id(each), each) for each in inputs]))

    real = [each.detach() for each in _real_outputs(variables)]
    return [
        [
            torch.complex(*block.unbind(-1)) if variable.is_complex() else block
            for block, variable in zip(row, variables, strict=True)
        ]
        for row in jacfwd(of_real, tuple(range(len(real))))(*real)
    ]


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    check_backward_ad: bool = True,
    check_forward_ad: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    **options: Any,
) -> bool:
    """Compare the derivatives of `func` at `inputs` with central differences."""
    for name, value in options.items():
        if value and name not in _IRRELEVANT_OPTIONS:
            raise NotImplementedError(f"gradcheck does not support {name}={value!r}")
    variables = _differentiable(inputs)
    if not variables:
        raise ValueError("gradcheck expects at least one input tensor to require gradient")
    if any(each.dtype not in (torch.float64, torch.complex128) for each in variables):
        warnings.warn(
            "An input is not double precision, so gradcheck may fail.", stacklevel=user_level()
        )

    def run() -> list[Tensor]:
        return _real_outputs(func(*_as_tuple(inputs)))

    jacobians = []
    if check_backward_ad:
        jacobians.append(single_rows(run(), variables, create_graph=False, strict=False))
    if check_batched_grad:
        jacobians.append(batched_rows(run(), variables, create_graph=False))
    if check_forward_ad or check_batched_forward_grad:
        jacobians.append(_forward_blocks(func, _as_tuple(inputs), variables))
    for j, variable in enumerate(variables):
        columns = enumerate(zip(*_numerical_columns(run, variable, eps), strict=True))
        for (i, parts), blocks in itertools.product(columns, jacobians):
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
    """`gradcheck` for the second derivatives."""
    arguments = _as_tuple(inputs)
    if grad_outputs is None:
        outputs = _differentiable(func(*arguments))
        grad_outputs = [torch.randn_like(each).requires_grad_() for each in outputs]

    def gradients(*values: Any) -> Sequence[Tensor]:
        given, weights = values[: len(arguments)], values[len(arguments) :]
        return pull_back(_differentiable(func(*given)), _differentiable(given), weights, True)

    return gradcheck(gradients, (*arguments, *_as_tuple(grad_outputs)), **options)
