"""Reductions at sizes and layouts that reach each way of sharing the work, against PyTorch."""

import numpy as np
import pytest

import tablab.torch
import torch
from tablab._engine import reduction, tape

SIDES = (tablab.torch, "cuda"), (torch, "cpu")


@pytest.fixture
def fresh_plans(device):
    """For a test that changes what plans are made from."""
    tape.flush()
    tape.forget_plans()
    yield
    tape.flush()
    tape.forget_plans()


@pytest.fixture
def geometries(fresh_plans, monkeypatch):
    """Collects the geometries chosen, with little work needed to count as plenty."""
    seen, choose = [], reduction._geometry
    monkeypatch.setattr(reduction, "_PLENTY_PER_THREAD", 0)
    monkeypatch.setattr(reduction, "_geometry", lambda *x: seen.append(choose(*x)) or seen[-1])
    return seen


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8", "int64"])
@pytest.mark.parametrize(
    ("shape", "dims"),
    [((2, 4), (0,)), ((37, 132), (0,)), ((9001, 8), (0,)), ((3, 50, 5, 7, 12), (1, 3))],
)
def test_four_columns_to_a_thread(geometries, dtype, shape, dims):
    values = np.random.default_rng(0).integers(-3, 4, (*shape[:-1], shape[-1] + 1))

    def program(library, where):
        wider = library.tensor(values, device=where).to(getattr(library, dtype))
        results = []
        for x in wider[..., 1:].contiguous(), wider[..., 1:]:
            results += x.float().sum(dims), x.amax(dims), (x * x - 1).amin(dims), (x > 2).any(dims)
            results += *x.max(dims[0]), x.argmin(dims[0]), x.long().sum(dims)
        return [each.tolist() for each in results]

    assert program(*SIDES[0]) == program(*SIDES[1])
    assert any(each.width == 4 and not each.reduces_innermost for each in geometries)


def test_a_mean_of_split_columns_is_divided_once(geometries):
    x = tablab.torch.arange(8.0, device="cuda").repeat(16384, 1)
    assert x.mean(0).tolist() == list(range(8))
    assert geometries[0].width == 4 and geometries[0].splits > 1


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "uint8", "int64"])
@pytest.mark.parametrize("length", [5, 1000, 70_001])
def test_the_first_of_equal_extremes_is_found(device, dtype, length):
    if "float" in dtype:
        info = np.finfo(dtype)
        levels = [-np.inf, info.min, -1, -info.smallest_normal, -0.0, 0.0, info.max, np.inf]
        levels += [np.nan, -np.nan]
    else:
        info = np.iinfo(dtype)
        levels = [info.min, info.min + 1, 0, 1, info.max - 1, info.max]
    pairs = np.array([(a, b) for a in levels for b in levels], dtype)
    values = np.repeat(pairs[:, :1], length, 1)
    values[:, length // 2], values[:, -1] = pairs[:, 1], pairs[:, 1]

    def program(library, where):
        x = library.tensor(values, device=where)
        found = x.argmax(1), x.argmin(1), x.T.contiguous().argmax(0), x[1].argmax(), x[1].argmin()
        return [each.tolist() for each in found]

    assert program(*SIDES[0]) == program(*SIDES[1])


def test_argmax_of_a_tensor_that_fills_a_buffer(fresh_plans, device, monkeypatch):
    monkeypatch.setattr(device, "max_buffer_bytes", 4096)
    x = tablab.torch.zeros(2, 512, device="cuda")
    x[0, 300], x[1, 7], x[1, 9] = 1, 1, float("nan")
    assert x.argmax(1).tolist() == [300, 9]
