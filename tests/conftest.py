import os

import pytest

from support.kernel import BrowserKernel
from tablab import _gpu


@pytest.fixture(scope="session", autouse=True)
def _no_outside_world(tmp_path_factory):
    """No test reaches the internet through the server, or touches the user's package cache."""
    os.environ.update(TABLAB_OFFLINE="1", TABLAB_CACHE=str(tmp_path_factory.mktemp("cache")))
    os.environ.update(PIP_CONFIG_FILE=os.devnull, PIP_EXTRA_INDEX_URL="")


@pytest.fixture
def device():
    """The native GPU device. Without an adapter the test fails; it never skips."""
    return _gpu.get_device()


@pytest.fixture(scope="session")
def kernel(tmp_path_factory):
    """One kernel in a headless browser, shared by all tests, since starting one takes seconds."""
    with BrowserKernel(tmp_path_factory.mktemp("kernel")) as started:
        yield started


def pytest_collection_modifyitems(items):
    for item in items:
        if {"kernel", "page_kernel"} & set(item.fixturenames):
            item.add_marker("browser")
