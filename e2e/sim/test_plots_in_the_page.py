"""Plots and sliders, as a user meets them."""

import pytest
from nbformat.v4 import new_code_cell, new_output
from playwright.sync_api import expect

from support.page import saved_output
from tablab import sim
from tablab.sim._plot.figure import PLOT_MIME

DECAY = """
    import time
    import numpy as np
    from tablab import gpu, sim

    solved, compilations = [], []

    def show(sol):
        solved.append(sol.params["rate"])
        compilations.append(gpu.pipelines.stats().compilations)
        time.sleep(delay)
        return sol.plot(limits=(0, 1))

    def decay(t, y, rate=1):
        compilations.append(gpu.pipelines.stats().compilations)
        if rate == 39:
            raise ValueError("no such rate")
        return -rate * y

    delay = 0
    controls = sim.interact(decay, (0, 1), [1], dt=0.01, sliders={"rate": (0, 40, 1)}, plot=show)
"""


def picture(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def test_a_slider_changes_the_plot_and_compiles_nothing(tab):
    outputs = tab.run(DECAY)
    canvas, slider = outputs.locator(".plot canvas"), outputs.get_by_role("slider")
    expect(canvas).to_be_visible()
    # An idle kernel compiles ahead for torch, so the count is taken around the re-run itself.
    tab.run("compilations.clear()")
    before, still = picture(canvas), tab.saved().cells[0].outputs[-1].data["image/svg+xml"]

    slider.press("ArrowRight")
    tab.wait_until(lambda: picture(canvas) != before)

    counts = "compilations[-1] - compilations[0], controls.solution.details.device"
    report = tab.run(f"print(solved, {counts}, f'{{controls.solution.y[0, -1]:.4f}}')")
    expect(report).to_have_text("[1, 2] 0 gpu 0.1353")
    assert tab.saved().cells[0].outputs[-1].data["image/svg+xml"] != still


def test_positions_passed_during_a_solve_are_dropped_and_errors_show(tab):
    outputs = tab.run(DECAY)
    slider = outputs.get_by_role("slider")
    expect(slider).to_be_visible()
    tab.run("delay = 0.5")
    slider.evaluate(
        """handle => {
            for (let i = 0; i < 20; i++) {
                handle.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
            }
        }"""
    )
    tab.wait_until(lambda: "21" in tab.run("print(solved)").inner_text())
    expect(tab.run("print(len(solved) <= 3)")).to_have_text("True")
    tab.run("controls.sliders['rate'].value = 39")
    expect(outputs).to_contain_text("The plot is out of date. ValueError: no such rate")


def test_a_field_plays_and_scrubs_and_opens_again_without_a_kernel(tab, open_tab):
    outputs = tab.run("""
        import numpy as np
        from tablab import sim
        sim.solve(lambda t, u: -u, (0, 2), np.eye(12), method="euler", dt=0.5).plot("u")
    """)
    clock = outputs.locator(".plot-clock")
    expect(clock).to_have_text("t = 1")
    stored = tab.saved().cells[0].outputs[-1].data
    assert "<image" in stored["image/svg+xml"]

    plot = open_tab([saved_output(stored)]).cells.first.locator(".plot")
    corner = "canvas => [...canvas.getContext('2d').getImageData(0, 0, 1, 1).data]"
    plot.get_by_role("slider", name="Time").fill("4")
    expect(plot.get_by_role("button", name="Play")).to_be_visible()
    last = plot.locator("canvas").evaluate(corner)
    plot.get_by_role("slider", name="Time").fill("0")
    assert plot.locator("canvas").evaluate(corner) == [0xFD, 0xE7, 0x25, 255] != last


@pytest.mark.parametrize(
    "damaged",
    [None, {"kind": "series", "t": "?"}, {"kind": "field", "scale": {"colors": ["url(a.png)"]}}],
)
def test_damaged_plot_data_falls_back_to_the_still_image(open_tab, damaged):
    still = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    cell = open_tab([saved_output({PLOT_MIME: damaged, "image/svg+xml": still})]).cells.first
    expect(cell.locator(".outputs img")).to_be_visible()
    expect(cell.locator(".plot")).to_have_count(0)


def test_a_long_run_shows_a_bar_and_obeys_stop(tab):
    tab.run(
        "from tablab import sim\n"
        "model = sim.Model(lambda t, y: -y, (0, 4e6), [1], dt=0.001, t_eval=[1])"
    )
    cell = tab.start("model.solve()")
    expect(cell.locator(".outputs")).to_contain_text("s left")
    expect(cell.locator("progress")).to_be_visible()
    tab.button("Stop").click()
    expect(cell).to_contain_text("KeyboardInterrupt")
    expect(cell.locator("progress")).to_have_count(0)
    expect(tab.run("print(f'{model.solve(t_span=(0, 1)).y.item():.4f}')")).to_have_text("0.3679")


def test_a_plot_is_drawn_in_the_posix_locale(open_tab):
    plot = sim.solve(lambda t, y: -y, (0, 1), [1], dt=0.1, device="cpu").plot()
    output = new_output("display_data", plot._repr_mimebundle_())
    language = "Object.defineProperty(Navigator.prototype, 'language', {value: 'en-US@posix'})"
    tab = open_tab([new_code_cell("", outputs=[output])], script=language)
    expect(tab.page.locator(".plot canvas")).to_be_visible()
