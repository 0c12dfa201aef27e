from pathlib import Path

import pytest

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


@pytest.mark.parametrize("variant", ["matmul", "portable_matmul"])
def test_the_simd_product_for_every_edge_and_stride(without_gpu, variant):
    without_gpu.run(f"from _tablab_simd import {variant} as variant")
    assert without_gpu.value("""
        import itertools, numpy as np
        from tablab.devices import _simd
        usual = _simd._WORTH_A_CALL, _simd.kernel
        _simd._WORTH_A_CALL, _simd.kernel = 1, lambda: variant
        rng, wrong = np.random.default_rng(0), []
        forms = [
            lambda x: x,
            lambda x: x.swapaxes(-1, -2).copy().swapaxes(-1, -2),
            lambda x: x[..., ::-1, ::-1].copy()[..., ::-1, ::-1],
            lambda x: x.repeat(2, -1)[..., ::2],
        ]
        sizes = itertools.product((1, 5, 6, 7, 61), (1, 5, 256, 257), (1, 8, 13, 267))
        for case, (m, k, n) in enumerate(sizes):
            batches = [((), ()), ((2,), ()), ((2, 1), (3,))][case // 2 % 3]
            # Small whole numbers make every sum exact.
            a = rng.integers(-4, 5, (*batches[0], m, k))
            b = rng.integers(-4, 5, (*batches[1], k, n))
            expected = a @ b
            for left, right in zip(forms, forms[case % 4 :] + forms):
                got = _simd.product(left(a.astype("f4")), right(b.astype("f4")))
                if not np.array_equal(got, expected):
                    wrong.append((m, k, n))
        _simd._WORTH_A_CALL, _simd.kernel = usual
        _simd.kernel() is not None, wrong
    """) == (True, [])


def test_without_a_gpu_matmul_and_conv_use_simd(without_gpu):
    assert without_gpu.value("""
        import torch
        from tablab import devices
        from tablab.devices import _simd
        multiply, calls = _simd.kernel(), []
        _simd.kernel = lambda: lambda *arguments: calls.append(multiply(*arguments))
        product = torch.ones(64, 64) @ torch.ones(64, 64)
        image = torch.nn.functional.conv2d(torch.ones(2, 4, 9, 9), torch.ones(8, 4, 3, 3))
        values = product.unique().tolist(), image.unique().tolist()
        torch.cuda.is_available(), len(calls), values, devices.route(1e6, 64).device
    """) == (False, 2, ([64], [36]), "cpu")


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
