"""A day's worth of cells leaves no memory behind."""

import pytest

from support.kernel import BrowserKernel
from support.shared import shared_path

TENSOR = (
    "x = torch.randn(128, 256, device='cuda', requires_grad=True); (x * x).sum().backward(); x.grad"
)
PLOT = "plt.figure(figsize=(2, 1)).gca().plot(x.grad[0].cpu()); plt.axis('off')"
# The eighth word of `struct mallinfo` is the bytes in use. Python takes all memory from malloc.
MEASURE = """
    import gc, tablab.gpu
    from pyodide_js import _module as wasm
    gc.collect()
    info = wasm._malloc(40)
    wasm._mallinfo(info)
    wasm.HEAPU32[info // 4 + 7], wasm.HEAPU8.length, tablab.gpu.stats().bytes_in_use
"""


@pytest.mark.slow
@pytest.mark.browser
@pytest.mark.timeout(1200)
def test_1000_cells_with_tensors_and_plots_leave_memory_flat(tmp_path, monkeypatch):
    monkeypatch.setenv("TABLAB_PACKAGE_MIRROR", str(shared_path("wheels")))
    with BrowserKernel(tmp_path) as kernel:

        def run_cells(count):
            pictures = 0
            for number in range(1, count + 1):
                messages = kernel.run(PLOT if number % 20 == 0 else TENSOR)
                pictures += sum("image/png" in m["content"].get("data", {}) for m in messages)
            assert pictures == count // 20
            return kernel.value(MEASURE)

        kernel.run("import torch, matplotlib.pyplot as plt", timeout=600)
        used, heap, gpu = run_cells(200)
        later_used, later_heap, later_gpu = run_cells(800)
    print(f"in use {used}..{later_used}, heap {heap}..{later_heap}, GPU {gpu}..{later_gpu}")
    assert 0 < later_gpu <= gpu
    # IPython keeps each cell's text, for `In` and for tracebacks. One tensor is 128 KiB.
    assert used > 10 << 20
    assert later_used - used < 800 * 2048
    # The heap is a high-water mark that grows by a fifth at a time, so one step is its resolution.
    assert later_heap <= heap * 1.21
