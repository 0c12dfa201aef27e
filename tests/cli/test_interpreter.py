"""What Chromium's compiler does with Python's main loop, by its own trace."""

import importlib
import re
import shlex
from pathlib import Path

import pytest

from support.command_line import tablab
from tablab._cli.discovery import find_browser
from tablab._server.assets import ASSETS

PACKAGING = Path(__file__).parents[2] / "packaging"
TRACING = "--wasm-sync-tier-up --trace-wasm-compilation-times"
TRAINING = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU(), torch.nn.Linear(4, 1))
optimizer = torch.optim.Adam(model.parameters())
for _ in range(200):
    model(torch.ones(2, 4)).sum().backward()
    optimizer.step()
print("trained")
"""


@pytest.mark.browser
def test_the_main_loop_is_optimised_once_and_stays_so(tmp_path, monkeypatch):
    trace, launcher, script = tmp_path / "trace", tmp_path / "launch", tmp_path / "job.py"
    command = shlex.join([find_browser(), f"--js-flags={TRACING}"])
    launcher.write_text(f'#!/bin/sh\nexec {command} "$@" >{shlex.quote(str(trace))} 2>&1\n')
    launcher.chmod(0o755)
    script.write_text(TRAINING)
    monkeypatch.setenv("TABLAB_BROWSER", str(launcher))
    assert tablab("run", script).stdout == "trained\n"

    module = (ASSETS / "pyodide" / "pyodide.asm.wasm").read_bytes()
    monkeypatch.syspath_prepend(PACKAGING)
    functions = importlib.import_module("wasm_patch").exported_functions(module)
    index = functions["_PyEval_EvalFrameDefault"]
    tiers = re.findall(rf"#{index} using (\w+), .* bodysize \d{{5}}", trace.read_text())
    assert tiers == ["Liftoff", "TurboFan"]
