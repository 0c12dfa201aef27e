"""A driver that computes something wrongly is found out, and programs still get right values."""

import itertools

import pytest

import tablab.torch as ours
import torch
from support.oracle import assert_same_on
from tablab import _gpu, _page, gpu
from tablab._engine import full_check, measuring, self_check, tape, tuning
from tablab._gpu.errors import GPUError
from tablab._gpu.pipelines import PipelineCache


@pytest.fixture
def driver(device, monkeypatch):
    """Makes a driver that compiles the first text as the second."""
    acquire = PipelineCache.acquire

    def spoil(right, wrong):
        def acquire_spoilt(self, shader):
            return acquire(self, shader._replace(source=shader.source.replace(right, wrong)))

        monkeypatch.setattr(PipelineCache, "acquire", acquire_spoilt)

    tape.flush()
    monkeypatch.setattr(self_check, "_findings", {})
    monkeypatch.setattr(self_check, "tries_software", True)
    monkeypatch.setattr(_gpu.get_device(), "has_exact_float16", False)
    tape.forget_plans()
    yield spoil
    tape.flush()
    tape.forget_plans()


@pytest.mark.slow
def test_a_sound_driver_passes_every_trial(driver):
    findings = full_check.try_all()
    findings.pop("built-in float16 rounding")
    assert len(findings) > 40 and not any(findings.values()), self_check.turned_off()


def with_nan(torch, device):
    x = torch.tensor([1.0, torch.nan, -2.0], device=device)
    return torch.maximum(x, x.new_zeros(3)), x.amax()


def wide_integers(torch, device):
    return torch.tensor([2**40 + 5, -3], device=device).abs() + (2**32 - 1)


def masked(torch, device):
    return torch.tensor([[0.0, -torch.inf, 1.0, 2.0]], device=device).softmax(1)


def product(torch, device):
    return torch.randn(70, 90).to(device) @ torch.randn(90, 80).to(device)


def attention(torch, device):
    x = torch.randn(1, 2, 9, 4).to(device)
    return torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)


@pytest.mark.filterwarnings("ignore::tablab._engine.fallback.FallbackWarning")
@pytest.mark.parametrize(
    ("right", "wrong", "program", "feature"),
    [
        ("select(f32_nan(), max(a, b), f32_ordered(a, b))", "max(a, b)", with_nan, "in maximum"),
        (
            "fn i64_add(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {",
            "fn i64_add(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> { if (true) { return a + b; }",
            wide_integers,
            "64-bit integers in add",
        ),
        (
            "f32_exp(x: f32) -> f32 {",
            "f32_exp(x: f32) -> f32 { if (f32_isinf(x)) { return 1.0; }",
            masked,
            "softmax",
        ),
        ("let k_first = split * p.chunk;", "let k_first = split * p.chunk + 4u;", product, "tile"),
        ("queries + p.reach", "queries + 2u * p.reach", attention, "fused attention"),
    ],
    ids=["NaN", "int64", "softmax", "tile", "attention"],
)
def test_what_fails_is_replaced(driver, right, wrong, program, feature):
    driver(right, wrong)
    assert_same_on("cuda", program, tolerance=(1e-4, 1e-4))
    assert any(feature in each for each in self_check.turned_off())


def test_a_tile_that_fails_gives_way_to_another(driver, monkeypatch):
    tiles = tuning.TILES[-3:]
    monkeypatch.setattr(tuning, "override", tuning.Tuning(1, tiles))
    driver("(tile % p.b_tiles) * 128u", "(tile % p.b_tiles) * 132u")

    def program(torch, device):
        return torch.randn(32, 64).to(device) @ torch.randn(64, 256).to(device)

    assert_same_on("cuda", program, tolerance=(1e-4, 1e-4))
    assert list(self_check.turned_off()) == [tiles[0].name]
    assert all(tile.name in self_check.findings() for tile in tiles)


def test_float16_is_rounded_by_hand_where_the_built_in_truncates(driver):
    driver("vec2(x, 0.0)", "vec2(bitcast<f32>(bitcast<u32>(x) & 0xffffe000u), 0.0)")
    x = torch.randn(64)
    assert ours.tensor(x.tolist()).cuda().half().tolist() == x.half().tolist()
    assert list(self_check.turned_off()) == ["built-in float16 rounding"]


def test_half_types_that_nothing_can_replace_raise(driver):
    driver("0x7fffu + ((bits >> 16u) & 1u)", "0u")
    with pytest.raises(GPUError, match="half types wrongly"):
        ours.ones(4).cuda().bfloat16()


@pytest.mark.slow
def test_measured_tiles_are_used_and_remembered(device, monkeypatch):
    """The clock is one that makes a GPU of 20 cores, whose second tile is twice as fast."""
    stored, tiles, turn = {}, tuning.TILES[-2:], itertools.cycle([2.0, 1.0])

    def ask(call, key, rates=None):
        return stored.get(key) if call == "recallRates" else stored.update({key: rates})

    def once(work):
        (groups,), (turns,) = work.args[1], work.args[3]
        return 0.001 + -(-groups // 20) * turns * 1e-6

    with monkeypatch.context() as patch:
        patch.setattr(_page, "ask", ask)
        patch.setattr(tuning, "_figures", {})
        patch.setattr(tuning, "TILES", tiles)
        patch.setattr(measuring, "_once", once)
        patch.setattr(measuring, "_seconds", lambda work: next(turn))
        patch.setattr(measuring, "_LENGTH", 32)
        while measuring.take_step():
            pass
        expected = tuning.Tuning(20, (tiles[0]._replace(rate=0.5), tiles[1]._replace(rate=1.0)))
        assert tuning.current() == expected
        patch.setattr(tuning, "_figures", {})
        tape.forget_plans()
        assert (measuring.take_step(), tuning.current()) == (False, expected)
    tape.forget_plans()


def test_warming_up_compiles_the_trials_too(driver):
    gpu.pipelines.clear()
    gpu.pipelines.warmup()
    x, y = ours.ones(256, 256).cuda(), ours.ones(256, 256).cuda()
    before = gpu.pipelines.stats().compilations
    assert (x @ y).cpu()[3, 4] == 256
    assert self_check.findings()
    assert gpu.pipelines.stats().compilations == before
