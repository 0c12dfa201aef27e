"""Tapes that differ only in sizes share their schedule and kernels, and those must suit each."""

import itertools
from unittest.mock import Mock

import pytest

import tablab.torch as ours
from support.oracle import assert_same_on
from tablab._engine import tape
from tablab._engine.compiler import allocation, plan, schedule, sizing


def transformer(torch, device, batch, length, width):
    layer = torch.nn.TransformerEncoderLayer(width, 2, 8, dropout=0, batch_first=True).to(device)
    x = torch.randn(batch, length, width).to(device)
    return lambda: torch.autograd.grad(layer(x)[:, -1].exp().mean(), list(layer.parameters()))


def convolution(torch, device, batch, length, width):
    nn = torch.nn
    layers = nn.Conv1d(2, width, 3, 2, 2), nn.BatchNorm1d(width), nn.ReLU(), nn.MaxPool1d(2)
    model, x = nn.Sequential(*layers).to(device), torch.randn(batch, 2, length).to(device)
    return lambda: torch.autograd.grad(model(x).square().sum(), list(model.parameters()))


def views(torch, device, batch, length, width):
    x, y = torch.randn(length, width).to(device), torch.randn(width, length).to(device)

    def run():
        z = x * 2
        z[batch:] += y.T[:-batch]
        z[:, :batch] *= z[:, -batch:].exp()
        return z.sum(0), z.amax(1), (z.T + y).flatten()[length:], (x * x).sum(1)

    return run


@pytest.mark.parametrize("program", [transformer, convolution, views])
def test_what_is_shared_is_what_would_be_made_afresh(device, monkeypatch, program):
    sizings = []

    def checked_plan(key, live, *counts):
        shared = plan.compile_plan(key, live, *counts)
        with monkeypatch.context() as patch:
            patch.setattr(plan, "_candidates", lambda *outline: [])
            patch.setattr(schedule, "_candidates", lambda *outline: [])
            patch.setattr(sizing, "_kernel", sizing._kernel.__wrapped__)
            fresh = plan.compile_plan(key, live, *counts)
        assert vars(shared._schedule) == vars(fresh._schedule)
        # A kernel may have been written for walks that were unlike, and are now alike by chance.
        if shared.shaders == fresh.shaders:
            assert shared._words.tolist() == fresh._words.tolist()
            sizings.append(shared._sizing)
        return shared

    tape.flush()
    tape.forget_plans()
    monkeypatch.setattr(tape, "_plan_for", checked_plan)
    monkeypatch.setattr(tape.Tape, "pass_mark", lambda self: None)
    for sizes in itertools.product((1, 2), (3, 4, 5, 6, 7, 8, 12), (4, 6, 8)):
        tape.rehearse(program(ours, "cuda", *sizes))
    assert len(sizings) > 30
    assert len({each.schedule for each in sizings}) < len(sizings) * 0.8
    kernels = [kernel for each in sizings for kernel in each.kernels]
    assert len(set(kernels)) < len(kernels) * 0.3


def test_a_new_length_writes_no_kernel_and_no_program(device):
    def count_misses(length):
        caches = sizing._kernel, plan.program_for
        before = [cache.cache_info().misses for cache in caches]
        tape.rehearse(transformer(ours, "cuda", 3, length, 16))
        return [cache.cache_info().misses - n for cache, n in zip(caches, before, strict=True)]

    count_misses(41)
    assert [count_misses(length) for length in (43, 47)] == [[0, 0]] * 2


def test_a_tape_is_cut_in_the_same_places_however_heavy_its_steps(device, monkeypatch):
    def pieces(size):
        lengths, x = [], ours.ones(size, size, device="cuda")
        tape.flush()
        with monkeypatch.context() as patch:
            patch.setattr(tape, "_CUT_WORK", 1 << 17)
            patch.setattr(tape, "_MINOR_CUT_WORK", 1 << 21)
            patch.setattr(tape, "_WORK_PER_ENTRY", 0)
            patch.setattr(tape.Tape, "plan", lambda self: lengths.append(len(self.key)) or Mock())
            for _ in range(50):
                x = (x @ x).relu()
            tape.flush()
        return lengths

    assert 3 < len(pieces(1024)) < 10
    assert pieces(1024) == pieces(1536) == pieces(2048)
    assert len(pieces(64)) == 1


def test_results_with_a_shared_schedule():
    def program(torch, device):
        return [views(torch, device, 1, length, 6)() for length in (5, 7, 9, 6)]

    assert_same_on("cuda", program, tolerance=(1e-5, 1e-5))


def test_sizes_that_jump_about_settle_on_the_same_buffers(device, monkeypatch):
    ours.cuda.empty_cache()
    tape.forget_plans()
    # These small buffers stand for large ones, which get no room to grow.
    monkeypatch.setattr(allocation, "_MOST_ROOM", 256)
    monkeypatch.setattr(device.pool, "_cap", lambda: start + (3 << 20))
    start = device.pool.bytes_in_use

    def allocations(rows):
        before = device.pool.allocations
        x = ours.ones(rows, 1024, device="cuda")
        assert (x + x.flip(0)).cumsum(0)[-1].sum().item() == 2 * rows * 1024
        return device.pool.allocations - before

    lengths = [200, 60, 130, 90, 170, 40, 110, 150, 75, 185]
    for rows in lengths * 2:
        allocations(rows)
    assert sum(map(allocations, lengths)) == 0
    assert device.pool.bytes_held <= start + (4 << 20)
    tape.forget_plans()


def test_sizes_that_grow_seldom_need_new_buffers(device):
    def grow(lengths):
        for rows in lengths:
            x = ours.ones(rows, 64, device="cuda")
            assert (x + x.flip(0)).cumsum(0)[-1].sum().item() == 2 * rows * 64

    tape.forget_plans()
    grow(range(260, 270))
    before = device.pool.allocations
    grow(range(270, 512, 6))
    assert device.pool.allocations - before <= 4
