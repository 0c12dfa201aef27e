"""The main job, whole: training on real data, and large tensors in the browser."""

import gzip

import numpy as np
import pytest

import tablab.torch
import torch
from support.datasets import FASHION_MNIST
from tablab import gpu

MLP = """
def train(torch, device, images, labels, steps):
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    images, labels = torch.tensor(images).to(device), torch.tensor(labels).to(device)
    losses = []
    for start in range(0, steps * 128, 128):
        batch = slice(start, start + 128)
        loss = nn.functional.cross_entropy(model(images[batch] / 255), labels[batch].long())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return model, losses
"""


def train(*arguments):
    scope = {}
    exec(MLP, scope)
    return scope["train"](*arguments)


def fashion_mnist(part):
    def read(kind, header):
        return np.frombuffer(
            gzip.open(FASHION_MNIST / f"{part}-{kind}-ubyte.gz").read()[header:], "B"
        )

    return read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)


@pytest.mark.slow
def test_an_mlp_learns_fashion_mnist(device):
    before = gpu.stats()
    model, _ = train(tablab.torch, "cuda", *fashion_mnist("train"), 400)
    images, labels = fashion_mnist("t10k")
    guesses = model(tablab.torch.tensor(images, device="cuda") / 255).argmax(1).cpu().numpy()
    assert (guesses == labels).mean() >= 0.8
    assert gpu.stats().dispatches > before.dispatches + 400
    assert gpu.stats().fallbacks == before.fallbacks


def test_first_losses_in_the_browser_match_pytorch(kernel):
    images, labels = (each[:1024] for each in fashion_mnist("t10k"))
    np.savez(kernel.server.folder / "clothes.npz", images, labels)
    kernel.run(MLP)
    losses = kernel.value("""
        import numpy, torch
        train(torch, "cuda", *numpy.load("clothes.npz").values(), 8)[1]
    """)
    np.testing.assert_allclose(losses, train(torch, "cpu", images, labels, 8)[1], rtol=1e-4)


@pytest.mark.slow
def test_512_mebibytes_survive_a_round_trip_in_the_browser(kernel):
    source = """
        import numpy, torch
        def round_trip():
            values = numpy.arange(2**27, dtype=numpy.int32)
            back = torch.from_numpy(values).cuda().cpu().numpy()
            return back.nbytes, back is not values and bool((back == values).all())
        round_trip()
    """
    assert kernel.value(source, 280) == (512 << 20, True)
