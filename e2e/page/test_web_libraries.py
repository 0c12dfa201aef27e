"""Outputs whose scripts come from the web. A site on loopback stands for their hosts."""

import base64
import io
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect

from support.page import code
from support.shared import shared_path
from support.web import Site, repack, write_mirror
from tablab._server import Server
from tablab._server.permissions import Permission

WHEELS = """
    altair==6.4.0 anywidget==0.11.0 bokeh==3.9.2 narwhals==2.31.0 psygnal==0.17.0
    rpds-py==2026.12.2 xyzservices==2026.9.1
"""
INSTALLED = """
    attrs jinja2 jsonschema jsonschema_specifications markupsafe pyyaml referencing
    typing_extensions
"""
VEGA = {"vega": "6.4.0", "vega-lite": "6.4.3", "vega-embed": "7.5.0"}


@pytest.fixture
def site():
    with Site() as started:
        yield started


def saved_picture(tab, cell):
    data = tab.saved().cells[cell].outputs[-1].data.get("image/png")
    return data and Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB")


def wait_for_saved_colour(tab, cell, colour):
    def has_it():
        picture = saved_picture(tab, cell)
        return picture and any(
            each[1] == colour and each[0] > 99 for each in picture.getcolors(9**6)
        )

    tab.wait_until(has_it)


def test_scripts_need_the_hosts_permission_and_come_from_the_cache(tab, site):
    site.pages.update({
        "/first.js": b"var said = ['first']",
        "/late.js": "document.querySelector('p').append(said.join(' '), ' é')".encode(),
        "/style.css": b"p { background: rgb(1, 200, 3); height: 40px }",
        "/moved": (302, {"Location": "/v1/a.js"}, b""),
        "/v1/a.js": b"import {b} from './b.js'; export const a = () => 'a' + b()",
        "/v1/b.js": b"import '/moved'; export const b = () => 'b'; export * from './c.js'",
        "/v1/c.js": b"export const c = 'c'",
    })  # fmt: skip
    html = f"""<link rel=stylesheet href="{site.url}/style.css"><p></p>
        <script src="{site.url}/first.js"></script>
        <script type=module>
            import {{a}} from "{site.url}/moved";
            said.push(a(), (await import("{site.url}/v1/" + "c.js")).c);
            document.head.appendChild(document.createElement("script")).src = "{site.url}/late.js";
        </script>"""
    show = f"from IPython.display import HTML\nHTML({html!r})"
    denied = tab.run(show)
    tab.button("Deny").click()
    expect(denied).to_contain_text("Part of this output was not loaded")
    assert site.paths == []
    expect(tab.button("Deny")).to_have_count(0)

    allowed = tab.run(show)
    tab.button("Allow").click()
    expect(allowed.frame_locator("iframe").locator("p")).to_have_text("first ab c é")
    wait_for_saved_colour(tab, 1, (1, 200, 3))
    site.requests.clear()
    expect(tab.run(show).frame_locator("iframe").locator("p")).to_have_text("first ab c é")
    assert site.paths == []
    tab.server.permissions.revoke(Permission("private-host", site.address))
    # The denied frame raised its own errors.
    tab.errors.clear()


def fetched(scratch, name, command):
    """A folder that `command` has filled."""
    folder = scratch / name
    folder.mkdir()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(done.stderr)
    return folder


@pytest.fixture
def library_server(tmp_path, monkeypatch, site):
    """It can install the real libraries, and reach their scripts on `site`."""
    platform = "--only-binary=:all: --python-version=3.14 --platform=pyemscripten_2026_0_wasm32"
    download = [sys.executable, "-m", "pip", "download", "--no-deps", *platform.split()]
    own = fetched(tmp_path, "web-libraries", download + WHEELS.split())
    packed = fetched(tmp_path, "vega", ["npm", "pack", *map("@".join, VEGA.items())])
    for name, version in VEGA.items():
        with tarfile.open(packed / f"{name}-{version}.tgz") as package:
            script = package.extractfile(f"package/build/{name}.min.js").read()
        site.pages[f"/{name}@{version}?noext"] = script
    with zipfile.ZipFile(next(own.glob("bokeh-*"))) as wheel:
        site.pages["/static/js/bokeh.min.js"] = wheel.read("bokeh/server/static/js/bokeh.min.js")
    files = [*own.iterdir(), *shared_path("wheels").glob("*.whl")]
    wheels = [(path.name, path.read_bytes()) for path in files] + [*map(repack, INSTALLED.split())]
    monkeypatch.setenv("TABLAB_PACKAGE_MIRROR", str(write_mirror(tmp_path / "mirror", wheels)))
    (tmp_path / "folder").mkdir()
    with Server(tmp_path / "folder") as server:
        server.permissions.grant(Permission("private-host", site.address))
        yield server


ANYWIDGET = '''
import anywidget, traitlets
class Counter(anywidget.AnyWidget):
    _esm = """
        import {colours} from "%s/colours.js";
        export default {render({model, el}) {
            const button = el.appendChild(document.createElement("button"));
            const draw = () => {
                button.textContent = `${model.get("count")} ${model.get("blob").byteLength}`;
                button.style.background = colours[model.get("count")];
            };
            button.onclick = () => {
                model.set("count", 1);
                model.save_changes();
                model.send("hi");
            };
            model.on("change:count", draw);
            model.on("msg:custom", (text) => el.append(text));
            draw();
        }}"""
    _css = "button { width: 99px; height: 40px }"
    count = traitlets.Int().tag(sync=True)
    blob = traitlets.Bytes(b"abc").tag(sync=True)
counter = Counter()
counter.on_msg(lambda widget, text, buffers: widget.send(f"{text} back"))
counter
'''


@pytest.mark.slow
def test_altair_bokeh_and_anywidget_work_and_are_saved_as_they_look(open_tab, library_server, site):
    site.pages["/colours.js"] = b"export const colours = ['red', 'blue', 'rgb(7, 8, 200)']"
    site.pages["/data.json"] = b'[{"a": "x", "b": 2}, {"a": "y", "b": 3}]'
    versions = {f"{name.replace('-', '')}_version": version for name, version in VEGA.items()}
    tab = open_tab([code("")], kernel=True, server=library_server)

    widget = tab.run(ANYWIDGET % site.url).frame_locator("iframe")
    expect(widget.locator("button")).to_have_text("0 3")
    widget.locator("button").click()
    expect(widget.locator("body")).to_contain_text("hi back")
    tab.run("counter.count += 1")
    expect(widget.locator("button")).to_have_text("2 3")
    wait_for_saved_colour(tab, 0, (7, 8, 200))

    chart = tab.run(f"""
        import altair as alt
        alt.renderers.enable("default", base_url="{site.url}", **{versions})
        alt.Chart("{site.url}/data.json").mark_bar(color="#c80102").encode(x="a:N", y="b:Q")
    """)
    chart.locator("iframe").scroll_into_view_if_needed()
    wait_for_saved_colour(tab, 2, (200, 1, 2))

    figure = tab.run(f"""
        from bokeh.io import output_notebook, push_notebook
        from bokeh.plotting import figure, show
        from bokeh.resources import Resources
        output_notebook(Resources("server", root_url="{site.url}/"))
        plot = figure(width=400, height=250, title="Bars")
        bars = plot.vbar(x=[1, 2], top=[2, 3], width=0.5, color="#01c802")
        handle = show(plot, notebook_handle=True)
    """)
    figure.locator("iframe").scroll_into_view_if_needed()
    wait_for_saved_colour(tab, 3, (1, 200, 2))
    tab.run("bars.glyph.fill_color = '#c8c802'\npush_notebook(handle=handle)")
    wait_for_saved_colour(tab, 3, (200, 200, 2))

    with tab.page.expect_download() as download:
        tab.command("Export as HTML")
    exported = download.value.path().read_text(encoding="utf-8")
    assert exported.count('src="data:image/png') == 3 and "<script" not in exported
