"""IPython's magics, `!` commands and Colab's helpers, typed into the real page."""

import base64
import io
import re
import zipfile

from PIL import Image
from playwright.sync_api import expect

from support.shared import shared_path


def test_timing_magics_count_the_gpu_work_of_a_dropped_result(tab):
    tab.run("import torch, tablab.gpu\nx = torch.ones(64, 64, device='cuda'); x.sum().item()")
    for magic, report, runs in [("%time", "Wall time", 1), ("%timeit -n 5 -r 2", "per loop", 10)]:
        outputs = tab.run(f"""
            before = tablab.gpu.stats().dispatches
            {magic} x @ x
            tablab.gpu.stats().dispatches - before
        """)
        expect(outputs).to_contain_text(report)
        assert int(outputs.locator("[data-type=execute_result]").inner_text()) >= runs


def test_writefile_run_and_top_level_await(tab):
    tab.run("%%writefile greeting.py\nprint('hello from', __name__)")
    assert tab.path.with_name("greeting.py").read_text() == "print('hello from', __name__)\n"
    expect(tab.run("%run greeting.py")).to_have_text("hello from __main__")
    expect(tab.run("import asyncio\nawait asyncio.sleep(0.01, 'woke')")).to_have_text("'woke'")


def test_pip_installs_a_wheel_counts_torch_as_there_and_explains_a_failure(tab):
    with zipfile.ZipFile(tab.path.with_name("tiny-1.0-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("tiny.py", "answer = 42")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Name: tiny\nVersion: 1.0\n")
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    installed = tab.run("%pip install -q ./tiny-1.0-py3-none-any.whl\nimport tiny; tiny.answer")
    expect(installed).to_have_text("42")
    expect(tab.run("!pip install torch")).to_contain_text("torch is built into tablab")
    expect(tab.run("%pip --version")).to_contain_text("tablab's pip")
    tab.path.with_name("source-1.0.tar.gz").write_text("not an archive")
    refused = tab.run("%pip install source-1.0.tar.gz", state="failed")
    expect(refused).to_contain_text("source-1.0.tar.gz is no wheel or source archive")


def test_file_commands(tab):
    with zipfile.ZipFile(tab.path.with_name("data.zip"), "w") as archive:
        archive.writestr("a.txt", "inside")
    outputs = tab.run("!mkdir out\n!unzip -q data.zip -d out\n!ls out\n!cat out/a.txt")
    expect(outputs).to_have_text("a.txt inside")
    assert (tab.path.parent / "out" / "a.txt").read_text() == "inside"


def test_wget_and_curl_download_once_they_are_allowed(tab, other_host):
    cell = tab.start(f"!wget -q {other_host.url}/got.txt\n!curl -s {other_host.url}/shown")
    tab.button("Allow").click()
    expect(cell.locator(".outputs")).to_have_text("hello")
    assert tab.path.with_name("got.txt").read_text() == "hello"
    assert other_host.paths == ["/got.txt", "/shown"]
    tab.button("Outside requests").click()
    tab.panel.get_by_role("button", name="Stop allowing").click()
    expect(tab.panel.locator(".permission")).to_have_count(0)
    tab.button("Outside requests").click()


def test_nvidia_smi_names_the_adapter_and_other_programs_are_explained(tab):
    adapter = tab.page.locator(".device").inner_text().splitlines()[0]
    expect(tab.run("!nvidia-smi")).to_contain_text(re.compile(f"CPU.*{re.escape(adapter)}", re.S))
    expect(tab.run("!apt-get install git")).to_contain_text("so nothing was installed")


def test_script_skips_or_runs_a_cell(tab):
    expect(tab.run("%%script echo skipped\n1 / 0")).to_have_text("skipped")
    expect(tab.run("%%script false --no-raise-error\n1 / 0")).to_have_text("")
    expect(tab.run("%%python\nprint('it\\'s', 6 * 7)")).to_have_text("it's 42")
    expect(tab.run("%%perl\nprint 1", state="failed")).to_contain_text("perl: there is no shell")


def test_any_matplotlib_back_end_draws_inline(tab):
    shared_path("wheels")
    for name in ("notebook", "inline"):
        outputs = tab.run(f"%matplotlib {name}\nimport matplotlib.pyplot as plt\nplt.plot([1, 2]);")
        expect(outputs.locator("img")).to_have_count(1)
        expect(outputs.get_by_text("shown inline")).to_have_count(int(name != "inline"))


def test_plotly_gets_a_renderer_whose_figure_brings_its_own_script(tab):
    """The package here has only the parts of Plotly's interface that the kernel uses."""
    package = tab.path.parent / "plotly" / "io"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    (package / "__init__.py").write_text(
        "def to_html(figure, config, auto_play, **options):\n"
        "    return f'<script>document.write({figure}.y)</script>'"
    )
    (package / "_renderers.py").write_text(
        "ExternalRenderer = object\nrenderers = type('Table', (dict,), {})()"
    )
    outputs = tab.run("""
        from plotly.io._renderers import renderers
        renderers[renderers.default].render({"y": 42})
    """)
    expect(outputs.frame_locator("iframe").locator("body")).to_have_text("42")


def test_cv2_imshow_takes_blue_first(tab):
    shared_path("wheels")
    tab.run("""
        import numpy as np
        from google.colab.patches import cv2_imshow
        cv2_imshow(np.array([[[300, 0, 9]]]))
    """)
    png = base64.b64decode(tab.saved().cells[0].outputs[-1].data["image/png"])
    assert Image.open(io.BytesIO(png)).getpixel((0, 0)) == (9, 0, 255)


def test_a_local_folder_stands_in_for_drive(tab):
    mount = "from google.colab import drive\ndrive.mount('drive')"
    expect(tab.run(mount, state="failed")).to_contain_text("put your files under drive/MyDrive")
    expect(tab.run(f"!mkdir -p drive/MyDrive\n{mount}")).to_contain_text("not Google Drive")


def test_the_debugger_asks_in_its_cell_and_stop_ends_it(tab):
    cell = tab.start("def f(x):\n    breakpoint()\n    return x\nf(21)")
    for command in ("!x *= 2", "continue"):
        cell.get_by_label("ipdb>").fill(command)
        tab.press("Enter")
    expect(cell.locator("[data-type=execute_result]")).to_have_text("42")
    expect(tab.start("f(1)").get_by_label("ipdb>")).to_be_visible()
    tab.button("Stop").click()
    expect(tab.kernel_state).to_have_text("Ready")
    expect(tab.run("6 * 7")).to_have_text("42")
