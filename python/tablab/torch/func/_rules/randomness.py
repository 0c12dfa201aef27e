"""Random numbers under vmap: one draw for all samples, or one for each."""

from __future__ import annotations

from typing import Any, NoReturn

from tablab._engine.layout import Shape
from tablab.torch._batched import Level, top_level
from tablab.torch._interception import Op
from tablab.torch._ops import gpu_random
from tablab.torch._random import factories, generator
from tablab.torch._tensor import Tensor
from tablab.torch.func._batching import Drawn, broadcasting, decided, random_rule

_FILLS = ("uniform_", "normal_", "random_", "bernoulli_", "exponential_", "cauchy_")


@random_rule(generator.cpu_stream)
def _no_rule(level: Level, *arguments: Any) -> NoReturn:
    raise Drawn(level)


@random_rule(gpu_random.uniform, gpu_random.normal, gpu_random.bits)
def _draw(level: Level, function: Op, shape: Shape, *rest: Any, **options: Any) -> Any:
    with decided(level):
        if level.randomness == "same":
            return function(shape, *rest, **options)
        return level.wrap(function((level.size, *shape), *rest, **options))


@random_rule(factories._blank, factories._blank_like)
def _blank(level: Level, function: Op, *arguments: Any) -> tuple[Tensor, bool]:
    """What a factory fills has room for each sample's numbers."""
    with decided(level):
        blank, requires_grad = function(*arguments)
    if level.randomness == "different":
        blank = level.hide(level.rows(blank).contiguous())
    return blank, requires_grad


@random_rule(*_FILLS, "log_normal_", "geometric_", factories._uniform, factories._normal)
def _fill(level: Level, function: Op, target: Tensor, *settings: Any, **options: Any) -> Any:
    if top_level([target, settings, *options.values()]) not in (None, level):
        if level.randomness == "different" or top_level([settings, *options.values()]):
            raise Drawn(level)
        with decided(level):
            return function(target, *settings, **options)
    is_same = level.randomness == "same"
    if top_level([settings, *options.values()]) and (is_same or options.keys() - {"generator"}):
        raise Drawn(level)
    with decided(level):
        if not is_same:
            rows = level.written(target)
            filled = function(rows, *broadcasting(level, (target, *settings))[1:], **options)
            return target if filled is rows else level.wrap(filled)
        if not level.has(target):
            return function(target, *settings, **options)
        one = level.rows(target).new_empty(target.shape)
        return target.copy_(function(one, *settings, **options))


@random_rule("_standard_gamma", "poisson")
def _each(level: Level, function: Op, input: Tensor, *rest: Any, **options: Any) -> Tensor:
    if level.randomness == "same":
        raise Drawn(level)
    with decided(level):
        return level.hide(function(level.rows(input), *rest, **options))


@random_rule("multinomial")
def _multinomial(level: Level, function: Op, input: Tensor, *rest: Any, **options: Any) -> Tensor:
    if level.randomness == "same" or input.ndim not in (1, 2):
        raise Drawn(level)
    with decided(level):
        picks = function(level.rows(input).flatten(0, -2), *rest, **options)
    return level.hide(picks.view(level.size, *input.shape[:-1], picks.shape[-1]))
