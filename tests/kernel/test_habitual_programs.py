"""Short programs of what notebooks do, beside what they print on CPython and PyTorch."""

import pytest

from support.shared import shared_path


@pytest.mark.parametrize(
    "name", ["concurrency", "library_imports", "lightning_calls", "tutorial_details"]
)
def test_a_program_prints_its_expected_lines(kernel, name):
    program = shared_path("faults") / "libraries" / f"{name}.py"
    printed = kernel.printed(f"exec({program.read_text()!r}, {{'__name__': '__main__'}})")
    assert printed == program.with_suffix(".expected").read_text()
