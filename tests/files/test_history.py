"""A tab's notebook is followed through moves, and its earlier versions are kept."""

import itertools
import random
import shutil
import time
import uuid

import httpx
import pytest

from tablab import _notebooks
from tablab._server import Server, history
from tablab._server.folder import Folder
from tablab._server.permissions import Permissions

MINUTE, HOUR, DAY = 60, 3600, 86400


def notebook_of(*sources, **fields):
    return _notebooks.new_notebook([{"cell_type": "code", "source": s, **fields} for s in sources])


def text_of(notebook):
    return [cell["source"] for cell in notebook["cells"]]


class Tab:
    def __init__(self, page, path):
        self.page, self.place = page, {"path": path, "handle": uuid.uuid4().hex}
        self.base = page.get("notebook", params=self.place).json()["version"]

    def save(self, *sources, hears=True):
        query = {**self.place, "base": self.base}
        answer = self.page.put("notebook", params=query, json=notebook_of(*sources)).json()
        if hears and "path" in answer:
            self.place["path"], self.base = answer["path"], answer["version"]
        return answer.get("path") or answer["kind"]


def kept(page, path):
    """Oldest first."""
    versions = page.get("history", params={"path": path}).json()[::-1]
    read = (page.get("history/version", params={"path": path, "time": v["time"]}) for v in versions)
    return [(text_of(r.json()), v["reason"]) for r, v in zip(read, versions, strict=True)]


@pytest.fixture
def tab(page, folder):
    (folder / "work").mkdir()
    _notebooks.write(folder / "work/a.ipynb", notebook_of("first"))
    return Tab(page, "work/a.ipynb")


def test_a_save_follows_renames_and_so_does_the_history(page, folder, tab):
    other = Tab(page, "work/a.ipynb")
    page.post("rename?from=work/a.ipynb&to=work/b.ipynb")
    assert tab.save("second") == "work/b.ipynb"
    page.post("rename?from=work&to=done")
    page.post("notebook?folder=&name=a.ipynb")
    assert page.get("notebook/version", params=other.place).json()["path"] == "done/b.ipynb"
    assert not (folder / "work").exists()
    assert kept(page, "done/b.ipynb") == [(["first"], "saved"), (["second"], "saved")]


def test_a_move_by_another_program_is_followed_but_a_copy_is_not(page, folder, tab):
    tab.save("second")
    (folder / "work").rename(folder / "moved")
    assert tab.save("third") == "moved/a.ipynb"
    assert kept(page, "moved/a.ipynb")[0] == (["first"], "saved")
    shutil.copy2(folder / "moved/a.ipynb", folder / "backup.ipynb")
    shutil.rmtree(folder / "moved")
    assert tab.save("fourth") == "gone"
    assert text_of(_notebooks.read(folder / "backup.ipynb").notebook) == ["third"]


def test_a_trashed_notebook_is_not_mistaken_for_the_next_of_its_name(page, folder, tab):
    tab.save("second")
    content = (folder / "work/a.ipynb").read_bytes()
    batch = page.post("trash?path=work/a.ipynb").json()
    (folder / "work/a.ipynb").write_bytes(content)
    assert tab.save("third") == "gone"
    assert kept(page, "work/a.ipynb") == []
    page.post("trash/restore", params={"batch": batch})
    assert tab.save("third") == "work/a 2.ipynb"
    assert (folder / "work/a.ipynb").read_bytes() == content
    assert kept(page, "work/a 2.ipynb")[0] == (["first"], "saved")


def test_a_tab_that_is_older_than_the_server_follows_too(folder, tab):
    with Server(folder) as later:
        headers = {"Authorization": f"Bearer {later.tokens.page}"}
        with httpx.Client(
            base_url=f"{later.origin}/api/", headers=headers, trust_env=False
        ) as page:
            page.post("rename?from=work&to=done")
            tab.page = page
            assert tab.save("second") == "done/a.ipynb"


def test_a_save_whose_answer_was_lost_is_no_conflict_with_the_next(tab):
    tab.save("second", hears=False)
    assert tab.save("third") == "work/a.ipynb"


@pytest.mark.parametrize("replacer", ["editor", "upload"])
def test_replaced_text_is_kept_with_no_tab_open(page, folder, tab, replacer):
    older = (folder / "work/a.ipynb").read_bytes()
    tab.save("second")
    tab.save("third")
    if replacer == "editor":
        (folder / "work/a.ipynb").write_bytes(older)
    else:
        page.put("file?path=work/a.ipynb&overwrite=true", content=older)
    later = Tab(page, "work/a.ipynb")
    for number in range(3):
        later.save(f"later {number}")
    assert kept(page, "work/a.ipynb") == [
        (["first"], "saved"),
        (["third"], "outside"),
        (["later 2"], "saved"),
    ]


def test_the_text_before_a_deleted_cell_is_kept(page, tab):
    for sources in (["a", "b"], ["a", "bc"], ["a"], ["ad"]):
        tab.save(*sources)
    assert (["a", "bc"], "deletion") in kept(page, "work/a.ipynb")


def test_a_history_that_cannot_be_written_fails_no_save(page, folder, tab, tmp_path):
    (tmp_path / "beside").mkdir()
    (folder / ".tablab").symlink_to(tmp_path / "beside")
    assert tab.save("second") == "work/a.ipynb"
    assert list((tmp_path / "beside").iterdir()) == []


@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: data[:12] + data[30:]])
def test_a_damaged_version_is_named(page, folder, tab, damage):
    tab.save("second")
    version = min(folder.glob(".tablab/history/work/a.ipynb/*"))
    version.write_bytes(damage(version.read_bytes()))
    query = {"path": "work/a.ipynb", "time": version.name.partition("-")[0]}
    assert "is damaged" in page.get("history/version", params=query).json()["message"]


@pytest.fixture
def save_at(folder, monkeypatch):
    """Saves at a time in seconds, and gives the times of the notebook's versions."""
    store, last = history.History(Folder(folder, Permissions(()))), {}
    monkeypatch.setattr("os.fsync", lambda _: None)

    def save(seconds, notebook, path="a.ipynb"):
        monkeypatch.setattr(time, "time_ns", lambda: seconds * 10**9)
        store.note_save(path, last.get(path), notebook)
        last[path] = notebook
        return [version.time // 1000 for version in store.versions(path)]

    save.store = store
    return save


def test_versions_thin_with_age_and_each_days_last_stays(save_at):
    days = [range(day * DAY, day * DAY + HOUR, 30) for day in (1, 2, 3)]
    for seconds in itertools.chain(*days):
        times = save_at(seconds, notebook_of(str(seconds)))
    assert {day[-1] for day in days} <= set(times)
    assert [sum(t in day for t in times) for day in days[:2]] == [2, 2]
    today = [t for t in times if t in days[2]]
    assert 10 < len(today) < 50
    for earlier, later in itertools.pairwise(today):
        assert later - earlier <= max(MINUTE, (times[-1] - earlier) / 8)


def test_the_history_is_bounded_in_size(save_at, folder, monkeypatch):
    monkeypatch.setattr(history, "MOST_BYTES", 50_000)
    monkeypatch.setattr(history, "MOST_BYTES_IN_ALL", 120_000)
    noise = random.Random(0)
    for number in range(40):
        path = f"{number // 10}.ipynb"
        times = save_at((number + 1) * DAY, notebook_of(noise.randbytes(10_000).hex()), path)
        assert times[-1] == (number + 1) * DAY
        assert sum(v.file.stat().st_size for v in save_at.store.versions(path)) <= 50_000
    assert 80_000 < sum(file.stat().st_size for file in folder.rglob("*.gz")) <= 120_000


@pytest.mark.parametrize(("size", "outputs"), [(1000, 1), (3 << 20, 0)])
def test_large_outputs_are_left_out_of_a_version(save_at, size, outputs):
    output = {"output_type": "stream", "name": "stdout", "text": "x" * size}
    save_at(1, notebook_of("text", outputs=[output]))
    [cell] = save_at.store.read("a.ipynb", "1000")["cells"]
    assert (cell["source"], len(cell["outputs"])) == ("text", outputs)
