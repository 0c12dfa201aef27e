"""Colab's #@param forms."""

from playwright.sync_api import expect

from support.page import code

FORM = """\
#@title Settings { display-mode: "form" }
#@markdown Choose **well**.
rate = 0.1  #@param {type:"slider", min:0, max:1, step:0.1}
name = 'a # b' # @param {"type":"string"}
steps: int = 10 #@param {type:"integer"}
mode = "adam" #@param ["adam", "sgd, fast"]
size = 1 #@param ["1", "2"] {type:"raw"}
shuffle = False #@param {type:"boolean"}
day = "2020-01-01" #@param {type:"date"}
shape = (1, 2) #@param {type:"raw"}
untouched = 0.1"""


def test_a_control_edits_only_its_literal(open_tab):
    tab = open_tab([code(FORM, metadata={"colab": {"mine": 1}})])
    form = tab.cells.first.locator(".cell-form")
    expect(form.locator("strong")).to_have_text(["Settings", "well"])
    expect(tab.cells.first.locator(".cm-content")).to_be_hidden()
    expect(form.get_by_label("name")).to_have_value("a # b")

    form.get_by_label("rate").fill("0.7")
    form.get_by_label("name").fill('say "hi" \\')
    form.get_by_label("steps").fill("025")
    form.get_by_label("steps").fill("2.5")
    form.get_by_label("mode").select_option("sgd, fast")
    form.get_by_label("size").select_option("2")
    form.get_by_label("shuffle").check()
    form.get_by_label("day").fill("2024-02-29")
    form.get_by_label("shape").fill("")
    form.get_by_label("shape").press_sequentially("('x', 3)")

    [cell] = tab.saved().cells
    values = {}
    exec(cell.source, {}, values)
    values.pop("__annotations__", None)
    assert values == {
        "rate": 0.7,
        "name": 'say "hi" \\',
        "steps": 25,
        "mode": "sgd, fast",
        "size": 2,
        "shuffle": True,
        "day": "2024-02-29",
        "shape": ("x", 3),
        "untouched": 0.1,
    }
    for before, after in zip(FORM.splitlines(), cell.source.splitlines(), strict=True):
        assert before.partition("@")[2] == after.partition("@")[2]
    assert cell.metadata == {"colab": {"mine": 1}}
    form.get_by_role("button", name="Code").click()
    expect(tab.cells.first.locator(".cm-content")).to_be_visible()


def test_a_form_can_run_its_cell(tab):
    outputs = tab.run('#@title Double {run: "auto"}\nn = 2 #@param [2, 21]\nn * 2')
    expect(outputs).to_have_text("4")
    tab.cells.first.get_by_role("combobox").select_option("21")
    expect(outputs).to_have_text("42")
