"""Every module that the record says is right must still be right."""

import pytest

import tablab.torch
from conformance import module_db, record

# Shader compilation dominates on a software adapter, so the GPU gets a seeded share of samples.
GPU_SAMPLES = 1


def recorded(device):
    found = record.load("module_db", device).items()
    return [name for name, statuses in found if statuses["float32"] == record.PASS]


@pytest.mark.parametrize("name", recorded("cpu"))
def test_module_matches_pytorch_on_cpu(name):
    verdict = module_db.run_entry(tablab.torch, name, "cpu")
    assert verdict.status == record.PASS, verdict.reason


@pytest.mark.slow
@pytest.mark.parametrize("name", recorded("cuda"))
def test_module_matches_pytorch_on_gpu(name, device):
    verdict = module_db.run_entry(tablab.torch, name, "cuda", limit=GPU_SAMPLES)
    assert verdict.status == record.PASS, verdict.reason


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_the_record_is_complete_and_reaches_the_target(place):
    assert record.load("module_db", place).keys() == module_db.entries().keys()
    assert record.count("module_db", place, record.PASS) >= 95


def test_a_planted_wrong_gradient_fails(monkeypatch):
    def forward(self, input):
        return (
            tablab.torch.nn.functional.linear(input, self.weight, self.bias)
            + (self.weight - self.weight.detach()).sum()
        )

    monkeypatch.setattr(tablab.torch.nn.Linear, "forward", forward)
    verdict = module_db.run_entry(tablab.torch, "nn.Linear", "cpu")
    assert verdict.status == record.FAIL
    assert "gradient" in verdict.reason
