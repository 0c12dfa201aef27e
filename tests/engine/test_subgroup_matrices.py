"""Products on emulated subgroup matrices, against PyTorch in float64."""

import pytest

import tablab.torch as ours
import torch
from support import matrices
from tablab._engine import contraction, product_forms, self_check, subgroup_matrices, tuning

pytestmark = pytest.mark.slow


def integers(*shape):
    return torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(sum(shape))).double()


def assert_exact(function, name, *factors):
    """Every sum is exact in float32, so there is one right way to round it."""
    given = [ours.tensor(x.numpy()).to(getattr(ours, name)).cuda() for x in factors]
    expected = function(torch, *factors).to(getattr(torch, name)).double()
    result = torch.from_numpy(function(ours, *given).cpu().double().numpy())
    torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)


def convolution(library, images, weight):
    return library.nn.functional.conv2d(images, weight, None, (2, 1), 1, (1, 2), groups=2)


PRODUCTS = {
    "linear": (
        lambda t, a, b: t.nn.functional.linear(a, b, b[:, 0]).relu(),
        (2, 70, 72),
        (136, 72),
    ),
    "across": (lambda t, a, b: a.mT @ b[..., 4:], (2, 37, 136), (2, 37, 80)),
    "odd and split": (lambda t, a, b: a[:, 1:].T @ b.T, (301, 11), (9, 301)),
    "convolution": (convolution, (3, 6, 9, 7), (10, 3, 3, 2)),
}


@pytest.fixture
def only_matrices(device, monkeypatch):
    """Takes the tile with this number, whatever it costs."""

    def use(number, packed_from=100):
        tiles = subgroup_matrices.tiles()[number:][:1]
        monkeypatch.setattr(subgroup_matrices, "tiles", lambda: tiles)
        monkeypatch.setattr(tuning, "current", lambda: tuning.Tuning(1, ()))
        monkeypatch.setattr(product_forms, "THIN_COST", 10**6)
        monkeypatch.setattr(contraction, "_MAX_CHUNK", 160)
        # Of most products below, one factor is then packed and the other is not.
        monkeypatch.setattr(subgroup_matrices, "_PACKED_FROM", packed_from)

    yield use
    ours.set_float32_matmul_precision("highest")
    ours.backends.cudnn.allow_tf32 = False


@pytest.mark.parametrize(
    ("component", "edge", "tile", "name", "product"),
    [
        ("f16", 16, 0, "float16", "linear"),
        ("f16", 16, 1, "bfloat16", "across"),
        ("f16", 16, 2, "bfloat16", "odd and split"),
        ("f16", 16, 2, "float16", "odd and split"),
        ("f16", 16, 2, "bfloat16", "convolution"),
        ("f16", 16, 2, "float32", "across"),
        ("f32", 8, 1, "bfloat16", "linear"),
        ("f32", 8, 1, "float16", "convolution"),
    ],
)
def test_each_way_of_loading(monkeypatch, only_matrices, component, edge, tile, name, product):
    function, *shapes = PRODUCTS[product]
    with matrices.offered(monkeypatch, component, edge) as used:
        only_matrices(tile, 10 if product in ("odd and split", "convolution") else 100)
        ours.backends.cuda.matmul.allow_tf32 = ours.backends.cudnn.allow_tf32 = True
        assert_exact(function, name, *[integers(*shape) for shape in shapes])
    assert used


def test_bfloat16_keeps_its_whole_range(monkeypatch, only_matrices):
    a, b = integers(12, 16), integers(16, 8)
    a[0] *= 2.0**100
    a[1] *= 2.0**-90
    b[:, 0] *= 2.0**-30
    # One row spans more than float16 can, and its small elements are all that counts.
    a[2] *= 2.0**-40
    a[2, 0], b[0] = 2.0**30, 0
    a[3, 1], a[4, 1], a[5] = torch.inf, torch.nan, 0
    b[1, 1], b[2:, 1] = 2.0**-60, 0
    with matrices.offered(monkeypatch, "f16", 16) as used:
        only_matrices(2, 9)
        assert_exact(lambda _, x, y: x @ y, "bfloat16", a, b)
        b[0, 1] = 1
        assert_exact(lambda _, x, y: x[3:] @ y, "bfloat16", a, b)
    assert used


def test_float32_is_rounded_only_when_asked(device, monkeypatch):
    x = ours.full((512, 256), 1 + 2.0**-12).cuda()
    identity = ours.eye(256).cuda()
    with matrices.offered(monkeypatch, "f16", 16, is_tried=True) as used:
        monkeypatch.setattr(
            subgroup_matrices, "SHAPES", {"f16": subgroup_matrices.SHAPES["f16"][2:]}
        )
        assert ((x @ identity)[0, 0].item(), used) == (1 + 2.0**-12, [])
        ours.set_float32_matmul_precision("high")
        try:
            assert (x @ identity)[0, 0].item() == 1
        finally:
            ours.set_float32_matmul_precision("highest")
        assert (x @ identity)[0, 0].item() == 1 + 2.0**-12
        assert self_check.findings()["subgroup matrix tile 64x64"] == ""


@pytest.mark.parametrize(
    "fault",
    [lambda text: text, lambda text: matrices.emulated(text.replace("col_major", "row_major"))],
    ids=["does not compile", "is wrong"],
)
def test_matrices_that_fail_their_trial_are_not_used(device, monkeypatch, fault):
    with matrices.offered(monkeypatch, "f16", 16, fault, is_tried=True) as used:
        monkeypatch.setattr(
            subgroup_matrices, "SHAPES", {"f16": subgroup_matrices.SHAPES["f16"][2:]}
        )
        assert_exact(lambda _, x, y: x @ y, "float16", integers(128, 64), integers(64, 128))
        assert "subgroup matrix tile 64x64" in self_check.turned_off()
    assert set(used) == {"self_check"}
