"""The shader library over the whole range of each type, against NumPy and SciPy in 64 bits."""

import numpy as np
import pytest
import scipy.special

import tablab.torch as torch
from tablab import gpu

RANDOM = np.random.default_rng(0)
SIGNS = RANDOM.choice([-1, 1], 20_000)
EDGES = [0, -0.0, 1, -1, 0.5, 2, np.inf, -np.inf, np.nan, 88.7, -87, 3e38]
FLOATS = np.float32([*EDGES, *SIGNS * 10 ** RANDOM.uniform(-20, 20, 20_000)])
FLOATS = np.concatenate([FLOATS, np.float32(RANDOM.uniform(-12, 12, 20_000))])
INTEGERS = (RANDOM.integers(1, 2**63, 20_000) >> RANDOM.integers(0, 62, 20_000) | 1) * SIGNS

UNARY = "sqrt exp expm1 log log2 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
REFERENCES = {name: getattr(np, name) for name in UNARY.split()}
REFERENCES.update(erf=scipy.special.erf, sigmoid=scipy.special.expit)


def on_gpu(name, *operands):
    before = gpu.stats().fallbacks
    result = getattr(torch, name)(*[torch.tensor(each, device="cuda") for each in operands])
    assert gpu.stats().fallbacks == before
    return result.cpu().numpy()


def assert_float32_of(found, function, *operands, rtol=1e-6):
    with np.errstate(all="ignore"):
        expected = function(*[each.astype(np.float64) for each in operands]).astype(np.float32)
    # GPUs may flush subnormal results to zero.
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=2e-38)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_function_is_within_a_few_roundings(device, name):
    assert_float32_of(on_gpu(name, FLOATS), REFERENCES[name], FLOATS)


@pytest.mark.parametrize("name", ["divide", "atan2", "hypot", "fmod", "remainder", "pow"])
def test_a_function_of_two_floats(device, name):
    edges = [each.ravel() for each in np.meshgrid(EDGES[:-1], EDGES[:-1])]
    operands = [np.float32([*edge, *RANDOM.permutation(FLOATS[12:])]) for edge in edges]
    found = on_gpu(name, *operands)
    # A power's error grows with the logarithm of its result.
    assert_float32_of(found, getattr(np, name), *operands, rtol=2e-5 if name == "pow" else 1e-6)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.int64])
def test_integer_arithmetic_is_exact(device, dtype):
    a, b = INTEGERS.astype(dtype), INTEGERS[::-1].astype(dtype)
    for name in ("add", "subtract", "multiply", "floor_divide", "remainder", "maximum", "less"):
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(on_gpu(name, a, b), getattr(np, name)(a, b), name)


def test_conversions_round_to_nearest_even(device):
    import torch as real

    for values, name in ((FLOATS, "half"), (FLOATS, "bfloat16"), (INTEGERS, "float")):
        found = getattr(torch.tensor(values, device="cuda"), name)().float().cpu()
        np.testing.assert_array_equal(found.numpy(), getattr(real.tensor(values), name)().float())


def test_random_numbers_have_their_distributions(device):
    import scipy.stats

    torch.manual_seed(1)
    first, second = (torch.rand(50_000, device="cuda").cpu().numpy() for _ in range(2))
    assert scipy.stats.kstest(first, "uniform").pvalue > 0.001
    assert (
        scipy.stats.kstest(torch.randn(50_000, device="cuda").cpu().numpy(), "norm").pvalue > 0.001
    )
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02
    torch.manual_seed(1)
    np.testing.assert_array_equal(torch.rand(50_000, device="cuda").cpu().numpy(), first)
