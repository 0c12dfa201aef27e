"""The conformance run can fail, and it never lets our side reach real PyTorch."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import tablab.torch as torch
import torch as real_torch
from conformance import calls, op_db, record, replay, values
from conformance.isolation import ReachedRealTorch
from support import moves

FOLDER = Path(__file__).parent
right_sin = torch.sin


def wrong_gradient(x):
    return right_sin(x.detach()) + (x - x.detach())


def changes_its_input(x):
    result = right_sin(x.clone())
    x.detach().add_(1)
    return result


@pytest.mark.parametrize(
    ("planted", "complaint"),
    [
        (lambda x: right_sin(x) + 1e-4, "output differs"),
        (lambda x: right_sin(x).double(), "dtype float64"),
        (lambda x: right_sin(x).unsqueeze(0), "shape"),
        (lambda x: right_sin(x).detach(), "expected ['output', 'gradient[0]']"),
        (lambda x: (right_sin(x),), "got ['output[0]'"),
        (lambda x: right_sin(x).detach().numpy(), "is a numpy.ndarray"),
        (wrong_gradient, "gradient[0] differs"),
        (changes_its_input, "changed input 0"),
    ],
)
def test_a_planted_wrong_op_fails(monkeypatch, planted, complaint):
    assert op_db.run_entry(torch, "sin", "cpu", "float32").status == record.PASS
    monkeypatch.setattr(torch, "sin", planted)
    verdict = op_db.run_entry(torch, "sin", "cpu", "float32")
    assert verdict.status == record.FAIL
    assert complaint in verdict.reason


def test_a_planted_op_fails_in_an_entry_that_wraps_real_torch(monkeypatch):
    right_einsum = torch.einsum
    monkeypatch.setattr(torch, "einsum", lambda *args: right_einsum(*args) * 2)
    assert op_db.run_entry(torch, "einsum", "cpu", "float32").status == record.FAIL


def test_leaving_the_gpu_is_noticed(monkeypatch, device):
    monkeypatch.setattr(torch, "sin", lambda x: right_sin(x.double()).float())
    assert op_db.run_entry(torch, "sin", "cuda", "float32").status == record.FALLBACK
    monkeypatch.setattr(torch, "sin", lambda x: right_sin(x.cpu()))
    assert "is on cpu" in op_db.run_entry(torch, "sin", "cuda", "float32").reason


def test_calling_real_torch_trips_the_wire(monkeypatch):
    def borrowed(x):
        return torch.tensor(real_torch.tensor(x.tolist()).sin().tolist())

    monkeypatch.setattr(torch, "sin", borrowed)
    with pytest.raises(ReachedRealTorch):
        op_db.run_entry(torch, "sin", "cpu", "float32")


def one_case_of_each(device):
    for name, statuses in record.load("op_db", device).items():
        if statuses.get("float32", record.FAIL) != record.FAIL:
            for case in op_db.cases(name, "float32", limit=1, seed=op_db.SEED + 1):
                case.precise = op_db.precise_result(case)
                yield case, device


@pytest.fixture(scope="module")
def cpu_cases():
    return list(one_case_of_each("cpu"))


@pytest.mark.slow
def test_every_passing_entry_runs_where_real_torch_cannot_be_imported(cpu_cases, tmp_path):
    (tmp_path / "cases").write_bytes(pickle.dumps(cpu_cases))
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "import tablab.torch, conformance.replay\n"
        "print(conformance.replay.replay_file(tablab.torch, sys.argv[1]))"
    )
    command = [sys.executable, "-c", script, tmp_path / "cases"]
    finished = subprocess.run(command, cwd=FOLDER.parent, capture_output=True, text=True)
    assert finished.stdout.strip() == str((len(cpu_cases), [])), finished.stderr
    assert len(cpu_cases) >= 500


@pytest.mark.slow
def test_a_recorded_share_passes_inside_pyodide(cpu_cases, kernel):
    on_gpu = record.load("op_db", "cuda")
    gpu_cases = [
        (case, "cuda")
        for case, _ in cpu_cases[op_db.SEED % 20 :: 20]
        if on_gpu.get(case.full_name, {}).get("float32") == record.PASS
    ]
    kernel.load(calls, values, replay, moves)
    folder = Path(kernel.server.folder)
    (folder / "cases").write_bytes(pickle.dumps(cpu_cases + gpu_cases))
    code = "import torch; sys.platform, *conformance.replay.replay_file(torch, '/content/cases')"
    assert kernel.value(code, timeout=280) == ("emscripten", len(cpu_cases + gpu_cases), [])

    moved = [(case, "cpu") for case, _ in gpu_cases[::2]]
    (folder / "cases").write_bytes(pickle.dumps(moved))
    code = """
        from unittest import mock
        from conformance import values
        sending = support.moves.sending(values._unpack_tensor)
        with support.moves.forced(), mock.patch.object(values, "_unpack_tensor", sending):
            outcome = conformance.replay.replay_file(torch, "/content/cases")
        outcome
    """
    assert kernel.value(code, timeout=280) == (len(moved), [])
