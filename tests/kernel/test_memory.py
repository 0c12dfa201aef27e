"""A long day's work must not fill memory."""

import pytest

from support.kernel import BrowserKernel
from support.mirror import matplotlib_mirror

MIB = 1 << 20
MEASURE = """
    import gc, js, sys, tablab.gpu
    gc.collect()
    sys.getallocatedblocks(), tablab.gpu.stats().bytes_in_use
"""


def test_out_keeps_small_results_and_drops_old_large_ones(page_kernel):
    page_kernel.run(
        "import numpy as np, weakref\nfirst = np.ones(30 << 20, 'u1'); seen = weakref.ref(first)"
    )
    large = page_kernel.outputs("globals().pop('first')")[0]["execution_count"]
    for _ in range(3):
        page_kernel.run("np.ones(30 << 20, 'u1')")
    assert page_kernel.value(f"seen() is None, {large} in Out, '_{large}' in dir()") == (
        True,
        False,
        False,
    )
    small = page_kernel.outputs("6 * 7")[0]["execution_count"]
    for number in range(30):
        page_kernel.run(str(number))
    assert page_kernel.value(f"Out[{small}], _{small}") == (42, 42)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_thousand_cells_with_tensors_and_plots_leave_memory_flat(tmp_path, monkeypatch):
    monkeypatch.setenv("TABLAB_PACKAGE_MIRROR", matplotlib_mirror())
    tensor = "x = torch.ones(1 << 18, device='cuda') * {n}; print(x[0].item()); x + 1"
    plot = "plt.figure(figsize=(2, 1)); plt.axis('off'); plt.plot(x[:50].cpu().numpy())"

    with BrowserKernel(tmp_path, as_in_page=True) as kernel:

        def work(count):
            for n in range(count):
                kernel.outputs(
                    "x.no_such" if n % 50 == 7 else plot if n % 10 == 9 else tensor.format(n=n)
                )
            return *kernel.value(MEASURE), kernel.figures["python_bytes"]

        kernel.run("import torch, matplotlib.pyplot as plt", timeout=280)
        blocks, gpu_bytes, heap = work(200)
        later_blocks, later_gpu_bytes, later_heap = work(800)
        assert kernel.value("x[0].item()") == 798

    assert later_gpu_bytes <= gpu_bytes + 2 * MIB
    # The heap grows in steps of a fifth. Kept results or plots would add hundreds of MiB.
    assert later_heap <= heap * 1.25
    # `In` and tracebacks need each cell's text, which is a few small objects.
    assert later_blocks - blocks < 800 * 25


def test_a_heap_past_two_gibibytes_works_and_running_out_is_an_error(tmp_path):
    with BrowserKernel(tmp_path) as kernel:
        kernel.run("""
            import js, numpy as np, torch
            from pyodide.ffi import to_js
            ballast = [np.empty(1100 << 20, "u1") for _ in range(2)]
        """)
        found = kernel.value("""
            text = "tablab" * 9_000_000
            high = np.arange(16_000_000, dtype="i4")
            high.tofile("high.bin")
            there, back = js.Int32Array.new(len(high)), np.zeros_like(high)
            there.assign(high)
            there.assign_to(back)
            {
                "is high": id(text) > 2**31 and high.ctypes.data > 2**31,
                "text": js.String(text) == text,
                "buffer": bool((back == high).all()) and to_js(high)[77] == 77,
                "file": bool((np.fromfile("high.bin", "i4") == high).all()),
                "gpu": torch.from_numpy(high).cuda()[-3:].tolist() == high[-3:].tolist(),
            }
        """)
        assert found == dict.fromkeys(["is high", "text", "buffer", "file", "gpu"], True)
        reply, _ = kernel.outputs("np.empty(2000 << 20, 'u1')")
        assert "MemoryError" in reply["ename"]
        assert kernel.value("int(high[5])") == 5
