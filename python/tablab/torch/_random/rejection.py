"""Samplers whose number of draws depends on the values drawn.

On "cpu" they go one element at a time, which is what reproduces PyTorch's stream. On "cuda" each
element draws for itself. In float64 there, NumPy's samplers run from a seed that the GPU draws.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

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
from tablab.torch._tensor import Tensor, widened, wrap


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


def _one_binomial(stream: Mersenne, count: float, chance: float) -> float:
    """The waits between successes for a small mean, and Hörmann's BTRS (1993) from ten up."""
    if count <= 0 or chance <= 0 or chance >= 1:
        return count if count > 0 and chance >= 1 else 0
    if not math.isfinite(count * chance):
        return math.nan
    if chance > 0.5:
        return count - _one_binomial(stream, count, 1 - chance)
    if count * chance < 10:
        successes, trials = -1, 0
        while trials <= count:
            successes += 1
            trials += math.ceil(min(math.log(stream.double()) / math.log1p(-chance), count + 1))
        return successes

    def log_weight(k: int) -> float:
        return k * math.log(chance / (1 - chance)) - math.lgamma(k + 1) - math.lgamma(count - k + 1)

    spread, mode = math.sqrt(count * chance * (1 - chance)), math.floor((count + 1) * chance)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * chance
    while True:
        u, v = stream.double() - 0.5, stream.double()
        margin = 0.5 - abs(u)
        successes = math.floor((2 * a / margin + b) * u + count * chance + 0.5)
        if not 0 <= successes <= count:
            continue
        if margin >= 0.07 and v <= 0.92 - 4.2 / b:
            return successes
        height = v * (2.83 + 5.1 / b) * spread / (a / margin**2 + b)
        if math.log(height) <= log_weight(successes) - log_weight(mode):
            return successes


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
    source = np.random.default_rng(int(gpu.bits((), generator)) % (1 << 64))
    values: Tensor = on_host(name, sample, *(parameter.detach() for parameter in parameters))
    return values.to(layout.dtype)


def _one_by_one(
    draw: Callable[..., float], generator: Generator | None, *parameters: Tensor
) -> Tensor:
    columns = [each.detach().reshape(-1).tolist() for each in parameters]
    values = list(map(partial(draw, cpu_stream(generator)), *columns))
    return torch.tensor(values, dtype=parameters[0].dtype, device="cpu").reshape(
        parameters[0].shape
    )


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
    slope = _quantile_slope(output, input).to(output.dtype)
    return record(slope, "StandardGammaGradBackward0", (input, output), _refuse)


def _refuse(grad: Tensor, needs: Sequence[bool]) -> NoReturn:
    raise NotImplementedError("the derivative for '_standard_gamma_grad' is not implemented.")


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


def dirichlet_shares(shape: Tensor, generator: Generator | None = None) -> Tensor:
    """Gamma samples over their sum along the last dimension, even if all of them underflow."""
    if shape.is_cuda:
        # Below 1, a sample is one for shape + 1, times a uniform number to the power 1 / shape.
        wide = widened(shape)
        logarithms = (-torch.rand_like(wide, generator=generator)).log1p()
        powers = torch.where(is_small := wide < 1, logarithms / wide, 0.0)
        shares = (torch._standard_gamma(wide + is_small, generator).log() + powers).softmax(-1)
    else:
        gammas = torch._standard_gamma(shape.double(), generator)
        shares = gammas / gammas.sum(-1, keepdim=True)
    limits = torch.finfo(shape.dtype)
    return shares.to(shape.dtype).clamp(limits.tiny, 1 - limits.eps / 2)


@op(method=False)
def _sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Shares that sum to one along the last dimension, with these concentrations."""
    return dirichlet_shares(input.detach(), generator)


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
    """The successes in `count` trials, for each count and probability."""
    if count.is_floating_point() and prob.is_floating_point() and not count.is_cuda:
        return _one_by_one(_one_binomial, generator, *torch.broadcast_tensors(count, prob))
    return _all_at_once("binomial", _numpy_binomial, generator, count, prob)
