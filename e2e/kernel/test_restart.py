"""A restart leaves no ghost, and Stop is not lost while the kernel starts."""

from playwright.sync_api import expect

from support.page import code

WRITER = """
    import itertools, time
    for n in itertools.count():
        with open("ticks.txt", "a") as file:
            file.write("x")
        print("tick", n)
        time.sleep(0.01)
"""


def test_stop_during_start_and_a_restart_during_a_loop_that_writes(open_tab):
    tab = open_tab([code("")], kernel=True)
    early = tab.start("while True: pass")
    tab.button("Stop").click()
    expect(early).not_to_have_attribute("data-state", "running")
    expect(tab.run("6 * 7")).to_have_text("42")

    writer = tab.start(WRITER)
    expect(writer).to_contain_text("tick 3")
    tab.page.locator(".device").click()
    tab.page.get_by_role("menuitemradio", name="CPU only").click()
    tab.button("Restart").last.click()
    expect(writer).to_contain_text("the kernel was restarted")
    expect(tab.run("'n' in globals()")).to_have_text("False")

    ticks = tab.path.with_name("ticks.txt")
    written, shown = ticks.read_text(), writer.locator(".outputs").inner_text()
    expect(tab.run("import time; time.sleep(0.3); 1")).to_have_text("1")
    assert (ticks.read_text(), writer.locator(".outputs").inner_text()) == (written, shown)
