"""What the first release stored in browsers still opens. first_release/ has what its page wrote."""

import json
from pathlib import Path

from playwright.sync_api import expect

from support.visitor import Visitor
from tablab._server import Server, application

INSTALL = """async (text) => {
    const kinds = {
        $Blob: (content) => new Blob([content]),
        $Uint8Array: (content) => Uint8Array.from(atob(content), (byte) => byte.charCodeAt()),
        $ArrayBuffer: (content) => kinds.$Uint8Array(content).buffer,
    };
    const stored = JSON.parse(text, (_, value) => {
        const kind = Object.keys(kinds).find((name) => value?.[name] !== undefined);
        return kind ? kinds[kind](value[kind]) : value;
    });
    Object.assign(localStorage, stored.localStorage);
    for (const { name, store, records } of stored.databases) {
        const opening = indexedDB.open(name);
        opening.onupgradeneeded = () => {
            const created = opening.result.createObjectStore(store);
            for (const [key, value] of Object.entries(records)) created.put(value, key);
        };
        await new Promise((resolve) => (opening.onsuccess = resolve));
    }
}"""


def install(visitor, name):
    """Fills the storage from a blank page of the origin, before any of tablab's code has run."""
    page = visitor.context.new_page()
    page.route("**/*", lambda route: route.fulfill(body="", content_type="text/html"))
    page.goto(visitor.url(""))
    page.evaluate(INSTALL, (Path(__file__).parent / "first_release" / name).read_text("utf-8"))
    page.close()


def test_a_draft_is_recovered(browser, folder, monkeypatch):
    monkeypatch.setattr(application, "folder_id", lambda _: "the folder")
    with Server(folder) as server, Visitor(browser, server.url, server) as visitor:
        install(visitor, "draft.json")
        tab = visitor.open("notes.ipynb")
        expect(tab.notices).to_contain_text("recovered")
        assert (tab.sources(), tab.name) == (["one unsaved é", "two"], "notes.ipynb")


def test_a_sites_storage_opens_and_what_it_deleted_can_be_restored(on_site):
    install(on_site, "site.json")
    tab = on_site.open("notes.ipynb")
    tab.append(" again")
    tab.save()
    files = on_site.everything()
    for name, source in [("notes.ipynb", "one answered again"), ("mine/Untitled.ipynb", "my own")]:
        assert json.loads(files.pop(name))["cells"][0]["source"] == [source]
    assert files == {"renamed.txt": "top", "mine/данные.csv": "1,2"}

    tab.show_files()
    tab.button("Trash").click()
    tab.lists("work")
    tab.button("Restore work").click()
    expect(tab.panel).to_contain_text("The trash is empty")
    on_site.open("work/lesson.ipynb").shows("")
