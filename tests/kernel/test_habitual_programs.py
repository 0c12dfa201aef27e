"""Short programs of what notebooks do, beside what they print on CPython and PyTorch."""

import pytest

from support.kernel import traceback_of
from support.shared import shared_path


@pytest.mark.parametrize(
    "name", ["concurrency", "library_imports", "lightning_calls", "tutorial_details"]
)
def test_a_program_prints_its_expected_lines(kernel, name):
    program = shared_path("faults") / "libraries" / f"{name}.py"
    printed = kernel.printed(f"exec({program.read_text()!r}, {{'__name__': '__main__'}})")
    assert printed == program.with_suffix(".expected").read_text()


def test_a_write_to_the_download_of_a_gpu_array_is_explained(page_kernel):
    page_kernel.run("""
        import numpy as np, tablab.numpy as xp
        on_gpu = xp.zeros(3)
        np.asarray(on_gpu + 1)[0] = 2
    """)
    for code in ["np.asarray(on_gpu)[0] = 1", "np.nditer(on_gpu, op_flags=['readwrite'])"]:
        assert "copy of a GPU array" in traceback_of(page_kernel.outputs(code)[1])
