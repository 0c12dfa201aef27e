"""The functions that make random tensors."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import tablab.torch as torch
from tablab._engine.array import adopt
from tablab._engine.dtypes import DType, Values, encode, float32, int64
from tablab._engine.layout import Layout, dense
from tablab.torch import _mutation
from tablab.torch._checks import shape_argument
from tablab.torch._device import CPU, resolve
from tablab.torch._dtypes import get_default_dtype
from tablab.torch._graph import mode, record
from tablab.torch._random import gpu
from tablab.torch._random.fills import bernoulli_, normal_, random_, uniform_
from tablab.torch._random.generator import Generator, cpu_stream
from tablab.torch._registry import export, op, with_out
from tablab.torch._tensor import Tensor, wrap

_function = op(method=False)


def _factory(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Publish a function whose `out=` also sets the dtype and device to draw for."""
    filling = with_out(function)

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Tensor:
        if (out := options.get("out")) is not None:
            options = {"dtype": out.dtype, "device": out.device, **options}
        return filling(*arguments, **options)

    export(function.__name__, call)
    return function


def _blank(size: Any, options: dict[str, Any]) -> tuple[Tensor, bool]:
    requires_grad = options.pop("requires_grad", False)
    return torch.empty(options.pop("size", size), **options), requires_grad


def _blank_like(input: Tensor, options: dict[str, Any]) -> tuple[Tensor, bool]:
    requires_grad = options.pop("requires_grad", False)
    return torch.empty_like(input, **options), requires_grad


def _usual_layout(size: Sequence[object], options: dict[str, Any], dtype: DType) -> Layout | None:
    """For a plain CPU tensor of that dtype, which can take over the drawn numbers as they are."""
    if options or mode.transforms or resolve(None) is not CPU:
        return None
    shape = shape_argument(size)
    return dense(shape, dtype, False) if min(shape, default=0) >= 0 else None


def _drawn(values: Values, layout: Layout) -> Tensor:
    return wrap(adopt(encode(values, layout.dtype).reshape(layout.shape), layout))


def _uniform(blank: Tensor, requires_grad: bool, generator: Generator | None) -> Tensor:
    if blank.dtype is not torch.float32 or not blank.is_contiguous() or blank.is_meta:
        values = uniform_(blank, generator=generator)
    elif blank.is_cuda:
        values = gpu.uniform(blank.shape, blank.dtype, generator)
    else:
        values = blank
        blank._array.memory().reshape(-1)[:] = cpu_stream(generator).floats(blank.numel())
    return values.requires_grad_(requires_grad)


def _normal(blank: Tensor, requires_grad: bool, generator: Generator | None) -> Tensor:
    if blank.is_cuda and blank.dtype is torch.float32 and blank.is_contiguous():
        return gpu.normal(blank.shape, blank.dtype, generator).requires_grad_(requires_grad)
    return normal_(blank, generator=generator).requires_grad_(requires_grad)


@_factory
def rand(*shape: Any, generator: Generator | None = None, **options: Any) -> Tensor:
    """Uniform random numbers in [0, 1). It takes `dtype` and `device`."""
    if get_default_dtype() is float32 and (layout := _usual_layout(shape, options, float32)):
        return _drawn(cpu_stream(generator).floats(layout.size), layout)
    return _uniform(*_blank(shape_argument(shape), options), generator)


@_function
def rand_like(input: Tensor, *, generator: Generator | None = None, **options: Any) -> Tensor:
    """As `rand`, with the shape, dtype and device of `input`."""
    return _uniform(*_blank_like(input, options), generator)


@_factory
def randn(*shape: Any, generator: Generator | None = None, **options: Any) -> Tensor:
    """Standard normal random numbers. It takes `dtype` and `device`."""
    if get_default_dtype() is float32 and (layout := _usual_layout(shape, options, float32)):
        return _drawn(cpu_stream(generator).normals(layout.size, 4), layout)
    return _normal(*_blank(shape_argument(shape), options), generator)


@_function
def randn_like(input: Tensor, *, generator: Generator | None = None, **options: Any) -> Tensor:
    """As `randn`, with the shape, dtype and device of `input`."""
    return _normal(*_blank_like(input, options), generator)


def _bounds(name: str, given: list[Any], options: dict[str, Any]) -> tuple[int, int]:
    high = options.pop("high") if "high" in options else given.pop() if given else None
    low = options.pop("low") if "low" in options else given.pop() if given else 0
    if high is None or given:
        raise TypeError(f"{name}() takes the bounds (high) or (low, high)")
    return operator.index(low), operator.index(high)


@_factory
def randint(*arguments: Any, generator: Generator | None = None, **options: Any) -> Tensor:
    """`randint([low,] high, size)`."""
    given = list(arguments)
    size = options.pop("size") if "size" in options else given.pop() if given else None
    if not isinstance(size, (tuple, list)):
        raise TypeError("randint(): argument 'size' must be a tuple of ints")
    low, high = _bounds("randint", given, options)
    if -(2**63) <= low < high <= 2**63 and (layout := _usual_layout([size], options, int64)):
        return _drawn(cpu_stream(generator).integers(layout.size, low, high), layout)
    options["dtype"] = options.get("dtype") or torch.int64
    blank, requires_grad = _blank(size, options)
    return random_(blank, low, high, generator=generator).requires_grad_(requires_grad)


@_function
def randint_like(
    input: Tensor, *bounds: Any, generator: Generator | None = None, **options: Any
) -> Tensor:
    """As `randint`, with the shape, dtype and device of `input`."""
    low, high = _bounds("randint_like", list(bounds), options)
    blank, requires_grad = _blank_like(input, options)
    return random_(blank, low, high, generator=generator).requires_grad_(requires_grad)


@_factory
def randperm(n: int, *, generator: Generator | None = None, **options: Any) -> Tensor:
    """The integers from 0 to `n - 1` in random order."""
    if n < 0:
        raise RuntimeError(f"n must be non-negative, got {n}")
    if layout := _usual_layout([operator.index(n)], options, int64):
        return _drawn(cpu_stream(generator).permutation(layout.size), layout)
    options["dtype"] = options.get("dtype") or torch.int64
    blank, requires_grad = _blank((operator.index(n),), options)
    if blank.is_meta:
        return blank.requires_grad_(requires_grad)
    if blank.is_cuda:
        order = gpu.bits(blank.shape, generator).argsort()
    else:
        order = torch.from_numpy(cpu_stream(generator).permutation(blank.numel()))
    return blank.copy_(order).requires_grad_(requires_grad)


def with_zero_gradient(sample: Tensor, name: str, *parameters: Any) -> Tensor:
    """PyTorch keeps a sample in the graph of its parameters, and passes zeros back to them."""
    inputs = tuple(parameter for parameter in parameters if isinstance(parameter, Tensor))
    if not sample.is_floating_point():
        return sample
    return record(sample, name, inputs, lambda grad, needs: [torch.zeros_like(grad)] * len(inputs))


@_function
def normal(
    mean: float | Tensor = 0.0,
    std: float | Tensor = 1.0,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Any,
) -> Tensor:
    """Normal random numbers with these means and standard deviations."""
    tensors = [value for value in (mean, std) if isinstance(value, Tensor)]
    if size is not None:
        blank, requires_grad = _blank(size, options)
        filled = normal_(blank, float(mean), float(std), generator=generator)
        return filled.requires_grad_(requires_grad)
    if options or not tensors:
        raise TypeError("normal() takes a tensor as mean or std, or two numbers and a size")
    blank = tensors[0].new_empty(torch.broadcast_shapes(*(tensor.shape for tensor in tensors)))
    with torch.no_grad():
        if not isinstance(std, Tensor):
            sample = normal_(blank, 0, std, generator=generator).add_(mean)
        elif not (std >= 0).all():
            raise RuntimeError("normal expects all elements of std >= 0.0")
        else:
            sample = normal_(blank, generator=generator).mul_(std).add_(mean)
    return with_zero_gradient(sample, "NormalBackward0", mean, std)


@op(method=True)
def bernoulli(
    input: Tensor,
    p: float | None = None,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """1 with the probability in each element, and else 0."""
    sample = bernoulli_(
        input.new_empty(input.shape), input if p is None else p, generator=generator
    )
    if out is not None:
        return _mutation.fill_out(out, sample.to(out.dtype), "bernoulli")  # type: ignore[no-any-return]
    return with_zero_gradient(sample, "BernoulliBackward0", input)
