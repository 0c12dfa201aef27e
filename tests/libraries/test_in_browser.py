"""Libraries, installed in one real kernel, give what they give on PyTorch."""

import inspect
import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from datasets.utils import py_utils

from libraries import companions
from support.mirror import mirrored_kernel
from support.shared import shared_path
from support.web import Site, make_wheel, repack
from tablab._server.permissions import Permission

pytestmark = [pytest.mark.browser, pytest.mark.slow]

NOT_IN_COLAB = ["torch_geometric", "captum", "pytorch_ignite", "lightning", "kornia"]
THEIR_NEEDS = """
    certifi charset_normalizer cloudpickle farama_notifications fsspec gymnasium idna jinja2
    lightning_utilities markupsafe pytorch_lightning pyyaml requests torchmetrics typing_extensions
    urllib3 dill multiprocess
"""


@pytest.fixture(scope="module")
def site():
    with Site() as started:
        yield started


@pytest.fixture(scope="module")
def kernel(tmp_path_factory, site):
    wheels = [
        *map(repack, NOT_IN_COLAB + THEIR_NEEDS.split()),
        *((path.name, path.read_bytes()) for path in shared_path("wheels").glob("*.whl")),
        # Only Pyodide's distribution has a build of this, and nothing here calls it.
        make_wheel("xxhash", "3.6.0"),
        make_wheel("aiohttp", "3.13.5"),
    ]
    permissions = [Permission("private-host", site.address)]
    with mirrored_kernel(
        tmp_path_factory.mktemp("all"), wheels, permissions=permissions
    ) as started:
        shutil.copy(Path(companions.__file__), started.server.folder)
        started.run(f"%pip install -q {' '.join(NOT_IN_COLAB)}\nimport companions")
        yield started


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "library", ["pandas", "gymnasium", "torch_geometric", "captum", "ignite", "lightning", "kornia"]
)
def test_a_library_gives_pytorchs_values(kernel, library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = companions.results(library, "cpu")
    for device in ("cpu", "cuda"):
        actual = kernel.value(f"companions.results({library!r}, {device!r})", timeout=250)
        assert actual.keys() == expected.keys()
        for name, wanted in expected.items():
            np.testing.assert_allclose(actual[name], wanted, 1e-5, 1e-5, True, name, strict=True)


def test_lightning_logs_to_tensorboard_with_the_graph_of_its_example(kernel):
    kernel.run("""
        import lightning, torch
        class Model(lightning.LightningModule):
            def __init__(self, rate=0.5):
                super().__init__()
                self.save_hyperparameters()
                self.layer, self.example_input_array = torch.nn.Linear(2, 1), torch.ones(1, 2)
            def forward(self, inputs):
                return self.layer(inputs)
            def training_step(self, batch):
                self.log("steps_done", float(self.global_step))
                return self(batch).sum()
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), self.hparams.rate)
        logger = lightning.pytorch.loggers.TensorBoardLogger("board", log_graph=True)
        trainer = lightning.Trainer(logger=logger, max_epochs=1, log_every_n_steps=1)
        trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(3, 2)))
    """)
    (events,) = (kernel.server.folder / "board").rglob("events.*")
    counts = {b"steps_done": 3, b"aten::linear": 1, b"session_start_info": 1}
    assert {part: events.read_bytes().count(part) for part in counts} == counts


def test_a_graph_data_set_is_downloaded_through_fsspec(kernel, site):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("TOY/TOY_A.txt", "1, 2\n2, 1\n3, 5\n5, 3\n")
        files.writestr("TOY/TOY_graph_indicator.txt", "1\n1\n2\n2\n2\n")
        files.writestr("TOY/TOY_graph_labels.txt", "7\n3\n")
    site.pages["/TOY.zip"] = archive.getvalue()
    assert kernel.value(f"""
        from torch_geometric.datasets import TUDataset
        TUDataset.url = {site.url!r}
        [(each.edge_index.tolist(), each.y.item()) for each in TUDataset("graphs", "TOY")]
    """) == [([[0, 1], [1, 0]], 1), ([[0, 2], [2, 0]], 0)]


def test_the_pool_of_datasets_gathers_what_closures_yield(kernel):
    """This is its own code for `map(num_proc=2)`. The rest of it needs pyarrow."""
    helpers = (
        py_utils._write_generator_to_queue,
        py_utils._get_pool_pid,
        py_utils.iflatmap_unordered,
    )
    source = "\n".join(map(inspect.getsource, helpers))
    kernel.run("%pip install -q multiprocess")
    kernel.run(f"from __future__ import annotations\nfrom queue import Empty\n{source}")
    assert kernel.value("""
        import multiprocess
        parts = [{"rows": [1, 2]}, {"rows": [3]}]
        with multiprocess.Pool(2) as pool:
            doubled = lambda rows: (2 * rows.pop() for _ in range(len(rows)))
            found = sorted(iflatmap_unordered(pool, doubled, kwargs_iterable=parts))
        found, parts
    """) == ([2, 4, 6], [{"rows": [1, 2]}, {"rows": [3]}])


def test_psutil_sees_memory_being_taken(kernel):
    before, after, total, available = kernel.value("""
        import psutil
        before = psutil.Process().memory_info().rss
        held = bytearray(300 << 20)
        after, memory = psutil.Process().memory_info().rss, psutil.virtual_memory()
        del held
        before, after, memory.total, memory.available
    """)
    assert 200 << 20 < after - before < 310 << 20
    assert (total, available) == (1 << 32, pytest.approx(total - after, rel=0.01))
