"""What the file panel and the gallery do."""

import os

import nbformat
import pytest

from tablab._server import examples


def names(page, path=""):
    return [entry["name"] for entry in page.get("entries", params={"path": path}).json()]


def test_a_listing_has_folders_first_and_numbers_in_order(page, folder):
    (folder / "zebra").mkdir()
    for name in ("run10.py", "Run2.ipynb", "data.csv"):
        (folder / name).write_text("abc")
    entries = page.get("entries?path=").json()
    assert [(entry["name"], entry["kind"]) for entry in entries] == [
        ("zebra", "folder"),
        ("data.csv", "file"),
        ("Run2.ipynb", "notebook"),
        ("run10.py", "script"),
    ]
    assert entries[1]["size"] == 3


def test_a_name_that_is_not_utf8_does_not_spoil_the_listing(page, folder):
    (folder / os.fsdecode(b"caf\xe9")).touch()
    (folder / "plain").touch()
    assert names(page) == ["caf\udce9", "plain"]


@pytest.mark.parametrize("name", ["数据", "نتائج", "e\u0301 & ü+1 #2 100%25?", "<b>'\"", "🧪"])
def test_any_script_in_a_name(page, folder, name):
    path = page.post("notebook", params={"folder": "", "name": name}).json()
    assert os.listdir(folder) == names(page) == [path] == [f"{name}.ipynb"]
    assert page.get("notebook", params={"path": path}).json()["notebook"]["nbformat"] == 4
    assert page.get("file", params={"path": path}).content == (folder / path).read_bytes()


def test_new_notebooks_are_valid_and_take_free_names(page, folder):
    made = [page.post("notebook?folder=&name=Untitled.ipynb").json() for _ in range(2)]
    assert made == ["Untitled.ipynb", "Untitled 2.ipynb"]
    nbformat.validate(nbformat.read(folder / made[1], 4))


def test_an_upload_overwrites_only_when_asked(page, folder):
    page.put("file?path=new/deep/x", content=b"first")
    assert page.put("file?path=new/deep/x", content=b"second").json()["kind"] == "exists"
    assert (folder / "new/deep/x").read_bytes() == b"first"
    page.put("file?path=new/deep/x&overwrite=true", content=b"second")
    assert (folder / "new/deep/x").read_bytes() == b"second"


def test_a_rename_overwrites_nothing_and_changes_no_format(page, folder):
    for name in ("a.ipynb", "b.ipynb"):
        (folder / name).write_text(name)
    assert page.post("rename?from=a.ipynb&to=b.ipynb").json()["kind"] == "exists"
    assert "export it instead" in page.post("rename?from=a.ipynb&to=a.py").text
    page.post("rename?from=a.ipynb&to=c.ipynb")
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "b.ipynb": "b.ipynb",
        "c.ipynb": "a.ipynb",
    }


def test_the_gallery_describes_examples_and_copies_them(page, folder, tmp_path, monkeypatch):
    prose = "# A `title`\n\nIt is [about](x)\nthis. More follows.\n\nAnd more."
    example = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(prose)])
    nbformat.write(example, tmp_path / "one.ipynb")
    monkeypatch.setattr(examples, "_FOLDER", tmp_path)
    assert page.get("examples").json() == [
        {"name": "one.ipynb", "title": "A title", "summary": "It is about this."}
    ]
    copy = page.post("examples?name=one.ipynb&folder=").json()
    assert (folder / copy).read_bytes() == (tmp_path / "one.ipynb").read_bytes()
    assert page.post("examples?name=nb/one.ipynb&folder=").status_code == 404
