"""Earlier versions are compared with the notebook, and brought back."""

from playwright.sync_api import expect

from support.course import write_notebook


def test_text_that_an_outside_editor_replaced_comes_back(local, folder):
    older = (folder / "notes.ipynb").read_bytes()
    tab = local.open("notes.ipynb")
    tab.append(" and an hour of work")
    tab.save()
    (folder / "notes.ipynb").write_bytes(older)
    tab.come_back()
    tab.button("Compare").click()
    expect(tab.page.locator(".diff del")).to_have_text("one and an hour of work")
    expect(tab.page.locator(".diff ins")).to_have_text("one")
    tab.button("Restore this version").click()
    tab.shows("one and an hour of work", "two")
    assert tab.sources() == ["one and an hour of work", "two"]
    tab.press("z")
    assert tab.sources() == ["one", "two"]


def test_text_that_was_only_opened_is_kept_too(local, folder):
    write_notebook(folder / "notes.ipynb", "a = 1\nb = 2\nc = 3", "<b>gone</b>", "same")
    tab = local.open("notes.ipynb")
    write_notebook(folder / "notes.ipynb", "a = 1\nb = 20\nc = 3", "same", "new")
    tab.come_back()
    tab.button("Compare").click()
    cells = tab.page.locator(".diff-cell")
    expect(cells.locator("strong")).to_have_text(["Cell 1", "Deleted cell", "New cell 3"])
    expect(cells.locator("del")).to_have_text(["b = 2", "<b>gone</b>"])
    expect(cells.locator("ins")).to_have_text(["b = 20", "new"])
    cells.nth(1).get_by_role("button", name="Restore this cell").dblclick()
    expect(cells).to_have_count(2)
    tab.button("Close").click()
    assert tab.sources() == ["a = 1\nb = 20\nc = 3", "<b>gone</b>", "same", "new"]


def test_a_deleted_cell_comes_back_after_a_reload_and_a_rename(on_site):
    tab = on_site.open("notes.ipynb")
    tab.append(" edited", 1)
    tab.save()
    tab.press("d", "d")
    tab.append(" later")
    tab.save()
    tab.reload()
    tab.show_files()
    tab.rename("notes.ipynb", "study.ipynb")
    tab.button("History").click()
    tab.panel.locator(".version", has_text="before a deletion").click()
    deleted = tab.page.locator(".diff-cell", has_text="two edited")
    deleted.get_by_role("button", name="Restore this cell").click()
    expect(deleted).to_have_count(0)
    tab.button("Close").click()
    tab.shows("one later", "two edited")
    tab.save()
    expect(tab.panel).to_contain_text("before a restore")

    tab.panel.locator(".version").last.click()
    tab.button("Open as a copy").click()
    tab.is_at("study (earlier).ipynb")
    tab.shows("one", "two")
    tab.append("!")
    expect(tab.panel.locator(".version")).to_have_count(2)
    tab.button("Delete the history").click()
    tab.button("Delete").click()
    expect(tab.panel.locator(".version")).to_have_count(0)
