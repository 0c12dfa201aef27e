"""The queue, Stop, restarts, prompts and the editor's help, with a live kernel."""

import re

import pytest
from playwright.sync_api import expect

from support.page import code


def write_cells(tab, *sources):
    for index, source in enumerate(sources):
        if index:
            tab.press("Escape", "b", "Enter")
        tab.page.keyboard.insert_text(source)


def expect_states(tab, *states):
    for index, state in enumerate(states):
        expect(tab.cells.nth(index)).to_have_attribute("data-state", state)


def test_the_queue_is_visible_and_stops_at_an_error(tab):
    write_cells(tab, "ran = [input()]", "ran.append(2)\n1 / 0", "ran.append(3)")
    tab.button("Run all").click()
    expect_states(tab, "running", "queued", "queued")
    expect(tab.kernel_state).to_have_text("Running, 2 queued")
    tab.page.locator(".prompt input").fill("one")
    tab.press("Enter")
    expect_states(tab, "done", "failed", "idle")
    expect(tab.cells.first.locator(".cell-time")).to_have_text(re.compile(r"\d m?s"))
    tab.press("End", "b")
    expect(tab.run("ran")).to_have_text("['one', 2]")


def test_an_error_off_screen_is_pointed_out(tab):
    write_cells(tab, "pass\n" * 60, "1 / 0")
    tab.press("Escape", "Home", "Control+F9")
    expect(tab.notices).to_contain_text("Cell 2 raised ZeroDivisionError")
    tab.button("Go to the cell").click()
    expect(tab.cells.nth(1).locator(".failed-line")).to_be_in_viewport()

    tab.press("k", "Shift+M", "Home", "Control+Enter")
    expect(tab.kernel_state).to_have_text("Cell 1 failed")
    tab.kernel_state.click()
    expect(tab.cells.first.locator("[data-type=error]")).to_be_in_viewport()
    expect(tab.kernel_state).to_have_text("Ready")


def test_the_keys_return_to_the_notebook_after_a_click(tab):
    write_cells(tab, "import time\nstarts = [1]", "print('begun'); time.sleep(600)", "starts")
    tab.press("Escape")
    tab.button("Run all").dblclick()
    expect(tab.cells.nth(1).locator(".outputs")).to_have_text("begun")
    tab.press("Space")
    expect(tab.kernel_state).to_have_text("Running, 1 queued")
    tab.press("i", "i")
    expect_states(tab, "done", "failed", "idle")
    tab.press("Shift+Enter")
    expect_states(tab, "done", "failed", "done")


def test_keys_typed_between_prompts_wait_for_the_next(tab):
    source = (
        "import time\nsaid = []\nfor _ in range(4):\n    said.append(input('> ')); time.sleep(0.7)"
    )
    cell = tab.start(source)
    expect(cell.locator(".prompt input")).to_be_focused()
    tab.page.keyboard.type("one\nnext\nadd\nma")
    expect(cell.locator(".prompt input")).to_have_value("ma")
    tab.page.keyboard.type("x\nex")
    expect(cell).to_have_attribute("data-state", "done")
    tab.page.keyboard.type("tra dd")
    expect(cell.locator(".type-ahead")).to_contain_text("ended before it read this")
    tab.press("Escape")
    assert tab.sources() == [source, ""]
    expect(tab.run("said")).to_have_text("['one', 'next', 'add', 'max']")


def test_keys_before_the_first_prompt_wait_for_it(tab):
    tab.run("def ask():\n    return input()")
    source = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)\nask()"
    cell = tab.cells.nth(1)
    cell.locator(".cm-content").focus()
    tab.page.keyboard.insert_text(source)
    tab.press("Control+Enter", "Escape")
    tab.page.keyboard.type("xdd max\n")
    (tab.path.parent / "go").touch()
    expect(cell.locator(".outputs")).to_contain_text("'xdd max'")
    (tab.path.parent / "go").unlink()
    assert tab.sources()[1:] == [source]


def test_typing_that_outlasts_its_field_is_no_command(tab):
    cell = tab.start("input()")
    expect(cell.locator(".prompt input")).to_be_focused()
    tab.page.keyboard.type("ne")
    cell.locator(".prompt").evaluate("form => form.remove()")
    tab.page.keyboard.type("xt\n")
    assert tab.sources() == ["input()", ""]


def test_run_above_and_below(tab):
    write_cells(tab, "order = [1]", "order.append(2)", "order")
    tab.press("Escape", "k")
    tab.menu("Run", "Run all above")
    expect_states(tab, "done", "idle", "idle")
    tab.menu("Run", "Run this and all below")
    expect(tab.cells.nth(2).locator(".outputs")).to_have_text("[1, 2]")


def test_a_traceback_leads_to_the_line_that_raised(tab):
    tab.run("def half(x):\n    pass\n    return x / 0")
    outputs = tab.run("pass\nhalf(1)", state="failed")
    expect(outputs).to_contain_text("ZeroDivisionError: division by zero")
    expect(tab.cells.nth(1).locator(".failed-line")).to_have_text("half(1)")
    outputs.get_by_role("button", name="line 3").click()
    tab.page.keyboard.type(".5")
    assert tab.sources()[0].endswith("return x / 0.5")


def test_library_frames_are_folded_and_the_message_is_not(tab):
    outputs = tab.run("import json\njson.loads('{')", state="failed")
    expect(outputs.get_by_text("Expecting property name")).to_be_visible()
    expect(outputs.get_by_text("decoder.py").first).to_be_hidden()
    outputs.get_by_text("3 library frames").click()
    expect(outputs.get_by_text("decoder.py").first).to_be_visible()


@pytest.mark.parametrize(
    "wait",
    [
        "while True: pass",
        "time.sleep(600)",
        "while True: await asyncio.sleep(0.01)",
        "input()",
        "while True: clear_output(wait=True); display('begun')",
        "while True: torch.ones(64, device='cuda').sum().item()",
    ],
)
def test_stop_keeps_the_variables(tab, wait):
    imports = "import asyncio, time, torch; from IPython.display import clear_output"
    cell = tab.start(f"{imports}\nkept = {wait!r}\nprint('begun')\n{wait}")
    expect(cell.locator(".outputs")).to_contain_text("begun")
    queued = tab.start("kept = None")
    tab.press("Escape", "i", "i")
    expect(cell.locator(".outputs")).to_contain_text("KeyboardInterrupt")
    expect(queued).to_have_attribute("data-state", "idle")
    expect(tab.page.locator(".prompt")).to_have_count(0)
    expect(tab.run("print(kept)")).to_have_text(wait)


def test_a_flood_of_output_is_capped_and_stop_still_answers(tab):
    cell = tab.start("while True: print('x' * 99)")
    expect(cell.locator(".output-note").first).to_contain_text("not shown")
    cell.get_by_role("button", name="Stop this cell").click()
    expect(cell.locator(".outputs")).to_contain_text("KeyboardInterrupt")
    assert len(cell.inner_text()) < 200_000


def test_a_prompt_after_a_flood_still_answers(tab):
    cell = tab.start("for _ in range(30): print('x' * 99_999)\ninput('Go on? ') * 2")
    cell.get_by_label("Go on?").fill("yes")
    tab.press("Enter")
    expect(cell.locator("[data-type=execute_result]")).to_have_text("'yesyes'")
    expect(cell.locator("[data-type=stderr]")).to_contain_text("cut off")


def test_the_selection_or_the_line_runs_alone(tab):
    tab.page.keyboard.insert_text("1 / 0\nif False:\n    part = 6\n    part * 7")
    tab.press("Shift+ArrowUp", "Shift+Home", "Control+Shift+Enter")
    expect(tab.cells.first.locator(".outputs")).to_have_text("42")
    tab.press("Control+Home", "Control+Shift+Enter")
    expect(tab.cells.first.locator(".outputs")).to_contain_text("ZeroDivisionError")


def test_cells_below_stay_put_while_a_cell_runs_again(tab):
    tab.run("lines = 20")
    outputs = tab.run("if lines < 20: input()\nprint('x\\n' * lines); lines = 1")
    expect(outputs).to_contain_text("x")
    height = outputs.bounding_box()["height"]
    tab.cells.nth(1).press("Control+Enter")
    expect(outputs).to_have_text("")
    assert outputs.bounding_box()["height"] == height > 400
    tab.press("Enter")
    tab.wait_until(lambda: outputs.bounding_box()["height"] < 100)


def test_input_and_getpass(tab):
    cell = tab.start("""
        from getpass import getpass
        def ask():
            return input("Name: "), input("Town: "), len(getpass("Key: "))
        ask()
    """)
    for prompt, answer in [("Name:", "Ada"), ("Town:", "Łódź"), ("Key:", "s3cret")]:
        expect(cell.get_by_label(prompt)).to_be_focused()
        tab.page.keyboard.type(answer)
        tab.press("Enter")
    expect(cell.locator(".outputs")).to_contain_text("('Ada', 'Łódź', 6)")
    assert "s3cret" not in str(tab.saved())


def test_colab_upload_and_download(tab):
    cell = tab.start("from google.colab import files\nfiles.upload()['up.txt']")
    file = {"name": "up.txt", "mimeType": "text/plain", "buffer": b"abc"}
    cell.get_by_label("Files to upload").set_input_files(file)
    expect(cell.locator(".outputs")).to_contain_text("b'abc'")
    with tab.page.expect_download() as download:
        tab.run("files.download('up.txt')")
    assert download.value.path().read_bytes() == b"abc"


def test_completion_signature_help_and_question_mark(tab):
    tab.run("import math\ndef scale(value, factor: 'int' = 2):\n    'Multiplies a value.'")
    tab.page.keyboard.type("math.pi")
    expect(tab.page.get_by_role("option", name="pi")).to_be_visible()
    tab.press("Control+Enter")
    expect(tab.cells.nth(1)).to_have_attribute("data-state", "done")
    expect(tab.page.get_by_role("option")).to_have_count(0)
    tab.press("Backspace", "Backspace")
    tab.page.keyboard.type("hyp")
    expect(tab.page.get_by_role("option", name="hypot")).to_be_visible()
    tab.press("Tab")
    tab.page.keyboard.type(", scale(")
    signature = tab.page.locator(".signature")
    expect(signature).to_have_text("scale(value, factor: int = 2)Multiplies a value.")
    tab.page.keyboard.type("1)")
    expect(signature).to_have_count(0)
    assert tab.sources()[1] == "math.hypot, scale(1)"
    tab.cells.nth(1).locator(".token-function", has_text="scale").hover()
    expect(signature).to_contain_text("Multiplies a value.")

    tab.press("Escape", "b")
    tab.run("scale?")
    expect(tab.page.get_by_role("region", name="Help")).to_contain_text("Multiplies a value.")
    tab.button("Close help").click()


def test_the_variables_panel_reads_nothing_back(tab):
    tab.run("""
        import torch, tablab.gpu
        weights = torch.ones(2, 3, device="cuda")
        readbacks = tablab.gpu.stats().readbacks
    """)
    tab.button("Variables").click()
    row = tab.panel.locator(".variable", has_text="weights")
    expect(row).to_contain_text(re.compile(r"Tensor\s*cuda.*\(2, 3\) · .*float32"))
    expect(tab.run("tablab.gpu.stats().readbacks - readbacks")).to_have_text("0")
    expect(tab.page.locator(".figures")).to_have_text(
        re.compile(r"Cache .*GPU .*B.*Python \d+ MiB")
    )
    tab.button("Variables").click()


def test_closing_a_busy_tab_warns(tab):
    cell = tab.start("import time; print('begun'); time.sleep(600)")
    expect(cell.locator(".outputs")).to_have_text("begun")
    tab.saved()
    with tab.page.expect_event("dialog") as warning:
        tab.page.close(run_before_unload=True)
    assert warning.value.type == "beforeunload"
    warning.value.dismiss()


def test_leaving_warns_once_the_variables_have_cost_minutes(tab, open_tab):
    is_warned = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    skip_minutes = (
        "{const now = performance.now.bind(performance); performance.now = () => now() + 9e4}"
    )
    cell = tab.start("model = input()")
    expect(cell.locator(".prompt input")).to_be_focused()
    tab.page.evaluate(skip_minutes)
    tab.press("Enter")
    expect(cell).to_have_attribute("data-state", "done")
    tab.page.evaluate("delete performance.now")
    tab.saved()
    assert tab.page.evaluate(is_warned)
    assert not open_tab([code("1")]).page.evaluate(is_warned)


def test_a_stuck_kernel_a_crash_and_another_device(open_tab):
    """One test, because each step costs a start of the kernel."""
    tab = open_tab([code("")], kernel=True)
    stuck = tab.start("""
        import js
        lost = 1
        print("begun", flush=True)
        js.eval("for (;;);")
    """)
    expect(stuck.locator(".outputs")).to_have_text("begun")
    tab.button("Stop").click()
    tab.button("Restart the kernel").click()
    expect(stuck.locator(".outputs")).to_contain_text("the kernel was restarted")
    expect(tab.run("'lost' in globals()")).to_have_text("False")

    crashed = tab.start("import os; os.abort()")
    expect(tab.notices).to_contain_text("The kernel has stopped")
    expect(crashed).to_have_attribute("data-state", "failed")
    assert tab.sources()[1:3] == ["'lost' in globals()", "import os; os.abort()"]
    tab.errors[:] = [error for error in tab.errors if "pyodide.asm" not in error]

    tab.page.locator(".device").click()
    tab.page.get_by_role("menuitemradio", name="CPU only").click()
    tab.button("Restart").last.click()
    outputs = tab.run("import torch\ntorch.cuda.is_available(), (torch.ones(2) + 1).tolist()")
    expect(outputs).to_have_text("(False, [2.0, 2.0])")
    expect(tab.page.locator(".device")).to_have_text("CPU")
    expect(tab.notices).to_be_empty()

    tab.clear()
    write_cells(tab, "'torch' in globals()")
    tab.menu("Run", "Restart and run all…")
    tab.press("Enter")
    expect(tab.cells.first.locator(".outputs")).to_have_text("False")
    assert tab.saved().cells[0].execution_count == 1
