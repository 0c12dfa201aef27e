import inspect
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import torch
from conformance import values as observing
from support import cpu_programs, moves, numpy_cases, random_layers, random_programs
from support.kernel import BrowserKernel

pytestmark = pytest.mark.browser
# How many times the usual number of random programs to run.
BREADTH = int(os.environ.get("TABLAB_TEST_BREADTH", "1"))


@pytest.fixture(scope="module")
def without_gpu(tmp_path_factory):
    with BrowserKernel(tmp_path_factory.mktemp("cpu"), "cpu") as started:
        started.load(observing, cpu_programs, random_layers, random_programs)
        yield started


@pytest.fixture(scope="module", params=["portable", "relaxed"])
def with_simd(without_gpu, request):
    """Safari has no relaxed SIMD."""
    assert without_gpu.value(f"""
        from tablab._engine import memo, simd
        from tablab._engine.simd import calls, lanes, maps
        simd.speed_up_numpy({request.param == "relaxed"})
        calls.kernel.cache_clear(), maps._compiled.cache_clear(), memo.forget_all()
        lanes.is_relaxed
    """) is (request.param == "relaxed")
    return without_gpu


def assert_same_in(kernel, expression, tolerance=(0, 0)):
    """It gives what it does with real PyTorch, and leaves the generator the same."""
    code = (
        f"torch.manual_seed(0) and conformance.values.observe(torch, [{expression}, torch.rand(2)])"
    )
    found = kernel.value(f"import pickle, torch; pickle.dumps({code})")
    expected = eval(code, {name: __import__(name) for name in ("torch", "support", "conformance")})
    observing.assert_matches(pickle.loads(found), expected, tolerance=tolerance)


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


def test_the_simd_product_for_every_edge_and_stride(with_simd):
    assert (
        with_simd.value("""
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
            lambda a, b, t, v, w: np.einsum("ij,jk,lk->il", a, b, b[:9]),
            lambda a, b, t, v, w: np.einsum("ij,ik,il->jkl", a, a[:, :9], a[:, :7]),
            lambda a, b, t, v, w: np.einsum("ij,jk,->ik", a, b, 2),
            lambda a, b, t, v, w: np.einsum(t, [..., 0, 1], b, [1, 2], [2, ..., 0]),
            lambda a, b, t, v, w: np.einsum("ij,jk", a, b, dtype=np.result_type(a, np.int64)),
            lambda a, b, t, v, w: np.einsum("ij,kj", a, a, out=np.ones((70, 99), a.dtype)[:, 29:]),
            lambda a, b, t, v, w: np.matmul(a, b, out=np.ones((70, 40), a.dtype)[::-1, 7:]),
            lambda a, b, t, v, w: np.matmul(a, v, out=np.ones((70, 2), a.dtype)[:, 0]),
            lambda a, b, t, v, w: np.dot(a, b, out=np.ones((70, 33), a.dtype)),
            lambda a, b, t, v, w: np.dot(s := a[:50].copy(), s, out=s),
        ]
        def agrees(case, dtype):
            found = case(*(each.astype(dtype) for each in whole))
            return found.dtype.kind == "f" and np.array_equal(found, case(*whole))
        [(n, dtype) for n, case in enumerate(cases) for dtype in "fd" if not agrees(case, dtype)]
    """)
        == []
    )
    assert without_gpu.value("""
        a, b = np.ones((70, 50)), np.ones((50, 33))
        np.einsum("ij,jk", a, b).flags.c_contiguous, isinstance(np.einsum("ij,jk->", a, b), float)
    """) == (True, True)
    for out in ("np.ones((70, 70)).T", "np.ones((70, 70), 'f')", "np.ones((35, 140))"):
        reply, _ = without_gpu.outputs(f"np.dot(np.ones((70, 50)), np.ones((50, 70)), {out})")
        assert reply["ename"] == "ValueError"
    assert "not aligned" in without_gpu.outputs("np.dot(*[np.ones((70, 50))] * 2)")[0]["evalue"]


# Each has the most error that it may have, in units of the last place.
FUNCTIONS = {"exp": 2, "log": 2, "tanh": 3, "sin": 2, "cos": 2, "sigmoid": 3, "erf": 3, "erfc": 6}
FUNCTIONS |= {"expm1": 3, "log1p": 4}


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
def test_simd_functions_are_right_to_the_last_places(with_simd, samples, name):
    # In parts, since NumPy's own loop takes a whole call that has one huge angle.
    found = in_kernel(with_simd, f"torch.cat([part.{name}() for part in x.split(1001)])", samples)
    exact = getattr(samples.double(), name)()
    is_finite = exact.float().isfinite().numpy()
    np.testing.assert_array_equal(found[~is_finite], exact.float().numpy()[~is_finite])
    found, exact = found[is_finite], exact.numpy()[is_finite]
    # PyTorch's float32 sigmoid also gives 0 for what would be subnormal.
    unit = np.maximum(np.spacing(abs(exact).astype("f4")), 3e-39 if name == "sigmoid" else 0)
    assert (abs(found - exact) / unit).max() <= FUNCTIONS[name]


@pytest.mark.parametrize("name", ["gelu", "silu", "elu", "softplus", "logsigmoid", "hardswish"])
def test_an_activation_and_its_slope_for_any_layout(with_simd, name):
    def results(torch, name, x):
        x = x.reshape(30, 50).t()[::2, 1:].requires_grad_()
        y = getattr(torch.nn.functional, name)(x)
        return torch.stack([y.detach(), *torch.autograd.grad(y.sum(), x), x.detach().t().exp().t()])

    values = torch.linspace(-12, 12, 1500)
    with_simd.run(inspect.getsource(results))
    found = in_kernel(with_simd, f"results(torch, {name!r}, x)", values)
    np.testing.assert_allclose(found, results(torch, name, values.double()).ravel(), 1e-6, 1e-7)


@pytest.mark.parametrize("name", [each.__name__ for each in cpu_programs.PROGRAMS])
def test_the_edges_of_the_simd_kernels(with_simd, name):
    assert_same_in(with_simd, f"support.cpu_programs.{name}(torch)")


def test_random_layers_with_simd(without_gpu):
    for first in range(0, 64 * BREADTH, 16):
        seeds = f"range({first}, {first + 16})"
        layers = f"[support.random_layers.run(torch, 'cpu', seed) for seed in {seeds}]"
        assert_same_in(without_gpu, layers, (1e-4, 2e-5))


def assert_runs_alike(kernel, source, names=""):
    call = f"support.random_programs.run(torch, {source!r}, 'cpu', kept=[], {names})['seen']"
    expected = random_programs.run(torch, source, "cpu", kept=[], move=id, lose=list)["seen"]
    random_programs.assert_close(kernel.value(f"import torch; {call}"), expected, source)


def test_random_programs_with_simd(without_gpu):
    for seed in range(3000, 3000 + 20 * BREADTH):
        assert_runs_alike(without_gpu, random_programs.generate(seed))


@pytest.mark.slow
def test_random_programs_with_moves_to_the_gpu(tmp_path):
    """In a kernel of its own, since some lose the device. No cell may fail for that."""
    with BrowserKernel(tmp_path) as kernel:
        kernel.load(moves, random_programs)
        kernel.run("from tablab import _gpu; forced = support.moves.forced(); forced.__enter__()")
        names = "move=support.moves.send_away, lose=_gpu.get_device().destroy"
        for seed in range(4000, 4000 + 4 * BREADTH):
            assert_runs_alike(kernel, random_programs.generate_with_moves(seed), names)
        kernel.run("x = torch.ones(3, 3) @ torch.ones(3, 3); _gpu.get_device().destroy()")
        assert kernel.value("(x @ x).sum().item()") == 243


def test_writes_that_overlap_their_source_or_meet_read_only_memory(without_gpu):
    shifted, across, refusal = without_gpu.value("""
        import numpy as np, torch
        from tablab._engine import transfer
        from tablab.torch._tensor import wrap
        x, shared = torch.arange(20.0).view(2, 10), np.arange(10, dtype="f")
        x[:, 1:] = x[:, :-1]
        torch.from_numpy(shared[1:]).add_(torch.from_numpy(shared[:-1]))
        try:
            wrap(transfer.share(np.frombuffer(bytes(32), "f"))).add_(1)
        except ValueError as error:
            refusal = str(error)
        x[0].tolist(), shared.tolist(), refusal
    """)
    assert (shifted, across) == ([0, *range(9)], [0, *range(1, 18, 2)])
    assert "read-only" in refusal


def test_a_derivative_and_an_optimizers_step_are_one_loop_each(without_gpu):
    assert without_gpu.value("""
        import sys, torch
        x = torch.randn(9, requires_grad=True)
        x.grad, optimizer, y = torch.ones(9), torch.optim.AdamW([x]), x.tanh()
        def count(work):
            work()
            names = []
            sys.setprofile(lambda _, kind, what: kind == "c_call" and names.append(what.__name__))
            work()
            sys.setprofile(None)
            return names.count("simd_kernel")
        count(lambda: torch.autograd.grad(y, x, y, retain_graph=True)), count(optimizer.step)
    """) == (1, 1)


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
