from pathlib import Path

import pytest

from support import numpy_cases
from support.numpy_cases import CASES


@pytest.mark.parametrize(("group", "code"), [(g, code) for g in CASES for code in CASES[g]])
def test_case(device, group, code):
    numpy_cases.check(group, code)


def test_a_sample_in_the_browser(kernel):
    kernel.run(f"cases = {{}}; exec({Path(numpy_cases.__file__).read_text()!r}, cases)")
    assert kernel.value("cases['failures'](cases['CASES'], stride=12)", timeout=280) == []
