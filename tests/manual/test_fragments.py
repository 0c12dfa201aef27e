"""The manual's other blocks: shell commands, and ```py ones, which need more than a new kernel."""

import re
import shlex
from pathlib import Path

import distributed
import numpy as np
import pytest
from IPython.core.inputtransformer2 import TransformerManager
from scipy.integrate import solve_ivp

from support.kernel import BrowserKernel
from support.web import Site, make_wheel
from tablab import _cli, sim

ROOT = Path(__file__).resolve().parents[2]
MANUAL = "\n".join(
    page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
)


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.DOTALL | re.MULTILINE)


def test_every_fragment_is_valid_ipython():
    assert blocks("py")
    for block in blocks("py"):
        compile(TransformerManager().transform_cell(block), "manual", "exec")


def test_the_command_takes_every_call_that_the_manual_shows():
    calls = re.findall(r"(?:^|bin/)tablab\b(.*)", "".join(blocks("sh")), re.MULTILINE)
    assert len(calls) > 5
    for call in calls:
        _cli.parse(shlex.split(call, comments=True))


@pytest.mark.browser
def test_the_pip_block_installs(tmp_path, monkeypatch):
    (block,) = (block for block in blocks("py") if "requirements.txt" in block)
    filename, content = make_wheel("my-package", "1.0")
    (tmp_path / filename).write_bytes(content)
    (tmp_path / "requirements.txt").write_text("listed")
    with Site() as index:
        for name in ("seaborn", "listed"):
            index.publish(name, "1.0")
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        with BrowserKernel(tmp_path) as kernel:
            kernel.run(block)
            assert kernel.value("import seaborn, listed, my_package; listed.VERSION") == "1.0"


@pytest.mark.slow
def test_the_cluster_block_solves(monkeypatch):
    def lorenz(t, state, rho):
        x, y, z = state
        return [10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z]

    (block,) = (block for block in blocks("py") if "distributed" in block)
    names = {"sim": sim, "lorenz": lorenz, "rho": np.array([0.5, 5.0])}
    with distributed.Client(processes=False, dashboard_address=None) as client:
        monkeypatch.setattr(distributed, "Client", lambda: client)
        exec(block, names)
    for rho, end in zip(names["rho"], names["sol"].y[..., -1], strict=True):
        exact = solve_ivp(lorenz, (0, 2), [1, 1, 1], args=[rho], rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(end, exact.y[:, -1], atol=2e-2)
