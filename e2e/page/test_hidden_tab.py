"""A tab that is really hidden gets no frames, and its timers are throttled."""

import time

import nbformat
import pytest

from e2e.page.devtools import PATIENCE_SECONDS, DevToolsTab, chromium
from support.page import code
from tablab._server import Server

WAIT = """
    import os, time
    print("waiting")
    while not os.path.exists("go"):
        time.sleep(0.02)
"""
TRAIN = """
    import asyncio, torch
    x = torch.linspace(-1, 1, 32, device="cuda")
    weight = torch.zeros(1, device="cuda", requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.5)
    for step in range(60):
        loss = (weight * x - 3 * x).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(step, loss.item())
        await asyncio.sleep(0.001)
"""


@pytest.mark.browser
def test_training_goes_on_and_is_saved_behind_another_tab(tmp_path):
    path = tmp_path / "train.ipynb"
    cells = [code(WAIT), code(TRAIN), code("round(weight.item(), 4)")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    with Server(tmp_path) as server, chromium() as browser:
        tab = DevToolsTab(browser)
        tab.call("Page.navigate", url=server.url("?notebook=train.ipynb"))
        tab.when(".top-bar .primary")
        tab.when(".output pre", "id")
        assert tab.value("document.querySelector('link[rel=icon]').dataset.state") == "busy"

        tab.value(
            "document.onvisibilitychange = () => document.body.dataset.seen = document.hidden"
        )
        DevToolsTab(browser).call("Page.bringToFront")
        tab.when("[data-seen=true]", "id")
        (tmp_path / "go").touch()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (saved := nbformat.read(path, 4).cells)[2].outputs:
            assert time.monotonic() < deadline, saved
            time.sleep(0.2)
        assert len(saved[1].outputs[0].text.splitlines()) == 60
        assert saved[2].outputs[0].data["text/plain"] == "3.0"
        tab.when("link[rel=icon][data-state=done]", "id")
        # Outputs are drawn in frames, so this shows that there were none.
        assert tab.value("document.querySelectorAll('.output').length") == 1

        tab.call("Page.bringToFront")
        tab.when("[data-type=execute_result] pre", "id")
        tab.when("link[rel=icon][data-state=idle]", "id")
