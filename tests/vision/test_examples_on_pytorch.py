"""The PyTorch examples must not lock anybody in: they also run on real PyTorch in Jupyter."""

import re
from pathlib import Path

import nbclient
import nbformat
import pytest

from support.datasets import place_data_for
from tablab._cli import parameters

EXAMPLES = [
    path
    for path in sorted((Path(__file__).resolve().parents[2] / "examples").rglob("*.ipynb"))
    if "import torch" in (text := path.read_text(encoding="utf-8"))
    and not re.search(r"(import|from) (tablab|torchdiffeq)", text)
]
BEFORE = """
import sys
sys.path.append({folder!r})
sys.modules.update({{name: type(sys)(name) for name in {unused!r}}})
"""
AFTER = """
assert torch.__name__ == "torch" and "tablab" not in sys.modules
"""


def test_both_training_examples_are_covered():
    assert {"fashion_mnist_cnn", "small_gpt"} <= {path.stem for path in EXAMPLES}


@pytest.mark.slow
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs_on_real_pytorch(path, real_vision, tmp_path):
    notebook = nbformat.read(path, 4)
    parameters.inject(notebook.cells, notebook.metadata.get("tablab", {}).get("quick", {}))
    place_data_for(notebook, tmp_path)
    before = BEFORE.format(
        folder=str(Path(real_vision.__file__).parents[1]),
        unused=["torchvision._meta_registrations", "torchvision._autograd_registrations"],
    )
    sources = [cell["source"] for cell in notebook.cells if cell["cell_type"] == "code"]
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in (before, *sources, AFTER)]
    client = nbclient.NotebookClient(
        notebook, startup_timeout=240, resources={"metadata": {"path": tmp_path}}
    )
    client.execute()
    assert notebook.cells[-1].execution_count == len(notebook.cells)
