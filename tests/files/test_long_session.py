"""A day's worth of cells leaves no memory behind."""

import pytest

from support.kernel import BrowserKernel
from support.shared import shared_path

TENSOR = (
    "x = torch.randn(128, 256, device='cuda', requires_grad=True); (x * x).sum().backward(); x.grad"
)
PLOT = "plt.figure(figsize=(2, 1)).gca().plot(x.grad[0].cpu()); plt.axis('off')"
MEASURE = """
    import gc, sys, pyodide_js, tablab.gpu
    gc.collect()
    sys.getallocatedblocks(), pyodide_js._module.HEAPU8.length, tablab.gpu.stats().bytes_in_use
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
        blocks, heap, gpu = run_cells(200)
        later_blocks, later_heap, later_gpu = run_cells(800)
    print(f"blocks {blocks}..{later_blocks}, heap {heap}..{later_heap}, GPU {gpu}..{later_gpu}")
    assert later_gpu <= gpu
    assert later_heap - heap < 8 << 20
    # IPython keeps each cell's text, for `In` and for tracebacks.
    assert later_blocks - blocks < 800 * 20
