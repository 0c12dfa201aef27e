"""What editors, `help` and type checkers see of the API."""

import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import jedi
import pytest

import tablab.torch as torch

ROOT = Path(__file__).parents[2]
MODULES = [
    *["nn.functional", "nn.init", "nn.utils", "linalg", "fft", "special", "func", "autograd"],
    *[
        "autograd.functional",
        "autograd.forward_ad",
        "overrides",
        "cuda",
        "masked",
        "signal.windows",
    ],
]


def public_functions():
    lazy = [name for names in torch._LAZY.values() for name in names]
    yield from ((f"torch.{name}", getattr(torch, name)) for name in [*vars(torch), *lazy])
    yield from ((f"Tensor.{name}", member) for name, member in vars(torch.Tensor).items())
    for path in MODULES:
        module = importlib.import_module(f"tablab.torch.{path}")
        for name in getattr(module, "__all__", None) or list(vars(module)):
            # Without `__all__`, a module also holds the helpers that it has imported.
            if hasattr(importlib.import_module(f"torch.{path}"), name):
                yield f"{path}.{name}", getattr(module, name)


def test_every_public_function_has_its_own_name_a_signature_and_a_docstring():
    faults, count = [], 0
    for path, member in public_functions():
        name = path.rpartition(".")[2]
        if name.startswith("_") or not (inspect.isfunction(member) or isinstance(member, property)):
            continue
        count += 1
        if not member.__doc__:
            faults.append(f"{path} has no docstring")
        if inspect.isfunction(member):
            kinds = [each.kind for each in inspect.signature(member).parameters.values()]
            if member.__name__ != name:
                faults.append(f"{path} is called {member.__name__}")
            if kinds == [inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD]:
                faults.append(f"{path} does not name its arguments")
    assert count > 1400
    assert not faults, "\n".join(faults)


def test_the_stubs_declare_what_there_is_at_run_time():
    subprocess.run([sys.executable, ROOT / "packaging/write_stubs.py", "--check"], check=True)


PROGRAM = """import tablab.torch as torch
x: torch.Tensor = torch.ones(2, 2).softmax(-1).max(0).values @ torch.linalg.inv(torch.eye(2)).T
torch.nn.functional.relu(x).sum(dim=0).backward()
x.sofmax(-1)
torch.onse(2)
torch.cat([x], dims=0)
torch.nn.functional.rleu(x)
(x + 1).sort().valeus
count: int = x.sum()
torch.zeros(2, dtpye=torch.int8)
torch.autograd.gard(x, x)
torch.no_grad(torch.sin)(x).sofmax(0)
torch.nn.Linear(2, 2).weight -= torch.randint(low=0, high=2, size=(2,), device="cpu")
ids: torch.LongTensor = torch.LongTensor([1])
"""


@pytest.mark.slow
def test_mypy_rejects_typos_and_nothing_else(tmp_path):
    (tmp_path / "typos.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", tmp_path / "typos.py"]
    report = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    assert re.findall(r"typos\.py:(\d+): error", report) == [*map(str, range(4, 13))], report


def test_an_editor_completes_methods_and_shows_their_help():
    project = jedi.Project(ROOT / "python")
    script = jedi.Script("import tablab.torch as torch\ntorch.ones(2).cumsu", project=project)
    found = script.complete()
    assert [each.name for each in found] == ["cumsum", "cumsum_"]
    assert "running total" in found[0].docstring()
