"""complex64 on the GPU, against NumPy in double precision and against PyTorch."""

import numpy as np
import pytest

import tablab.numpy as xp
import tablab.torch
import torch
from tablab import gpu

RANDOM = np.random.default_rng(0)
PARTS = [0, -0.0, 1, -1, 0.5, 2, -2, 30, np.inf, -np.inf, np.nan]
EDGES = np.array([complex(x, y) for x in PARTS for y in PARTS], np.complex64)
TURNS = np.exp(1j * RANDOM.uniform(-4, 4, 6000))
SIZES = np.concatenate([10 ** RANDOM.uniform(-18, 18, 3000), RANDOM.uniform(0, 4, 3000)])
NUMBERS = (SIZES * TURNS).astype(np.complex64)
FUNCTIONS = """sqrt exp expm1 log log2 log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh
    atanh abs angle sign reciprocal square conj isnan isinf isfinite"""


@pytest.fixture(autouse=True)
def _without_fallbacks(device):
    before = gpu.stats().fallbacks
    with np.errstate(all="ignore"):
        yield
    assert gpu.stats().fallbacks == before


def assert_near(found, expected, operands, rtol=2e-6):
    usable = np.abs(expected) < 1e38
    wrong = usable & ~(np.abs(found - expected) <= rtol * np.abs(expected) + 1e-37)
    assert not wrong.any(), (operands[wrong][:4], found[wrong][:4], expected[wrong][:4])


@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_a_function_is_within_a_few_roundings(name):
    found = getattr(xp, name)(xp.asarray(np.concatenate([NUMBERS, EDGES]))).get()
    found, at_edges = np.split(found.astype(np.complex64), [len(NUMBERS)])
    wide = NUMBERS.astype(np.complex128)
    expected = getattr(np, name)(wide)
    if name == "log1p":
        expected = np.where(np.abs(wide) < 1e-6, wide - wide * wide / 2, expected)
    assert_near(found, expected, NUMBERS)
    if name not in ("expm1", "sign", "reciprocal", "square"):
        expected = getattr(np, name)(EDGES)
        is_finite = np.isfinite(EDGES)
        for part in (np.real, np.imag):
            # Beside an infinity or NaN, C leaves some signs open.
            ours, theirs = (
                np.where(is_finite, part(x), abs(part(x))) for x in (at_edges, expected)
            )
            wrong = ~np.isclose(ours, theirs, rtol=2e-6, atol=0, equal_nan=True)
            assert not wrong.any(), (EDGES[wrong], at_edges[wrong], expected[wrong])


def test_quotients_and_powers():
    a, b = NUMBERS, NUMBERS[::-1] * np.float32(1e10)
    assert_near((xp.asarray(a) / xp.asarray(b)).get(), a.astype(complex) / b, a)
    a = NUMBERS[3000:]
    for exponent in (3, -2, 0, 1.5, 1 - 2j):
        assert_near((xp.asarray(a) ** exponent).get(), a.astype(complex) ** exponent, a, 5e-6)


PROGRAMS = [
    "(z * (2 - 1j) + x) / (z.conj() - 0.5j) - 3",
    "torch.where(x > 0, 1j, z).add(z, alpha=2j).lerp(z, 0.75)",
    "z.abs() * z.angle() + z.sgn().imag + torch.polar(x.abs(), x).real",
    "z.acosh() + (-z).acosh() * 2j + (x - 9).cfloat().acosh()",
    "x ** z + (-2) ** z",
    "z.sum(0) + z.mean() + z.prod(0) + z.cumsum(1) + z.cumprod(0)",
    "z @ z.mH @ torch.stack([z, z * 2]) + z[:1] @ z.T @ z",
    "z[:2] @ z.repeat(9, 1).T",
    "z[[2, 0, 2]].index_add(0, torch.tensor([1, 1, 0], device=x.device), z)",
    "torch.nn.functional.conv1d(z[None], z[None, :, :2], z[0, :1])",
    "y = z * 1; y.real.mul_(x); y.imag[1] = 5; y",
    "y = z * 1; y.imag = x; pairs = torch.view_as_real(y); y.mul_(1j); pairs",
    "y = x.view(3, 2, 2) * 1; torch.view_as_complex(y)[1:].mul_(z[1:, :2]); y",
]


def run(library, where, program):
    x = library.tensor(NUMBERS[-12:].real.reshape(3, 4), device=where, requires_grad=True)
    z = library.tensor(NUMBERS[-24:-12].reshape(3, 4), device=where, requires_grad=True)
    scope = {"torch": library, "x": x, "z": z}
    statements, _, last = program.rpartition("; ")
    exec(statements, scope)
    result = eval(last, scope)
    ((result + 1).abs().sum() + x.sum() + z.real.sum()).backward()
    return [each.detach().cpu().numpy() for each in (result, x.grad, z.grad)]


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("where", ["cpu", "cuda"])
def test_values_and_gradients_are_pytorchs(program, where):
    pairs = zip(run(tablab.torch, where, program), run(torch, "cpu", program), strict=True)
    for ours, theirs in pairs:
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())


def test_a_chain_with_numbers_is_one_kernel():
    z = tablab.torch.tensor(NUMBERS, device="cuda")
    before = gpu.stats().dispatches
    ((z * 2j + 1).exp() / z).abs().cpu()
    assert gpu.stats().dispatches == before + 1


def test_torch_and_numpy_share_memory():
    z = xp.zeros(3, np.complex64)
    tablab.torch.as_tensor(z).imag.fill_(2)
    xp.add.at(z, [0, 0], 1 - 1j)
    assert z.tolist() == [2, 2j, 2j]


@pytest.mark.parametrize("name", ["relu", "sign"])
def test_ops_that_need_an_order_refuse_complex_numbers(name):
    for library in (torch, tablab.torch):
        with pytest.raises(RuntimeError):
            getattr(library, name)(library.tensor([1j]))
