"""Every tile that a real GPU may get, on every way of loading and storing, against PyTorch."""

import pytest

import tablab.torch
import torch
from tablab._engine import tape, tuning

TILES = list(dict.fromkeys(tuning.NVIDIA_TILES + tuning.SMALL_TILES))


def integers(library, where, *shape):
    """Whole numbers, so that the order of a sum cannot change it."""
    values = torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(sum(shape)))
    return library.tensor(values.numpy(), dtype=library.float32, device=where)


def aligned(library, where):
    a, b = integers(library, where, 2, 132, 40), integers(library, where, 2, 40, 136)
    return (a @ b + b[0, 0]).relu()


def odd_and_split(library, where):
    a, b = integers(library, where, 2001, 35), integers(library, where, 18, 2001)
    return a[:, 1:].T @ b.T


def convolution(library, where):
    images, weight = integers(library, where, 3, 6, 9, 7), integers(library, where, 10, 3, 3, 2)
    return library.nn.functional.conv2d(images, weight, None, (2, 1), 1, (1, 2), groups=2)


@pytest.fixture
def use_tile(device):
    def use(*tiles):
        tape.flush()
        tuning.override = tuning.Tuning(128, tiles) if tiles else None
        tape.forget_plans()

    yield use
    use()


@pytest.mark.slow
@pytest.mark.parametrize("program", [aligned, odd_and_split, convolution])
@pytest.mark.parametrize("tile", TILES, ids=lambda tile: "x".join(map(str, tile[:4])))
def test_a_tile(use_tile, tile, program):
    use_tile(tile)
    assert program(tablab.torch, "cuda").tolist() == program(torch, "cpu").tolist()


@pytest.mark.parametrize("shape", [(300_001,), (3, 100_003), (100_003, 3), (37, 64, 130)])
def test_reductions_laid_out_for_a_large_gpu(use_tile, shape):
    use_tile(*tuning.SMALL_TILES)

    def program(library, where):
        x = integers(library, where, *shape)
        return [each.tolist() for each in (x.sum(0), x.sum((0, -1)[: x.ndim]), x.argmax(-1))]

    assert program(tablab.torch, "cuda") == program(torch, "cpu")
