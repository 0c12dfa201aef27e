"""The files panel, the gallery and exports."""

import base64
import io
import re

import nbformat
from PIL import Image
from playwright.sync_api import expect

from support.page import code, saved_output, text

DROP = """(content) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([content], "данные.csv"));
    const drop = new DragEvent("drop", {dataTransfer, bubbles: true});
    document.querySelector(".panel").dispatchEvent(drop);
}"""


def test_upload_preview_download_rename_and_trash(open_tab):
    tab = open_tab([code("1")])
    folder = tab.path.parent
    tab.button("Files").click()
    tab.page.evaluate(DROP, "a,b")
    expect(tab.button("данные.csv")).to_be_visible()
    tab.page.evaluate(DROP, "c,d")
    tab.button("Cancel").click()
    assert (folder / "данные.csv").read_text() == "a,b"

    tab.button("данные.csv").click()
    expect(tab.page.locator("dialog th")).to_have_text(["a", "b"])
    tab.press("Escape")
    with tab.page.expect_download() as download:
        tab.menu("Actions for данные.csv", "Download")
    assert download.value.path().read_text() == "a,b"

    tab.menu("Actions for данные.csv", "Rename…")
    tab.page.keyboard.type("table\n")
    tab.menu("Actions for table.csv", "Move to trash")
    expect(tab.button("table.csv")).to_have_count(0)
    assert [path.name for path in folder.iterdir()] == ["notebook.ipynb"]
    tab.button("Undo").click()
    expect(tab.button("table.csv")).to_be_visible()
    assert (folder / "table.csv").read_text() == "a,b"


def test_a_table_is_previewed_and_its_path_works_in_a_cell(tab):
    (tab.path.parent / "t.csv").write_bytes(b'name,said\r\nAda,"a, ""b""\nc"\r\n,\r\n')
    tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    tab.button("Files").click()
    tab.button("t.csv").click()
    expect(tab.page.locator("dialog th")).to_have_text(["name", "said"])
    assert tab.page.locator("dialog td").all_text_contents() == ["Ada", 'a, "b"\nc', "", ""]
    tab.press("Escape")
    tab.button("t.csv").click(button="right")
    tab.page.get_by_role("menuitem", name="Copy path").click()
    path = tab.page.evaluate("navigator.clipboard.readText()")
    tab.button("Files").click()
    expect(tab.run(f"open({path!r}).read(4)")).to_have_text("'name'")


def test_editing_a_text_file_loses_nothing(open_tab):
    tab = open_tab([code("1")])
    file, dialog = tab.path.with_name("run.yaml"), tab.page.get_by_role("dialog")
    file.write_bytes("\ufeffa: é\r\n".encode())
    tab.button("Files").click()
    tab.button("run.yaml").click()
    dialog.get_by_role("button", name="Edit").click()
    expect(dialog.locator(".cm-content")).to_be_focused()
    tab.press("Control+End", "b", "Enter", "Escape", "Escape")
    tab.page.mouse.click(5, 400)
    expect(dialog).to_contain_text("Save your edits, or discard them")
    file.write_text("theirs")
    tab.press("Control+s")
    expect(dialog).to_contain_text("has changed on disk")
    assert file.read_text() == "theirs"
    tab.button("Save").click()
    expect(dialog).to_have_count(0)
    assert file.read_bytes() == "\ufeffa: é\r\nb\r\n".encode()

    file.write_bytes("é".encode("latin-1"))
    tab.button("run.yaml").click()
    dialog.get_by_role("button", name="Edit").click()
    expect(tab.notices).to_contain_text("run.yaml is not UTF-8 text")

    tab.button("New text file").click()
    tab.press("Enter")
    dialog.locator(".cm-content").fill("note")
    file.with_name("notes.txt").unlink()
    tab.button("Save").click()
    expect(dialog).to_contain_text("or is gone")
    assert not file.with_name("notes.txt").exists()
    tab.button("Save").click()
    expect(dialog).to_have_count(0)
    assert file.with_name("notes.txt").read_text() == "note"


def test_the_open_notebook_is_renamed_and_another_is_opened(open_tab):
    tab = open_tab([code("1")])
    folder = tab.path.parent
    (folder / "inner").mkdir()
    (folder / "inner" / "script.py").write_text("# %%\nfirst = 1\n\n# %%\nsecond = 2\n")
    tab.button("notebook.ipynb").click()
    tab.page.get_by_label("Name", exact=True).fill("study")
    tab.press("Enter")
    expect(tab.page).to_have_title("study.ipynb – tablab")  # noqa: RUF001
    tab.cells.first.locator(".cm-content").click()
    tab.press("0")

    tab.button("Files").click()
    tab.button("inner").click()
    tab.button("script.py").click()
    expect(tab.cells.locator(".cm-content")).to_have_text(["first = 1", "second = 2"])
    assert nbformat.read(folder / "study.ipynb", 4).cells[0].source == "10"
    assert not (folder / "notebook.ipynb").exists()


def test_a_kernel_with_variables_stays_when_another_notebook_opens(tab):
    tab.run("precious = 7")
    with tab.page.expect_popup() as popup:
        tab.menu("File", "New notebook")
    expect(popup.value.locator(".notebook-name")).to_have_text("Untitled.ipynb")
    popup.value.close()
    expect(tab.run("precious")).to_have_text("7")


def test_the_gallery_opens_a_copy(open_tab):
    tab = open_tab([code("1")])
    folder = tab.path.parent
    tab.button("Examples").click()
    card = tab.panel.locator(".card").first
    title = card.locator("strong").inner_text()
    card.click()
    expect(tab.cells.first.get_by_role("heading").first).to_have_text(title)
    assert tab.path.parent == folder


def test_export_as_a_script(open_tab):
    tab = open_tab([text("# Notes"), code("answer = 6 * 7")])
    with tab.page.expect_download() as download:
        tab.menu("File", "Export as .py")
    assert download.value.suggested_filename == "notebook.py"
    values = {}
    exec(download.value.path().read_text(), values)
    assert values["answer"] == 42


def test_exported_html_stands_alone(open_tab, server, tmp_path):
    Image.new("RGB", (5, 5)).save(server.folder / "beside.png")
    figure = io.BytesIO()
    Image.new("RGB", (9, 9)).save(figure, "png")
    lines = "".join(f"line {i}\n" for i in range(3000))
    tab = open_tab(
        [
            text("# Report\n$x^2$ ![](../beside.png)"),
            *(code("def f(): pass") for _ in range(60)),
            saved_output({"image/png": base64.b64encode(figure.getvalue()).decode()}),
            saved_output(
                {"text/html": "<table><td>kept</table><script>document.title = 1</script>"}
            ),
            code("long", outputs=[nbformat.v4.new_output("stream", text=lines)]),
        ]
    )
    with tab.page.expect_download() as download:
        tab.menu("File", "Export as HTML")
    download.value.save_as(tmp_path / "report.html")

    page = tab.page.context.new_page()
    problems = []
    page.on("request", lambda request: problems.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text("Report")
    expect(page.locator(".token-keyword").first).to_have_css("color", "rgb(138, 43, 194)")
    expect(page.locator("td")).to_have_text("kept")
    assert page.locator("[data-type=stdout]").text_content() == lines
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth)") == [5, 9]
    loaded = "[...fonts].filter((font) => font.status === 'loaded').map((font) => font.family)"
    assert "KaTeX_Math" in page.evaluate(f"document.fonts.ready.then((fonts) => {loaded})")
    expect(page.locator("script")).to_have_count(0)
    assert [entry for entry in problems if not entry.startswith("data:")] == [page.url]


def test_an_exported_plot_is_a_picture(tab):
    tab.run("""
        from tablab import sim
        sim.solve(lambda t, y: -y, (0, 1), [1.0], dt=0.1, device="cpu").plot()
    """)
    with tab.page.expect_download() as download:
        tab.menu("File", "Export as HTML")
    [encoded] = re.findall(
        r'<img src="data:image/png;base64,(.*?)"', download.value.path().read_text()
    )
    picture = Image.open(io.BytesIO(base64.b64decode(encoded)))
    assert picture.width > 300
    assert len(picture.getcolors(10**6)) > 10
