import base64
import io
import json
import shutil
from pathlib import Path

import nbformat
import pytest
from PIL import Image
from playwright.sync_api import expect

from support.page import code, saved_output
from support.shared import shared_path


def test_streams_keep_their_colours_and_a_bar_is_one_line(tab):
    outputs = tab.run(r"""
        import time
        from tqdm import tqdm
        print("\x1b[31mred\x1b[0m <b>plain</b>\nlong line\rshort")
        for _ in tqdm(range(3), mininterval=0):
            time.sleep(0.06)
    """)
    expect(outputs.locator(".ansi")).to_have_css("color", "rgb(189, 31, 51)")
    expect(outputs.locator("[data-type=stdout]")).to_have_text("red <b>plain</b> shortline")
    stored = tab.saved().cells[0].outputs
    assert [output.name for output in stored] == ["stdout", "stderr"]
    [bar] = stored[1].text.splitlines()
    assert bar.startswith("100%") and "3/3" in bar


def test_nested_bars_move_the_cursor_up(tab):
    tab.run(r"print('outer 0\ninner 0\x1b[A\router 1\n\rinner 1\x1b[K', end='')")
    assert tab.saved().cells[0].outputs[0].text == "outer 1\ninner 1"


def test_rich_outputs_show_live_and_from_the_file(tab, open_tab):
    tab.run(r"""
        from IPython.display import HTML, JSON, SVG, Audio, Markdown, Math, display
        display(HTML("<style>td {color: rgb(1, 2, 3)}</style><table><td>cell</table>"))
        display(SVG('<svg width="12" height="5"><rect width="9" height="5"/></svg>'))
        display(Math(r"\frac{1}{2}"), Markdown("**bold**"), JSON({"outer": {"inner": 7}}))
        Audio([0.0, 1.0] * 4000, rate=8000)
    """)
    assert len(tab.saved().cells[0].outputs) == 6
    for shown in (tab, open_tab(path=tab.path)):
        outputs = shown.cells.first.locator(".outputs")
        expect(outputs.locator("td")).to_have_css("color", "rgb(1, 2, 3)")
        expect(outputs.locator("img")).to_have_js_property("naturalWidth", 12)
        expect(outputs.locator(".katex annotation")).to_contain_text(r"\frac{1}{2}")
        expect(outputs.locator("strong")).to_have_text("bold")
        expect(outputs.locator("audio")).to_have_js_property("duration", 1)
        outputs.get_by_text("outer").click()
        expect(outputs.locator(".json-leaf")).to_have_text("inner: 7")


def test_update_display_and_clear_output(tab):
    first = tab.run("""
        from IPython.display import HTML, clear_output, display
        handle = display("old", display_id=True)
        print("after")
    """)
    second = tab.run("""
        handle.update(HTML("<i>new</i>"))
        for step in range(300):
            clear_output(wait=True)
            display(step)
        clear_output(wait=True)
    """)
    expect(first.locator(".output")).to_have_count(2)
    expect(first.locator(".output").first.locator("i")).to_have_text("new")
    expect(second.locator(".output")).to_have_text(["299"])
    cells = tab.saved().cells
    assert cells[0].outputs[0].data["text/html"] == "<i>new</i>"
    assert len(cells[1].outputs) == 1
    tab.menu("Run", "Clear all outputs")
    assert [(cell.outputs, cell.execution_count) for cell in tab.saved().cells] == [([], None)] * 3


def test_matplotlib_draws_once_with_or_without_show(tab):
    shared_path("wheels")
    for ending in ("plt.show()", "pass"):
        outputs = tab.run(f"import matplotlib.pyplot as plt\nplt.plot([1, 2])\n{ending}")
        expect(outputs.locator("img")).to_be_visible()
    for cell in tab.saved().cells[:2]:
        [figure] = [output for output in cell.outputs if "data" in output]
        picture = Image.open(io.BytesIO(base64.b64decode(figure.data["image/png"])))
        assert (0x1F, 0x77, 0xB4) in {
            colour for _, colour in picture.convert("RGB").getcolors(10**6)
        }


def test_interact_answers_its_slider(tab):
    outputs = tab.run("""
        from ipywidgets import interact
        interact(lambda n: print("square", n * n), n=(0, 10));
    """)
    expect(outputs).to_contain_text("square 25")
    outputs.get_by_role("slider").press("ArrowRight")
    expect(outputs).to_contain_text("square 36")
    expect(outputs).not_to_contain_text("square 25")


def test_many_outputs_are_shown_in_parts_and_all_are_kept(open_tab):
    new_output = nbformat.v4.new_output
    many = [new_output("display_data", {"text/plain": str(i)}) for i in range(400)]
    error = new_output("error", ename="Oops", evalue="late", traceback=[])
    tab = open_tab([code("many", outputs=[*many, error])])
    expect(tab.cells.locator(".output")).to_have_count(301)
    expect(tab.cells.locator(".output").last).to_have_text("Oops: late")
    tab.button("Show more").click()
    expect(tab.cells.locator(".output")).to_have_text([*map(str, range(400)), "Oops: late"])
    tab.cells.first.press("o")
    expect(tab.cells.locator(".outputs")).to_be_hidden()
    assert len(tab.saved().cells[0].outputs) == 401


def test_the_menu_of_an_output_copies_expands_and_clears_it(open_tab):
    stream = nbformat.v4.new_output("stream", text="\x1b[31mline\x1b[0m\n" * 50)
    tab = open_tab([code("other"), code("long", outputs=[stream])])
    tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    output = tab.cells.locator(".output")

    def choose(item):
        output.hover(position={"x": 9, "y": 9})
        tab.menu("Output actions", item)

    choose("Copy output as text")
    assert tab.page.evaluate("navigator.clipboard.readText()").splitlines() == ["line"] * 50
    assert output.bounding_box()["height"] < 700
    choose("Toggle output scrolling")
    assert output.bounding_box()["height"] >= 1000
    choose("Clear output")
    assert tab.saved().cells[1].outputs == []


def test_what_cannot_be_drawn_falls_back_and_says_why(open_tab):
    widget = {"model_id": "gone", "version_major": 2}
    tab = open_tab(
        [
            saved_output({"image/png": "AAAA", "text/plain": "<Figure>"}),
            saved_output({"application/x-unknown": "?"}),
            saved_output(
                {"application/vnd.jupyter.widget-view+json": widget, "text/plain": "Slider()"}
            ),
        ]
    )
    expect(tab.cells.locator(".output")).to_have_text(
        [
            "<Figure>The image/png form of this output cannot be shown: the image is damaged.",
            "This page cannot show application/x-unknown.",
            "Slider()",
        ]
    )


def test_malformed_cells_and_outputs_break_nothing_and_are_kept(open_tab, server):
    outputs = [
        {"output_type": "from_the_future", "what": 1},
        {"output_type": "error", "ename": "E", "evalue": "v", "traceback": [1, None]},
        {"output_type": "display_data", "data": {"text/html": 5, "image/png": {}}, "metadata": {}},
        {"output_type": "stream", "name": "stdout", "text": ["last\n"]},
    ]
    odd = [
        {"cell_type": "constructor", "id": "a", "source": ["new kind"], "metadata": {"tags": 5}},
        {"cell_type": "code", "id": "b", "source": [], "metadata": {}, "outputs": outputs},
    ]
    path = server.folder / "malformed.ipynb"
    path.write_text(json.dumps({"cells": odd, "metadata": {}, "nbformat": 4, "nbformat_minor": 9}))
    tab = open_tab(path=path)
    expect(tab.cells.first).to_contain_text("new kind")
    expect(tab.cells.locator(".output").last).to_have_text("last")
    tab.press("End", "b")
    tab.wait_until(lambda: len(json.loads(path.read_text())["cells"]) == 3)
    cells = json.loads(path.read_text())["cells"]
    assert (cells[0], cells[1]["outputs"]) == (odd[0], outputs)


def test_a_saved_progress_bar_shows_its_last_state(open_tab):
    bar = nbformat.v4.new_output("stream", text="\r  0%\r 50%\r100%\n")
    tab = open_tab([code("train()", outputs=[bar])])
    expect(tab.cells.locator(".output")).to_have_text("100%")


@pytest.mark.parametrize("name", ["test3.ipynb", "test4plus.ipynb"])
def test_jupyters_own_samples_show(open_tab, server, name):
    sample = shared_path("data") / "nbformat" / name
    tab = open_tab(path=Path(shutil.copy(sample, server.folder)))
    expect(tab.cells).to_have_count(len(nbformat.read(sample, 4).cells))
    expect(tab.page.get_by_role("heading", name="nbconvert latex test")).to_be_visible()
    tab.cells.nth(8).scroll_into_view_if_needed()
    expect(tab.cells.locator(".output img")).to_be_visible()
    assert tab.path.read_bytes() == sample.read_bytes()
