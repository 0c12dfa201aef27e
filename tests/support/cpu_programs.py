"""Programs that reach the edges of the SIMD kernels. Each takes the library, and gives tensors."""

import itertools
import math

SPECIAL = [0.0, -0.0, 1.0, -2.5, 0.5, 1e-40, 3e38, math.inf, -math.inf, math.nan]


def layouts_of(x):
    """The same matrix: dense, transposed in memory, with gaps, and at an odd offset."""
    padded = x.new_zeros(x.numel() + 1)
    padded[1:] = x.flatten()
    return x, x.t().contiguous().t(), x.repeat_interleave(3, 1)[:, ::3], padded[1:].view(x.shape)


def special_values(torch):
    F = torch.nn.functional
    a, b = torch.cartesian_prod(*[torch.tensor(SPECIAL)] * 2).unbind(1)
    binary = "add sub mul div maximum minimum eq ne lt le gt ge".split()  # noqa: SIM905
    unary = "neg abs relu sqrt rsqrt exp log tanh sigmoid erf floor round isinf".split()  # noqa: SIM905
    found = [getattr(a, name)(b) for name in binary] + [getattr(a, name)() for name in unary]
    found += [a.clamp(-1, 2), a.clamp(min=math.nan), F.hardtanh(a), F.leaky_relu(a), a**3]
    found += [torch.where(a > 0, b, 7), a.masked_fill(b < 1, -math.inf), a * (b > 0), a + 10**18]
    found += [F.gelu(a[a.abs() < 1e38]), F.gelu(a[a != a])]
    for function in (torch.relu, torch.tanh, torch.sigmoid, torch.exp, F.hardtanh, F.leaky_relu):
        x = a[a == a].requires_grad_()
        found += torch.autograd.grad(function(x), x, b[a == a].clamp(-9, 9))
    rows = torch.stack([a, b, torch.ones_like(a)], 1)
    found += [rows.softmax(1), rows.log_softmax(1), rows.sum(1), rows.amax(1), rows.t().amin(0)]
    return [
        *found,
        rows.t().contiguous().amax(0),
        *F.max_pool1d(rows[None], 2, 1, 1, 1, False, True),
    ]


def strides_and_lengths(torch):
    found = []
    for length in (1, 3, 4, 7, 16, 21):
        x, y = torch.rand(2, 3, length) * 4 - 2
        for a, b in zip(layouts_of(x), layouts_of(y)[::-1], strict=True):
            found += [a * b, a - b[0], a / b[:, :1], a.lerp(b, 0.7), a > b, a.flip(1)]
            found += [a.sum(), a.sum(0), a.mean(1), a.amax(0), a.amin(1), a.softmax(1)]
            found += [
                torch.nn.functional.layer_norm(a, (length,)),
                a.t() @ b,
                a.double() @ b.t().double(),
            ]
        for a in layouts_of(x.clone()):
            found.append(a.addcmul_(y, y[1], value=2).clone())
    block = torch.randn(2, 3, 4, 5, 6).permute(4, 1, 3, 0, 2)
    found += [block.sum(dims) for dims in itertools.combinations(range(5), 2)]
    pixels = torch.arange(0, 255, 3, dtype=torch.uint8).view(5, 17)
    return [*found, block + block[:, :1, :, :1], block @ block[0, 0, 0].t(), pixels.t() / 255]


def long_sums(torch):
    x = torch.rand(300_001, 3) + 1000
    return x.mean(), x.mean(0), x.t().contiguous().mean(1)


def indices(torch):
    found = []
    rows, columns = torch.tensor([[2, -1], [0, 2]]), torch.tensor([4, -5], dtype=torch.int32)
    for dtype in (torch.float32, torch.int64, torch.bool, torch.float16, torch.complex128):
        for x in layouts_of((torch.rand(3, 5) * 9 - 1).relu().to(dtype)):
            found += [x[rows], x[:, columns], x[rows, columns], x.gather(1, rows.abs())]
            x = x.clone()
            x[rows[0, :1]] = x[0].clone()
            x[:, columns] = x[:, 1:3].clone()
            found.append(x.index_add(0, rows.abs().flatten(), x[[0, 1, 1, 2]]))
    x = torch.zeros(3, 5)
    for bad in (3, -4, 2**32 + 1, -(2**32)):
        index = torch.tensor([0, bad])
        for use in (x.__getitem__, lambda at: x.index_put_((at,), torch.ones(5))):
            try:
                use(index)
            except IndexError:
                found.append(bad)
    return found


def class_losses(torch):
    found = []
    for classes, ignored in itertools.product((1, 6, 19), (-100, 0)):
        x = (torch.randn(classes, 7) * 30).t().requires_grad_()
        targets = torch.randint(classes, (14,))[::2]
        targets[3] = ignored
        for function in (torch.nn.functional.cross_entropy, torch.nn.functional.nll_loss):
            loss = function(x, targets, ignore_index=ignored)
            found += [loss, *torch.autograd.grad(loss * 3, x)]
            found.append(function(x, targets.abs().byte(), ignore_index=abs(ignored)))
    return found


def draws(torch):
    found = []
    for count in (1, 5, 16, 37, 623, 624, 1300):
        found += [torch.rand(count), torch.randn(count), torch.randint(-7, 90, (count,))]
        found += [torch.rand(count, dtype=torch.float64), torch.randperm(count)]
        found += [torch.randint(2**31 - 9, 2**31, (count,)), torch.multinomial(found[-5], 1)]
    state = torch.get_rng_state()
    found.append(torch.randn(40))
    torch.set_rng_state(state)
    return [*found, torch.randn(40)]


def optimizers(torch):
    found = []
    for kind, options in [
        ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        ("SGD", {"momentum": 0.5, "dampening": 0.2, "maximize": True}),
        ("Adam", {"weight_decay": 0.1, "amsgrad": True}),
        ("AdamW", {}),
        ("RMSprop", {"centered": True}),
    ]:
        weights = [each.clone().requires_grad_() for each in layouts_of(torch.randn(3, 7))[:2]]
        weights.append(torch.randn((), requires_grad=True))
        optimizer = getattr(torch.optim, kind)(weights, 0.1, **options)
        for _ in range(3):
            optimizer.zero_grad()
            sum(each.tanh().square().sum() for each in weights).backward()
            optimizer.step()
            optimizer.param_groups[0]["lr"] /= 2
        found += weights
    return found


def shapes_without_values(torch):
    """None of this would fit in a browser's memory."""
    F = torch.nn.functional
    x = torch.empty(100_000, 10_000, 6, device="meta", requires_grad=True)
    ids = torch.zeros(3, dtype=torch.long, device="meta")
    found = [x * 2, x.sum(0), x @ x[0].t(), x[ids], torch.cat([x, x]), torch.stack([x, x])]
    found += [x.softmax(-1), F.layer_norm(x, (6,)), F.cross_entropy(x[0, :3], ids)]
    found += torch.autograd.grad(x.tanh().sum(), x)
    return [(*each.shape, each.is_meta) for each in found]


PROGRAMS = [special_values, strides_and_lengths, long_sums, indices, class_losses, draws]
PROGRAMS += optimizers, shapes_without_values
