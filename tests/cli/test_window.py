"""`tablab` opens a window of its own: a real one under Xvfb, and fakes of browsers that fail."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import sync_playwright

from support.command_line import write_notebook
from tablab._cli import discovery, serve, switches, window
from tablab._server import Server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they need X11 and a shebang")

# It notes its switches, and acts as a driver that behaves in some way with Vulkan.
FAKE_BROWSER = """#!{python}
import json, re, sys, time, urllib.request
with open({log!r}, "a") as log:
    print(json.dumps(sys.argv[1:]), file=log)
outcome = {outcomes!r}["--use-angle=vulkan" in sys.argv]
if outcome == "crash":
    sys.exit(139)
if outcome == "hang":
    time.sleep(60)
page = urllib.request.urlopen(sys.argv[-1].removeprefix("--app=")).read().decode()
origin, token = re.search(r"url=(http://[^/]+).*token=(\\w+)", page).groups()
headers = {{"Authorization": "Bearer " + token}}
report = urllib.request.Request(origin + "/api/window/adapter?kind=" + outcome, b"", headers)
urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open(report)
time.sleep(2)
"""


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    os.utime(path, (time.time() - 60,) * 2)
    return str(path)


@pytest.mark.parametrize(
    ("plain", "whole", "adapter", "tried", "tried_next_time"),
    [
        ("software", "hardware", "hardware", [True], [True]),
        ("hardware", "none", "hardware", [True, False], [False]),
        ("software", "crash", "software", [True, False], [False]),
        ("software", "hang", "software", [True, False], [False]),
        ("software", "software", "software", [True, False], [True]),
        ("crash", "crash", None, [True, False], [True, False]),
    ],
)
def test_a_driver_that_fails_with_the_switches_is_tried_without(
    tmp_path, monkeypatch, plain, whole, adapter, tried, tried_next_time
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr(switches, "_linux_has_gpu", lambda: True)
    if whole == "hang":
        monkeypatch.setattr(window, "_START_SECONDS", 8)
    log = tmp_path / "starts"
    text = FAKE_BROWSER.format(python=sys.executable, log=str(log), outcomes=[plain, whole])
    own = window.Window(script(tmp_path / "chrome", text))
    with Server(tmp_path, extra_routes=own.routes()) as server:
        for expected in (tried, tried_next_time):
            log.write_text("")
            assert own.open(server.url()) == adapter
            starts = list(map(json.loads, log.read_text().splitlines()))
            assert ["--use-angle=vulkan" in start for start in starts] == expected
            assert server.tokens.page not in log.read_text()
    assert not list(tmp_path.rglob("*.html"))


@pytest.mark.parametrize(("display", "name"), [("", "chrome"), (":1", "firefox")])
def test_with_no_screen_or_only_firefox_there_is_no_window(tmp_path, monkeypatch, display, name):
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.setenv("TABLAB_BROWSER", script(tmp_path / name, ""))
    assert window.find_program() is None


def test_where_no_window_shows_the_usual_browser_opens(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr(serve, "open_page", opened.append)
    with Server(tmp_path) as server:
        serve.show(server, {}, window.Window(script(tmp_path / "chrome", "#!/bin/sh\nexit 1")))
        assert opened == [server.url()]


def test_only_links_to_the_web_are_passed_on(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(window.webbrowser, "open", lambda address: not opened.append(address))
    with Server(tmp_path, extra_routes=window.Window("chrome").routes()) as server:
        for address in ("file:///tmp/a", "--flag", "https://a.invalid/\n", "https://a.invalid/"):
            for token in (server.tokens.kernel, server.tokens.page):
                httpx.post(
                    f"{server.origin}/api/window/link",
                    params={"address": address},
                    headers={"Authorization": f"Bearer {token}"},
                    trust_env=False,
                )
    assert opened == ["https://a.invalid/"]


@pytest.fixture
def display():
    if not shutil.which("Xvfb") and not os.environ.get("CI"):
        pytest.skip("Xvfb is not installed")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x1000x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        yield f":{screen.stdout.readline().strip()}"
        screen.terminate()


def eventually(find):
    deadline = time.monotonic() + 120
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


@pytest.mark.browser
@pytest.mark.slow
def test_tablab_opens_its_window_and_gets_webgpu_with_no_flag(tmp_path, display):
    # The real browser, which only also notes its process and lets this test look in.
    watched = f'echo $$ >> {tmp_path}/pids; exec "{discovery.find_browser()}" "$@"'
    program = script(tmp_path / "chromium", f"#!/bin/sh\n{watched} --remote-debugging-port=0")
    environment = os.environ | {
        "DISPLAY": display,
        "XDG_DATA_HOME": str(tmp_path),
        "TABLAB_BROWSER": program,
        "BROWSER": script(tmp_path / "usual", f'#!/bin/sh\necho "$1" > {tmp_path}/link'),
    }
    cell = "import torch\nfrom IPython.display import Markdown\n"
    cell += "Markdown(f'[sum {torch.ones(7).cuda().sum().item()}](https://docs.invalid/a?b)')"
    (tmp_path / "second").mkdir()
    with contextlib.ExitStack() as stack:

        def start(path):
            command = [sys.executable, "-m", "tablab", path]
            process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.send_signal, signal.SIGINT)
            return process

        def end_browser():
            for pid in (tmp_path / "pids").read_text().split():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(int(pid), signal.SIGKILL)

        stack.callback(end_browser)
        first = start(write_notebook(tmp_path / "a.ipynb", cell))
        port_file = Path(tmp_path, "tablab/windows/chromium/DevToolsActivePort")
        port = eventually(lambda: port_file.exists() and port_file.read_text().split())[0]
        browser = stack.enter_context(sync_playwright()).chromium.connect_over_cdp(
            f"http://127.0.0.1:{port}", timeout=120_000
        )
        (context,) = browser.contexts
        context.set_default_timeout(120_000)
        page = context.pages[0] if context.pages else context.wait_for_event("page")
        page.locator(".cm-content").click()
        page.keyboard.press("Control+Enter")
        page.get_by_role("link", name="sum 7.0").click()
        link = tmp_path / "link"
        assert (
            eventually(lambda: link.exists() and link.read_text()) == "https://docs.invalid/a?b\n"
        )
        assert context.pages == [page]

        with context.expect_page() as opening:
            start(tmp_path / "second")
        other = opening.value
        other.locator("main").wait_for()
        served = page.url
        page.close()
        with pytest.raises(Exception, match="ERR_NAME_NOT_RESOLVED"):
            other.goto(served.replace("127.0.0.1", "localhost"))
        assert first.poll() is None
