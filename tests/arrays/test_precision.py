"""Where float32 would change an answer, `tablab.numpy` gives NumPy's."""

import numpy as np
import pytest

import tablab.numpy as xp
import tablab.torch as torch
from tablab import gpu
from tablab.numpy._timestamps import Timestamps

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("ignore::tablab.numpy.FallbackWarning"),
]

# `t` holds timestamps, `ns` the same in nanoseconds, and `n` integers that just fit in float32.
EXACT = """
    t.mean(); t.std(); t.var(ddof=1); ns.mean(); ns.std(); n.std(); t.astype("i4").mean()
    (-t).mean(); xp.median(t); xp.percentile(t, [5, 50]); xp.average(t, weights=t % 3)
    xp.nanmean(t); xp.nanstd(t); xp.cov(t, t[::-1]); xp.corrcoef(t, t % 7); xp.gradient(t)
    xp.interp(t[3:9], t[::9], t[::9] % 5); t - t.mean(); t - 1700000000.5; 1.7e9 - t
    xp.arange(9) + 1.7e9; t % 60.0; t // 7.0; xp.sin(t); t > 1700000049.5; 1700000049.5 >= t
    t == 1700000049.0; t != 1700000049.5; xp.less(1.7e9, t); t.astype("i4") < 3e9
    ns <= 1.70000005e18; t < np.inf; t == np.nan; t % 5 >= 2.00000001; t == f; t > f; f >= t
    t[:, None] < xp.asarray([np.nan, np.inf, 0.5], "f4"); xp.array_equal(t, f)
    xp.searchsorted(t, 1700000049.5); xp.searchsorted(t, f); xp.searchsorted(t - t[0], 2.00000001)
    xp.searchsorted(f, t); xp.isin(t, [1700000003.0]); xp.digitize(t, [1700000009.5, 1700000030.5])
    xp.histogram(t, 4); xp.isclose(t, 1700000003.0, rtol=0); xp.clip(t, 1700000009.5, 1700000020.5)
    xp.where(t % 2 == 0, t, np.nan); xp.concatenate([t, f]); xp.maximum(t, 0.5)
    xp.bincount(t % 2, t); xp.asarray([1700000000.5, 1700000010.5]); xp.array([[0.5, 1700000001]])
    xp.asarray([1, 1 + 1e-9]); xp.asarray([37.774901, 37.774902])
    xp.asarray([*range(9), 1e6 + 0.01, 1e6 + 0.02]); xp.array(1e39); xp.full(2, 1700000000.5)
    xp.subtract(1700000010.5, 1700000000.5); xp.asarray(1e-60); xp.linspace(1.7e9, 1700000010, 3)
    xp.arange(1700000000.5, 1700000003); xp.r_[1700000000.5, 1]; xp.mgrid[1700000000.5:1700000003]
    xp.where(t % 2 == 0, 1700000000.5, 1700000010.5); t / 1000; t + 0.5; 0.25 - t; ns * 1e-9
    xp.diff(t / 60); t + xp.ones(100, "f4"); t * (t % 3 > 0) / 1e3; xp.fabs(t); t / (t % 9 + 1)
    xp.linspace(0, 2, 5) + 1700000000.5; 1700000001 - xp.ones(2); 1700000010.25 % xp.full(2, 3.0)
    xp.arange(9) / 4 + 1.7e9 - 1.7e9; 1.7e9 - xp.ones(2); xp.subtract(xp.ones(2), 1_700_000_000)
    xp.asarray([0.5, np.inf, np.nan]) + 1e9; xp.asarray([512.0, 1024.0]) + 1.7e18; xp.zeros(2) + 2e9
    3e10 % xp.full(2, 7.0); -xp.ones(2) % 1e9; xp.array([t[0] % 7, 0.1], "f8")
    xp.logspace(-50, 0, 3); xp.geomspace(1, 1e50, 3); xp.tri(2, 2, 0, np.float64); xp.array([2**63])
    xp.sqrt(t * t + t % 2 * 512) % 1 == 0; t**0.5; xp.cbrt(t); xp.log2(t - t[0] + 2**25 - 50)
    xp.floor(xp.log10(t - t[0] + 10**9 - 50))
"""
SINGLE = """
    xp.asarray([0.1, 0.2, 0.1 + 0.2, 0.3]); xp.asarray([6.02214076e23, 3e10, np.inf, np.nan, 0.0])
    xp.asarray(np.random.default_rng(0).random(50_000).tolist()); xp.linspace(0, 1, 3_000_000)
    xp.logspace(0, 9.5); xp.full(2, 1e10); xp.arange(1_000_000).std(); xp.arange(9) % 2.5
    (t - t[0]).mean(); xp.sin(xp.arange(9)); xp.where(t > 1700000049.5, t % 3, 0.5)
    (t - t[0]) / 2; t * 2654435761 % 2**32 / 2**32; f - 1.7e9; t * 0 / 2; xp.ones(2) * 299792458.0
    xp.sqrt(xp.arange(99)); xp.arange(9) ** 0.5; xp.log2(xp.arange(1, 9)); xp.log(t)
"""


def forget_timestamps():
    Timestamps.are_in_use = False
    for forget in Timestamps.forgetters:
        forget()


@pytest.fixture(autouse=True)
def _leave_no_timestamps():
    yield
    forget_timestamps()


def cases(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(";")]


def run(code, module):
    t = module.arange(1_700_000_000, 1_700_000_100)
    names = {"t": t, "ns": t * 10**9, "n": t - 1_684_000_000, "f": t.astype("f4")}
    return eval(code, {"xp": module, "np": np, **names})


@pytest.mark.parametrize("code", cases(EXACT))
def test_the_answer_is_numpys(code):
    found, expected = run(code, xp), run(code, np)
    pairs = zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]
    for ours, theirs in pairs:
        np.testing.assert_array_equal(xp.asnumpy(ours), theirs, strict=True)


@pytest.mark.parametrize("code", cases(SINGLE))
def test_ordinary_numbers_stay_single_and_on_the_gpu(code):
    before = gpu.stats().fallbacks
    found = run(code, xp)
    assert (found.dtype, gpu.stats().fallbacks) == (np.float32, before)
    np.testing.assert_allclose(found.get(), run(code, np), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "code",
    [
        "xp.asarray([0, 1_234_567_890_123, 1_234_567_890_456])",
        "xp.asarray(np.arange(999, dtype='i4') + 20_000_000)",
        "60 * xp.arange(9) - 1_500_000_000",
        "xp.full(3, 1_500_000_001)",
        "xp.asarray(np.arange(9) + 1.5e9).astype(int)",
        "xp.asarray(np.arange(9, dtype='u4') + 1_500_000_000).astype(int)",
        "xp.where(xp.arange(4) > 1, 1_500_000_001, 1_500_000_002)",
        "(t := xp.zeros(2, int), t.fill(1_500_000_001))[0]",
    ],
)
def test_arithmetic_waits_to_look_at_integers_only_once_there_are_timestamps(code):
    forget_timestamps()
    hashes, before = xp.asarray([5, 2**31, 2**40]), gpu.stats().readbacks
    assert (hashes / 7).dtype == (xp.arange(9) / 7).dtype == np.float32
    assert gpu.stats().readbacks == before
    np.testing.assert_array_equal((run_alone(code, xp) / 7).get(), run_alone(code, np) / 7)


def run_alone(code, module):
    return eval(code, {"xp": module, "np": np})


@pytest.mark.parametrize("way", ["from the GPU", "from the CPU", "written later", "lent"])
def test_timestamps_that_torch_made_keep_their_digits(way):
    forget_timestamps()
    times = torch.arange(9, device="cpu" if way == "from the CPU" else "cuda")
    if way == "written later":
        array = xp.asarray(times)
    elif way == "lent":
        array = xp.arange(9)
        times = torch.as_tensor(array)
    times += 1_700_000_000
    array = xp.asarray(times) if way.startswith("from") else array
    np.testing.assert_array_equal((array / 60).get(), (np.arange(9) + 1_700_000_000) / 60)


@pytest.mark.parametrize("offset", [1.7e9, 1_700_000_000, 1700000000.5])
def test_an_offset_in_place_cannot_merge_floats(offset):
    x = xp.asarray([0.25, 0.5])
    with pytest.raises(ValueError, match="would be one number"):
        x += offset
    with pytest.raises(ValueError, match="would be one number"):
        xp.subtract(offset, x, out=x)
    assert x.tolist() == [0.25, 0.5]


def test_a_mask_in_place_swamps_floats_on_the_gpu():
    ours, theirs = xp.asarray([0.25, 0.5, 1]), np.float32([0.25, 0.5, 1])
    before = gpu.stats()
    for scores in (ours, theirs):
        scores[:2] -= 1e9
    assert (gpu.stats().fallbacks, gpu.stats().readbacks) == (before.fallbacks, before.readbacks)
    np.testing.assert_array_equal(ours.get(), theirs, strict=True)


def test_floats_that_an_array_would_merge_are_refused():
    log = xp.zeros(3)
    with pytest.raises(ValueError, match=r"1600000000\.25 and 1600000003\.0 would be one number"):
        log[:2] = [1600000003, 1600000000.25]
    log[:] = 299792458.0, 0.5, 299792458.0
    log[0] = 1500000000.5
    with pytest.raises(ValueError, match="float64"):
        log[1] = 1500000010.5
    log[1] = np.float32(1500000010.5)
    np.testing.assert_array_equal(log.get(), np.float32([1.5e9, 1.5e9, 299792458.0]))


def test_a_bin_of_many_weights_keeps_its_digits():
    places = np.arange(600_000) % 3
    weights = np.choose(places, np.float32([0.1, -3e-20, 0]))
    weights[0] = 1e7
    expected = np.bincount(places, weights, 4)
    before = gpu.stats().fallbacks
    counted = xp.bincount(xp.asarray(places), xp.asarray(weights), 4)
    binned, _ = xp.histogram(xp.asarray(places), [0, 1, 2, 3, 4], weights=xp.asarray(weights))
    np.testing.assert_allclose([counted.get(), binned.get()], [expected] * 2, rtol=3e-7)
    assert gpu.stats().fallbacks == before


def test_weights_that_are_not_finite_spoil_their_own_bins_alone():
    totals = xp.bincount(xp.asarray([0, 1, 1, 2]), xp.asarray([np.nan, np.inf, 1, 2]))
    np.testing.assert_array_equal(totals.get(), [np.nan, np.inf, 2])


def test_the_covariance_of_floats_far_from_zero():
    values = (16_000_000 + np.arange(5000) % 3).astype(np.float32)
    np.testing.assert_allclose(xp.cov(xp.asarray(values)).get(), np.cov(values), rtol=1e-5)
