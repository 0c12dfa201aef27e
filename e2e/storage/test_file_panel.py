"""Moving, selecting, uploading and the trash, on a server and on a static site."""

from playwright.sync_api import expect

from support.visitor import NO_KERNEL

# Uploads wait until `release()` is called.
HELD_UPLOADS = """
    const [send, { promise, resolve }] = [fetch, Promise.withResolvers()];
    window.release = resolve;
    window.fetch = async (url, init) => {
        if (url.startsWith("/api/file?")) await promise;
        return send(url, init);
    };
"""


def texts(visitor):
    return {name: text for name, text in visitor.everything().items() if name.endswith(".txt")}


def test_several_files_are_moved_by_drag_and_by_menu(local):
    tab = local.open()
    tab.drop({f"{name}.txt": name for name in "abc"})
    tab.lists("work", "a.txt", "b.txt", "c.txt", "notes.ipynb", "result.txt")
    tab.row("a.txt").click(modifiers=["Control"])
    tab.row("c.txt").click(modifiers=["Shift"])
    expect(tab.panel).to_contain_text("3 selected")
    tab.row("b.txt").drag_to(tab.row("work"))
    tab.lists("work", "notes.ipynb", "result.txt")
    tab.button("Undo").click()
    tab.lists("work", "a.txt", "b.txt", "c.txt", "notes.ipynb", "result.txt")

    tab.drop({"a.txt": "taken"}, on="[data-folder=work]")
    expect(tab.notices).to_contain_text("Added 1 file.")
    for name in ("a.txt", "c.txt"):
        tab.page.get_by_label(f"Select {name}").check()
    tab.menu("Actions for c.txt", "Move to…")
    tab.page.get_by_role("dialog").get_by_role("button", name="work").click()
    tab.button("Move here").click()
    expect(tab.notices).to_contain_text("work/a.txt exists already")
    assert texts(local) == {
        "a.txt": "a",
        "b.txt": "b",
        "result.txt": "top",
        "work/a.txt": "taken",
        "work/c.txt": "c",
    }


def test_the_trash_outlives_a_reload_and_restores(visitor):
    tab = visitor.open("work/lesson.ipynb")
    tab.append("my answer")
    tab.show_files()
    for name in ("work", "result.txt"):
        tab.page.get_by_label(f"Select {name}").check()
    tab.button("Move the selected items to the trash").click()
    tab.button("Move to trash").click()
    expect(tab.button("New notebook")).to_be_visible()
    tab.drop({"result.txt": "newer", "junk.txt": ""})
    tab.row("junk.txt").press("Delete")
    tab.lists("notes.ipynb", "result.txt")

    tab.button("Trash").click()
    tab.button("Restore work").click()
    tab.button("Restore result.txt").click()
    expect(tab.notices).to_contain_text("result.txt is back, as result 2.txt")
    tab.lists("junk.txt")
    tab.button("Empty the trash").click()
    tab.button("Delete").click()
    expect(tab.panel).to_contain_text("The trash is empty")
    tab.button("Back to the files").click()
    assert texts(visitor) == {"result.txt": "newer", "result 2.txt": "top"}
    visitor.open("work/lesson.ipynb").shows("my answer")


def test_a_published_file_comes_back_after_the_trash_is_emptied(on_site):
    tab = on_site.open()
    tab.menu("Actions for notes.ipynb", "Move to trash")
    tab.button("Trash").click()
    tab.button("Delete notes.ipynb for good").click()
    tab.button("Delete").click()
    expect(tab.panel).to_contain_text("As published")
    tab.button("Restore notes.ipynb").click()
    expect(tab.panel).to_contain_text("The trash is empty")
    on_site.open("notes.ipynb").shows("one", "two")


def test_a_folder_is_uploaded_and_a_second_time_asks_once(on_site, tmp_path):
    source = tmp_path / "data"
    (source / "deep").mkdir(parents=True)
    for name in ("a.txt", "deep/b.txt", ".env", ".DS_Store"):
        (source / name).write_text("old")
    tab = on_site.open()

    def upload():
        with tab.page.expect_file_chooser() as chooser:
            tab.button("Upload a folder").click()
        chooser.value.set_files(source)

    upload()
    expect(tab.notices).to_contain_text("Added 2 files. Hidden names were left out: data/.env.")
    for name in ("a.txt", "deep/b.txt", "c.txt"):
        (source / name).write_text("new")
    for choice, added, text in [("Add only the new ones", 1, "old"), ("Replace", 3, "new")]:
        upload()
        tab.button(choice).click()
        expect(tab.notices).to_contain_text(f"Added {added} file")
        inner = {"data/a.txt": text, "data/deep/b.txt": text, "data/c.txt": "new"}
        assert texts(on_site) == {"result.txt": "top", **inner}


def test_a_dropped_folder_arrives_past_an_opened_notebook_and_a_refused_file(local, folder):
    source = folder.with_name("data")
    for name in ("empty", ".git", "deep"):
        (source / name).mkdir(parents=True)
    # A browser lists a folder in batches of 100.
    files = {f"{number}.txt": str(number) for number in range(110)}
    for name, text in {"a\\b": "", **files}.items():
        (source / "deep" / name).write_text(text)
    local.context.add_init_script(NO_KERNEL)
    tab = local.open(script=HELD_UPLOADS)
    place = tab.row("work").bounding_box()
    data = {"items": [], "files": [str(source)], "dragOperationsMask": 1}
    devtools = local.context.new_cdp_session(tab.page)
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "x": place["x"] + 20, "y": place["y"] + 9, "data": data}
        devtools.send("Input.dispatchDragEvent", event)
    expect(tab.notices).to_contain_text("Adding files")
    with tab.page.expect_popup() as popup:
        tab.row("notes.ipynb").click()
    local.adopt(popup.value).shows("one", "two")
    tab.page.evaluate("release()")
    expect(tab.notices).to_contain_text("Added 110 files. Hidden names were left out: data/")
    expect(tab.notices).to_contain_text("1 file could not be added")
    arrived = folder / "work" / "data"
    assert sorted(path.name for path in arrived.iterdir()) == ["deep", "empty"]
    assert {path.name: path.read_text() for path in arrived.glob("deep/*")} == files


def test_tabs_see_each_others_files_and_overwrite_none(on_site):
    tabs = [on_site.open(), on_site.open()]
    for number, tab in enumerate(tabs):
        tab.drop({"mine.txt": str(number)})
        if number:
            tab.button("Cancel").click()
        else:
            expect(tab.row("mine.txt")).to_be_visible()
    for tab, name in zip(tabs, ["Untitled.ipynb", "Untitled 2.ipynb"], strict=True):
        tab.button("New notebook").click()
        tab.is_at(name)
        tab.append(name)
        tab.save()
    files = on_site.everything()
    assert files["mine.txt"] == "0"
    assert all(name in files[name] for name in ("Untitled.ipynb", "Untitled 2.ipynb"))


def test_a_site_says_when_the_browser_has_no_room(on_site):
    tab = on_site.open()
    tab.page.evaluate("""IDBObjectStore.prototype.put = () => {
        throw new DOMException("no room", "QuotaExceededError") }; 0""")
    tab.drop({"a.txt": "a"})
    expect(tab.notices).to_contain_text("no room")
    tab.menu("Actions for result.txt", "Move to trash")
    expect(tab.notices).to_contain_text("Deleting failed")
    tab.lists("work", "notes.ipynb", "result.txt")
    assert texts(on_site) == {"result.txt": "top"}
