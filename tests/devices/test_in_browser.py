import inspect
from pathlib import Path

import numpy as np
import pytest

import torch
from support import numpy_cases
from support.kernel import BrowserKernel

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def without_gpu(tmp_path_factory):
    with BrowserKernel(tmp_path_factory.mktemp("cpu"), "cpu") as started:
        yield started


def test_the_overview_and_remembered_rates(kernel):
    kinds, is_remembered = kernel.value("""
        from tablab import devices
        measured = devices.rates()
        devices._rates._known.clear()
        [(d.kind, d.in_use, "simd128" in d.features) for d in devices.overview()], (
            devices._rates.known() == measured and measured.gpu_matmul > 0
        )
    """)
    assert kinds[0] == ("cpu", True, True)
    assert sum(in_use for _, in_use, _ in kinds[1:]) == 1
    assert is_remembered


@pytest.mark.parametrize("fused", [False, True])
def test_the_simd_product_for_every_edge_and_stride(without_gpu, fused):
    without_gpu.run(
        f"import numpy; from tablab._engine import simd; simd.replace_products({fused})"
    )
    assert (
        without_gpu.value("""
        import itertools, numpy as np
        rng, wrong = np.random.default_rng(0), []
        forms = [
            lambda x: x,
            lambda x: x.swapaxes(-1, -2).copy().swapaxes(-1, -2),
            lambda x: x[..., ::-1, ::-1].copy()[..., ::-1, ::-1],
            lambda x: x.repeat(2, -1)[..., ::2],
        ]
        sizes = itertools.product((1, 5, 6, 7, 61), (0, 1, 5, 256, 257), (1, 8, 13, 267))
        for case, (m, k, n) in enumerate(sizes):
            batches = [((), ()), ((2,), ()), ((2, 1), (3,))][case // 2 % 3]
            # Small whole numbers make every sum exact.
            a = rng.integers(-4, 5, (*batches[0], m, k))
            b = rng.integers(-4, 5, (*batches[1], k, n))
            expected = a @ b
            pairs = zip(forms, forms[case % 4 :] + forms)
            for dtype, (left, right) in itertools.product("fd", pairs):
                x, y = left(a.astype(dtype)), right(b.astype(dtype))
                out = right(np.full(expected.shape, np.nan, dtype))
                if not all(np.array_equal(got, expected) for got in (x @ y, np.matmul(x, y, out))):
                    wrong.append((dtype, m, k, n))
        wrong
    """)
        == []
    )


def test_numpys_other_products_agree_with_those_of_integers(without_gpu):
    assert (
        without_gpu.value("""
        import numpy as np
        rng = np.random.default_rng(0)
        shapes = (70, 50), (50, 33), (3, 70, 50), 50, 2000
        whole = [rng.integers(-4, 5, shape) for shape in shapes]
        cases = [
            lambda a, b, t, v, w: np.dot(a, b),
            lambda a, b, t, v, w: np.dot(t, b.astype(int)),
            lambda a, b, t, v, w: np.dot(a, t.swapaxes(1, 2)),
            lambda a, b, t, v, w: a.dot(v) + v.dot(a.T) + w.dot(w) + a.dot(2)[:, 0],
            lambda a, b, t, v, w: np.inner(a, a),
            lambda a, b, t, v, w: np.tensordot(t, a, 2),
            lambda a, b, t, v, w: np.matmul(s := a[:50].copy(), s, out=s),
            lambda a, b, t, v, w: np.einsum("ij,jk", a, b),
            lambda a, b, t, v, w: np.einsum("bij,bkj->kbi", t, t[:, :9]),
            lambda a, b, t, v, w: np.einsum("...j, jk -> k...", t, b),
            lambda a, b, t, v, w: np.einsum("iij,jk->k", t[:, :3], b.repeat(3, 1)),
            lambda a, b, t, v, w: np.einsum("ij,ij->i", a, a),
        ]
        def agrees(case, dtype):
            found = case(*(each.astype(dtype) for each in whole))
            return found.dtype.kind == "f" and np.array_equal(found, case(*whole))
        [(n, dtype) for n, case in enumerate(cases) for dtype in "fd" if not agrees(case, dtype)]
    """)
        == []
    )
    assert "not aligned" in without_gpu.outputs("np.dot(*[np.ones((70, 50))] * 2)")[0]["evalue"]


# Each has the most error that it may have, in units of the last place.
FUNCTIONS = {"exp": 2, "log": 2, "tanh": 3, "sin": 2, "cos": 2, "sigmoid": 3, "erf": 3, "erfc": 6}


def in_kernel(kernel, expression, values):
    code = f"""
        import numpy as np, torch
        x = torch.tensor(np.frombuffer(bytes.fromhex({values.numpy().tobytes().hex()!r}), "f4"))
        ({expression}).numpy().tobytes().hex()
    """
    return np.frombuffer(bytes.fromhex(kernel.value(code)), np.float32)


@pytest.fixture(scope="module")
def samples():
    sizes = [*np.geomspace(1e-44, 3e38, 999), *np.linspace(0, 11, 999), *np.linspace(80, 110, 200)]
    sizes += [*np.arange(600) * np.pi / 2, np.inf, np.nan]
    ordered = np.sort(sizes)
    return torch.tensor(np.stack([ordered, -ordered], 1).ravel(), dtype=torch.float32)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_simd_functions_are_right_to_the_last_places(without_gpu, samples, name):
    # In parts, since NumPy's own loop takes a whole call that has one huge angle.
    found = in_kernel(without_gpu, f"torch.cat([part.{name}() for part in x.split(1001)])", samples)
    exact = getattr(samples.double(), name)()
    is_finite = exact.float().isfinite().numpy()
    np.testing.assert_array_equal(found[~is_finite], exact.float().numpy()[~is_finite])
    found, exact = found[is_finite], exact.numpy()[is_finite]
    # PyTorch's float32 sigmoid also gives 0 for what would be subnormal.
    unit = np.maximum(np.spacing(abs(exact).astype("f4")), 3e-39 if name == "sigmoid" else 0)
    assert (abs(found - exact) / unit).max() <= FUNCTIONS[name]


def test_gelu_and_its_slope_for_any_layout(without_gpu):
    def results(torch, x):
        x = x.reshape(30, 50).t()[::2, 1:].requires_grad_()
        y = torch.nn.functional.gelu(x)
        return torch.stack([y.detach(), *torch.autograd.grad(y.sum(), x), x.detach().t().exp().t()])

    values = torch.linspace(-12, 12, 1500)
    without_gpu.run(inspect.getsource(results))
    found = in_kernel(without_gpu, "results(torch, x)", values)
    np.testing.assert_allclose(found, results(torch, values.double()).ravel(), 1e-6, 1e-7)


def test_without_a_gpu_matmul_and_conv_work(without_gpu):
    assert without_gpu.value("""
        import torch
        from tablab import devices
        product = torch.ones(64, 64) @ torch.ones(64, 64)
        image = torch.nn.functional.conv2d(torch.ones(2, 4, 9, 9), torch.ones(8, 4, 3, 3))
        values = product.unique().tolist(), image.unique().tolist()
        torch.cuda.is_available(), values, devices.route(1e6, 64).device
    """) == (False, ([64], [36]), "cpu")


def test_all_of_numpy_without_a_gpu(without_gpu):
    without_gpu.run(f"cases = {{}}; exec({Path(numpy_cases.__file__).read_text()!r}, cases)")
    assert without_gpu.value("cases['failures'](cases['CASES'])") == []


def test_transfers_that_reuse_staging_memory_arrive_whole(kernel):
    assert kernel.value("""
        import numpy as np, tablab.numpy as xp
        sizes = [20_000, 600_001, 1_300_000] * 3 + [20_000] * 40 + [262_144, 262_205, 12_000_001]
        sources = [np.arange(size, dtype=np.int32) + turn for turn, size in enumerate(sizes)]
        uploads = [xp.asarray(source) for source in sources]
        pairs = [*zip(uploads, sources), (uploads[2].view("u1")[3:-2], sources[2].view("u1")[3:-2])]
        all(np.array_equal(xp.asnumpy(a), source) for a, source in pairs)
    """)
