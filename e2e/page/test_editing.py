"""Changing cells with the keyboard and the mouse. No kernel is needed."""

import pytest
from playwright.sync_api import expect

from support.page import code, saved_output, text


@pytest.fixture
def abc(open_tab):
    return open_tab([code("a"), code("b"), code("c")])


def test_command_keys_change_the_list_and_each_change_can_be_undone(abc):
    original = abc.saved()
    steps = [
        (["j", "a"], ["a", "", "b", "c"]),
        (["d", "d"], ["a", "b", "c"]),
        (["x"], ["a", "c"]),
        (["v"], ["a", "c", "b"]),
        (["Home", "c", "End", "Shift+V"], ["a", "c", "a", "b"]),
        (["Control+Shift+ArrowDown"], ["a", "c", "b", "a"]),
        (["Shift+K", "Control+Shift+ArrowUp"], ["a", "b", "a", "c"]),
        (["Shift+M"], ["a", "b\n\na", "c"]),
        (["Enter", "Control+End", "ArrowLeft", "Control+Shift+Minus"], ["a", "b", "a", "c"]),
        (["Escape", "b"], ["a", "b", "a", "", "c"]),
    ]
    for keys, sources in steps:
        abc.press(*keys)
        assert abc.sources() == sources, keys
    abc.press(*["z"] * len(steps))
    assert abc.saved() == original
    abc.press(*["Shift+Z"] * len(steps))
    assert abc.sources() == steps[-1][1]


def test_command_keys_are_text_in_an_editor(abc):
    abc.press("Enter", "End")
    expect(abc.page.locator(".position")).to_have_text("Cell 1 of 3 · Edit mode")
    abc.page.keyboard.type(" dd x p 00 ")
    abc.press("ArrowDown")
    abc.page.keyboard.type("2 * ")
    abc.press("Escape")
    expect(abc.page.locator(".position")).to_have_text("Cell 2 of 3 · Command mode")
    assert abc.sources() == ["a dd x p 00 ", "2 * b", "c"]


def test_a_deleted_cell_comes_back_with_its_outputs(open_tab):
    tab = open_tab([saved_output({"text/plain": "42"})])
    original = tab.saved()
    tab.button("Delete cell").click()
    assert tab.sources() == [""]
    tab.menu("Edit", "Undo cell change")
    expect(tab.cells.locator(".output")).to_have_text("42")
    assert tab.saved() == original


def test_changing_type_keeps_the_text_and_a_valid_file(open_tab):
    picture = {"a.png": {"image/png": "AAAA"}}
    tab = open_tab([text("![](attachment:a.png)", attachments=picture, metadata={"mine": 1})])
    for key, kind in [("y", "code"), ("r", "raw"), ("m", "markdown")]:
        tab.press(key)
        [cell] = tab.saved().cells
        assert (cell.cell_type, cell.source) == (kind, "![](attachment:a.png)")
    assert (cell.attachments, cell.metadata) == (picture, {"mine": 1})
    tab.press("2")
    assert tab.sources() == ["## ![](attachment:a.png)"]


def test_the_mouse_adds_moves_and_tags_cells(abc):
    abc.button("Move down").click()
    assert abc.sources() == ["b", "a", "c"]
    last = abc.cells.nth(2)
    abc.page.locator(".drag-handle").drag_to(last, target_position={"x": 200, "y": 50})
    assert abc.sources() == ["b", "c", "a"]
    abc.menu("More cell actions", "Toggle the parameters tag")
    abc.cells.nth(1).hover()
    abc.page.locator(".cell-inserter").hover()
    abc.page.locator(".cell-inserter").get_by_text("Text").click()
    abc.page.keyboard.type("words")
    cells = abc.saved().cells
    assert [cell.source for cell in cells] == ["b", "words", "c", "a"]
    assert cells[1].cell_type == "markdown"
    assert cells[3].metadata.tags == ["parameters"]


def test_the_system_clipboard_carries_cells_to_another_notebook(abc, open_tab):
    abc.press("Shift+J", "Control+c")
    other = open_tab([code("z")])
    other.press("Control+v")
    assert other.sources() == ["z", "a", "b"]


def test_find_and_replace(open_tab):
    tab = open_tab([code("rate = Rate + rates"), text("The rate."), code("f(1, 2)")])
    find, replacement = (
        tab.page.get_by_label(name, exact=True) for name in ("Find", "Replace with")
    )
    tally = tab.page.locator(".find-tally")
    tab.press("Control+f")
    find.fill("rate")
    expect(tally).to_have_text("1 of 4")
    tab.button("Match case").click()
    tab.button("Whole word").click()
    expect(tally).to_have_text("1 of 2")
    find.press("Enter")
    expect(tab.cells.nth(1).locator(".match.current")).to_be_visible()
    find.press("Enter")
    expect(tab.cells.nth(1).locator(".cm-content")).to_be_hidden()
    replacement.fill("$1 step")
    tab.button("All").click()
    assert tab.sources()[:2] == ["$1 step = Rate + rates", "The $1 step."]

    tab.button("Regular expression").click()
    find.fill("(")
    expect(tally).to_have_text("Bad pattern")
    find.fill(r"(\d), (\d)")
    replacement.fill("$2, $1")
    replacement.press("Enter")
    assert tab.sources()[2] == "f(2, 1)"


def test_whole_words_are_found_in_every_script(open_tab):
    tab = open_tab([code("größe = gr + e_1 + λδ + λ + 'λ'")])
    tab.press("Control+f")
    tab.button("Whole word").click()
    tab.button("Regular expression").click()
    for query, tally in [("gr", "1 of 1"), ("λ", "1 of 2"), ("e", "No match"), (r"e\_1", "1 of 1")]:
        tab.page.get_by_label("Find", exact=True).fill(query)
        expect(tab.page.locator(".find-tally")).to_have_text(tally)


def test_the_palette_runs_commands_and_the_theme_is_remembered(abc):
    root = abc.page.locator("html")
    abc.page.emulate_media(color_scheme="dark")
    expect(root).to_have_attribute("data-theme", "dark")
    abc.command("dark")
    abc.command("duplicate")
    assert abc.sources() == ["a", "a", "b", "c"]
    abc.page.reload()
    expect(abc.cells).to_have_count(4)
    expect(root).to_have_attribute("data-theme", "light")


def test_contents_lead_to_a_heading_in_a_long_notebook(open_tab):
    cells = [text(f"## Part {i}") if i % 100 == 0 else code(f"x = {i}") for i in range(1000)]
    tab = open_tab([text("# Top\n```\n# a comment\n```\n[last](#Part-900)"), *cells])
    tab.button("Contents").click()
    rows = tab.panel.get_by_role("button")
    expect(rows).to_have_text(["Top", *(f"Part {i}" for i in range(0, 1000, 100))])
    assert tab.page.locator(".cm-editor").count() < 100
    tab.page.get_by_role("link", name="last").click()
    expect(tab.page.get_by_role("heading", name="Part 900")).to_be_in_viewport()
    rows.get_by_text("Part 500").click()
    expect(tab.page.get_by_role("heading", name="Part 500")).to_be_in_viewport()
    tab.press("j", "Enter", "End", "0")
    assert tab.sources()[502] == "x = 5010"


def test_far_cells_give_up_their_editors_and_keep_their_undo_history(open_tab):
    tab = open_tab([code(f"x = {i}") for i in range(200)])
    editors = tab.page.locator(".cm-editor")
    tab.press("Enter", "End", "7", "Control+f")
    tab.page.keyboard.type("x =")
    tab.page.get_by_label("Replace with").fill("y =")
    tab.button("All").click()
    tab.press("Escape")
    tab.cells.first.press("End")
    expect(tab.cells.first.locator(".cm-editor")).to_have_count(0)
    tab.wait_until(lambda: editors.count() <= 40)
    assert tab.sources() == ["y = 07", *(f"y = {i}" for i in range(1, 200))]

    tab.page.reload()
    expect(tab.cells.last).to_be_focused()
    expect(tab.cells.last).to_be_in_viewport()
    tab.press("Enter", "End", "!", "Escape", "Home")
    expect(tab.cells.last.locator(".cm-editor")).to_have_count(0)
    tab.press("End", "Enter", "Control+z")
    assert tab.sources()[-1] == "y = 199"


def test_cells_keep_their_order_on_screen_through_moves_in_a_long_notebook(open_tab):
    tab = open_tab([code(str(i)) for i in range(41)])
    tab.press(*["j"] * 18, "Shift+J", *["Control+Shift+ArrowDown"] * 3, "End", "x", "Home", "v")
    order = [0, 40, *range(1, 18), 20, 21, 22, 18, 19, *range(23, 40)]
    assert tab.sources() == [str(i) for i in order]
    shown = tab.cells.locator(".cm-content, .placeholder").all_text_contents()
    assert [int(source) for source in shown] == order


def test_colabs_two_key_commands_work_from_an_editor(abc):
    steps = [("j", ["b", "a", "c"]), ("b", ["b", "a", "", "c"]), ("d", ["b", "a", "c"])]
    for key, sources in steps:
        abc.press("Enter", "Control+m", key)
        assert abc.sources() == sources, key


def test_the_top_bar_and_the_right_button_change_cells(abc):
    abc.page.locator(".insert-bar").get_by_text("Code").click()
    abc.page.keyboard.type("new")
    abc.press("Escape", "Shift+J")
    abc.cells.nth(1).click(button="right", position={"x": 5, "y": 20})
    abc.page.get_by_role("menuitem", name="Duplicate cells").click()
    assert abc.sources() == ["a", "new", "b", "new", "b", "c"]
    abc.button("File").click()
    abc.button("Edit").hover()
    abc.press("ArrowRight")
    expect(abc.page.get_by_role("menu")).to_have_accessible_name("Cell")


def test_the_keys_follow_a_click_on_another_cells_run_button(abc):
    abc.press("Enter")
    abc.cells.nth(2).locator(".run-button").click()
    abc.press("a")
    assert abc.sources() == ["a", "b", "", "c"]


def test_code_folds_as_in_jupyterlab_and_opens_for_editing(open_tab):
    tab = open_tab([code("line\n" * 9, metadata={"jupyter": {"source_hidden": True, "mine": 1}})])
    source = tab.cells.locator(".cell-input")
    assert source.bounding_box()["height"] < 40
    tab.press("Enter")
    assert source.bounding_box()["height"] > 180
    tab.menu("Cell", "Fold or unfold code")
    assert tab.saved().cells[0].metadata == {"jupyter": {"mine": 1}}
    assert source.bounding_box()["height"] > 180


def test_a_section_folds_and_find_opens_it(open_tab):
    tab = open_tab([text("# A"), code("needle"), text("## Inner"), text("# B")])
    tab.press("ArrowLeft", "j")
    expect(tab.page.locator(".position")).to_contain_text("Cell 4 of 4")
    assert tab.saved().cells[0].metadata == {"jp-MarkdownHeadingCollapsed": True}
    tab.page.reload()
    expect(tab.cells.first).to_have_attribute("data-folded", "2 cells folded")
    expect(tab.cells.nth(1)).to_be_hidden()
    tab.press("Control+f")
    tab.page.keyboard.type("needle")
    expect(tab.cells.nth(1).locator(".match")).to_be_visible()
