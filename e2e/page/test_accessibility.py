from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from support.page import code, saved_output, text

AXE = Path(__file__).resolve().parents[2] / "web" / "node_modules" / "axe-core" / "axe.min.js"
SERIOUS_FINDINGS = """async () => {
    const {violations} = await axe.run({resultTypes: ["violations"], preload: false});
    return violations
        .filter(({impact}) => impact === "serious" || impact === "critical")
        .flatMap(({nodes}) => nodes.map((node) => `${node.html} ${node.failureSummary}`));
}"""


def varied_cells():
    new_output = nbformat.v4.new_output
    colours = "".join(
        f"\x1b[{number}mcolour " for number in [*range(30, 38), "38;5;28", "38;5;226"]
    )
    return [
        text("# Title\nText, $x^2$, `code` and a [link](https://example.org).\n- [ ] task"),
        code('n = 1 #@param {type: "slider"}\ndef f(): return "s"  # comment', execution_count=1),
        code("1 / 0", outputs=[new_output("error", ename="E", evalue="", traceback=[colours])]),
        saved_output({"text/html": "<table><th>a<tr><td>1</table>"}),
        code("long", outputs=[new_output("stream", name="stderr", text="line\n" * 99)]),
    ]


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(open_tab, theme):
    tab = open_tab(varied_cells(), script=AXE.read_text(encoding="utf-8"))
    page = tab.page
    page.set_viewport_size({"width": 1280, "height": 1200})
    page.emulate_media(color_scheme=theme)
    expect(page.locator("html")).to_have_attribute("data-theme", theme)
    expect(page.locator(".katex")).to_be_visible()

    tab.button("Files").click()
    tab.press("Control+f", "f")
    tab.button("Edit").click()
    findings = page.evaluate(SERIOUS_FINDINGS)
    tab.press("Escape", "Control+k")
    findings += page.evaluate(SERIOUS_FINDINGS)
    tab.press("Escape")
    tab.cells.last.focus()
    tab.press("d", "d")
    tab.saved()
    tab.button("History").click()
    tab.panel.locator(".version").last.click()
    expect(page.locator(".diff del")).to_be_visible()
    findings += page.evaluate(SERIOUS_FINDINGS)
    page.goto(tab.server.url())
    expect(tab.button("New notebook")).to_be_visible()
    findings += page.evaluate(SERIOUS_FINDINGS)
    assert findings == []


def test_menus_panels_and_dialogs_work_without_a_mouse(open_tab):
    tab = open_tab([text("# One"), code("x"), text("# Two")])
    tab.press("h")
    expect(tab.page.get_by_role("dialog")).to_contain_text("Shift+Enter")
    tab.press("Escape")
    expect(tab.cells.first).to_be_focused()

    tab.command("Show contents")
    expect(tab.button("Two")).to_be_visible()
    tab.press("Tab", "Tab", "Enter")
    expect(tab.cells.last).to_be_focused()

    tab.button("Edit").focus()
    tab.press("Enter", "ArrowDown", "ArrowDown", "Enter", "Enter")
    tab.page.keyboard.type("1")
    assert tab.sources() == ["# One", "x", "1", "# Two"]
