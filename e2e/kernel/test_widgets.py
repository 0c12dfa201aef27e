"""Real ipywidgets in the real page."""

import re

from playwright.sync_api import expect

from support.page import code

IMPORTS = "import ipywidgets as w, torch\n"


def test_a_callback_reads_from_the_gpu_and_prints_in_its_own_cell(tab):
    outputs = tab.run(
        IMPORTS + "button = w.Button(description='Add up', icon='check')\n"
        "button.on_click(lambda _: print(torch.ones(5, device='cuda').sum().item()))\nbutton"
    )
    later = tab.run("print('later')")
    outputs.get_by_role("button", name="Add up").click()
    expect(outputs).to_contain_text("5.0")
    expect(later).to_have_text("later")


def test_values_travel_both_ways_and_links_hold(tab):
    outputs = tab.run(
        IMPORTS + "name, copy = w.Text(description='Name'), w.Label()\n"
        "w.link((name, 'value'), (copy, 'value'))\n"
        "choice = w.Dropdown(options=['a', 'b'], description='Choice')\n"
        "w.Tab([w.VBox([name, copy, choice])], titles=['First'])"
    )
    outputs.get_by_label("Name").fill("Ada")
    outputs.get_by_label("Choice").select_option("b")
    expect(outputs.locator(".widget-vbox > .widget-label")).to_have_text("Ada")
    expect(tab.run("print(name.value, choice.value); name.value = 'Bo'")).to_have_text("Ada b")
    expect(outputs.get_by_label("Name")).to_have_value("Bo")


def test_an_output_widget_captures_clears_and_shows_errors(tab):
    box = tab.run(IMPORTS + "box = w.Output(); box")
    outside = tab.run(
        "with box:\n    print('one'); display({'text/html': '<b>two</b>'}, raw=True)\n3"
    )
    expect(box.locator("b")).to_have_text("two")
    expect(box).to_contain_text("one")
    expect(outside).to_have_text("3")
    tab.run("box.clear_output(wait=True)\nwith box: 1 / 0")
    expect(box).to_contain_text("ZeroDivisionError")
    expect(box).not_to_contain_text("two")


def test_bytes_travel_both_ways(tab):
    outputs = tab.run(
        IMPORTS + "upload, image = w.FileUpload(), w.Image(format='svg+xml')\n"
        "upload.observe(lambda c: setattr(image, 'value', c.new[0].content.tobytes()), 'value')\n"
        "w.HBox([upload, image])"
    )
    picture = b'<svg xmlns="http://www.w3.org/2000/svg" width="37" height="9"/>'
    with tab.page.expect_file_chooser() as chooser:
        outputs.get_by_role("button").click()
    chooser.value.set_files({"name": "a.svg", "mimeType": "image/svg+xml", "buffer": picture})
    expect(outputs.locator("img")).to_have_js_property("naturalWidth", 37)


def test_stop_ends_a_callback(tab):
    outputs = tab.run(
        IMPORTS + "def spin(_):\n    print('spinning')\n    while True: pass\n"
        "button = w.Button(description='Spin'); button.on_click(spin); button"
    )
    outputs.get_by_role("button", name="Spin").click()
    expect(outputs).to_contain_text("spinning")
    expect(tab.kernel_state).not_to_have_text("Ready")
    tab.button("Stop").click()
    expect(outputs).to_contain_text("KeyboardInterrupt")


def test_a_widget_cannot_put_markup_or_foreign_code_in_the_page(tab, other_host):
    markup = f"<meta http-equiv=refresh content='0;url={other_host.url}'><img src={other_host.url}>"
    outputs = tab.run(f"""
        import ipywidgets as w, traitlets
        markup = {markup!r} + "<style>body {{ display: none }}</style><b>kept</b>"
        class Foreign(w.DOMWidget):
            _view_name = traitlets.Unicode(markup).tag(sync=True)
            _view_module = traitlets.Unicode("bqplot").tag(sync=True)
        checkbox = w.Checkbox(description=markup, description_allow_html=True)
        w.VBox([w.HTML(markup), w.HTMLMath(markup + "$x^2$"), checkbox, Foreign()])
    """)
    outputs.get_by_text("and no others").click()
    expect(outputs.locator("b")).to_have_text(["kept"] * 3)
    expect(outputs.locator(".katex")).to_have_count(1)
    assert outputs.locator("tablab-widget").locator("meta, style, img[src]").count() == 0
    assert other_host.paths == []


def test_the_front_end_loads_on_first_use_and_a_restart_retires_its_widgets(open_tab):
    tab = open_tab([code("")], kernel=True)
    tab.run("1")
    styles = tab.page.locator("link[href$='widgets.css']")
    assert styles.count() == 0
    slider = "import ipywidgets as w\nw.IntSlider(4)"
    old = tab.run(slider).locator("tablab-widget")
    expect(old.locator(".widget-readout")).to_have_text("4")
    assert styles.count() == 1
    tab.page.locator(".device").click()
    tab.page.get_by_role("menuitemradio", name="CPU only").click()
    tab.button("Restart").last.click()
    expect(old).to_have_js_property("inert", True)
    expect(tab.run(slider).locator("tablab-widget .widget-readout")).to_have_text("4")


def test_what_was_last_on_screen_is_saved_and_exported(tab, open_tab):
    bar = tab.run("from tqdm.notebook import tqdm\nfor _ in tqdm(range(7)): pass")
    tab.run("for _ in tqdm(range(3), leave=False): pass")
    shown = tab.run("""
        import ipywidgets as w
        from IPython.display import SVG
        @w.interact(side=(1, 9))
        def draw(side=2, kind=["a", "b"]):
            print("area", side**2)
            display(SVG(f'<svg width="{side}" height="9"/>'))
        w.Password("s3" + "cret")
    """)
    expect(bar).to_contain_text("7/7")
    tab.saved()
    shown.get_by_role("slider").press("ArrowRight")
    tab.wait_until(lambda: "area 9" in tab.path.read_text())
    cells = tab.saved().cells
    assert "7/7" in cells[0].outputs[0].data["text/plain"]
    assert cells[1].outputs == []
    assert cells[2].outputs[0].data["text/plain"] == "side: 3\nkind: a"
    assert "s3cret" not in tab.path.read_text()

    with tab.page.expect_download() as download:
        tab.menu("File", "Export as HTML")
    exported = download.value.path().read_text()
    assert all(part in exported for part in ("7/7", "side: 3", "area 9"))
    again = open_tab(cells).cells
    expect(again.first.locator("progress")).to_have_js_property("value", 1)
    expect(again.nth(2).locator("img")).to_have_js_property("naturalWidth", 3)


def test_containers_show_one_page(tab):
    outputs = tab.run("""
        import ipywidgets as w
        def pages(name): return [w.Label(f"{name} one"), w.VBox([w.Label(f"{name} two")])]
        w.VBox([w.Tab(pages("tab"), titles=["A", "B"]), w.Stack(pages("stack"), selected_index=1),
                w.Accordion(pages("fold"), titles=["C", "D"])])
    """)
    visible = outputs.locator(".widget-label:visible")
    expect(visible).to_have_text(["tab one", "stack two"])
    outputs.get_by_role("tab", name="B").click()
    outputs.get_by_text("C", exact=True).click()
    expect(visible).to_have_text(["tab two", "stack two", "fold one"])


def test_the_status_and_the_variables_follow_callbacks(tab):
    outputs = tab.run("""
        import time, ipywidgets as w
        def count(_):
            global clicks
            clicks += 1
            while clicks == 2: time.sleep(0.05)
            time.sleep(0.4)
        clicks, button = 0, w.Button(description="Count")
        button.on_click(count)
        button
    """)
    tab.button("Variables").click()
    row = tab.panel.locator(".variable", has_text="clicks")
    expect(row).to_contain_text("0")
    outputs.get_by_role("button").dblclick()
    tab.page.wait_for_timeout(1000)
    assert tab.kernel_state.inner_text() == "Running"
    tab.button("Stop").click()
    expect(row.locator(".variable-details")).to_have_text(re.compile(r"\b2$"))
    tab.button("Variables").click()
