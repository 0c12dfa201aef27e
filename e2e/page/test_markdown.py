import base64
import io
import re

from PIL import Image
from playwright.sync_api import expect

from support.page import saved_output, text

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


def test_a_bar_in_a_formula_does_not_split_a_table(open_tab):
    table = "| $P(A|B)$ | b |\n|--|:-:|\n| $|x|$ | $\\|y\\|$ |\n| cost ($) | gain ($) |"
    prose = open_tab([text(table)]).cells.locator(".prose")
    expect(prose.locator("annotation")).to_have_text(["P(A|B)", "|x|", r"\|y\|"])
    expect(prose.locator("tr").last.locator("td")).to_have_text(["cost ($)", "gain ($)"])


def test_macros_and_equation_numbers_hold_across_cells(open_tab):
    uses = r"By \eqref{last} and $\ref{second}$, $\argmax_x \norm{x} \in \R$."
    system = r"\begin{align} a &= b \\ c &= d \nonumber \\ e &= f \label{second} \end{align}"
    defines = r"""$\newcommand{\R}{\mathbb{R}} \newcommand\norm[1]{\|#1\|}
\DeclareMathOperator*{\argmax}{arg\,max}$
\begin{equation} \begin{aligned} x \\ y \end{aligned} \label{last} \end{equation}"""
    tab = open_tab([text(uses), text(system), *(text("far") for _ in range(60)), text(defines)])
    shown = tab.cells.first.locator(".katex-html")
    expect(shown).to_have_text(["(3)", "2", re.compile(r"arg\W*max.*∥x∥∈R")])
    expect(tab.cells.nth(1).locator(".katex-html")).to_contain_text(re.compile(r"\(1\).*\(2\)"))
    tab.press("j", "d", "d")
    expect(shown.first).to_have_text("(1)")
    tab.press("End")
    expect(tab.cells.last.locator(".katex")).to_have_count(2)
    expect(tab.cells.locator(".katex-error, .katex [style*=danger]")).to_have_count(0)


def test_coloured_text_is_readable_in_both_themes(open_tab):
    html = """<p style="color: black">one</p><font color="navy"><b>two</b></font>
<table><tr><td style="background: yellow">three</td><td class="a">four</td></tr></table>"""
    styled = f"<style>.a {{ color: #222 }}</style>{html}"
    tab = open_tab([text(html), saved_output({"text/html": styled})])
    for theme in ("dark", "light"):
        tab.page.emulate_media(color_scheme=theme)
        expect(tab.page.locator("html")).to_have_attribute("data-theme", theme)
        for word in ("one", "two", "three", "four"):
            for cell in (tab.cells.first.locator(".prose"), tab.cells.last):
                picture = Image.open(io.BytesIO(cell.get_by_text(word).screenshot())).convert("L")
                darkest, lightest = picture.getextrema()
                assert lightest - darkest > 110, (theme, word)
