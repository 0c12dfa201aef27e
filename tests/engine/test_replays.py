"""An op that is prepared for new sizes by a replay must be what its preparation would have made."""

import math
import random

import pytest

import tablab.torch as ours
from support.oracle import assert_same_on
from support.replays import check_replays
from tablab._engine import drift, replays, sizes, steps, tape, tuning


def leaf(torch, device, *shape, dtype=None):
    return torch.randn(shape).to(device, dtype).requires_grad_()


def padded_encoder(torch, device, a, b, c):
    layer = torch.nn.TransformerEncoderLayer(8, 2, c, dropout=0, batch_first=True).to(device)
    x = leaf(torch, device, a, b, 8)
    padding = (torch.arange(b) > torch.arange(a)[:, None]).to(device)
    return layer(x, src_key_padding_mask=padding), x, layer.linear1.weight


def classifier(torch, device, a, b, c):
    table, weight = leaf(torch, device, 9, c), leaf(torch, device, b, c)
    tokens, labels = torch.randint(9, (a, 3)).to(device), torch.randint(b, (a,)).to(device)
    functional = torch.nn.functional
    scores = functional.linear(functional.embedding(tokens, table).mean(1), weight)
    return functional.cross_entropy(scores, labels), table, weight


def convolution(torch, device, a, b, c):
    nn = torch.nn
    layers = nn.Conv2d(b, c, 3, 2, 1, bias=False), nn.BatchNorm2d(c), nn.MaxPool2d(2)
    x = leaf(torch, device, a, b, 7, 8)
    return nn.Sequential(*layers).to(device)(x), x


def waveform(torch, device, a, b, c):
    nn = torch.nn
    layers = nn.Conv1d(2, 4, 5, 3, 2), nn.MaxPool1d(3, 2, 1), nn.ConvTranspose1d(4, 2, 4, 2)
    x = leaf(torch, device, 2, 2, a * b + c)
    return nn.Sequential(*layers).to(device)(x), x, layers[0].weight, layers[2].weight


def image(torch, device, a, b, c):
    x, weight = leaf(torch, device, 1, 2, a, b), leaf(torch, device, 3, 2, 3, 3)
    return torch.nn.functional.conv2d(x, weight, stride=2, padding=1), x, weight


def graph(torch, device, a, b, c):
    x, (sources, targets) = leaf(torch, device, a, c), torch.randint(a, (2, 3 * b)).to(device)
    return torch.zeros_like(x).index_add(0, targets, x[sources]).cumsum(0), x


def products(torch, device, a, b, c):
    q, k = leaf(torch, device, 2, a, c), leaf(torch, device, b, c)
    return (q @ k.T).softmax(-1) @ k, q, k


def views(torch, device, a, b, c):
    x, y = leaf(torch, device, a, b + c), leaf(torch, device, b, a)
    z = x * 2
    z[:, c:] += y.T
    joined = torch.cat([z[:, 1:], y.T, x.flip(0)], 1)
    return joined.sort(1)[0].amax(0) + joined.mean() + joined.max(1)[0].sum(), x, y


def spreads(torch, device, a, b, c):
    x = leaf(torch, device, a + 1, b + 1, c)
    return x.std(1).sum(0) + x.transpose(0, 1).var((0, 1), correction=0) * x.var(), x


def half_layer(torch, device, a, b, c):
    x, weight = (leaf(torch, device, *shape, dtype=torch.half) for shape in ((a, b, c), (c, c)))
    y = torch.nn.functional.linear(x, weight, weight[0])[None]
    return torch.nn.functional.scaled_dot_product_attention(y, y, y, is_causal=True), x, weight


def with_gradients(program, torch, device, lengths):
    result, *inputs = program(torch, device, *lengths)
    return result, torch.autograd.grad(result.sin().sum(), inputs)


PROGRAMS = [padded_encoder, classifier, convolution, waveform, image, graph, products, views]
PROGRAMS += [spreads]


@pytest.fixture
def counts(device, monkeypatch):
    tape.flush()
    tape.forget_plans()
    yield check_replays(monkeypatch)
    tape.forget_plans()


@pytest.mark.parametrize("program", [*PROGRAMS, half_layer])
def test_replays_match_their_preparations(counts, monkeypatch, program):
    """With a large GPU's tiles, sizes this far apart take most branches. Nothing is run."""
    monkeypatch.setattr(tuning, "override", tuning.Tuning(128, tuning.TILES))
    monkeypatch.setattr(tape.Tape, "flush", lambda self, start=True: self.clear())
    draw = random.Random(0)
    for _ in range(60):
        lengths = [round(math.exp(draw.uniform(0, 4.5))) for _ in range(3)]
        with_gradients(program, ours, "cuda", lengths)
    tape.flush()
    assert counts["replayed"] > 2 * counts["traced"] > 0


@pytest.mark.parametrize("program", PROGRAMS)
def test_results_with_replayed_preparations(counts, program):
    def run(torch, device):
        lengths = (5, 3, 6), (7, 5, 6), (9, 11, 6), (6, 6, 6), (3, 7, 10), (2, 1, 6)
        return [with_gradients(program, torch, device, each) for each in lengths]

    assert_same_on("cuda", run, tolerance=(1e-3, 1e-4))
    assert counts["replayed"] > counts["traced"]


def test_a_new_length_prepares_no_step(device, monkeypatch):
    made, make = [], steps._Single.__init__
    monkeypatch.setattr(steps._Single, "__init__", lambda *a: made.append(a[2]) or make(*a))
    for length in range(41, 61, 2):
        made.clear()
        tape.rehearse(lambda n=length: with_gradients(padded_encoder, ours, "cuda", (3, n, 16)))
    assert made == []


def test_sizes_that_never_change_are_not_traced(device, monkeypatch):
    tape.flush()
    tape.forget_plans()
    monkeypatch.setattr(drift, "_evidence", 0)
    monkeypatch.setattr(replays, "_trace", None)
    for _ in range(3):
        x = ours.ones(5, 3, device="cuda")
        assert (x.exp().sum() / x[:2].exp().sum()).item() == pytest.approx(2.5)


def test_errors_name_the_real_sizes(counts):
    for length in (5, 6, 7):
        ours.ones(length, device="cuda") + ours.ones(length, device="cuda")
    with pytest.raises(RuntimeError, match=r"a \(8\) must match the size of tensor b \(9\)"):
        ours.ones(8, device="cuda") + ours.ones(9, device="cuda")


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: -(-a // b) * b + (a + 0) * 1 - 0 * b,
        lambda a, b: min(a, b) + max(a % 4, 1) + (a or 7),
        lambda a, b: a * a if a == b else a // 1 - b,
        lambda a, b: 1 << (abs(a - b).bit_length() & ~1) >> 1,
        lambda a, b: sum(range(a)) + len([0] * b) + len(f"{a * b}"),
        lambda a, b: 1 / b + 1.0 * a + math.sqrt(b),
        lambda a, b: sizes.untraced(lambda x, y: (x > y, x - y))(a, b)[1] * a,
    ],
)
def test_a_replay_is_right_or_declines(formula):
    pairs = [(a, b) for a in range(9) for b in range(1, 9)]
    for a, b in pairs:
        with sizes.tracing([a, b]) as (trace, stand_ins):
            replay = trace.replay(sizes.place_of(trace, formula(*stand_ins)))
        assert replay(a, b) == formula(a, b)
        assert all(replay(*pair) in (NotImplemented, formula(*pair)) for pair in pairs)


def test_random_arithmetic_is_right_or_declines():
    draw = random.Random(0)

    def expression(depth):
        if not depth:
            return draw.choice(["a", "b", "a", "b", str(draw.randint(-9, 12))])
        x, y, z = (expression(depth - 1) for _ in range(3))
        sign = draw.choice(["<", "<=", "==", "!=", ">", ">="])
        forms = "{0} + {1}", "{0} - {1}", "{0} * {1}", "{0} * 4", "-{0}", "{0} // 2", "{0} // -4"
        forms += "{0} % 4", "{0} // ({1} or 3)", "abs({0})", *["{2} if {0} {3} {1} else {0}"] * 5
        return f"({draw.choice(forms).format(x, y, z, sign)})"

    pairs, replayed = [(a, b) for a in range(-6, 13) for b in range(-6, 13)], 0
    for _ in range(300):
        formula = eval(f"lambda a, b: {expression(3)}")
        with sizes.tracing(first := draw.choice(pairs)) as (trace, stand_ins):
            replay = trace.replay(sizes.place_of(trace, formula(*stand_ins)))
        assert replay(*first) == formula(*first)
        results = [(replay(*pair), formula(*pair)) for pair in pairs]
        assert all(found in (NotImplemented, expected) for found, expected in results)
        replayed += sum(found is not NotImplemented for found, _ in results)
    assert replayed > 300 * len(pairs) / 5


def test_a_stand_in_cannot_be_used_after_its_trace():
    with sizes.tracing([3]) as (_, (size,)):
        assert size > 2
    with pytest.raises(RuntimeError, match="outlived"):
        size + 1
