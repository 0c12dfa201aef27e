"""An exported site, under a sub-path of a file server that sends no special header."""

import nbformat
import pytest
from playwright.sync_api import expect

from support.course import hosted_course
from support.page import PATIENCE_MS, Tab
from support.web import Site, make_wheel, write_mirror


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    with hosted_course(root) as course, Site() as index, pytest.MonkeyPatch.context() as patch:
        index.publish("indexed", "2.0")
        mirror = write_mirror(root / "mirror", [make_wheel("mirrored", "1.0")])
        patch.setenv("TABLAB_CACHE", str(root / "cache"))
        patch.setenv("TABLAB_PACKAGE_MIRROR", str(mirror))
        patch.setenv("TABLAB_PYODIDE_PACKAGES", f"{index.url}/pyodide")
        patch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        (course.folder / "data").mkdir(parents=True)
        (course.folder / "data" / "числа.csv").write_text("1,2,3")
        (course.folder / "helper.py").write_text("from mirrored import VERSION")
        course.write("lesson.ipynb", "%pip install -q indexed", "")
        course.write("notes.ipynb", "first")
        course.export()
        yield course


@pytest.fixture
def visit(browser, course):
    context = browser.new_context()
    context.set_default_timeout(PATIENCE_MS)
    tabs = []

    def open_notebook(name, kernel=False):
        tabs.append(Tab(context.new_page(), None))
        if not kernel:
            tabs[-1].page.add_init_script("window.Worker = class { postMessage() {} }")
        tabs[-1].page.goto(f"{course.url}?notebook={name}")
        tabs[-1].cells.first.wait_for()
        return tabs[-1]

    yield open_notebook
    context.close()
    assert [error for tab in tabs for error in tab.errors] == []


def test_cells_get_the_gpu_data_and_packages_and_stay_confined(visit):
    tab = visit("lesson.ipynb", kernel=True)
    outputs = tab.run("""
        import numpy as np, tablab.gpu, torch
        x = torch.from_numpy(np.loadtxt("data/числа.csv", "float32", delimiter=",")).cuda()
        (x * x).sum().item(), tablab.gpu.stats().dispatches > 0
    """)
    expect(outputs).to_contain_text("(14.0, True)")
    outputs = tab.run("import torchvision; torchvision.ops.box_area(torch.arange(4.0)[None])")
    expect(outputs).to_contain_text("tensor([4.])")
    tab.run("%pip install -q indexed")
    outputs = tab.run("import helper, indexed; helper.VERSION, indexed.VERSION")
    expect(outputs).to_contain_text("('1.0', '2.0')")
    expect(tab.run("import scipy", "failed")).to_contain_text("not part of this site")
    outputs = tab.run("""
        import os, shutil
        os.makedirs("out/deep"); np.savez("out/deep/x.npz", x=[4, 5]); os.rename("out", "kept")
        shutil.rmtree("data")
        np.load("kept/deep/x.npz")["x"].tolist(), os.path.exists("data")
    """)
    expect(outputs).to_contain_text("([4, 5], False)")
    board = tab.run("%load_ext tensorboard\n%tensorboard --logdir logs")
    tab.run("""
        from torch.utils.tensorboard import SummaryWriter
        SummaryWriter("logs/run").add_scalar("loss", 0.25, 7)
    """)
    expect(board).to_contain_text("0.25 at 7")

    with Site() as other:
        tab.run(f"import js; await js.eval('fetch(`{other.url}`, {{mode: `no-cors`}})')", "failed")
        outputs = tab.run(f"import urllib.request as u; u.urlopen('{other.url}')", "failed")
        expect(outputs).to_contain_text("a static site downloads nothing")
        outputs = tab.run(f"""
            from IPython.display import HTML
            HTML('''<p></p><script>fetch("{other.url}", {{mode: "no-cors"}}).catch(
                () => document.querySelector("p").append(origin))</script>''')
        """)
        expect(outputs.frame_locator("iframe").locator("p")).to_have_text("null")
        assert other.requests == []


def edit(tab, text):
    tab.cells.first.locator(".cm-content").focus()
    tab.press("Control+End")
    tab.page.keyboard.insert_text(text)
    tab.press("Control+s")
    expect(tab.page.locator(".save-state")).to_contain_text("Saved")


def test_edits_are_kept_can_be_downloaded_and_mask_no_newer_export(visit, course):
    edit(visit("notes.ipynb"), " mine")
    tab = visit("notes.ipynb")
    with tab.page.expect_download() as download:
        tab.menu("File", "Download as .ipynb")
    downloaded = nbformat.read(download.value.path(), 4)
    nbformat.validate(downloaded)
    assert downloaded.cells[0].source == "first mine"

    course.write("notes.ipynb", "second")
    course.export()
    expect(visit("notes.ipynb").cells.locator(".cm-content")).to_have_text("second")
    later = visit("notes.ipynb")
    expect(later.notices).to_contain_text("Your version of it is kept as notes (your edits).ipynb")
    with later.page.expect_popup() as popup:
        later.button("Open your version").click()
    expect(popup.value.locator(".cm-content")).to_have_text("first mine")

    # This tab has been open since before the export.
    edit(tab, " still")
    expect(tab.page.locator(".notebook-name")).to_have_text("notes (your edits).ipynb")
    last = visit("notes.ipynb")
    expect(last.cells.locator(".cm-content")).to_have_text("second")
    expect(last.notices).not_to_contain_text("has been published")
