"""Tabs and their kernels follow a notebook, and none brings back one that was deleted."""

import json
import shutil

from playwright.sync_api import expect


def sources(content):
    return ["".join(cell["source"]) for cell in json.loads(content)["cells"]]


def test_a_second_tab_follows_a_rename_and_respects_the_trash(visitor):
    first, second = visitor.open(), visitor.open("notes.ipynb")
    first.rename("notes.ipynb", "study.ipynb")
    second.is_at("study.ipynb")
    second.append(" more")
    second.save()
    files = visitor.everything()
    assert "notes.ipynb" not in files
    assert sources(files["study.ipynb"]) == ["one more", "two"]

    first.menu("Actions for study.ipynb", "Move to trash")
    expect(second.notices).to_contain_text("study.ipynb has been moved to the trash")
    second.append(" still")
    expect(second.notices).to_contain_text("Your edits are kept in this browser")
    assert "study.ipynb" not in visitor.everything()
    first.button("Undo").click()
    expect(second.page.locator(".save-state")).to_have_text("Saved")
    assert sources(visitor.everything()["study.ipynb"]) == ["one more still", "two"]

    first.menu("Actions for study.ipynb", "Move to trash")
    second.button("Save it again").click()
    expect(second.page.locator(".save-state")).to_have_text("Saved")
    assert sources(visitor.everything()["study.ipynb"]) == ["one more still", "two"]


def test_the_edits_of_a_deleted_notebook_wait_after_its_tab_is_closed(local, folder):
    tab = local.open("notes.ipynb")
    (folder / "notes.ipynb").unlink()
    tab.append(" more")
    expect(tab.notices).to_contain_text("notes.ipynb has been deleted or moved away")
    tab.page.close()
    home = local.open()
    expect(home.notices).to_contain_text("notes.ipynb has edits that are not saved")
    assert not (folder / "notes.ipynb").exists()
    home.button("Open your version").click()
    home.button("Save it again").click()
    assert home.sources() == ["one more", "two"]


def test_the_kernel_follows_its_notebook(visitor):
    tab, other = visitor.open("work/lesson.ipynb", kernel=True), visitor.open()
    running = tab.start("""
        import os, time
        from pathlib import Path
        print("started")
        while not os.path.exists("stop"):
            Path("result.txt").write_text("running")
            time.sleep(0.05)
        Path("result.txt").write_text("ran")
    """)
    expect(running.locator(".outputs")).to_contain_text("started")
    other.rename("work", "done")
    other.drop({"stop": ""}, on="[data-folder=done]")
    expect(running).to_have_attribute("data-state", "done")
    expect(tab.run("os.getcwd(), os.path.exists('../work')")).to_have_text(
        "('/content/done', False)"
    )

    tab.show_files()
    tab.rename("done", "kept")
    tab.press("Escape")
    tab.button("Restart").click()
    tab.page.get_by_role("dialog").get_by_role("button", name="Restart").click()
    tab.run("import os, pathlib; pathlib.Path('new.txt').write_text('new')")
    tab.show_files("kept")
    tab.row("lesson.ipynb").drag_to(tab.panel.locator(".trail button").first)
    tab.is_at("lesson.ipynb")
    expect(tab.run("os.getcwd()")).to_have_text("'/content'")
    files = visitor.everything()
    assert {name: text for name, text in files.items() if name.endswith(".txt")} == {
        "result.txt": "top",
        "kept/result.txt": "ran",
        "kept/new.txt": "new",
    }


def test_a_kernel_follows_an_outside_move_and_never_takes_another_folder(local, folder):
    tab = local.open("work/lesson.ipynb", kernel=True)
    tab.run("from pathlib import Path")
    tab.save()
    (folder / "work").rename(folder / "done")
    tab.run("Path('result.txt').write_text('inner')")
    tab.save()
    assert (tab.name, (folder / "done/result.txt").read_text()) == ("done/lesson.ipynb", "inner")

    shutil.rmtree(folder / "done")
    tab.button("Restart").click()
    tab.page.get_by_role("dialog").get_by_role("button", name="Restart").click()
    expect(tab.notices).to_contain_text("The notebook's folder, done, is missing")
    assert (folder / "result.txt").read_text() == "top"
