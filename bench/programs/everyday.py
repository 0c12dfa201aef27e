"""Programs of the kinds that users bring, in plain PyTorch. A seed gives both sides equal data."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import torch
from bench.programs.kit import Trial, digest
from bench.programs.operations import DEVICE, synchronize, tensor_digest
from bench.programs.training import peak_memory

nn, F = torch.nn, torch.nn.functional


def trial(kind: str, threads: int = 2, **size: Any) -> Trial:
    """`threads` is for native PyTorch's CPU."""
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    notes = peak_memory()
    made: Trial = globals()[kind](**size)
    return replace(made, notes=notes)


def _training(
    parameters: Iterable[Any],
    loss_of: Callable[[], Any],
    optimizer: Callable[[list[Any]], Any] = lambda weights: torch.optim.AdamW(weights, 1e-4),
    half: str | None = None,
) -> Trial:
    """The check is the first loss, and the size of the first and last parameters' gradients."""
    weights = list(parameters)
    stepper, dtype = optimizer(weights), getattr(torch, half) if half else None

    def step() -> float:
        with torch.autocast(DEVICE, dtype=dtype, enabled=half is not None):
            loss = loss_of()
        stepper.zero_grad()
        loss.backward()
        stepper.step()
        return float(loss.item())

    def result(loss: float) -> list[float]:
        return [loss, *(weights[end].grad.abs().square().sum().sqrt().item() for end in (0, -1))]

    return Trial(step, synchronize, result)


def _random(*shape: int, device: str = DEVICE) -> Any:
    return torch.randn(shape).to(device)


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Any) -> Any:
        q, k, v = self.project(x).view(*x.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.merge(mixed.transpose(1, 2).reshape(x.shape))
        return x + self.feed(x)


def gpt2(width: int, layers: int, vocabulary: int, context: int, half: str | None) -> Trial:
    blocks = [_Block(width, 12) for _ in range(layers)]
    head = nn.LayerNorm(width), nn.Linear(width, vocabulary, bias=False)
    model = nn.Sequential(nn.Embedding(vocabulary, width), *blocks, *head).to(DEVICE)
    x = torch.randint(vocabulary, (4, context)).to(DEVICE)
    return _training(
        model.parameters(), lambda: F.cross_entropy(model(x).flatten(0, 1), x.flatten()), half=half
    )


def loss_curve(steps: int, batch: int, context: int, half: str) -> Trial:
    """A small GPT learns a random chain of tokens. The check is the mean loss of each 20 steps."""
    vocabulary, width = 64, 128
    blocks = [_Block(width, 4) for _ in range(3)]
    head = nn.LayerNorm(width), nn.Linear(width, vocabulary)
    model = nn.Sequential(nn.Embedding(vocabulary, width), *blocks, *head).to(DEVICE)
    # A token follows from the last two, so the model must attend to get far.
    random, text = np.random.default_rng(0), [0, 1]
    following = random.integers(vocabulary, size=(4, vocabulary, 2)).tolist()
    for choice in random.integers(2, size=20_000).tolist():
        text.append(following[text[-2] % 4][text[-1]][choice])
    windows = torch.tensor(text).unfold(0, context + 1, 1)
    optimizer = torch.optim.AdamW(model.parameters(), 5e-4)
    scaler = torch.amp.GradScaler(DEVICE, enabled=half == "float16")

    def step() -> float:
        tokens = windows[torch.randint(len(windows), (batch,))].to(DEVICE)
        with torch.autocast(DEVICE, dtype=getattr(torch, half)):
            loss = F.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        torch.autograd.backward(scaler.scale(loss))
        scaler.step(optimizer)
        scaler.update()
        return float(loss.item())

    def curve(first: float) -> list[float]:
        losses = [first, *(step() for _ in range(steps - 1))]
        return [float(np.mean(losses[start : start + 20])) for start in range(0, steps, 20)]

    return Trial(step, synchronize, curve)


def half_matmul(n: int, half: str) -> Trial:
    a = _random(n, n).to(getattr(torch, half))
    return Trial(lambda: a @ a.T, synchronize, lambda product: tensor_digest(product.float()))


def attention(length: int, half: str) -> Trial:
    q, k, v = (_random(1, 16, length, 64).to(getattr(torch, half)) for _ in range(3))
    return Trial(
        lambda: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        synchronize,
        lambda result: tensor_digest(result.float()),
    )


def resnet50(batch: int, side: int, half: str | None) -> Trial:
    import torchvision

    model = torchvision.models.resnet50(num_classes=10).to(DEVICE)
    x, y = _random(batch, 3, side, side), torch.randint(10, (batch,)).to(DEVICE)
    return _training(
        model.parameters(),
        lambda: F.cross_entropy(model(x), y),
        lambda weights: torch.optim.SGD(weights, 1e-3, momentum=0.9),
        half,
    )


def encoder(batch: int, width: int, layers: int, lengths: Sequence[int]) -> Trial:
    """Each step takes the next of `range(*lengths)`. The first is checked, so has no dropout."""
    layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
    model = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False).to(DEVICE).eval()
    pool, shares = _random(batch, lengths[1], width), torch.rand(batch, 1).to(DEVICE)
    coming = itertools.cycle(range(*lengths))

    def loss() -> Any:
        length = next(coming)
        padding = torch.arange(length, device=DEVICE) >= 5 + shares * (length - 5)
        x = pool[:, :length].contiguous()
        error = F.mse_loss(model(x, src_key_padding_mask=padding), x)
        model.train()
        return error

    return _training(model.parameters(), loss)


def gru_cell_loop(steps: int) -> Trial:
    cell, inputs = nn.GRUCell(64, 128).to(DEVICE), _random(steps, 32, 64)

    def loss() -> Any:
        state = torch.zeros(32, 128, device=DEVICE)
        for x in inputs:
            state = cell(x, state)
        return state.square().mean()

    return _training(cell.parameters(), loss)


def pinn(points: int, device: str = DEVICE) -> Trial:
    """The residual of Burgers' equation, which needs second derivatives."""
    hidden = [part for size in (2, 64, 64) for part in (nn.Linear(size, 64), nn.Tanh())]
    model = nn.Sequential(*hidden, nn.Linear(64, 1)).to(device)
    where = torch.rand(points, 2).to(device).requires_grad_()

    def loss() -> Any:
        u = model(where)
        (slope,) = torch.autograd.grad(u.sum(), where, create_graph=True)
        (bend,) = torch.autograd.grad(slope[:, 0].sum(), where, create_graph=True)
        return (slope[:, 1] + u[:, 0] * slope[:, 0] - 0.01 * bend[:, 0]).square().mean()

    return _training(model.parameters(), loss)


def fourier_layer(batch: int, side: int) -> Trial:
    weight = nn.Parameter((torch.randn(32, 32, 8, 8, dtype=torch.cfloat) / 32).to(DEVICE))
    x = _random(batch, 32, side, side)

    def loss() -> Any:
        spectrum = torch.fft.rfft2(x)
        mixed = torch.zeros_like(spectrum)
        # Not the constant mode, where CUDA's inverse of a spectrum with no symmetry is undefined.
        mixed[..., :8, 1:9] = torch.einsum("bixy,ioxy->boxy", spectrum[..., :8, 1:9], weight)
        return torch.fft.irfft2(mixed, s=(side, side)).square().mean()

    return _training([weight], loss, torch.optim.Adam)


def gaussian_process(points: int) -> Trial:
    x, sharpness = _random(points, 4), torch.zeros((), device=DEVICE, requires_grad=True)
    y = x.sum(1, keepdim=True).sin()

    def loss() -> Any:
        covariance = (-torch.cdist(x, x).square() * sharpness.exp()).exp()
        factor = torch.linalg.cholesky(covariance + 0.1 * torch.eye(points, device=DEVICE))
        return (y * torch.cholesky_solve(y, factor)).sum() / 2 + factor.diagonal().log().sum()

    return _training([sharpness], loss, torch.optim.Adam)


def per_sample_gradients(batch: int) -> Trial:
    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10)).to(DEVICE)
    weights = {name: value.detach() for name, value in model.named_parameters()}
    x = _random(batch, 64)

    def loss(weights: dict[str, Any], sample: Any) -> Any:
        return torch.func.functional_call(model, weights, (sample,)).square().sum()

    each = torch.func.vmap(torch.func.grad(loss), (None, 0))
    return Trial(lambda: [each(weights, x)["0.weight"].norm().item()], synchronize)


def neural_ode(times: int) -> Trial:
    from torchdiffeq import odeint

    model = nn.Sequential(nn.Linear(2, 64), nn.Tanh(), nn.Linear(64, 2)).to(DEVICE)
    start, grid = _random(256, 2), torch.linspace(0, 1, times).to(DEVICE)
    return _training(
        model.parameters(),
        lambda: odeint(lambda t, y: model(y), start, grid, method="rk4").square().mean(),
    )


def tensor_dataset_epoch(samples: int) -> Trial:
    x = torch.randn(samples, 20)
    data = torch.utils.data.TensorDataset(x, x.sum(1, keepdim=True))
    loader = torch.utils.data.DataLoader(data, 64, shuffle=True)
    model = nn.Sequential(nn.Linear(20, 64), nn.ReLU(), nn.Linear(64, 1)).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters())

    def epoch() -> list[float]:
        losses = []
        for inputs, targets in loader:
            loss: Any = F.mse_loss(model(inputs.to(DEVICE)), targets.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return losses

    return Trial(epoch, synchronize)


def tiny_steps(steps: int) -> Trial:
    """A character model with its update written out, as courses begin."""
    shapes = (27, 10), (30, 200), (200, 27)
    weights: list[Any] = [(torch.randn(shape) * 0.1).requires_grad_() for shape in shapes]
    (table, hidden, last), text = weights, torch.randint(27, (5000, 4))

    def run() -> list[float]:
        for _ in range(steps):
            batch = text[torch.randint(5000, (32,))]
            logits = torch.tanh(table[batch[:, :3]].view(-1, 30) @ hidden) @ last
            loss: Any = F.cross_entropy(logits, batch[:, 3])
            for weight in weights:
                weight.grad = None
            loss.backward()
            for weight in weights:
                weight.data += -0.1 * weight.grad
        return [loss.item()]

    return Trial(run, result=digest)


def policy_rollout(steps: int) -> Trial:
    policy = nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 2))
    observed = np.ones(4, np.float32)

    def loss() -> Any:
        chosen = []
        for _ in range(steps):
            logits = policy(torch.from_numpy(observed))
            choice: Any = torch.distributions.Categorical(logits=logits)
            action = choice.sample()
            action.item()
            chosen.append(choice.log_prob(action))
        return -torch.stack(chosen).mean()

    return _training(policy.parameters(), loss, torch.optim.Adam)


def cnn(batch: int) -> Trial:
    first = nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)
    model = nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(2304, 10))
    x, y = torch.randn(batch, 3, 32, 32), torch.randint(10, (batch,))
    return _training(model.parameters(), lambda: F.cross_entropy(model(x), y))


def transformer(batch: int, width: int, layers: int) -> Trial:
    model = nn.Sequential(*[_Block(width, 4) for _ in range(layers)])
    x = torch.randn(batch, 64, width)
    return _training(model.parameters(), lambda: model(x).square().mean())
