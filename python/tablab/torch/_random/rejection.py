"""Samplers whose number of draws depends on the values drawn. They run on the host.

On "cpu" they go one element at a time, which is what reproduces PyTorch's stream. On "cuda" there
is no stream to match, so NumPy's vectorised samplers run from a seed that the GPU draws.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab.torch._host import on_host
from tablab.torch._random import gpu
from tablab.torch._random.factories import with_zero_gradient
from tablab.torch._random.generator import Generator, cpu_stream
from tablab.torch._random.mersenne import Mersenne
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor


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


def _with_numpy(
    name: str, draw: Callable[..., Any], generator: Generator | None, *parameters: Tensor
) -> Tensor:
    def sample(*arrays: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(draw(source, *arrays), arrays[0].dtype)

    if parameters[0].is_cuda:
        source = np.random.default_rng(int(gpu.bits((), generator)) % (1 << 64))
    else:
        source = cpu_stream(generator).numpy()
    values: Any = on_host(name, sample, *(parameter.detach() for parameter in parameters))
    result: Tensor = values.to(parameters[0].dtype)
    return result


def _one_by_one(
    draw: Callable[[Mersenne, float], float], generator: Generator | None, parameter: Tensor
) -> Tensor:
    stream = cpu_stream(generator)
    values = [draw(stream, value) for value in parameter.detach().reshape(-1).tolist()]
    return torch.tensor(values, dtype=parameter.dtype, device="cpu").reshape(parameter.shape)


def standard_gamma(shape: Tensor, generator: Generator | None = None) -> Tensor:
    """Gamma samples of unit rate, with no gradient."""
    if shape.is_cuda:
        sample = _with_numpy("gamma", np.random.Generator.standard_gamma, generator, shape)
    else:
        sample = _one_by_one(_one_gamma, generator, shape)
    return sample.clamp(min=torch.finfo(shape.dtype).tiny)


def _numpy_poisson(source: np.random.Generator, rate: NDArray[Any]) -> Any:
    return source.poisson(rate)


@op(method=False)
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    if not ((input >= 0) & input.isfinite()).all():
        raise RuntimeError("invalid Poisson rate, expected rate to be non-negative")
    if input.is_cuda:
        sample = _with_numpy("poisson", _numpy_poisson, generator, input)
    else:
        sample = _one_by_one(_one_poisson, generator, input)
    return with_zero_gradient(sample, "PoissonBackward0", input)


def _numpy_binomial(source: np.random.Generator, count: NDArray[Any], chance: NDArray[Any]) -> Any:
    return source.binomial(count.astype(np.int64), chance)


@op(method=False)
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The one sampler whose "cpu" numbers are not PyTorch's."""
    return _with_numpy("binomial", _numpy_binomial, generator, count, prob)
