"""Plots and sliders, as a user meets them."""

import numpy as np
import pytest
from nbformat.v4 import new_code_cell, new_output
from playwright.sync_api import expect

from support.page import saved_output
from support.shared import shared_path
from tablab import sim
from tablab.sim._plot import series
from tablab.sim._plot.figure import PLOT_MIME, Caption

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
    model = sim.Model(decay, (0, 1), [1], dt=0.01, device="gpu")
    controls = sim.interact(model, sliders={"rate": (0, 40, 1)}, plot=show)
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


def test_sliders_keep_their_start_values_and_figures_do_not_pile_up(tab):
    shared_path("wheels")
    outputs = tab.run("""
        import matplotlib.pyplot as plt
        from tablab import sim
        seen = []
        def draw(sol):
            seen.append(sol.params)
            print("run", len(seen))
            return plt.plot(sol.t, sol.y[0])
        def f(t, y, transmission_rate=0.0003, rho=28, n=3): return -y
        ranges = {"transmission_rate": (0, 1), "rho": (1, 80), "n": (1, 10)}
        controls = sim.interact(f, (0, 1), [1], dt=0.1, device="cpu", sliders=ranges, plot=draw)
    """)
    expect(outputs.get_by_role("slider")).to_have_count(3)
    name = outputs.get_by_text("transmission_rate")
    assert name.evaluate("label => label.scrollWidth <= label.clientWidth")
    expect(tab.run("seen")).to_have_text("[{'transmission_rate': 0.0003, 'rho': 28, 'n': 3}]")
    tab.run("controls.sliders['rho'].value = 28.01")
    expect(outputs).to_contain_text("run 2")
    outputs.get_by_role("slider").last.press("ArrowRight")
    expect(outputs).to_contain_text("run 3")
    expect(outputs.locator("img")).to_have_count(1)
    expect(tab.run("seen[-1]['rho'], len(seen), plt.get_fignums()")).to_have_text("(28.01, 3, [])")


def test_pointing_zooming_and_turning(open_tab):
    def shown(figure):
        return saved_output(figure._repr_mimebundle_())

    options = {"dt": 0.1, "device": "cpu"}
    rates = sim.solve(lambda t, y, k: k + 0 * y, (0, 1), [0], sweep={"k": range(11)}, **options)
    t = np.arange(90_000.0)
    wave = series.draw(t, [series.Series("y", np.sin(t / 10)[None])], Caption(""), None, {})
    helix = sim.solve(lambda t, y: [-y[1], y[0], 1], (0, 9), [1, 0, 0], **options)
    figures = [rates.plot(kind="time"), rates.plot(), wave, helix.plot(kind="3d")]
    tab = open_tab([shown(figure) for figure in figures])

    def point(index, across, down):
        area = tab.cells.nth(index).locator(".u-over")
        size = area.bounding_box()
        area.hover(position={"x": size["width"] * across, "y": size["height"] * down})
        return tab.cells.nth(index).locator(".u-legend .u-value:visible")

    expect(point(0, 0.99, 0.01).last).to_have_text("10 (member 10, k = 10)")
    expect(point(0, 0.99, 0.98).last).to_have_text("0 (member 0, k = 0)")
    expect(point(1, 0.99, 0.5).last).to_have_text("5 (50%: 2.5 to 7.5; 90%: 0.5 to 9.5)")
    for _ in range(2):
        point(2, 0.5, 0.5)
        tab.page.mouse.down()
        point(2, 0.53, 0.5)
        tab.page.mouse.up()
    times = set()
    for across in np.linspace(0.1, 0.9, 9):
        time, value = map(float, point(2, across, 0.5).all_text_contents())
        assert value == pytest.approx(np.sin(time / 10), abs=1e-4)
        times.add(time)
    assert len(times) == 9
    assert np.ptp(list(times)) < 100

    canvas = tab.cells.last.locator("canvas")
    first = picture(canvas)
    canvas.drag_to(canvas, target_position={"x": 30, "y": 30})
    tab.wait_until(lambda: picture(canvas) != first)
    canvas.dblclick()
    tab.wait_until(lambda: picture(canvas) == first)


def test_a_live_run_is_steered_paused_reset_and_stopped(tab):
    outputs = tab.run("""
        from tablab import sim
        model = sim.Model(lambda t, y, push=0: push + 0 * y, (0, 5), [0], dt=0.02)
        flight = sim.live(model, keys={"x": {"push": 1}})
    """)
    clock = outputs.locator(".live-bar .plot-clock")

    def time():
        return float(clock.inner_text().removeprefix("t = "))

    tab.wait_until(lambda: time() > 0.1)
    expect(tab.run("print(flight.run.y)")).to_have_text("[0.]")
    clock.click()
    tab.page.keyboard.down("x")
    pressed = time()
    tab.wait_until(lambda: time() > pressed + 0.4)
    tab.page.keyboard.up("x")
    outputs.get_by_role("button", name="Pause").click()
    expect(tab.run("print(0.2 < flight.run.y[0] < flight.run.t)")).to_have_text("True")
    outputs.get_by_role("button", name="Reset").click()
    expect(clock).to_have_text("t = 0.02")
    outputs.get_by_role("button", name="Play").click()
    tab.wait_until(lambda: time() > 0.1)
    tab.button("Stop").click()
    expect(outputs.get_by_role("button", name="Play")).to_be_visible()
    expect(outputs.locator("[data-type=error]")).to_have_count(0)
    assert "<svg" in tab.saved().cells[0].outputs[-1].data["image/svg+xml"]


def test_a_live_run_follows_keys_and_sliders_until_its_event(tab):
    outputs = tab.run("""
        import numpy as np
        from tablab import sim
        def pushed(t, y, push=0.0): return [y[1], push, np.cos(t)]
        def ceiling(t, y, **_): return y[0] - 8
        ceiling.terminal = True
        model = sim.Model(pushed, (0, 1), [0, 0, 0], dt=0.01, events=ceiling)
        flight = sim.live(model, sliders={"push": (-1, 1)}, keys={"w": {"push": 2}}, speed=2)
        for _ in range(8):
            flight.step(0.0625, held=["w"])
        flight.step(0.5)
        shown = flight.solution
        found = [flight.run.t, *flight.run.y[:2], np.ptp(shown.t)]
        assert np.allclose(found, [2.01, 3, 2, 1], 1e-3)
        assert np.allclose(shown.y[2], np.sin(shown.t), atol=1e-6)
        flight.sliders["push"].value = 1
        flight.step(5)
        assert np.allclose([flight.solution.t[-1], flight.run.t], 0.01 + 14**0.5)
    """)
    expect(outputs).to_contain_text("ended by an event")
    expect(outputs.get_by_role("button", name="Play")).to_be_disabled()
