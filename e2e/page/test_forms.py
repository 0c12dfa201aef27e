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


def test_a_field_never_shows_one_value_and_runs_another(open_tab):
    source = """\
n = 1 #@param {type:"integer"}
raw = 1 #@param {type:"raw"}
size = 2**10 #@param {type:"slider"}"""
    tab = open_tab([code(source)])
    whole, raw, size = (tab.cells.locator(".form-field input").nth(i) for i in range(3))
    expect(size).to_have_value("2**10")
    whole.press("End")
    tab.page.keyboard.type("2.5")
    expect(tab.cells.first).to_contain_text("Not a whole number, so it stays 12.")
    tab.press("Control+Enter")
    expect(whole).to_have_value("12")
    for broken in ["1 +", "a b", "[1, 2", "1; x", "007", "1 # no"]:
        raw.fill("[3]")
        raw.fill(broken)
        expect(raw).to_have_attribute("aria-invalid", "true")
        raw.blur()
        expect(raw).to_have_value("[3]")
    assert tab.sources() == [source.replace("n = 1", "n = 12").replace("raw = 1", "raw = [3]")]
