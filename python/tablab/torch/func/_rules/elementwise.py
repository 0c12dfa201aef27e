"""Batching rules for elementwise ops, copies, and tensors made like another."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from tablab.torch import _assertions, _mutation
from tablab.torch._batched import Batched, Level, physical
from tablab.torch._checks import shape_argument
from tablab.torch._dtypes import common_dtype
from tablab.torch._interception import Op
from tablab.torch._ops import complex_numbers
from tablab.torch._ops.pointwise import Pointwise
from tablab.torch._tensor import Tensor
from tablab.torch.func._batching import aligned, broadcasting, declared, rule
from tablab.torch.utils._pytree import arranged_like, tree_leaves

_CASTS = ("bool", "byte", "char", "short", "int", "long", "half", "bfloat16", "float", "double")


def _operands(level: Level, op: Pointwise, given: Sequence[Any]) -> list[Any]:
    """A sample with no dimensions has a weak dtype, which its batch would not have."""
    if any(level.has(each) and not each.ndim for each in given):
        free = {n: each for n, each in enumerate(given) if n not in op.operation.fixed}
        tensors = {n: each for n, each in free.items() if isinstance(each, Tensor)}
        if len({each.dtype for each in tensors.values()}) > 1:
            dtype = common_dtype(each._layout for each in tensors.values())
            given = [each.to(dtype) if n in tensors else each for n, each in enumerate(given)]
        if any(each.is_cuda for each in tensors.values()):
            given = [x.cuda() if level.has(x) and not x.ndim else x for x in given]
    return broadcasting(level, given)


@rule(Pointwise.unary)
def _unary(level: Level, op: Pointwise, input: Tensor) -> Tensor:
    return level.wrap(op.unary(level.rows(input)))


@rule(Pointwise.binary)
def _binary(level: Level, op: Pointwise, input: Any, other: Any) -> Tensor:
    return level.wrap(op.binary(*_operands(level, op, (input, other))))


@rule(Pointwise.call)
def _any_number(level: Level, op: Pointwise, *operands: Any) -> Tensor:
    return level.wrap(op.call(*_operands(level, op, operands)))


@rule(Pointwise.in_place)
def _in_place(level: Level, op: Pointwise, *operands: Any, target: int = 0) -> Any:
    written = operands[target]
    level.written(written)
    if (ndim := max(getattr(each, "ndim", 0) for each in operands)) > written.ndim:
        raise RuntimeError(f"output with {written.ndim} dimensions cannot be broadcast to {ndim}")
    op.in_place(*broadcasting(level, operands), target=target)
    return written


def _computed_and_copied(
    function: Op, level: Level, input: Tensor, *arguments: Any, **options: Any
) -> Tensor:
    level.written(input)
    sources = [x.clone() if level.has(x) and x.requires_grad else x for x in arguments]
    result = function(input.clone(), *sources, **options)
    _mutation.check_cast(result.dtype, input.dtype)
    return input.copy_(result)


for _mutator, _function in _mutation.COMPUTED_FORMS.items():
    rule(_mutator)(partial(_computed_and_copied, _function))


@rule("copy_")
def _copy(level: Level, input: Tensor, other: Any, non_blocking: bool = False) -> Tensor:
    rows = level.written(input)
    source, has_rows = level.unwrap(other)
    if getattr(other, "ndim", 0) > input.ndim:
        source, has_rows = level.unwrap(other.reshape(other.shape[other.ndim - input.ndim :]))
    rows.copy_(aligned(source, input.ndim) if has_rows else source)
    return input


@rule("fill_")
def _fill(level: Level, input: Tensor, value: Any) -> Tensor:
    rows = level.written(input)
    if not level.unwrap(value)[1]:
        rows.fill_(value)
        return input
    if value.ndim:
        raise RuntimeError(f"fill_ only supports a 0-dimension value tensor, not {value.ndim}")
    return input.copy_(value)


@rule("zero_")
def _zero(level: Level, input: Tensor) -> Tensor:
    return _fill(level, input, 0)


def _on_rows(function: Op, level: Level, input: Tensor, *arguments: Any, **options: Any) -> Any:
    """For ops whose other tensors only lend their dtype and device."""
    if "memory_format" in options and input.ndim > 3:
        del options["memory_format"]
    others = [physical(each) if isinstance(each, Tensor) else each for each in arguments]
    if not level.has(input):
        return function(input, *others, **options)
    rows = level.rows(input)
    result = function(rows, *others, **options)
    return input if result is rows else level.wrap(result)


for _name in (
    *("to", "clone", "detach", "detach_", "view_as_real", "view_as_complex", "cfloat", "cdouble"),
    *("empty_like", "zeros_like", "ones_like", *_CASTS),
):
    rule(_name)(partial(_on_rows, declared(_name)))


for _function in (complex_numbers.magnitude, complex_numbers.phase, complex_numbers.toggled):
    rule(_function)(partial(_on_rows, _function))


@rule("full_like")
def _full_like(level: Level, input: Tensor, fill_value: Any, **options: Any) -> Any:
    if isinstance(fill_value, Tensor):
        fill_value = fill_value.item()
    return _on_rows(declared("full_like"), level, input, fill_value, **options)


@rule("contiguous")
def _contiguous(level: Level, input: Tensor, memory_format: Any = None) -> Tensor:
    return input if input.is_contiguous() else level.wrap(level.rows(input).contiguous())


def _new(function: Op, level: Level, input: Tensor, *sizes: Any, **options: Any) -> Any:
    shape = shape_argument([options.pop("size")] if "size" in options else sizes)
    if not level.has(input):
        return NotImplemented
    return level.wrap(function(level.rows(input), (level.size, *shape), **options))


for _name in ("new_empty", "new_zeros", "new_ones"):
    rule(_name)(partial(_new, declared(_name)))


@rule("new_full")
def _new_full(level: Level, input: Tensor, size: Any, fill_value: Any, **options: Any) -> Any:
    if isinstance(fill_value, Tensor):
        fill_value = fill_value.item()
    return _new(declared("new_full"), level, input, size, fill_value=fill_value, **options)


@rule(_assertions.raise_if)
def _raise_if(
    level: Level,
    failed: Tensor,
    message: str,
    error_type: type[Exception] = RuntimeError,
    number: Tensor | int = 0,
) -> Tensor:
    rows = level.rows(failed)
    number = broadcasting(level, [number, failed])[0]
    return level.wrap(_assertions.raise_if(rows, message, error_type, number))


@rule("complex")
def _complex(level: Level, real: Tensor, imag: Tensor) -> Tensor:
    return level.wrap(declared("complex")(*broadcasting(level, (real, imag))))


@rule("cond")
def _cond(level: Level, pred: Any, true_fn: Op, false_fn: Op, operands: Sequence[Any] = ()) -> Any:
    """The samples may disagree, so both functions run."""
    if not isinstance(pred, Batched):
        return NotImplemented
    chosen, condition = true_fn(*operands), pred.bool().view(())
    pairs = zip(tree_leaves(chosen), tree_leaves(false_fn(*operands)), strict=True)
    return arranged_like(chosen, [first.where(condition, second) for first, second in pairs])


@rule("_is_all_true")
def _is_all_true(level: Level, input: Tensor) -> Any:
    return declared("_is_all_true")(level.rows(input))
