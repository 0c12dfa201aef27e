import pytest

from support.kernel import BrowserKernel
from support.mirror import matplotlib_mirror


@pytest.fixture(scope="session")
def page_kernel(tmp_path_factory):
    """A kernel of these tests' own, with the page's limits on output."""
    with pytest.MonkeyPatch.context() as patch:
        if mirror := matplotlib_mirror(required=False):
            patch.setenv("TABLAB_PACKAGE_MIRROR", mirror)
        patch.setenv("TZ", "Asia/Tokyo")
        folder = tmp_path_factory.mktemp("page_kernel")
        with BrowserKernel(folder, "low-power", as_in_page=True) as started:
            patch.delenv("TZ")
            yield started
