"""Nothing is lost, and nothing changes unasked."""

import errno
import os

import nbformat
import pytest
from playwright.sync_api import expect

from support.page import code, saved_output, text
from tablab._server import Server


def append(tab, characters):
    tab.cells.first.locator(".cm-content").click()
    tab.page.keyboard.type(characters)


def first_source(path):
    return nbformat.read(path, 4).cells[0].source


def test_an_edit_that_is_undone_changes_no_byte(open_tab):
    odd = text("a\r\nb", metadata={"unknown": [1, {"x": None}]})
    tab = open_tab([code("1"), odd, saved_output({"application/x-unknown": "kept"})])
    original = tab.path.read_bytes()
    tab.press("d", "d")
    tab.saved()
    assert tab.path.read_bytes() != original
    tab.press("z")
    tab.saved()
    assert tab.path.read_bytes() == original


def test_two_tabs_keep_both_versions(open_tab):
    first = open_tab([code("0")])
    original = first.path
    second = open_tab(path=original)
    append(second, "2")
    second.saved()
    append(first, "1")
    expect(first.notices).to_contain_text("changed elsewhere, so both versions are kept")
    expect(first.page.locator(".notebook-name")).to_have_text(first.path.name)
    assert (first_source(original), first_source(first.path)) == ("02", "01")
    with first.page.expect_popup() as popup:
        first.button("Open the other version").click()
    expect(popup.value.locator(".cm-content")).to_have_text("02")


def test_a_change_on_disk_is_shown_on_return_to_the_tab(open_tab):
    tab = open_tab([code("1")])
    nbformat.write(nbformat.v4.new_notebook(cells=[code("200")]), tab.path)
    tab.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(tab.cells.locator(".cm-content")).to_have_text("200")
    append(tab, "3")
    assert tab.sources() == ["2003"]
    assert [path.name for path in tab.path.parent.iterdir()] == ["notebook.ipynb"]


def test_edits_made_while_the_server_is_down_are_saved_when_it_returns(open_tab, tmp_path):
    with Server(tmp_path) as server:
        tab = open_tab([code("1")], server=server)
        path = tab.path
    append(tab, "2")
    expect(tab.notices).to_contain_text("Your edits are kept in this browser")
    with tab.page.expect_download() as download:
        tab.button("Download").click()
    assert first_source(download.value.path()) == "12"
    assert first_source(path) == "1"
    tab.page.close()

    with Server(tmp_path, server.port) as returned:
        tab = open_tab(path=path, server=returned)
        expect(tab.notices).to_contain_text("recovered")
        expect(tab.cells.locator(".cm-content")).to_have_text("12")
        assert first_source(path) == "12"


@pytest.mark.parametrize("cause", ["the disk is full", "the file is read-only"])
def test_a_save_that_fails_says_why_and_can_be_tried_again(open_tab, monkeypatch, cause):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    tab = open_tab([code("1")])
    if "disk" in cause:
        monkeypatch.setattr(os, "fsync", no_space)
    else:
        tab.path.chmod(0o444)
    append(tab, "2")
    expect(tab.notices).to_contain_text(f"{cause}. Your edits are kept in this browser.")
    expect(tab.page.locator(".save-state")).to_have_text("Not saved")
    assert first_source(tab.path) == "1"

    monkeypatch.undo()
    tab.path.chmod(0o644)
    tab.button("Try again").click()
    expect(tab.notices).to_be_empty()
    assert first_source(tab.path) == "12"


def test_a_broken_file_is_explained_and_left_alone(open_tab, server):
    path = server.folder / "cut-short.ipynb"
    path.write_text('{"cells": [')
    tab = open_tab(path=path)
    expect(tab.notices).to_contain_text("cut-short.ipynb cannot be opened")
    expect(tab.button("New notebook")).to_be_visible()
    assert path.read_text() == '{"cells": ['
