"""Tabs and their kernels follow a notebook, and none brings back one that was deleted."""

import json
import shutil

import pytest
from playwright.sync_api import expect


def sources(content):
    return ["".join(cell["source"]) for cell in json.loads(content)["cells"]]


def test_a_second_tab_follows_a_rename_and_respects_the_trash(visitor):
    first, second = visitor.open(), visitor.open("notes.ipynb")
    first.rename("notes.ipynb", "study.ipynb")
    second.is_at("study.ipynb")
    second.append(" more")
    second.save()

    first.menu("Actions for study.ipynb", "Move to trash")
    expect(second.notices).to_contain_text("study.ipynb has been moved to the trash")
    second.append(" still")
    expect(second.notices).to_contain_text("Your edits are kept in this browser")
    first.button("Refresh").click()
    first.lists("work", "result.txt")
    first.button("Undo").click()
    expect(second.page.locator(".save-state")).to_have_text("Saved")

    first.menu("Actions for study.ipynb", "Move to trash")
    second.button("Save it again").click()
    expect(second.page.locator(".save-state")).to_have_text("Saved")
    files = visitor.everything()
    assert sorted(files) == ["result.txt", "study.ipynb", "work/lesson.ipynb"]
    assert sources(files["study.ipynb"]) == ["one more still", "two"]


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


def restart(tab):
    tab.button("Restart").click()
    tab.page.get_by_role("dialog").get_by_role("button", name="Restart").click()


@pytest.mark.slow
def test_the_kernel_follows_its_notebook_and_never_takes_another_folder(local, folder):
    tab, other = local.open("work/lesson.ipynb", kernel=True), local.open()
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

    assert (folder / "done/result.txt").read_text() == "ran"

    tab.save()
    (folder / "done").rename(folder / "outside")
    tab.run("Path('result.txt').write_text('moved')")
    assert (folder / "outside/result.txt").read_text() == "moved"

    # Files that are really absent must not hide that the folder has moved.
    reading = tab.start("""
        print("reading")
        while not os.path.exists("enough"):
            os.path.exists(f"absent-{time.time()}")
            assert Path("result.txt").read_text() == "moved"
    """)
    expect(reading.locator(".outputs")).to_contain_text("reading")
    tab.save()
    (folder / "outside").rename(folder / "beyond")
    (folder / "beyond/enough").touch()
    expect(reading).to_have_attribute("data-state", "done")

    tab.show_files()
    tab.rename("beyond", "kept")
    restart(tab)
    tab.run("import os, pathlib; pathlib.Path('result.txt').write_text('restarted')")
    assert (folder / "kept/result.txt").read_text() == "restarted"

    (folder / "kept" / "inner").mkdir()
    tab.show_files("kept")
    tab.row("lesson.ipynb").drag_to(tab.row("inner"))
    tab.is_at("kept/inner/lesson.ipynb")
    expect(tab.run("os.getcwd()")).to_have_text("'/content/kept/inner'")

    tab.save()
    shutil.rmtree(folder / "kept")
    restart(tab)
    expect(tab.notices).to_contain_text("The notebook's folder, kept/inner, is missing")
    assert (folder / "result.txt").read_text() == "top"
