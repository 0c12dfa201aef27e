"""Takes the README's screenshot from a real run: `python e2e/page/screenshot.py [OUT.png]`.

It also works on a GPU host without Playwright.
"""

import base64
import sys
import tempfile
from pathlib import Path
from textwrap import dedent

import nbformat
from devtools import DevToolsTab, chromium
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tablab._server import Server

PICTURE = Path(__file__).resolve().parents[2] / "docs" / "screenshot.png"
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
    with tempfile.TemporaryDirectory() as scratch:
        nbformat.write(new_notebook(cells=CELLS), Path(scratch, "lorenz.ipynb"))
        with Server(Path(scratch)) as server, chromium() as browser:
            url = server.url("?notebook=lorenz.ipynb")
            Path(picture).write_bytes(photograph(DevToolsTab(browser), url))


if __name__ == "__main__":
    main(*sys.argv[1:])
