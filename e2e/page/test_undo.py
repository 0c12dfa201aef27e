"""One undo history, and folded sections that stay whole. No kernel is needed."""

import pytest
from playwright.sync_api import expect

from support.page import code, saved_output, text

FOLDED = {"jp-MarkdownHeadingCollapsed": True}


def test_typing_and_changes_to_the_list_are_undone_in_order(open_tab):
    tab = open_tab([code("ab"), code("c")])
    visit = ["Enter", "Control+End"]
    steps = [
        (["Enter", "End", "ArrowLeft", "Control+Shift+Minus"], ["a", "b", "c"]),
        (["1", "End", "2", "Escape"], ["a", "1b2", "c"]),
        (["Shift+M"], ["a", "1b2\n\nc"]),
        ([*visit, "3", "Escape"], ["a", "1b2\n\nc3"]),
        (["r"], ["a", "1b2\n\nc3"]),
        ([*visit, "4", "Escape"], ["a", "1b2\n\nc34"]),
        (["k", "2"], ["## a", "1b2\n\nc34"]),
    ]
    states = [tab.saved()]
    for keys, sources in steps:
        tab.press(*keys)
        states.append(tab.saved())
        assert [cell.source for cell in states[-1].cells] == sources, keys
    for key, expected in [("z", states[-2::-1]), ("Shift+Z", states[1:])]:
        for state in expected:
            tab.press(key)
            assert tab.saved() == state


def test_an_editor_undoes_its_own_cell_within_the_same_history(open_tab):
    tab = open_tab([code("a"), code("b")])
    tab.press("Enter", "End", "1", "Home", "2", "Escape", "j", "Enter", "End", "3", "Escape")
    tab.press("k", "Enter", "Control+z")
    assert tab.sources() == ["a1", "b3"]
    tab.press("Control+z", "Control+z", "Control+Shift+Z")
    assert tab.sources() == ["a1", "b3"]
    tab.press("Escape", "z", "z")
    assert tab.sources() == ["a", "b"]
    tab.press("Enter", "Home", "Control+Shift+Minus", "Control+z")
    assert tab.sources() == ["a", "b"]


def test_replace_all_cleared_outputs_and_tags_are_steps(open_tab):
    tab = open_tab([code("x = x"), text("x"), saved_output({"text/plain": "42"}), code("gone")])
    tab.press("End", "d", "d")
    before = tab.saved()
    tab.press("Control+f", "x")
    tab.page.get_by_label("Replace with").fill("xy")
    tab.button("All").dblclick()
    assert tab.sources() == ["xy = xy", "xy", "shown"]
    tab.press("Control+z")
    assert tab.saved() == before
    for menu, item in [("Run", "Clear all outputs"), ("Cell", "Toggle the parameters tag")]:
        tab.menu(menu, item)
        assert tab.saved() != before
        tab.press("z")
        assert tab.saved() == before
    expect(tab.cells.last.locator(".output")).to_have_text("42")


def test_a_deleted_cell_comes_back_without_undoing_later_work(open_tab):
    tab = open_tab([code("a"), code("b"), code("c")])
    tab.button("Delete cell").dblclick()
    assert tab.sources() == ["b", "c"]
    tab.cells.first.press("Enter")
    tab.press("End", "1")
    tab.menu("Edit", "Restore deleted cells")
    assert tab.sources() == ["a", "b1", "c"]
    for _ in range(3):
        tab.page.keyboard.down("x")
    tab.page.keyboard.up("x")
    assert tab.sources() == ["b1", "c"]


@pytest.fixture
def sections(open_tab):
    tab = open_tab(
        [
            *(code("top"), text("# A"), code("a")),
            *(text("# B", metadata=FOLDED), code("b1"), text("## Inner"), code("b2")),
            *(text("# C"), code("c")),
        ]
    )
    tab.press("j", "j", "j")
    return tab


def test_a_folded_heading_stands_for_its_section(sections):
    tab = sections
    a, b, c = ["# A", "a"], ["# B", "b1", "## Inner", "b2"], ["# C", "c"]
    up, down = "Control+Shift+ArrowUp", "Control+Shift+ArrowDown"
    steps = [
        ([up], ["top", *b, *a, *c]),
        ([down, down, down], ["top", *a, *c, *b]),
        (["x", "Home", "v"], ["top", *b, *a, *c]),
        (["c", "v"], ["top", *b, *b, *a, *c]),
        (["d", "d"], ["top", *b, *a, *c]),
        (["z", "Shift+Z"], ["top", *b, *a, *c]),
    ]
    for keys, sources in steps:
        tab.press(*keys)
        assert tab.sources() == sources, keys
        expect(tab.cells.locator("visible=true")).to_have_count(5 + sources.count("# B"))
    tab.press("k", "Shift+M")
    assert tab.sources() == ["top", "\n\n".join(b), *a, *c]


def test_a_cell_passes_a_fold_whole_and_no_fold_swallows_it(sections):
    tab = sections
    tab.press("j", "d", "d")
    expect(tab.cells.last).to_be_visible()
    tab.press("z", *["k"] * 4, "ArrowLeft", "k", "Control+Shift+ArrowDown")
    assert tab.sources() == ["top", "# A", "# B", "b1", "## Inner", "b2", "a", "# C", "c"]
    expect(tab.cells.nth(6)).to_be_visible()
