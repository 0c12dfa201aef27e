"""Takes the README's screenshot from a real run: `python e2e/page/screenshot.py [OUT.png]`.

It speaks to Chromium through a pipe, so that it also works on a GPU host without Playwright.
"""

import base64
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from textwrap import dedent

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tablab._cli.browser import _chromium_flags
from tablab._cli.discovery import find_browser
from tablab._server import Server

PICTURE = Path(__file__).resolve().parents[2] / "docs" / "screenshot.png"
PATIENCE_SECONDS = 300
CELLS = [
    new_markdown_cell(
        dedent(r"""
        # Learning a chaotic system
        Solve $\dot x = \sigma (y - x)$, $\dot y = x (\rho - z) - y$, $\dot z = x y - \beta z$,
        then fit its flow with unchanged PyTorch. Both run on the GPU, in this tab.
    """).strip()
    ),
    new_code_cell(
        dedent("""
        from tablab import sim

        def lorenz(t, state, rho):
            x, y, z = state
            return [10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z]

        orbit = sim.solve(lorenz, (0, 30), [1, 1, 1], dt=0.01, params={"rho": 28})
        orbit.plot()
    """).strip()
    ),
    new_code_cell(
        dedent("""
        import torch
        from torch import nn

        states = torch.tensor(orbit.y.T / 20, device="cuda")
        model = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 3)).cuda()
        optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
        for step in range(60):
            loss = nn.functional.mse_loss(model(states[:-1]), states[1:])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss
    """).strip()
    ),
]


class DevToolsTab:
    def __init__(self, process):
        self._process = process
        self._session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while True:
            reply = json.loads(b"".join(iter(self._read_byte, b"\0")))
            if "id" in reply:
                return reply.get("result", {})

    def _read_byte(self):
        if byte := self._process.stdout.read(1):
            return byte
        raise EOFError("the browser has ended")

    def succeeds(self, script):
        reply = self.call("Runtime.evaluate", expression=script)
        return "result" in reply and "exceptionDetails" not in reply

    def when(self, selector, action="click()"):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.succeeds(f"document.querySelector({selector!r}).{action}"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"the page never showed {selector}")
            time.sleep(0.2)


def photograph(tab, url):
    size = {"width": 1400, "height": 1130, "deviceScaleFactor": 1.5, "mobile": False}
    tab.call("Emulation.setDeviceMetricsOverride", **size)
    tab.call("Emulation.setFocusEmulationEnabled", enabled=True)
    tab.call("Page.navigate", url=url)
    tab.when(".top-bar .primary")
    tab.when(".cell:last-child[data-state=done]", "focus({preventScroll: true})")
    tab.when("[aria-label=Variables]")
    tab.when(".variable")
    tab.succeeds("document.querySelector('[aria-label=Dismiss]').click()")
    tab.when(".save-state[data-state=saved]")
    return base64.b64decode(tab.call("Page.captureScreenshot")["data"])


def main(picture=PICTURE):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        nbformat.write(new_notebook(cells=CELLS), Path(scratch, "lorenz.ipynb"))
        flags = [*_chromium_flags(Path(scratch, ".profile")), "--remote-debugging-pipe"]
        # Chromium takes its commands on descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", find_browser(), *flags]
        browser = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with browser, Server(Path(scratch)) as server:
            url = server.url("?notebook=lorenz.ipynb")
            Path(picture).write_bytes(photograph(DevToolsTab(browser), url))


if __name__ == "__main__":
    main(*sys.argv[1:])
