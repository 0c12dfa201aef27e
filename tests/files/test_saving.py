"""Saving never loses work: not to a crash, a second writer or a disk that refuses."""

import errno
import hashlib
import http.client
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest

from support.serving import killed_afterwards
from tablab import _notebooks


def notebook_of(source):
    return _notebooks.new_notebook([{"cell_type": "code", "source": source}])


def source_in(path):
    return nbformat.read(path, 4).cells[0].source


def save(page, source, base, path="a.ipynb"):
    return page.put("notebook", params={"path": path, "base": base}, json=notebook_of(source))


@pytest.fixture
def version(page, folder):
    """That of a.ipynb, which holds "old"."""
    _notebooks.write(folder / "a.ipynb", notebook_of("old"))
    return page.get("notebook", params={"path": "a.ipynb"}).json()["version"]


def test_a_server_killed_during_100_saves_leaves_a_whole_file_each_time(folder):
    path, chance = folder / "a.ipynb", random.Random(0)
    sources = [letter * 1_000_000 for letter in "ab"]
    contents = [_notebooks.serialize(notebook_of(source), path.name) for source in sources]
    bodies = [json.dumps(notebook_of(source)).encode() for source in sources]
    path.write_bytes(contents[0])
    caught_writing = 0
    for _ in range(100):
        old = contents.index(path.read_bytes())
        base, before = hashlib.sha256(contents[old]).hexdigest(), path.stat().st_mtime_ns
        with killed_afterwards(folder) as server:
            connection = http.client.HTTPConnection("127.0.0.1", server.port)
            route = f"/api/notebook?path=a.ipynb&base={base}"
            headers = {"Authorization": f"Bearer {server.token}"}
            connection.request("PUT", route, bodies[1 - old], headers)
            # Aim at the writing itself, which begins when the folder first changes.
            while not any(folder.glob(".tablab-*")) and path.stat().st_mtime_ns == before:
                time.sleep(0.0002)
            time.sleep(chance.choice([0, chance.uniform(0, 0.01)]))
        connection.close()
        assert path.read_bytes() in contents
        for leftover in folder.glob(".tablab-saving-*"):
            caught_writing += 1
            leftover.unlink()
    assert caught_writing > 0


def test_of_many_tabs_saving_at_once_one_wins_and_the_rest_get_copies(page, folder, version):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: save(page, f"tab {n}", version).json(), range(6)))
    assert [answer["path"] for answer in answers].count("a.ipynb") == 1
    assert [source_in(folder / answer["path"]) for answer in answers] == [
        f"tab {n}" for n in range(6)
    ]


@pytest.mark.parametrize("outside", [b"", b"{broken", _notebooks.serialize(notebook_of("x"), "")])
def test_a_file_changed_on_disk_is_left_alone(page, folder, version, outside):
    (folder / "a.ipynb").write_bytes(outside)
    copy = save(page, "mine", version).json()["path"]
    assert copy.startswith("a (conflict ")
    assert (source_in(folder / copy), (folder / "a.ipynb").read_bytes()) == ("mine", outside)


def test_a_change_in_the_middle_of_a_save_is_a_conflict_too(page, folder, version, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: (folder / "a.ipynb").write_text("theirs"))
    copy = save(page, "mine", version).json()["path"]
    assert (source_in(folder / copy), (folder / "a.ipynb").read_text()) == ("mine", "theirs")


def test_a_repeated_save_is_no_conflict(page, folder, version):
    assert save(page, "new", version).json() == save(page, "new", version).json()
    assert sorted(os.listdir(folder)) == [".tablab", "a.ipynb"]


def test_a_notebook_of_many_pieces_goes_both_ways_and_only_the_edit_changes(page, folder):
    cells = [nbformat.v4.new_markdown_cell(f"{n} é🧪\n" * 20_000 * (n % 3)) for n in range(9)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "a.ipynb")
    before = (folder / "a.ipynb").read_bytes()
    opened = page.get("notebook?path=a.ipynb").json()
    assert opened["notebook"]["cells"] == cells
    opened["notebook"]["cells"][6]["source"] = "edited"
    saved = page.put(f"notebook?path=a.ipynb&base={opened['version']}", json=opened["notebook"])
    after = (folder / "a.ipynb").read_bytes()
    assert after.replace(b'[\n    "edited"\n   ]', b"[]") == before != after
    assert saved.json() == {"path": "a.ipynb", "version": hashlib.sha256(after).hexdigest()}


def test_a_deleted_file_is_written_again_only_on_request(page, folder, version):
    (folder / "a.ipynb").unlink()
    assert save(page, "new", version).json()["kind"] == "gone"
    assert os.listdir(folder) == []
    assert source_in(folder / save(page, "new", "").json()["path"]) == "new"


def test_a_full_disk_is_reported_and_the_old_file_stays(page, folder, version, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", no_space)
    assert save(page, "new", version).json()["message"] == "a.ipynb: the disk is full"
    assert (os.listdir(folder), source_in(folder / "a.ipynb")) == (["a.ipynb"], "old")


def test_a_read_only_file_is_reported_and_stays(page, folder, version):
    (folder / "a.ipynb").chmod(0o444)
    assert save(page, "new", version).json()["message"] == "a.ipynb: the file is read-only"
    assert source_in(folder / "a.ipynb") == "old"


def test_a_save_keeps_the_files_mode_and_goes_through_a_link(page, folder, version):
    (folder / "a.ipynb").chmod(0o640)
    (folder / "link.ipynb").symlink_to("a.ipynb")
    save(page, "new", version, "link.ipynb")
    assert (folder / "link.ipynb").is_symlink()
    assert (source_in(folder / "a.ipynb"), (folder / "a.ipynb").stat().st_mode) == ("new", 0o100640)


@pytest.mark.parametrize("body", [b"", b"[]", b'{"cells": [1]}', b"[" * 100_000])
def test_a_malformed_save_changes_nothing(page, folder, version, body):
    answer = page.put("notebook", params={"path": "a.ipynb", "base": version}, content=body)
    assert answer.status_code in (400, 422)
    assert (os.listdir(folder), source_in(folder / "a.ipynb")) == (["a.ipynb"], "old")


@pytest.mark.parametrize(("route", "limit"), [("notebook", "400 MiB"), ("file", "65,536 MiB")])
def test_a_body_past_the_limit_is_refused_before_it_is_sent(server, folder, route, limit):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    headers = {"Authorization": f"Bearer {server.tokens.page}", "Content-Length": str(1 << 40)}
    connection.request("PUT", f"/api/{route}?path=big.ipynb&base=", headers=headers)
    answer = connection.getresponse()
    assert (answer.status, limit in answer.read().decode()) == (413, True)
    assert os.listdir(folder) == []
