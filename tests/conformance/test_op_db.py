"""Whatever the record says is right must stay right."""

import random

import pytest

import tablab.torch
from conformance import op_db, record, table
from conformance.op_db import SEED


def recorded(device):
    """{entry: {dtype: status}} without the failures."""
    return {
        name: right
        for name, statuses in record.load("op_db", device).items()
        if (right := {dtype: each for dtype, each in statuses.items() if each != record.FAIL})
    }


ON_CPU, ON_GPU = recorded("cpu"), recorded("cuda")


@pytest.mark.slow
@pytest.mark.parametrize("name", ON_CPU)
def test_every_sample_on_the_cpu(name):
    for dtype in ON_CPU[name]:
        verdict = op_db.run_entry(tablab.torch, name, "cpu", dtype)
        assert verdict.status == record.PASS, f"{dtype}, {verdict.reason}"


def gpu_share():
    """Every entry in float32, and about one in four also in another dtype."""
    for name, statuses in ON_GPU.items():
        chooser = random.Random(f"{SEED} {name}")
        others = [dtype for dtype in statuses if dtype != "float32"]
        if "float32" in statuses:
            yield name, "float32"
        if others and ("float32" not in statuses or chooser.random() < 0.25):
            yield name, chooser.choice(others)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "dtype"), list(gpu_share()))
def test_a_seeded_sample_on_the_gpu(name, dtype, device):
    # Compiling shaders is the cost here, and nearly every sample needs its own.
    verdict = op_db.run_entry(tablab.torch, name, "cuda", dtype, limit=1, seed=SEED)
    assert verdict.status in (record.PASS, ON_GPU[name][dtype]), verdict.reason


def test_the_record_names_every_entry_and_reaches_its_targets():
    assert record.load("op_db", "cpu").keys() == op_db.entries().keys()
    assert record.count("op_db", "cpu", record.PASS, record.FAIL) == 677
    assert record.count("op_db", "cpu", record.PASS) >= 670
    assert record.count("op_db", "cuda", record.PASS) >= 620


def test_the_docs_table_is_the_recorded_one():
    assert table.PAGE.read_text() == table.render(), "run: python tests/conformance --table"
