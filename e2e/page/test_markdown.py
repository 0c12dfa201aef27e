import base64
import io

from PIL import Image
from playwright.sync_api import expect

from support.page import text

MATHS = r"""
Inline $a_1 * b_2 * c$ costs $5 or $10, and `$code$` is code.

$$
x = y
- z
$$

\begin{align}
p &= q \label{first} \\
r &= s
\end{align}
"""


def png(width):
    file = io.BytesIO()
    Image.new("RGB", (width, 4), "red").save(file, "png")
    return file.getvalue()


def test_maths_tables_and_code(open_tab):
    rest = (
        "##Colab heading\n| a | b |\n|-|-|\n| 1 | 2 |\n\n```python\ndef f(): pass\n```\n- [x] done"
    )
    tab = open_tab([text(MATHS), text(rest)])
    formulas = tab.cells.first.locator(".katex annotation")
    expect(formulas).to_have_count(3)
    assert [tex.split() for tex in formulas.all_text_contents()[:2]] == [
        ["a_1", "*", "b_2", "*", "c"],
        ["x", "=", "y", "-", "z"],
    ]
    expect(tab.cells.first.locator(".katex-error, em, li")).to_have_count(0)
    expect(tab.cells.first.locator(".prose")).to_contain_text("costs $5 or $10, and $code$ is code")
    prose = tab.cells.nth(1).locator(".prose")
    expect(prose.locator("h2")).to_have_text("Colab heading")
    expect(prose.locator("td")).to_have_text(["1", "2"])
    expect(prose.locator("pre .token-keyword")).to_have_text(["def", "pass"])
    expect(prose.get_by_role("checkbox")).to_be_checked()


def test_images_from_attachments_data_urls_and_the_folder(open_tab, server):
    (server.folder / "my picture.png").write_bytes(png(3))
    encoded = [base64.b64encode(png(width)).decode() for width in (1, 2)]
    source = (
        f"![](attachment:a.png) ![](data:image/png;base64,{encoded[1]}) "
        "![](../my%20picture.png) ![chart](gone.png)"
    )
    attachments = {"a.png": {"image/png": encoded[0]}}
    tab = open_tab([text(source, attachments=attachments)])
    tab.press("c", "v")
    for index, width in enumerate([1, 2, 3] * 2):
        expect(tab.cells.locator("img").nth(index)).to_have_js_property("naturalWidth", width)
    expect(tab.cells.first.locator(".missing-media")).to_have_text("chart: gone.png was not found")
    assert [cell.attachments for cell in tab.saved().cells] == [attachments] * 2


def test_a_pasted_picture_becomes_an_attachment_and_shows_in_the_preview(open_tab):
    tab = open_tab([text("See ")])
    tab.cells.first.locator(".prose").dblclick()
    tab.cells.first.locator(".cm-content").evaluate(
        """(editor, bytes) => {
            const clipboardData = new DataTransfer();
            const file = new File([new Uint8Array(bytes)], "a b.png", {type: "image/png"});
            clipboardData.items.add(file);
            editor.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
        }""",
        list(png(7)),
    )
    expect(tab.cells.locator(".prose img")).to_have_js_property("naturalWidth", 7)
    [bundle] = tab.saved().cells[0].attachments.values()
    assert base64.b64decode(bundle["image/png"]) == png(7)
