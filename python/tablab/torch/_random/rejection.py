"""Samplers whose number of draws depends on the values drawn.

On "cpu" they go one element at a time, which is what reproduces PyTorch's stream. On "cuda" each
element draws for itself. In float64 there, NumPy's samplers run from a seed that the GPU draws.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab._engine import dtypes, elementwise
from tablab._engine.layout import broadcast_shapes
from tablab.torch._assertions import raise_if
from tablab.torch._graph import record
from tablab.torch._host import on_host
from tablab.torch._random import gpu
from tablab.torch._random.factories import with_zero_gradient
from tablab.torch._random.generator import Generator, cpu_stream
from tablab.torch._random.mersenne import Mersenne
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor, wrap


def _one_gamma(stream: Mersenne, shape: float) -> float:
    """Marsaglia and Tsang (2000)."""
    if not shape > 0:
        return 0.0 if shape == 0 else math.nan
    boost = 1.0
    if shape < 1:
        boost = (1 - stream.double()) ** (1 / shape)
        shape += 1
    centre = shape - 1 / 3
    spread = 1 / math.sqrt(9 * centre)
    while True:
        normal = stream.normal()
        cube = (1 + spread * normal) ** 3
        if cube <= 0:
            continue
        bound = normal * normal / 2 + centre * (1 - cube + math.log(cube))
        if not math.log(1 - stream.double()) >= bound:
            return float(boost * centre * cube)


def _one_poisson(stream: Mersenne, rate: float) -> float:
    """Knuth's product of uniforms for small rates, and Hörmann's PTRS (1993) from ten up."""
    if rate < 10:
        events, product = 0, stream.double() if rate else 0.0
        while product > math.exp(-rate):
            events += 1
            product *= stream.double()
        return events
    b = 0.931 + 2.53 * math.sqrt(rate)
    a = -0.059 + 0.02483 * b
    while True:
        u, v = stream.double() - 0.5, stream.double()
        margin = 0.5 - abs(u)
        events = math.floor((2 * a / margin + b) * u + rate + 0.43)
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return events
        if events < 0 or (margin < 0.013 and v > margin):
            continue
        height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b)
        if math.log(height) <= events * math.log(rate) - rate - math.lgamma(events + 1):
            return events


def _all_at_once(
    name: str, draw: Callable[..., Any], generator: Generator | None, *parameters: Tensor
) -> Tensor:
    """By the engine's sampler of that name, or else by NumPy's `draw`."""

    def sample(*arrays: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(draw(source, *arrays), arrays[0].dtype)

    layout = parameters[0]._array.layout
    if not all(each.is_floating_point() for each in parameters):
        raise RuntimeError(f"{name} only supports floating-point dtypes, but got {layout.dtype}")
    if layout.resident:
        keys = gpu.bits(broadcast_shapes(*[each.shape for each in parameters]), generator)
        arrays = [each._array for each in (keys, *parameters)]
        return wrap(
            elementwise.apply(f"random_{name}", *arrays, dtype=dtypes.float32, to=layout.dtype)
        )
    if layout.gpu:
        source = np.random.default_rng(int(gpu.bits((), generator)) % (1 << 64))
    else:
        source = cpu_stream(generator).numpy()
    values: Tensor = on_host(name, sample, *(parameter.detach() for parameter in parameters))
    return values.to(layout.dtype)


def _one_by_one(
    draw: Callable[[Mersenne, float], float], generator: Generator | None, parameter: Tensor
) -> Tensor:
    stream = cpu_stream(generator)
    values = [draw(stream, value) for value in parameter.detach().reshape(-1).tolist()]
    return torch.tensor(values, dtype=parameter.dtype, device="cpu").reshape(parameter.shape)


def _quantile_slope(sample: Tensor, shape: Tensor) -> Tensor:
    """How a sample moves with the shape at a fixed quantile (Figurnov et al., 2018).

    It is minus the derivative of the CDF's power series, over the density. That takes about
    sqrt(shape) terms, so a large shape is treated as normal.
    """
    if sample._array.layout.resident:
        arrays = sample._array, shape._array
        return wrap(elementwise.apply("gamma_quantile_slope", *arrays, dtype=dtypes.float32))
    x, order = (values.detach().cpu().double() for values in (sample, shape))
    is_large, as_normal = order > 1e6, (1 + x / order) / 2
    digamma = torch.digamma(order)
    term, slope = (~is_large).double(), torch.zeros_like(x)
    while (term > 1e-15 * slope.abs()).any():
        digamma = digamma + 1 / order
        term = term * x / order
        slope = slope + term * (digamma - x.log())
        order = order + 1
    return torch.where(is_large, as_normal, slope).to(sample.dtype).to(sample.device)


@op(method=False)
def _standard_gamma_grad(input: Tensor, output: Tensor) -> Tensor:
    """The derivative of a gamma sample, `output`, by its shape."""
    return _quantile_slope(output, input).to(output.dtype)


def _gamma_rule(
    grad: Tensor, needs: Sequence[bool], shape: Tensor, sample: Tensor
) -> tuple[Tensor]:
    return (grad * _standard_gamma_grad(shape, sample),)


@op(method=False)
def _standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Gamma samples of unit rate, differentiable in the shape."""
    if input.is_cuda:
        sample = _all_at_once("gamma", np.random.Generator.standard_gamma, generator, input)
    else:
        sample = _one_by_one(_one_gamma, generator, input)
    sample = sample.clamp(min=torch.finfo(input.dtype).tiny)
    return record(sample, "StandardGammaBackward0", (input,), _gamma_rule, (input, sample))


@op(method=False)
def _sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Shares that sum to one along the last dimension, with these concentrations."""
    gammas = _standard_gamma(input.detach().cpu().double(), generator)
    shares = (gammas / gammas.sum(-1, keepdim=True)).to(input.dtype)
    limits = torch.finfo(input.dtype)
    return shares.clamp(limits.tiny, 1 - limits.eps / 2).to(input.device)


def _numpy_poisson(source: np.random.Generator, rate: NDArray[Any]) -> Any:
    return source.poisson(rate)


@op(method=False)
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """A Poisson count for each rate."""
    problem = "invalid Poisson rate, expected rate to be non-negative"
    rates = input.masked_fill(raise_if(~((input >= 0) & input.isfinite()), problem), 0)
    if input.is_cuda:
        sample = _all_at_once("poisson", _numpy_poisson, generator, rates)
    else:
        sample = _one_by_one(_one_poisson, generator, input)
    return with_zero_gradient(sample, "PoissonBackward0", input)


def _numpy_binomial(source: np.random.Generator, count: NDArray[Any], chance: NDArray[Any]) -> Any:
    return source.binomial(count.astype(np.int64), chance)


@op(method=False)
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The one sampler whose "cpu" numbers are not PyTorch's."""
    return _all_at_once("binomial", _numpy_binomial, generator, count, prob)
