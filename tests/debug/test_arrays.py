"""inspect, snapshot, compare and health, against NumPy and exact arithmetic."""

import json
import math
import statistics

import numpy as np
import pytest

import tablab.numpy
import tablab.torch as torch
from tablab import debug
from tablab.debug import _summary, _values

PLACES = ["numpy", "cpu", "cuda"]
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]

pytestmark = pytest.mark.filterwarnings("ignore::tablab._engine.fallback.FallbackWarning")


def put(values, place, dtype=None):
    values = np.array(values, dtype)
    return values if place == "numpy" else torch.from_numpy(values).to(place)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(_values, "CHUNK", 64)
    monkeypatch.setattr(_summary, "CHUNK", 64)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_statistics_of_every_dtype(place, dtype):
    values = np.random.default_rng(0).integers(0, 65, (12, 16)).astype(dtype)
    exact = values.astype(np.float64)
    found = debug.inspect(put(values, place))
    assert (found.shape, found.dtype, found.device[:3]) == (
        (12, 16),
        dtype,
        place.replace("numpy", "cpu")[:3],
    )
    assert (found.min, found.max, found.max_abs) == (exact.min(), exact.max(), exact.max())
    assert (found.mean, found.std) == pytest.approx((exact.mean(), exact.std()), rel=1e-6)
    assert found.zero_count == np.count_nonzero(exact == 0)
    assert (found.first, found.last) == (exact.flat[:5].tolist(), exact.flat[-5:].tolist())
    assert found.histogram == np.histogram(exact, 32)[0].tolist()


@pytest.mark.parametrize("place", PLACES)
def test_only_finite_values_enter_the_statistics(place, small_chunks):
    values = np.random.default_rng(1).normal(3, 2, (3, 64)).astype(np.float32)
    values[1] = np.nan
    values[2, :3] = np.inf, -np.inf, -0.0
    finite = values[np.isfinite(values)].astype(np.float64)
    found = debug.inspect(put(values, place))
    assert (found.nan_count, found.inf_count, found.zero_count) == (64, 2, 1)
    assert found.first_nonfinite == (1, 0)
    assert (found.min, found.max, sum(found.histogram)) == (finite.min(), finite.max(), finite.size)
    assert (found.mean, found.std) == pytest.approx((finite.mean(), finite.std()), rel=1e-5)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "values",
    [
        np.array([3e38, -3e38, 2e38, 1e38], np.float32),
        np.array([1e7, 1e7 + 1, 1e7 + 2, 1e7 + 7], np.float32),
        np.array([1e-30, 2e-30, 4e-30, -1e-30], np.float32),
        np.array([2**62, 2**62 + 1, 2**62 + 2, 2**62 + 7], np.int64),
        np.array([-(2**63), 2**63 - 1, 2**62, 2**62], np.int64),
    ],
)
def test_extreme_values_neither_overflow_nor_cancel(place, values):
    exact = values.tolist()
    found = debug.inspect(put(values, place))
    assert (found.min, found.max) == (min(exact), max(exact))
    assert found.mean == pytest.approx(statistics.mean(exact), rel=1e-6, abs=0)
    assert found.std == pytest.approx(statistics.pstdev(exact), rel=1e-5, abs=0)


@pytest.mark.parametrize("place", PLACES)
def test_degenerate_arrays(place):
    empty, unknown, scalar = (debug.inspect(put(x, place, "float32")) for x in ([], [np.nan], 2.5))
    assert (empty.size, empty.mean, empty.first) == (0, None, [])
    assert (unknown.nan_count, unknown.min, unknown.histogram) == (1, None, [])
    assert (scalar.shape, scalar.mean, scalar.std, scalar.last) == ((), 2.5, 0, [2.5])
    assert all(
        "float32" in x._repr_html_() and "float32" in repr(x) for x in (empty, unknown, scalar)
    )


def test_views_complex_numbers_and_bad_input(device):
    column = torch.arange(12.0, device="cuda").reshape(3, 4)[:, 1]
    assert debug.inspect(column).first == [1, 5, 9]
    assert debug.inspect(torch.tensor([3 + 4j, 0])).max_abs == 5
    assert debug.inspect(np.array([2**64 - 1, 2**64 - 3], np.uint64)).std == 1
    with pytest.raises(TypeError, match="numbers"):
        debug.inspect(["a"])


def test_gpu_arrays_are_reduced_where_they_are(device):
    x = tablab.numpy.asarray(np.arange(5000, dtype=np.float32))
    before = device.bytes_read
    assert (debug.inspect(x).mean, debug.compare(x, x + 1).max_diff) == (2499.5, 1)
    assert device.bytes_read - before < 1000


def test_a_nan_in_the_last_element_of_a_large_tensor_is_found_with_a_small_read(device):
    x = torch.ones(9_000, 1_000, device="cuda")
    x[-1, -1] = math.nan
    before = device.bytes_read
    result = debug.health(x)
    assert device.bytes_read - before < 4096
    assert not result.healthy
    assert result.issues[0].startswith("NaN: 1 of 9000000")
    assert result.inspection.first_nonfinite == (8_999, 999)
    assert sum(result.inspection.histogram) == 8_999_999


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_snapshots_decode_half_floats_and_are_strict_json(place, dtype):
    x = torch.tensor([1.5, -2, math.inf, math.nan], dtype=dtype, device=place)
    saved = json.loads(json.dumps(debug.snapshot(x), allow_nan=False))
    assert saved["first"] == [1.5, -2, "inf", "nan"]
    assert (saved["version"], saved["shape"], saved["mean"]) == (1, [4], -0.25)


def test_a_failed_read_raises_instead_of_giving_zeros(device):
    x = torch.ones(4, device="cuda")[torch.tensor([9], device="cuda")]
    for tool in (debug.inspect, debug.health, lambda y: debug.compare(y, y)):
        with pytest.raises(IndexError):
            tool(x)


@pytest.mark.parametrize("first", PLACES)
@pytest.mark.parametrize("second", PLACES)
def test_compare_finds_the_largest_difference(first, second, small_chunks):
    a = np.ones((3, 64), np.float32)
    b = a.copy()
    b[0, 1], b[2, 63] = 1.25, 3
    found = debug.compare(put(a, first), put(b, second))
    assert (found.match, found.max_diff, found.max_diff_index) == (False, 2, (2, 63))
    assert (found.mismatch_count, found.mismatch_share, found.values) == (2, 2 / 192, (1, 3))
    assert found.mean_diff == pytest.approx(2.25 / 192)
    assert debug.compare(put(a, first), put(b, second), rtol=0.5, atol=0.5)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("a", "b", "match"),
    [
        ([math.nan], [1.0], False),
        ([1.0], [math.nan], False),
        ([math.nan], [math.nan], False),
        ([1.0], [math.inf], False),
        ([-math.inf], [math.inf], False),
        ([math.inf], [math.inf], True),
        ([1.0], [[1.0]], False),
        ([], [], True),
        (1.0, 1.0, True),
    ],
)
def test_compare_special_values_and_shapes(place, a, b, match):
    found = debug.compare(put(a, place, "float32"), put(b, place, "float32"), rtol=1, atol=1)
    assert (found.match, found.max_diff) == (match, 0 if match else math.inf)
    assert ("Match" if match else "Mismatch") in found._repr_html_()


@pytest.mark.parametrize("place", PLACES)
def test_compare_is_exact_for_integers(place):
    found = debug.compare(put([2**60, 5], place), put([2**60 + 1, 5], place))
    assert (found.mismatch_count, found.max_diff) == (1, 1)
    assert debug.compare(put([2**63 - 1], place), put([-(2**63)], place)).max_diff == 2.0**64
    assert debug.compare(put([math.nan], place), put([math.nan], place), equal_nan=True)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("values", "dtype", "options", "kinds"),
    [
        ([0, 1], "float32", {}, []),
        ([0, -0.0], "float32", {}, ["all zeros"]),
        ([math.nan, -math.inf], "float32", {}, ["NaN", "infinity"]),
        ([1, -1e7], "float32", {}, ["extreme values"]),
        ([1, -1e7], "float32", {"max_abs": 1e8}, []),
        ([1, 60000], "float16", {}, ["extreme values"]),
        ([0, 1e-40], "float32", {}, ["underflow"]),
        ([1e-6, 2e-6], "float16", {}, ["underflow"]),
        ([1e-6, 2e-6], "float32", {"min_abs": 1e-3}, ["underflow"]),
        ([0, 10**9], "int64", {}, []),
    ],
)
def test_health(place, values, dtype, options, kinds):
    found = debug.health(put(values, place, dtype), **options)
    assert [issue.partition(":")[0] for issue in found.issues] == kinds
    assert found.healthy == (not kinds)


@pytest.mark.parametrize("place", PLACES)
def test_logits(place):
    def check(rows, **options):
        return debug.check_logits(put(rows, place, "float32"), **options)

    good = check([[9, 9, 0], [0, math.log(3), -math.inf]], top=2, decode="abc".__getitem__)
    assert good.healthy
    assert [(c.text, round(c.probability, 6)) for c in good.top] == [("b", 0.75), ("a", 0.25)]
    assert good.entropy == pytest.approx(-0.75 * math.log(0.75) - 0.25 * math.log(0.25))
    assert check([[2, 2, 2]]).issues[0].startswith("flat")
    assert check([[math.nan, 1, 1], [1, 2, 3]]).issues[0].startswith("NaN")
    assert "masked" in check([[-math.inf] * 3, [1, 2, 3]]).issues[0]
    assert "plus infinity" in check([[1, 2, math.inf]]).issues[0]


def test_a_complex_gpu_array_is_seen_by_its_values():
    z = tablab.numpy.asarray([3 + 4j, complex("nan")])
    found = debug.inspect(z)
    assert (found.dtype, found.max, found.nan_count, found.first[0]) == ("complex64", 5, 1, 3 + 4j)
    assert debug.compare(z[:1], z[:1] + 1e-6j)
    assert debug.compare(z[:1], z[:1] + 2j).max_diff == 2
    assert debug.compare(z[:1].real.astype(int), z[:1].real.astype(int) + 2j).max_diff == 2
