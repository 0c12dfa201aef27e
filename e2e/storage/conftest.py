"""Every test begins with the folder of `support.visitor.fill`, in a browser that has no data."""

import pytest

from support.course import hosted_course
from support.visitor import Visitor, fill
from tablab._server import Server


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    with hosted_course(root) as course:
        fill(course.folder)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TABLAB_OFFLINE", "1")
            patch.setenv("TABLAB_CACHE", str(root / "cache"))
            course.export()
        yield course


@pytest.fixture
def folder(tmp_path):
    fill(tmp_path / "course")
    return tmp_path / "course"


@pytest.fixture
def local(browser, folder):
    with Server(folder) as server, Visitor(browser, server.url, server) as visitor:
        yield visitor


@pytest.fixture
def on_site(browser, published):
    with Visitor(browser, lambda query: published.url + query) as visitor:
        yield visitor


@pytest.fixture(params=["local", "on_site"])
def visitor(browser, request):
    return request.getfixturevalue(request.param)
