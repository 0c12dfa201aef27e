"""`tablab` opens a window of its own: here, with fakes of browsers that fail."""

import json
import sys

import httpx
import pytest

from support.command_line import script
from tablab._cli import serve, switches, window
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
