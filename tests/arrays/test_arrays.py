"""What a comparison of values does not show: memory, errors, warnings and randomness."""

import copy
import io
import itertools
import pickle
from collections import deque

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import interpolate, linalg, ndimage, optimize, signal, sparse, spatial, stats

import tablab.numpy as xp
import tablab.torch as torch
from tablab import gpu
from tablab._engine import fallback, tape

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture
def narrowing():
    xp.set_float64("float32")
    yield
    xp.set_float64("float64")


def test_float64_stays_exact_warns_once_and_is_counted(monkeypatch):
    monkeypatch.setattr(fallback, "_explained", set())
    x = xp.asarray(np.array([1 + 2**-40]))
    before = gpu.stats().fallbacks
    with pytest.warns(xp.FallbackWarning, match="set_float64") as caught:
        result = (x - 1) * 2**40
    assert (result.dtype, result.tolist(), len(caught)) == (np.float64, [1.0], 1)
    assert gpu.stats().fallbacks == before + 2


@pytest.mark.parametrize("data", [np.ones(2), [np.float64(1), 2], [np.ones(2)], np.float64(1)])
def test_float64_data_is_never_narrowed_unasked(data):
    assert xp.asarray(data).dtype == np.float64


def test_narrowing_is_an_opt_in_for_arrays_and_tensors(narrowing):
    before = gpu.stats().fallbacks
    assert (xp.asarray(np.ones(2)) * np.float64(2)).dtype == np.float32
    assert torch.from_numpy(np.ones(2)).dtype == torch.float64
    assert (torch.from_numpy(np.ones(2)).cuda() * 2).dtype == torch.float32
    assert gpu.stats().fallbacks == before


def test_undoing_the_opt_in_makes_doubles_exact_again():
    x = xp.asarray(np.array([1 + 2**-40]))
    xp.set_float64("float32")
    try:
        assert (x * 2).dtype == np.float32
    finally:
        xp.set_float64("float64")
    assert (x * 2).tolist() == [2 + 2**-39]


@pytest.mark.filterwarnings("ignore::tablab.numpy.FallbackWarning")
def test_a_fallback_takes_arrays_in_any_container():
    choices = deque([xp.zeros(2), xp.ones(2)])
    assert np.choose(xp.asarray([1, 0]), choices).tolist() == [1, 0]


def test_what_cupy_programs_call():
    x = xp.zeros(2)
    x.set(np.array([1, 2], np.float32))
    assert x.get().tolist() == [1, 2]
    with pytest.raises(ValueError, match="float64 of shape"):
        x.set(np.ones(2))
    assert (xp.get_array_module(1, x), xp.get_array_module(x.get())) == (xp, np)
    with pytest.raises(AttributeError, match=r"gpu\.synchronize"):
        xp.cuda.Stream.null.synchronize()


def test_a_chain_is_one_dispatch():
    x = xp.asarray(np.ones(64, np.float32))
    before = gpu.stats().dispatches
    result = xp.where(x > 0, np.log10(x + 9) * 2, -x).clip(0, 5)
    assert gpu.stats().dispatches == before + 1
    np.testing.assert_allclose(xp.asnumpy(result), 2, rtol=1e-6)


def test_memory_is_shared_with_tensors_both_ways():
    tensor = torch.zeros(2, 3, device="cuda")
    array = xp.asarray(tensor)
    array[0] += 1
    torch.as_tensor(array[:, 1]).add_(2)
    torch.from_dlpack(array.T)[2].fill_(7)
    assert tensor.tolist() == array.tolist() == [[1, 3, 7], [0, 2, 7]]


def test_what_a_tensor_cannot_share_is_copied_rightly():
    assert torch.as_tensor(xp.asarray([1 + 2j])).tolist() == [1 + 2j]
    assert torch.as_tensor(xp.arange(3)[::-1]).tolist() == [2, 1, 0]
    assert xp.asarray(torch.tensor([1j], device="cuda")).tolist() == [1j]
    with pytest.raises(ValueError, match="copy"):
        xp.asarray(torch.ones(2), copy=False)


def test_autograd_is_not_fooled_by_an_array():
    x = torch.ones(2, device="cuda", requires_grad=True)
    y = x.exp()
    with pytest.raises(RuntimeError, match="detach"):
        xp.asarray(y)
    xp.asarray(y.detach())[0] = 0
    with pytest.raises(RuntimeError, match="inplace operation"):
        y.sum().backward()


@pytest.mark.filterwarnings("ignore::tablab.numpy.FallbackWarning")
def test_a_fallbacks_view_that_cannot_be_shared_refuses_a_write():
    trimmed = xp.trim_zeros(xp.arange(6)[::2])
    assert trimmed.tolist() == [2, 4]
    with pytest.raises(ValueError, match="read-only"):
        trimmed[0] = 1


def test_scalars_and_uploads_do_not_alias():
    source = np.arange(3, dtype=np.float32)
    x = xp.asarray(source)
    first = total = x[0]
    source[:] = 9
    total += 5
    x[0] = 1
    assert (float(first), float(total), x.tolist()) == (0, 5, [1, 1, 2])


def test_an_element_at_a_scalar_index_needs_no_read():
    x, before = xp.eye(3), gpu.stats().readbacks
    best = x[1].argmax()
    x[best] = x[best, best] + x.take(best, 0)
    assert gpu.stats().readbacks == before
    assert x.tolist() == [[1, 0, 0], [1, 2, 1], [0, 0, 1]]


def test_a_numpy_array_can_be_the_output():
    target = np.ones(2, np.float32)
    original = target
    target += xp.asarray([1.0, 2.0])
    assert target is original
    assert target.tolist() == [2, 3]


def test_copies_and_pickles_stand_apart():
    x = xp.arange(3)
    copies = [copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))]
    x[:] = 0
    assert [each.tolist() for each in copies] == [[0, 1, 2]] * 3


def test_a_copy_of_a_scalar_is_a_scalar():
    two = xp.arange(3)[2]
    for kept in (copy.copy(two), copy.deepcopy(two), pickle.loads(pickle.dumps(two))):
        total = kept
        total += 1
        assert (kept.tolist(), total.tolist()) == (2, 3)


@pytest.mark.parametrize(
    "code",
    [
        *("x + xp.ones(4)", "x @ x", "x[2]", "x[0, 0, 0]", "x[[0, 2]]", "x[1.0]", "x[[True]]"),
        *("x[xp.asarray([5])]", "x[[2**32 + 1]]", "x.reshape(4)", "x.sum(2)", "x[:0].max()"),
        *("bool(x)", "x & x", "xp.asarray([300], xp.uint8)", "xp.ones(2, xp.uint8) + 300"),
        *("xp.arange(3) ** -1", "xp.arange(3).__iadd__(0.5)", "x.__iadd__(xp.ones((2, 2, 3)))"),
        *("xp.broadcast_to(x, (2, 2, 3)).fill(0)", "xp.concatenate([x, x.T])", "xp.zeros(-1)"),
        *("xp.linalg.inv(xp.ones((2, 2)))", "xp.linalg.cholesky(-xp.eye(2))", "xp.fft.fft(x, 0)"),
        *("xp.einsum('ij,jk', x, x)", "x.sum(colour=1)", "x.__setitem__(0, [1, 2])"),
        *("xp.where(x.T, x, 0)", "xp.random.default_rng().normal(0, -1)"),
        *("x.astype('i4', casting='safe')", "x.reshape(6, order='K')", "x.ravel('Z')"),
        *("xp.unravel_index(xp.arange(7), (2, 3))", "xp.histogram(x, xp.asarray([2, 1]))"),
        *("setattr(x.flags, 'writeable', False) or x.__iadd__(1)", "xp.gradient(x[:1])"),
        *("hash(x)", "hash(xp.array(1))", "xp.nanargmax(x * xp.nan, 1)"),
    ],
)
def test_bad_input_raises_what_numpy_raises(code):
    def attempt(library):
        np.asarray(eval(code, {"xp": library, "x": library.ones((2, 3), np.float32)}))

    with pytest.raises((ValueError, TypeError, IndexError, OverflowError)) as expected:
        attempt(np)
    with pytest.raises(expected.type):
        attempt(xp)


@pytest.mark.parametrize("shape", [(1025,), (4096,), (3, 5003), (70_001,)])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_long_rows_sort_stably(shape, dtype):
    ties = np.random.default_rng(0).integers(-40, 40, shape) * 2**33
    ramp = np.arange(ties.size).reshape(shape)
    for values in (ties.astype(dtype), ramp.astype(dtype), -ramp.astype(dtype)):
        order = xp.asnumpy(xp.argsort(xp.asarray(values)))
        np.testing.assert_array_equal(order, np.argsort(values, stable=True))


def test_a_loop_that_writes_a_large_array_starts_early_and_repeats_its_plans():
    def smooth(library):
        u = library.arange(1 << 17, dtype=np.float32) % 7
        for _ in range(80):
            u[1:-1] = 0.5 * (u[:-2] + u[2:])
        return u

    hits = tape.plan_statistics()[0]
    result = smooth(xp)
    assert tape.plan_statistics()[0] >= hits + 3
    np.testing.assert_allclose(xp.asnumpy(result), smooth(np), rtol=1e-6)


def test_long_transforms_keep_single_precision():
    rng = np.random.default_rng(0)
    for length in (1 << 16, 10007):
        z = (rng.normal(size=length) + 1j * rng.normal(size=length)).astype(np.complex64)
        expected = np.fft.fft(z.astype(np.complex128))
        error = xp.asnumpy(np.fft.fft(xp.asarray(z))) - expected
        assert np.linalg.norm(error) < 1e-6 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("name", "arguments", "distribution"),
    [
        ("random", (), stats.uniform()),
        ("gamma", (0.7, 3), stats.gamma(0.7, scale=3)),
        ("uniform", (-2, 3), stats.uniform(-2, 5)),
        ("normal", (1, 2), stats.norm(1, 2)),
        ("exponential", (3,), stats.expon(0, 3)),
        ("lognormal", (0, 0.5), stats.lognorm(0.5)),
    ],
)
def test_draws_follow_their_distribution(name, arguments, distribution):
    drawn = getattr(xp.random.default_rng(1), name)(*arguments, size=20000)
    assert drawn.dtype == np.float32
    assert stats.kstest(xp.asnumpy(drawn), distribution.cdf).pvalue > 1e-3


def test_discrete_draws():
    rng = xp.random.default_rng(2)
    assert stats.chisquare(np.bincount(rng.integers(-3, 4, 7000).get() + 3)).pvalue > 1e-3
    for drawn, law in (
        (rng.poisson(30, 8000), stats.poisson(30)),
        (rng.binomial([9], 0.7, 8000), stats.binom(9, 0.7)),
    ):
        levels = np.arange(50)
        assert drawn.dtype == np.int64
        assert abs((drawn.get()[:, None] <= levels).mean(0) - law.cdf(levels)).max() < 0.02
    counts = np.bincount(rng.choice(3, 8000, p=[0.25, 0, 0.75]).get())
    assert counts[1] == 0
    assert stats.binomtest(int(counts[0]), 8000, 0.25).pvalue > 1e-3
    assert sorted(rng.permutation(50).tolist()) == list(range(50))
    assert len(set(rng.choice(20, 20, replace=False).tolist())) == 20


def test_the_older_generator_and_choices_that_are_not_numbers():
    first, second = xp.random.RandomState(5), xp.random.RandomState()
    second.seed(5)
    assert first.randn(2, 3).tolist() == second.randn(2, 3).tolist()
    assert first.choice(["heads", "tails"], p=xp.asarray([0.0, 1.0])) == "tails"
    assert sorted(first.permutation(["b", "a"])) == ["a", "b"]


def test_a_seed_repeats_its_numbers():
    def draws():
        xp.random.seed(3)
        with pytest.warns(xp.FallbackWarning):
            fallback._explained.clear()
            beta = xp.random.beta(2, 3, size=2)
        return [xp.random.rand(3).tolist(), xp.random.rand(3).tolist(), beta.tolist()]

    first = draws()
    assert first == draws()
    assert first[0] != first[1]


def test_matplotlib_draws_gpu_arrays():
    x = xp.linspace(0, 1, 5)
    axes = Figure().subplots()
    assert np.asarray(axes.plot(x, x * 2)[0].get_xydata())[-1].tolist() == [1, 2]
    assert axes.imshow(xp.outer(x, x)).get_array()[4, 2] == 0.5
    assert axes.scatter(x, x, c=x).get_offsets()[1].tolist() == [0.25, 0.25]
    assert axes.hist(x, 2)[0].tolist() == [2, 3]
    axes.figure.savefig(io.BytesIO())


@pytest.mark.parametrize("axes", list(itertools.permutations(range(4))))
@pytest.mark.parametrize("spread", [(2, 3, 2, 2), (2, 3, 1, 2)])
def test_kept_order_of_a_broadcast_array_is_numpys(axes, spread):
    def orders(library):
        data = library.asarray(np.arange(12, dtype="f4").reshape(2, 3, 1, 2))
        x = library.broadcast_to(data, spread).transpose(axes)
        return [each.tolist() for each in (x.ravel("K"), x.flatten("K"), x.copy("K").ravel("K"))]

    assert orders(xp) == orders(np)


@pytest.mark.parametrize(
    "code",
    [
        *("xp.quantile(x, [0.25, 0.5], 1)", "xp.percentile(x, [25, 50], 0, keepdims=True)"),
        *("xp.linalg.cholesky(x @ x.T, upper=True)", "xp.einsum('ij,kj->ki', x, x)"),
        *("xp.interp(x.T, [0, 9], [1, 2])", "xp.select([x.T > 2], [x.T])"),
    ],
)
def test_a_write_through_ravel_reaches_a_result_as_in_numpy(code):
    def written(library):
        result = eval(code, {"xp": library, "x": library.asarray([[1.0, 2, 4], [8, 3, 5]])})
        result.ravel()[1] = 99
        return xp.asnumpy(result)

    assert 99 in written(np)
    np.testing.assert_allclose(written(xp), written(np), rtol=1e-5)


def test_nditer_reads_but_refuses_a_write_that_would_be_lost():
    x, doubled = xp.arange(3), np.zeros(3, int)
    for value, place in xp.nditer([x, doubled], op_flags=[["readonly"], ["writeonly"]]):
        place[...] = 2 * value
    assert doubled.tolist() == [0, 2, 4]
    assert isinstance(xp.nditer(x), xp.nditer)
    walk = xp.nditer(x, ["multi_index"], ["readwrite"])
    assert [walk.multi_index for _ in walk] == [(0,), (1,), (2,)]
    for flag in ("readwrite", "writeonly"):
        with pytest.raises(ValueError, match="read-only"):
            next(xp.nditer(x, op_flags=[flag]))[...] = 1


@pytest.mark.filterwarnings("ignore::tablab.numpy.FallbackWarning")
@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
@pytest.mark.parametrize("view", ["x", "x.T", "x[1:, 1::2]", "x[::-1]", "x.copy('F')"])
def test_as_strided_counts_in_the_arrays_own_strides(view, dtype):
    def windows(library, tricks):
        x = eval(view, {"x": library.arange(42, dtype=dtype).reshape(6, 7)})
        return x, tricks.as_strided(x[:1, :1], (3, 2, 2, 2), x.strides * 2)

    theirs, expected = windows(np, np.lib.stride_tricks)
    np.testing.assert_array_equal(windows(xp, np.lib.stride_tricks)[1], expected, strict=True)
    ours, live = windows(xp, xp.lib.stride_tricks)
    ours += 1
    theirs += 1
    np.testing.assert_array_equal(live.get(), expected, strict=True)


@pytest.mark.parametrize(("length", "stride"), [(5, 4), (3, 8), (2, -4), (2, 2)])
def test_as_strided_stays_on_the_arrays_elements(length, stride):
    with pytest.raises(ValueError, match="strides"):
        xp.lib.stride_tricks.as_strided(xp.ones(4), (length,), (stride,))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "code",
    [
        "np.asarray(x)[0] = 1",
        "np.asarray(x, x.dtype)[0] += 1",
        "np.asarray(x[1:]).fill(1)",
        "np.asarray(x.flat)[0] = 1",
        "np.asanyarray(x).sort()",
        "np.array(x, copy=None)[0] = 1",
        "np.ascontiguousarray(x)[0] = 1",
        "np.from_dlpack(x)[0] = 1",
        "np.ma.asarray(x)[0] = 1",
        "np.lib.stride_tricks.as_strided(x)[0] = 1",
        "np.nditer(x, op_flags=['readwrite'])",
        "np.nditer([np.ones(3), x], op_flags=[['readonly'], ['writeonly']])",
        "ndimage.uniform_filter(np.ones(3), output=x)",
    ],
)
def test_a_write_to_a_download_is_refused(code, dtype):
    x = xp.zeros(3, dtype)
    with pytest.raises(ValueError, match="read-only"):
        exec(code, {"np": np, "ndimage": ndimage, "x": x})


@pytest.mark.parametrize(
    "code",
    [
        *("np.array(x)", "np.asarray(x, float)", "np.asarray(x, copy=True)", "x.get()"),
        *("np.asarray(x + 0)", "np.asarray((x + 0)[1:])", "np.asarray(x[0])", "np.asarray([x])"),
        "np.from_dlpack(x, copy=True)",
    ],
)
def test_a_download_can_be_written_where_numpy_would_not_share_either(code):
    x = xp.zeros(3)
    own = eval(code, {"np": np, "x": x})
    own[...] = 1
    assert (own.min(), x.tolist()) == (1, [0, 0, 0])


def test_a_download_stays_locked_while_a_tensor_shares_its_array():
    tensor = torch.zeros(3, device="cuda")
    assert not np.asarray(xp.asarray(tensor)).flags.writeable


def edited(frame):
    frame.iloc[0] = 7
    return frame


@pytest.mark.filterwarnings("ignore::tablab.numpy.FallbackWarning")
@pytest.mark.parametrize(
    "call",
    [
        lambda x: edited(pd.DataFrame(x)),
        lambda x: edited(pd.Series(x[0])),
        lambda x: edited(pd.DataFrame({"a": x[0], "b": x[1]})),
        lambda x: linalg.lu_factor(x, overwrite_a=True)[0],
        lambda x: linalg.expm(x),
        lambda x: ndimage.gaussian_filter(x, 1),
        lambda x: signal.lfilter(x[0], [1, 0.5], x[1]),
        lambda x: sparse.csr_array(x).toarray(),
        lambda x: spatial.cKDTree(x).query(x, 2)[0],
        lambda x: spatial.ConvexHull(x[:, :2]).volume,
        lambda x: optimize.linear_sum_assignment(x),
        lambda x: interpolate.CubicSpline(np.arange(4), x)(0.5),
        lambda x: np.random.default_rng(0).permutation(x),
        lambda x: np.random.default_rng(0).normal(x),
        lambda x: np.random.default_rng(0).dirichlet(x[0]),
    ],
)
def test_libraries_read_gpu_arrays(call):
    values = np.random.default_rng(0).random((4, 4))
    x = xp.asarray(values)
    np.testing.assert_allclose(call(x), call(values.copy()), rtol=1e-12)
    np.testing.assert_array_equal(x.get(), values)
