"""Tapes that differ only in sizes share an outline. It must be the one that each would draw."""

import itertools

import pytest

import tablab.torch as ours
from support.oracle import assert_same_on
from tablab._engine import tape
from tablab._engine.compiler import outline, plan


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
def test_a_shared_outline_is_the_one_that_would_be_drawn(device, monkeypatch, program):
    outlines = []

    def checked(key, survey, *rest):
        outlines.append(outline.outline_of(key, survey, *rest))
        assert outlines[-1] == outline._draw(key, survey.steps, *rest)
        return outlines[-1]

    tape.flush()
    monkeypatch.setattr(plan, "outline_of", checked)
    monkeypatch.setattr(tape.Tape, "cut", lambda self: None)
    for sizes in itertools.product((1, 2), (3, 4, 5, 6, 7, 8, 12), (4, 6, 8)):
        tape.rehearse(program(ours, "cuda", *sizes))
    assert len(set(map(id, outlines))) < len(outlines) * 0.8


def test_results_with_a_shared_outline():
    def program(torch, device):
        return [views(torch, device, 1, length, 6)() for length in (5, 7, 9, 6)]

    assert_same_on("cuda", program, tolerance=(1e-5, 1e-5))
