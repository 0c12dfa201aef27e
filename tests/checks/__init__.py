"""Checks that run both in CPython and inside the browser's kernel, so they do not use pytest.

Each `check_*` function is one test. tests/gpu/test_checks.py runs them.
"""

import re
from contextlib import contextmanager


@contextmanager
def raises(kind, pattern=""):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), f"{pattern!r} is not in {error}"
    else:
        raise AssertionError(f"{kind.__name__} was not raised")
