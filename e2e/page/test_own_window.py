"""`tablab` opens a real window of its own, under Xvfb."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.command_line import script, write_notebook
from tablab._cli import discovery

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs X11 and a shebang")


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
def test_tablab_opens_its_window_and_gets_webgpu_with_no_flag(tmp_path, display, playwright):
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
            stack.callback(process.terminate)
            return process

        def end_browser():
            for pid in (tmp_path / "pids").read_text().split():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(int(pid), signal.SIGKILL)

        stack.callback(end_browser)
        first = start(write_notebook(tmp_path / "a.ipynb", cell))
        port_file = Path(tmp_path, "tablab/windows/chromium/DevToolsActivePort")
        port = eventually(lambda: port_file.exists() and port_file.read_text().split())[0]
        browser = playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}", timeout=120_000)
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
