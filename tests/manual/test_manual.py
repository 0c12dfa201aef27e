"""Runs every example notebook, and every ```python block of the README and the docs."""

import json
import re
import shutil
import textwrap
from pathlib import Path

import pytest

from support.datasets import place_data_for
from support.kernel import BrowserKernel, contents, traceback_of
from support.mirror import matplotlib_mirror, modelica_wheels
from support.web import write_mirror
from tablab import _notebooks
from tablab._cli import parameters

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = sorted((ROOT / "examples").rglob("*.ipynb"))
# Those that download a model are run, and their results checked, by tests/debug.
SELF_CONTAINED = [path for path in EXAMPLES if '"downloads": {' not in path.read_text("utf-8")]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def run_in_a_new_kernel(cells, folder, monkeypatch, gpu="auto"):
    mirror = matplotlib_mirror(required=any("import matplotlib" in code for _, code in cells))
    if any("from_modelica" in code for _, code in cells):
        mirror = str(write_mirror(folder / "mirror", modelica_wheels()))
    if mirror:
        monkeypatch.setenv("TABLAB_PACKAGE_MIRROR", mirror)
    with BrowserKernel(folder, gpu) as kernel:
        for place, code in cells:
            messages = []

            def listen(message, messages=messages):
                messages.append(message)
                if message["msg_type"] == "input_request":
                    kernel.answer("1")

            reply = kernel.request("execute", {"code": code}, listen, 600)
            # An error inside a widget's callback is shown, but does not fail its cell.
            captured = [data["data"].get("content") for data in contents(messages, "comm_msg")]
            shown = [*messages, *filter(None, captured)]
            errors = [traceback_of([m]) for m in shown if m.get("msg_type") == "error"]
            assert reply["status"] == "ok" and not errors, "\n".join([place, *errors])


def test_there_is_a_manual_to_run():
    assert ROOT / "examples" / "welcome.ipynb" in EXAMPLES
    assert PAGES


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_valid_and_stored_without_outputs(path):
    import nbformat

    stored = json.loads(path.read_text(encoding="utf-8"))
    nbformat.validate(stored)
    assert not any(cell.get("outputs") for cell in stored["cells"])


@pytest.mark.slow
@pytest.mark.browser
@pytest.mark.timeout(900)
@pytest.mark.parametrize("path", SELF_CONTAINED, ids=lambda path: path.stem)
@pytest.mark.parametrize("gpu", ["auto", "cpu"], ids=["webgpu", "no_webgpu"])
def test_an_example_runs(path, gpu, tmp_path, monkeypatch):
    shutil.copytree(path.parent, tmp_path, dirs_exist_ok=True)
    notebook = _notebooks.read(path).notebook
    place_data_for(notebook, tmp_path)
    metadata = notebook["metadata"]
    quick = metadata.get("tablab", {}).get("quick") or metadata.get("tablab.quick", {})
    parameters.inject(notebook["cells"], quick)
    cells = [
        (f"{path.name}, cell {number}", cell["source"])
        for number, cell in enumerate(notebook["cells"], 1)
        if cell["cell_type"] == "code"
    ]
    run_in_a_new_kernel(cells, tmp_path, monkeypatch, gpu)


@pytest.mark.slow
@pytest.mark.browser
@pytest.mark.timeout(900)
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    blocks = [
        (
            f"{page.name}, line {len(text[: block.start()].splitlines()) + 1}",
            textwrap.dedent(block[2]),
        )
        for block in BLOCK.finditer(text)
    ]
    run_in_a_new_kernel(blocks, tmp_path, monkeypatch)
