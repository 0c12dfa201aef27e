import pytest

import tablab.torch
from conformance import optim_db, record
from conformance.values import Mismatch


def passing(device):
    recorded = record.load("optim_db", device)
    return [name for name, statuses in recorded.items() if statuses["float32"] == record.PASS]


@pytest.mark.parametrize(
    ("where", "name"), [(where, name) for where in ("cpu", "cuda") for name in passing(where)]
)
def test_a_recorded_pass_still_holds(where, name):
    assert optim_db.run_entry(tablab.torch, name, where) == record.PASS


@pytest.mark.parametrize("name", passing("cpu"))
def test_in_complex_numbers_or_doubles(name):
    dtype = "complex64" if optim_db.entries()[name].supports_complex else "float64"
    assert optim_db.run_entry(tablab.torch, name, "cpu", dtype) == record.PASS


def test_the_record_covers_every_entry():
    for where in ("cpu", "cuda"):
        assert set(record.load("optim_db", where)) == set(optim_db.entries())
        assert len(passing(where)) >= 12


def test_a_planted_wrong_optimizer_fails(monkeypatch):
    monkeypatch.setattr(tablab.torch.optim, "NAdam", tablab.torch.optim.Adam)
    with pytest.raises(Mismatch):
        optim_db.run_entry(tablab.torch, "NAdam", "cpu")
