"""One browser and one server for all tests of the page. Each test has a folder of its own."""

import contextlib
import itertools
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from support.page import PATIENCE_MS, Tab, code
from support.shared import SHARED
from tablab._cli.discovery import find_browser
from tablab._server import Server

_folder_numbers = itertools.count()

expect.set_options(timeout=PATIENCE_MS)


def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("browser")


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="session")
def browser(playwright):
    flags = ["--enable-unsafe-webgpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    return playwright.chromium.launch(executable_path=find_browser(), args=flags)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TABLAB_OFFLINE", "1")
        patch.setenv("TABLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        if (SHARED / "wheels").is_dir():
            patch.setenv("TABLAB_PACKAGE_MIRROR", str(SHARED / "wheels"))
        with Server(tmp_path_factory.mktemp("folder")) as started:
            yield started


@contextlib.contextmanager
def _tabs(browser, default_server):
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(PATIENCE_MS)
    tabs = []

    def open_tab(cells=None, *, path=None, kernel=False, server=default_server, script=None):
        page = context.new_page()
        tabs.append(Tab(page, server))
        if cells is not None:
            path = server.folder / f"test-{next(_folder_numbers)}" / "notebook.ipynb"
            path.parent.mkdir()
            nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
        if not kernel:
            page.add_init_script("window.Worker = class { postMessage() {} terminate() {} }")
        if script:
            page.add_init_script(script)
        query = path and urlencode({"notebook": path.relative_to(server.folder).as_posix()})
        page.goto(server.url(f"?{query}" if query else ""))
        page.locator("main").wait_for()
        return tabs[-1]

    with contextlib.closing(context):
        yield open_tab
    assert [error for tab in tabs for error in tab.errors] == []


@pytest.fixture
def open_tab(browser, server):
    """Opens a new notebook of `cells`, the file at `path`, or else the home screen.

    Unless `kernel` is true, the kernel stays in its start for ever, which costs no time.
    An uncaught error in the page fails the test.
    """
    with _tabs(browser, server) as opener:
        yield opener


@pytest.fixture(scope="session")
def _running_tab(browser, server):
    with _tabs(browser, server) as opener:
        yield opener([code("")], kernel=True)


@pytest.fixture
def tab(_running_tab):
    """An empty notebook. Its kernel is shared between tests, since starting one takes seconds."""
    _running_tab.button("Stop").click()
    expect(_running_tab.kernel_state).to_have_text("Ready")
    _running_tab.clear()
    yield _running_tab
    errors, _running_tab.errors = _running_tab.errors, []
    assert errors == []


@pytest.fixture
def other_host():
    """A second server on loopback, which stands for the outside. `paths` lists what reached it."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", "5")
            self.end_headers()
            self.wfile.write(b"hello")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        host.paths, host.url = paths, f"http://127.0.0.1:{host.server_port}"
        threading.Thread(target=host.serve_forever, args=(0.05,), daemon=True).start()
        yield host
        host.shutdown()
