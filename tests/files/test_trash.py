"""The trash gives back what it took, where it was."""

import os


def listed(page):
    return sorted((entry["path"], entry["kind"]) for entry in page.get("trash").json())


def restore(page, batch):
    return page.post("trash/restore", params={"batch": batch})


def test_the_trash_keeps_a_folder_and_gives_it_back(page, folder):
    (folder / "runs" / "первый").mkdir(parents=True)
    (folder / "runs" / "первый" / "x").write_text("work")
    batch = page.post("trash?path=runs/первый").json()
    page.post("trash?path=runs")
    assert page.get("entries?path=").json() == []
    assert listed(page) == [("runs", "folder"), ("runs/первый", "folder")]
    assert restore(page, batch).json() == "runs/первый"
    assert (folder / "runs" / "первый" / "x").read_text() == "work"
    assert listed(page) == [("runs", "folder")]
    assert restore(page, batch).json()["kind"] == "missing"
    assert page.post("trash?path=").status_code == 403


def test_a_restore_overwrites_nothing(page, folder):
    (folder / "x.txt").write_text("old")
    batch = page.post("trash?path=x.txt").json()
    (folder / "x.txt").write_text("new")
    assert restore(page, batch).json() == "x 2.txt"
    assert [(folder / name).read_text() for name in ("x.txt", "x 2.txt")] == ["new", "old"]


def test_deleting_for_good_takes_the_history_too(page, folder):
    notebook = {"cells": [{"cell_type": "code", "source": "secret"}]}
    page.put("notebook?path=a.ipynb&base=", json=notebook)
    batch = page.post("trash?path=a.ipynb").json()
    page.delete("trash", params={"batch": batch})
    assert listed(page) == []
    assert {path.name for path in folder.rglob("*") if path.is_file()} == {".gitignore"}


def test_the_trash_of_the_first_release_is_restored_to_the_top_folder(page, folder):
    trash, batch = folder / ".tablab" / "trash", "2026-12-30-181502-5be1c07a"
    (trash / batch / "results").mkdir(parents=True)
    (trash / batch / "results" / "x").write_text("work")
    (trash / batch / ".DS_Store").touch()
    (trash / ".gitignore").write_text("*\n")
    assert listed(page) == [("results", "folder")]
    assert restore(page, batch).json() == "results"
    assert (folder / "results" / "x").read_text() == "work"
    assert listed(page) == []


def test_a_trash_that_is_a_link_is_not_used(page, folder, tmp_path):
    (folder / ".tablab").symlink_to(tmp_path)
    (folder / "x").touch()
    assert page.post("trash?path=x").status_code == 403
    assert (folder / "x").exists()


def test_a_strangers_trash_leads_nowhere_else(page, folder, tmp_path):
    trash = folder / ".tablab" / "trash"
    (trash / "1").mkdir(parents=True)
    (trash / "1" / "x").touch()
    (trash / "1.from").write_text("../x")
    (tmp_path / "beside").mkdir()
    (tmp_path / "beside" / "y").touch()
    (trash / "2").symlink_to(tmp_path / "beside")
    assert restore(page, "1").status_code == 403
    for batch in ("2", "..", "../..", ""):
        assert restore(page, batch).is_error
        assert page.delete("trash", params={"batch": batch}).is_error
    assert os.listdir(tmp_path / "beside") == ["y"]
    assert not (tmp_path / "x").exists()
