"""Layers on operands with random sizes, offsets, strides and needs, twice.

The second run has the same layouts at other offsets, so it replays what the first one captured.
"""

import random


class Operands:
    def __init__(self, torch, device, seed, shift):
        self.torch, self.device, self.shift = torch, device, shift
        self.choices = random.Random(seed)
        self.pick = lambda *options: self.choices.choice(options)
        self.leaves = []

    def __call__(self, *shape, needs=None):
        """A view into a larger leaf, perhaps with two dimensions swapped in memory."""
        first, second = (self.choices.randrange(len(shape)) for _ in range(2))
        stored = list(shape)
        if swapped := self.pick(False, False, True):
            stored[first], stored[second] = stored[second], stored[first]
        dim, start = self.choices.randrange(len(shape)), self.pick(0, 0, 1, 4)
        length = stored[dim]
        stored[dim] += start and start + 4
        leaf = self.torch.randn(stored).to(self.device)
        if self.pick(True, True, False) if needs is None else needs:
            self.leaves.append(leaf.requires_grad_())
        view = leaf.narrow(dim, start and start + self.shift, length) if start else leaf
        return view.transpose(first, second) if swapped else view

    def maybe(self, *shape):
        return self(*shape) if self.pick(True, True, False) else None


def linear(make, F):
    inputs, outputs = make.pick(1, 4, 7, 40), make.pick(1, 3, 8, 36)
    lead = make.pick((), (1,), (5,), (1, 1), (2, 3))
    return F.linear(make(*lead, inputs), make(outputs, inputs), make.maybe(outputs))


def convolution(make, F):
    groups, rank = make.pick(1, 1, 2), make.pick(1, 2)
    channels, filters, kernel = make.pick(1, 3), make.pick(1, 4), [make.pick(1, 2, 3)] * rank
    images = make(make.pick(1, 2), groups * channels, *[make.pick(6, 8)] * rank)
    weight, bias = make(groups * filters, channels, *kernel), make.maybe(groups * filters)
    settings = make.pick(1, 2), make.pick(0, 1), make.pick(1, 2), groups
    return (F.conv1d, F.conv2d)[rank - 1](images, weight, bias, *settings)


def pooling(make, F):
    return F.max_pool2d(make(2, 2, make.pick(4, 7), 8), make.pick(2, 3), make.pick(1, 2))


def layer_norm(make, F):
    shape = make.pick((8,), (5,), (2, 4))
    lead = make.pick((), (1,), (3, 2))
    return F.layer_norm(make(*lead, *shape), shape, make.maybe(*shape), make.maybe(*shape))


def batch_norm(make, F):
    channels = make.pick(1, 3, 4)
    x = make(make.pick(4, 5), channels, *make.pick((), (3,), (2, 4)))
    mean, variance = make(channels, needs=False), make(channels, needs=False).abs_()
    # PyTorch's CPU kernel misreads a gain or a shift that has gaps.
    gain, shift = (each if each is None else each + 0 for each in map(make.maybe, [channels] * 2))
    result = F.batch_norm(x, mean, variance, gain, shift, True, make.shift / 8 + 0.1)
    return result + (mean + variance).sum()


def attention(make, F):
    lead, depth = make.pick((2,), (1, 2), (2, 3)), make.pick(4, 6, 8)
    queries, keys = make.pick(1, 2, 5), make.pick(1, 4, 7)
    needs = make.pick(None, False)
    given = [make(*lead, count, depth, needs=needs) for count in (queries, keys, keys)]
    mask = make(make.pick(1, queries), keys, needs=False) if make.pick(0, 0, 1) else None
    is_causal = mask is None and make.pick(False, True)
    return F.scaled_dot_product_attention(*given, mask, is_causal=is_causal)


def joining(make, F):
    dim, shape = make.pick(0, 1, 2), [make.pick(1, 2), make.pick(1, 3), make.pick(4, 5)]
    sizes = make.pick((4, 1), (8, 4), (1, 2), (2, 0), (1, 3, 2))
    return make.torch.cat([make(*shape[:dim], size, *shape[dim + 1 :]) for size in sizes], dim)


def classifying(make, F):
    ids = make.torch.randint(5, (8, 2)).to(make.device)[make.shift : make.shift + 4]
    scores = F.embedding(ids[:, 0], make(5, make.pick(5, 8))) + make(4, 1)
    return F.cross_entropy(scores, ids[:, 1], ignore_index=make.pick(-100, 0)).nan_to_num()


LAYERS = linear, convolution, pooling, layer_norm, batch_norm, attention, joining, classifying
ENDINGS = (
    lambda y: y,
    lambda y: y.relu() * 2,
    lambda y: y.tanh() + y,
    lambda y: y.flatten()[1:].sin(),
    lambda y: (y > 0) + y.clone().mul_(3),
)


def run(torch, device, seed):
    def once(shift):
        make = Operands(torch, device, seed, shift)
        result = make.pick(*ENDINGS)(LAYERS[seed % len(LAYERS)](make, torch.nn.functional))
        if result.requires_grad:
            (result * torch.randn(result.shape).to(device)).sum().backward()
        return result.detach(), [leaf.grad for leaf in make.leaves]

    return [once(0), once(4)]
