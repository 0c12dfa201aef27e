"""A tab outlives its server, and its drafts are out of every other's reach."""

import nbformat
from playwright.sync_api import expect

from support.page import code
from tablab._server import Server

EVERY_DRAFT = """() => new Promise((resolve) => {
    indexedDB.open("tablab").onsuccess = ({ target }) => {
        const all = target.result.transaction("drafts").objectStore("drafts").getAll();
        const asText = ({ bytes }) => new TextDecoder().decode(bytes);
        all.onsuccess = () => resolve(all.result.map(asText));
    };
})"""


def append(tab, text):
    tab.cells.first.locator(".cm-content").focus()
    tab.press("Control+End")
    tab.page.keyboard.insert_text(text)


def source_in(path):
    return nbformat.read(path, 4).cells[0].source


def again(server):
    return Server(server.folder, server.port, secret=server.tokens.secret)


def test_an_open_tab_and_its_kernel_go_on_when_the_server_returns(open_tab, tmp_path):
    with Server(tmp_path) as first:
        tab = open_tab([code("")], server=first, kernel=True)
        tab.run("kept = 'in memory'")
    append(tab, " # edited")
    expect(tab.notices).to_contain_text("Your edits are kept in this browser")
    with again(first) as second:
        assert second.tokens.page != first.tokens.page
        tab.wait_until(lambda: source_in(tab.path).endswith("# edited"))
        tab.run("with open('note', 'w') as note: note.write(kept)")
        assert (tab.path.parent / "note").read_text() == "in memory"


def test_a_draft_survives_a_reload_and_never_overwrites_newer_work(open_tab, tmp_path):
    with Server(tmp_path) as first:
        tab = open_tab([code("old")], server=first)
        path = tab.path
    append(tab, " and private")
    expect(tab.notices).to_contain_text("Your edits are kept in this browser")
    (sealed,) = tab.page.evaluate(EVERY_DRAFT)
    assert "private" not in sealed
    nbformat.write(nbformat.v4.new_notebook(cells=[code("newer")]), path)
    tab.page.on("dialog", lambda dialog: dialog.accept())
    # Held back, so that it is the reloaded page which finds the draft.
    tab.page.evaluate("window.fetch = () => Promise.reject(new TypeError()); 0")
    with again(first):
        tab.page.reload()
        expect(tab.notices).to_contain_text("has changed since")
        assert (source_in(path), source_in(tab.path)) == ("newer", "old and private")
        assert tab.page.evaluate(EVERY_DRAFT) == []


def test_a_tab_does_not_save_into_another_folder_at_its_address(open_tab, tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    with Server(tmp_path / "one") as first:
        tab = open_tab([code("one")], server=first)
    with Server(tmp_path / "two", first.port):
        append(tab, " more")
        expect(tab.notices).to_contain_text("the token is missing or wrong")
    assert list((tmp_path / "two").iterdir()) == []


def test_a_read_only_file_is_reported_and_saved_once_it_can_be(open_tab):
    tab = open_tab([code("old")])
    tab.path.chmod(0o444)
    append(tab, " new")
    expect(tab.notices).to_contain_text("the file is read-only")
    assert source_in(tab.path) == "old"
    tab.path.chmod(0o644)
    assert tab.sources() == ["old new"]
