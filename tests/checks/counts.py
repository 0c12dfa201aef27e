"""The counts that make a program fast: dispatches, submits, compilations and allocations."""

from typing import NamedTuple

import numpy as np

import tablab.torch as torch
import tablab.torch.nn.functional as F
from tablab import gpu
from tablab._engine import tape
from tablab.torch import nn


class Counts(NamedTuple):
    dispatches: int
    submits: int
    compilations: int
    allocations: int
    plans_made: int
    bytes_gained: int


def counted(work):
    def totals():
        stats, compilations = gpu.stats(), gpu.pipelines.stats().compilations
        made = stats.allocations, tape.plan_statistics()[1]
        return stats.dispatches, stats.submits, compilations, *made, stats.bytes_in_use

    before = totals()
    work()
    return Counts(*(after - start for after, start in zip(totals(), before, strict=True)))


def steady_step(model, optimizer, x, y):
    model, x, y = model.cuda(), x.cuda(), y.cuda()
    optimizer = optimizer(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)

    def step():
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        schedule.step()
        loss.item()

    for _ in range(3):
        step()
    counts = counted(step)
    assert counts[2:] == (0, 0, 0, 0), counts
    return counts[:2]


def check_a_chain_of_twenty_ops_is_one_dispatch():
    x = torch.linspace(0, 1, 1001).cuda()

    def chain():
        y = x
        for n in range(5):
            y = (y * 0.5 + n).abs().sqrt()
        y.tolist()

    assert counted(chain).dispatches == 1


def check_maps_fuse_into_reductions_and_products():
    x = torch.rand(32, 32).cuda()
    assert counted(lambda: ((x - 1) ** 2).sum(1).tolist()).dispatches == 1
    assert counted(lambda: (x @ x + x[0]).relu().tolist()).dispatches == 1
    assert counted(lambda: (x * 2).exp()).dispatches == 0


def check_an_extreme_and_its_place_are_one_dispatch():
    x, results = torch.tensor([[1.0, 5, 5, 2], [7, 0, 7, -1]]).cuda(), []
    assert counted(lambda: results.append([y.tolist() for y in x.max(1)])).dispatches == 1
    assert results == [[[5, 7], [1, 0]]]


def check_a_steady_mlp_step():
    model = nn.Sequential(nn.Linear(20, 32), nn.ReLU(), nn.Linear(32, 10))
    counts = steady_step(model, torch.optim.SGD, torch.rand(32, 20), torch.arange(32) % 10)
    assert counts[0] <= 13 and counts[1] == 2, counts


def check_a_steady_convolution_step():
    layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    model = nn.Sequential(*layers, nn.Dropout(), nn.Linear(16, 10))
    counts = steady_step(model, torch.optim.Adam, torch.rand(2, 1, 6, 6), torch.arange(2))
    assert counts[0] <= 32 and counts[1] <= 3, counts


def check_a_steady_transformer_step():
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
    model = nn.Sequential(nn.Embedding(10, 8), layer, nn.Flatten(0, 1), nn.Linear(8, 10))
    counts = steady_step(model, torch.optim.AdamW, torch.arange(8).view(2, 4), torch.arange(8))
    assert counts[0] <= 70 and counts[1] <= 4, counts


def check_a_growing_sequence_compiles_nothing_once_warm():
    weight, cache = torch.rand(16, 16).cuda(), [torch.rand(1, 16).cuda()]

    def grow(steps):
        for _ in range(steps):
            query = cache[0][-1:] @ weight
            attended = (query @ cache[0].T).softmax(-1) @ cache[0]
            cache[0] = torch.cat([cache[0], F.layer_norm(attended, (16,))])
            attended.sum().item()

    grow(10)
    assert counted(lambda: grow(100)).compilations == 0


def check_slices_and_scalars_are_data():
    data = torch.arange(4096.0).view(64, 64).cuda()

    def visit(rows):
        for row in rows:
            assert (data[row : row + 2] * row).sum().item() == row * (8192 * row + 8128)

    visit([1])
    assert counted(lambda: visit(range(2, 30)))[2:] == (0, 0, 0, 0)


def check_a_loop_that_never_reads_keeps_hitting_its_plans():
    state = [torch.zeros(8).cuda()]

    def advance():
        for _ in range(1000):
            state[0] = (state[0] + 3) * 1 - 2

    advance()
    counts = counted(advance)
    assert counts.submits > 1 and counts[2:] == (0, 0, 0, 0), counts
    assert state[0].tolist() == [2000] * 8


def check_half_weights_and_shared_heads_decode_with_no_copies():
    weight = torch.rand(32, 32).bfloat16().cuda()
    query, cache = torch.rand(1, 4, 1, 8), torch.rand(1, 2, 64, 8)
    query, cache = query.bfloat16().cuda(), [cache.bfloat16().cuda()]

    def decode(tokens):
        for _ in range(tokens):
            cache[0] = torch.cat([cache[0], query[:, :2]], 2)
            attended = F.scaled_dot_product_attention(query, cache[0], cache[0], enable_gqa=True)
            F.linear(attended.view(1, 32), weight)[0, 0].item()

    decode(3)
    counts = counted(lambda: decode(50))
    assert counts[:5] == (3 * 50, 50, 0, 0, 0), counts


def check_decoding_makes_few_plans_as_its_cache_grows():
    weight, state = torch.rand(96, 32).cuda(), [torch.rand(1, 32).cuda()]
    cache = [torch.rand(1, 4, 64, 8).cuda() for _ in "kv"]

    def decode(tokens):
        for _ in range(tokens):
            mixed = F.linear(F.layer_norm(state[0], (32,)), weight, weight[:, 0])
            query, *fresh = (part.view(1, 4, 1, 8) for part in mixed.split(32, 1))
            cache[:] = [torch.cat(pair, 2) for pair in zip(cache, fresh, strict=True)]
            state[0] = state[0] + F.scaled_dot_product_attention(query, *cache).view(1, 32)
            state[0][0, 0].item()

    decode(3)
    counts = counted(lambda: decode(50))
    assert counts[:5] == (5 * 50, 50, 0, 0, 0), counts


def check_an_overlapping_pool_is_one_dispatch_for_each_dimension():
    x = torch.arange(20.0).view(1, 4, 5).cuda().requires_grad_()
    results = []
    assert counted(lambda: results.append(F.avg_pool2d(x, 3, 1))).dispatches == 2
    (pooled,) = results
    assert pooled.tolist() == [[[6, 7, 8], [11, 12, 13]]]
    nines = torch.full((1, 2, 3), 9.0).cuda()
    assert counted(lambda: pooled.backward(nines)).dispatches <= 3
    assert x.grad.tolist() == [np.outer([1, 2, 2, 1], [1, 2, 3, 2, 1]).tolist()]


def check_a_thousand_running_sums_are_one_dispatch():
    x, results = torch.ones(3, 1000).cuda(), []
    assert counted(lambda: results.append(x.cumsum(1).tolist())).dispatches == 1
    assert results == [[list(range(1, 1001))] * 3]


def check_a_kept_plan_gets_new_pipelines_after_the_cache_is_cleared():
    x, results = torch.arange(4.0).cuda(), []

    def work():
        results.append((x * 3).tolist())

    for _ in range(3):
        work()
    gpu.pipelines.clear()
    counts = counted(work)
    assert (counts.compilations, counts.plans_made) == (1, 0), counts
    assert results == [[0, 3, 6, 9]] * 4


def check_a_result_with_hundreds_of_views_is_stored():
    elements = (torch.arange(300.0).cuda() * 2).unbind()
    assert elements[-1].item() == 598
