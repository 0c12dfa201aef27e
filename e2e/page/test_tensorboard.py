"""`%tensorboard`. tests/vision/test_tensorboard.py holds the writer to the real format."""

import shutil

import numpy as np
from playwright.sync_api import expect

from tablab.torch.utils.tensorboard import SummaryWriter


def exported_html(tab):
    with tab.page.expect_download() as download:
        tab.command("Export as HTML")
    return download.value.path().read_text(encoding="utf-8")


def test_the_board_follows_a_cell_that_trains_and_is_saved_as_it_looks(tab):
    board = tab.run("%load_ext tensorboard\n%tensorboard --logdir='live logs' --port 6007")
    expect(board).to_contain_text("No event files in live logs yet")
    training = tab.start("""
        import os, time
        from torch.utils.tensorboard import SummaryWriter
        first, second = SummaryWriter("live logs/first"), SummaryWriter("live logs/<i>second")
        for step, loss in enumerate([4, 2, 1]):
            first.add_scalar("loss", loss, step)
        while not os.path.exists("live logs/go"):
            time.sleep(0.05)
        second.add_scalar("loss", 0.5, 70)
    """)
    # (4 * 0.6**2 + 2 * 0.6 + 1) / (0.6**2 + 0.6 + 1)
    expect(board.locator(".u-legend")).to_contain_text("1 at 2, smoothed 1.857")
    expect(training).to_have_attribute("data-state", "running")
    (tab.path.parent / "live logs" / "go").touch()
    expect(board.locator(".u-legend")).to_contain_text("<i>second0.5 at 70")
    board.get_by_role("slider", name="Smoothing").fill("0")
    expect(board.locator(".u-legend")).not_to_contain_text("smoothed")
    board.get_by_role("checkbox", name="first").uncheck()

    def saved():
        return tab.saved().cells[0].outputs[0].data.get("text/html", "")

    tab.wait_until(lambda: "&lt;i&gt;second: 0.5 at 70" in saved() and "first" not in saved())
    assert "<polyline" in saved()
    exported = exported_html(tab)
    assert "<polyline" in exported and "0.5 at 70" in exported


def test_every_kind_of_log_is_shown_and_damage_is_named(tab):
    logs = tab.path.parent / "kinds"
    writer = SummaryWriter(logs / "run")
    for step in range(3):
        writer.add_scalar("accuracy", [0.1, np.nan, 0.3][step], step)
        writer.add_image("sample", np.zeros((3, 4, 5 + step)), step)
        writer.add_histogram("weights", np.arange(9) + step, step)
        writer.add_text("note", f"**Epoch {step}** <script>top.ran = 1</script>", step)
    writer.add_hparams({"rate": 0.01, "name": "adam", "wide": True}, {"best": 0.75}, run_name="h")
    writer.close()
    board = tab.run("%load_ext tensorboard\n%tensorboard --logdir kinds")
    expect(board.locator("figure", has_text="accuracy")).to_contain_text("0.3 at 2")
    # No line passes over the NaN, so each of its neighbours is a dot, as is the other tag's value.
    tab.wait_until(lambda: str(tab.saved().cells[0].outputs).count('stroke-width="4"') == 3)

    board.get_by_role("button", name="Images").click()
    expect(board.locator("img")).to_have_js_property("naturalWidth", 7)
    board.get_by_role("slider", name="Step").fill("0")
    expect(board.locator("img")).to_have_js_property("naturalWidth", 5)
    board.get_by_role("button", name="Histograms").click()
    expect(board.locator("polyline[fill-opacity]")).to_have_count(3)
    board.get_by_role("button", name="Text").click()
    expect(board.locator("strong")).to_have_text("Epoch 2")
    board.get_by_role("button", name="HParams").click()
    expect(board.locator("td")).to_have_text(["● run/h", "0.01", "adam", "True", "0.75"])
    assert tab.page.evaluate("window.ran") is None

    # A record that is half written is no damage, but one with a wrong checksum is.
    (file,) = (logs / "run").glob("events.*")
    whole = file.read_bytes()
    for name, content in {"half": whole[:-3], "bad": whole[:-3] + b"xyz"}.items():
        (logs / name).mkdir()
        (logs / name / file.name).write_bytes(content)
    expect(board.locator(".board-runs")).to_contain_text("half")
    expect(board).to_contain_text("up to the damage: bad.")
    shutil.rmtree(logs)
    expect(board).to_contain_text("No event files")
    expect(board.locator("figure")).to_have_count(0)
