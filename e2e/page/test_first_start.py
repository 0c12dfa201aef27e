"""From an empty folder to right values on the GPU, and to a notebook on disk."""

import json
import re

import numpy as np
from playwright.sync_api import expect

import torch
from support.page import PATIENCE_MS, Tab, code
from tablab._cli.discovery import find_browser
from tablab._server import Server


def test_typed_cells_run_on_the_gpu_and_reach_the_disk(open_tab, tmp_path):
    with Server(tmp_path) as server:
        tab = open_tab(server=server, kernel=True)
        requests = []
        tab.page.context.on("request", lambda request: requests.append(request.url))
        tab.button("New notebook").click()
        expect(tab.cells.first.locator(".cm-content")).to_be_focused()

        typed = [
            "import torch, tablab.gpu\nbefore = tablab.gpu.stats().dispatches",
            'a = torch.arange(6.0, device="cuda").reshape(2, 3)\n(a @ a.T).sqrt().tolist()',
            "tablab.gpu.stats().dispatches - before",
        ]
        for source in typed:
            tab.page.keyboard.type(source)
            tab.press("Shift+Enter")
        tab.press("Escape", "m", "Enter")
        tab.page.keyboard.type("# Result $a a^T$")
        tab.press("Control+Enter")

        a = torch.arange(6.0).reshape(2, 3)
        shown = json.loads(tab.cells.nth(1).locator(".output pre").inner_text())
        np.testing.assert_allclose(shown, (a @ a.T).sqrt(), rtol=1e-6)
        assert int(tab.cells.nth(2).locator(".output pre").inner_text()) > 0
        expect(tab.page.locator(".figures")).to_contain_text(re.compile(r"^[1-9][\d,]* dispatch"))
        expect(tab.cells.nth(3).locator("h1 .katex")).to_be_visible()

        # Nobody presses Ctrl+S.
        tab.wait_until(lambda: "# Result $a a^T$" in tab.path.read_text())
        notebook = tab.saved()
        assert tab.path == tmp_path / "Untitled.ipynb"
        assert [cell.source for cell in notebook.cells] == [*typed, "# Result $a a^T$"]
        assert [cell.execution_count for cell in notebook.cells[:3]] == [1, 2, 3]
        assert json.loads(notebook.cells[1].outputs[0].data["text/plain"]) == shown

        assert any(url.endswith(".wasm") for url in requests)
        local = (f"{server.origin}/", "data:", "blob:")
        assert [url for url in requests if not url.startswith(local)] == []
        tab.button("Outside requests").click()
        expect(tab.panel).to_contain_text("Nothing has left this computer")


def test_the_welcome_notebook_is_offered_until_it_has_been_opened(open_tab, tmp_path):
    with Server(tmp_path) as server:
        tab = open_tab(server=server)
        tab.button("Open the welcome notebook").click()
        expect(tab.page.locator(".notebook-name")).to_have_text("welcome.ipynb")
        expect(tab.cells.first.locator("h1")).to_be_visible()
        assert (tmp_path / "welcome.ipynb").is_file()

        tab.button("Home").click()
        expect(tab.page.locator(".recent")).to_contain_text("welcome.ipynb")
        expect(tab.button("Open the welcome notebook")).to_have_count(0)


def test_the_page_is_editable_while_the_kernel_starts(open_tab):
    tab = open_tab([code("")])
    cell = tab.start("1 + 1")
    expect(tab.kernel_state).to_have_text("Starting Python…, 1 queued")
    assert tab.sources() == ["1 + 1", ""]
    tab.button("Stop").click()
    expect(cell).to_have_attribute("data-state", "idle")


def test_without_webgpu_cells_run_and_the_page_says_how_to_turn_it_on(browser, server):
    flags = ["--disable-gpu", "--disable-features=WebGPUService"]
    with browser.browser_type.launch(executable_path=find_browser(), args=flags) as plain:
        tab = Tab(plain.new_page(), server)
        tab.page.set_default_timeout(PATIENCE_MS)
        tab.page.goto(server.url())
        expect(tab.notices).to_contain_text("This browser has no WebGPU, so cells run on the CPU")
        tab.button("New notebook").click()
        expect(tab.page.locator(".device")).to_have_text("CPUno WebGPU")
        expect(tab.notices).to_contain_text("chrome://flags")
        outputs = tab.run("import torch\ntorch.cuda.is_available(), torch.ones(3).sum().item()")
        expect(outputs).to_have_text("(False, 3.0)")


def test_a_software_adapter_is_flagged(tab):
    adapter = tab.page.evaluate(
        "navigator.gpu.requestAdapter().then((a) => a.info.isFallbackAdapter)"
    )
    expect(tab.page.locator(".device .flag")).to_have_text(["software"] if adapter else [])
    expect(tab.notices.get_by_text("is a software adapter")).to_have_count(int(adapter))


def test_a_link_without_the_token_says_what_to_do(open_tab):
    tab = open_tab()
    tab.page.evaluate("sessionStorage.clear(); localStorage.clear()")
    tab.page.reload()
    expect(tab.notices).to_contain_text("open the link that tablab printed")
    tab.page.goto(tab.server.url())
    expect(tab.button("New notebook")).to_be_visible()
