"""A model whose digits float32 loses gives SciPy's values, and a sound one stays on the GPU."""

import warnings

import numpy as np
import pytest

from support import equations as eq
from tablab import sim, torch
from tablab.sim._cpu import integrate

pytestmark = pytest.mark.filterwarnings("error")

LINE = np.linspace(0, 1, 100)


def offset(t, y):
    return -((1e8 + y) - 1e8)


def docking(t, state):
    chaser, target, speed = state
    gap = target - chaser
    return [speed, 0.1, 0.5 * gap - speed]


def formation(t, state):
    first, second = state[:4], state[4:8]
    pulls = [-3.986e14 * each[:2] / np.hypot(*each[:2]) ** 3 for each in (first, second)]
    distance = np.hypot(*(first - second)[:2])
    return 150 * np.array([*first[2:], *pulls[0], *second[2:], *pulls[1], distance])


def tide(t, y):
    unix = 1.7e9 + t
    return [np.sin(2 * np.pi * unix / 60) - 0.1 * y[0]]


def sag(t, y, angle=1e-4):
    return [1 - np.cos(angle * t)]


def budget(t, y):
    return 1361.0 * (1 + 1e-7 * np.sin(t)) - 1361.0 + 0 * y


def calorimeter(t, state):
    flow = 2 * (state[0] - 300)
    return [-flow, 4e6 * flow]


def summed(t, y):
    return [np.array([1e8, -y[0], -1e8]).sum()]


def lossy_field(t, u):
    loss = (1e8 + u) - 1e8
    return np.roll(u, 1) + np.roll(u, -1) - 2 * u - loss


def warm_field(t, state):
    return [-(state[0] - 300), 1e3 * (state[0] - 300)]


@pytest.mark.parametrize(
    ("f", "y0", "line", "options"),
    [
        (offset, [1.0], "1e8 + y", {}),
        (offset, [100.0], "1e8 + y", {"dt": 0.02}),
        (offset, [1.0], "1e8 + y", {"method": "rosenbrock", "t_eval": [4]}),
        (docking, [7e6, 7e6 + 3, 0], "gap = target - chaser", {"dt": 0.02, "t_eval": [4]}),
        (formation, [6.8e6, 0, 0, 7656, 6.8e6 + 2, 0, 0, 7656, 0], "distance =", {"dt": 0.02}),
        (tide, [0.0], "np.sin", {"dt": 0.02}),
        (sag, [0.0], "1 - np.cos", {"dt": 0.02}),
        (budget, [0.0], "1361", {"dt": 0.02}),
        (calorimeter, [300.00001, 0], "flow = 2", {"dt": 0.02}),
        (summed, [1.0], "sum()", {"dt": 0.02}),
        (lossy_field, 1 + LINE, "loss = ", {"dt": 0.02, "t_eval": [4]}),
        (warm_field, [300 + 1e-4 * LINE, 0 * LINE], "- 300", {"dt": 0.02, "t_eval": [4]}),
    ],
)
def test_cancellation_inside_a_model_gives_way_to_float64(f, y0, line, options):
    with pytest.warns(RuntimeWarning, match="runs on the CPU: float32 loses") as caught:
        run = sim.solve(f, (0, 4), y0, **options)
    assert line in str(caught[0].message)
    expected = eq.reference(f, (0, 4), y0, run.t, rtol=1e-7, atol=1e-14)
    tolerance = 1e-5 if "dt" in options else 2e-3
    assert (abs(run.y - expected).max(-1) <= tolerance * abs(expected).max(-1) + 1e-12).all()
    assert (run.status, run.details.dtype) == (0, "float64")


def cooling(t, y, room=300.0):
    return room - y


def test_motion_that_is_finer_than_float32_is_kept():
    with pytest.warns(RuntimeWarning, match="runs on the CPU: float32 loses"):
        run = sim.solve(cooling, (0, 1), [300.00001], dt=0.02)
    for each in (run, sim.solve(cooling, (0, 1), [300.00001], dt=0.02, device="cpu")):
        np.testing.assert_allclose(each.y[0] - 300, 1e-5 * np.exp(-each.t), rtol=1e-6)


@pytest.mark.parametrize(
    "rooms", [[300, 300 + 1e-9], [1, 1 + 1e-9, 2, 2 + 1e-9], [10**9, 10**9 + 1]]
)
def test_members_may_differ_past_the_digits_of_float32(rooms):
    with pytest.warns(RuntimeWarning, match="hardly tell the members apart"):
        run = sim.solve(cooling, (0, 1), [0], dt=0.02, sweep={"room": rooms})
    gap = run.y[1, 0, -1] - run.y[0, 0, -1]
    assert gap == pytest.approx((rooms[1] - rooms[0]) * (1 - np.exp(-1)), rel=1e-2)


def test_only_the_spoiled_members_of_a_large_sweep_leave_the_gpu():
    angles = np.geomspace(2e-3, 1, 3000)
    times = np.linspace(0, 1, 50)
    with pytest.warns(RuntimeWarning, match=r"on the CPU: .* in \d{3} of its 3,000 members"):
        run = sim.solve(sag, (0, 1), [0], dt=0.02, sweep={"angle": angles}, t_eval=times)
    np.testing.assert_allclose(run.y[:, 0, -1], 1 - np.sin(angles) / angles, rtol=3e-3)


def test_an_event_that_loses_its_digits_is_found_on_time():
    arrival = eq.event(lambda t, y: (1e9 + y[0]) - (1e9 + 2.5), terminal=True)
    with pytest.warns(RuntimeWarning, match="float32 loses"):
        run = sim.solve(lambda t, y: [1.0], (0, 4), [0], dt=0.1, events=arrival)
    assert run.t_final == pytest.approx(2.5, abs=1e-5)


@pytest.mark.parametrize(
    ("f", "y0", "expected", "options"),
    [
        (lambda t, y: y * (t - 15), [1], [1], {}),
        (lambda t, y: y * (t - 15), [1], [1], {"t_eval": [30]}),
        (lambda t, y: [0, 3.5 * y[1]], [1, 1e-46], [1, np.exp(105) * 1e-46], {"t_eval": [30]}),
        (lambda t, y: [-4 * y[0], y[0] * np.exp(4 * t)], [1, 0], [np.exp(-120), 30], {}),
        (lambda t, y: [1.0 if 1e9 + 3 <= 1e9 + t < 1e9 + 4 else 0.0], [0], [1], {}),
    ],
)
def test_an_underflow_or_a_brief_loss_gives_way_too(f, y0, expected, options):
    with pytest.warns(RuntimeWarning, match="runs on the CPU"):
        run = sim.solve(f, (0, 30), y0, dt=0.01, **options)
    np.testing.assert_allclose(run.y_final, expected, rtol=5e-3)


def test_an_exponential_may_overflow_on_its_way():
    run = sim.solve(lambda t, y: np.log(1 + np.exp(200 * (t + 1))), (0, 1), [0], dt=0.1)
    assert (run.y[0, -1], run.details.device) == (pytest.approx(300), "gpu")


def test_the_gpu_refuses_and_a_chosen_float32_warns():
    with pytest.raises(FloatingPointError, match=r"(?s)float32 loses.*1e8 \+ y"):
        sim.solve(offset, (0, 1), [1.0], device="gpu")
    with pytest.warns(RuntimeWarning, match="may be wrong: float32 loses"):
        assert sim.solve(offset, (0, 1), [1.0], dtype="float32").details.device == "gpu"


def test_a_kept_model_is_judged_again_for_new_numbers():
    model = sim.Model(sag, (0, 1), [0], dt=0.02, params={"angle": 1.0})
    assert model.solve().details.device == "gpu"
    with pytest.warns(RuntimeWarning, match="float32 loses"):
        assert model.solve(params={"angle": 1e-4}).y[0, -1] == pytest.approx(1e-8 / 6, rel=1e-5)


def test_a_slider_may_come_upon_a_cancellation():
    model = sim.Model(cooling, (0, 1), [300], dt=0.02, params={"room": 310.0})
    assert model.solve().details.device == "gpu"
    with pytest.warns(RuntimeWarning, match="float32 loses"):
        end = model.solve(params={"room": 300.00001}).y[0, -1]
    assert end - 300 == pytest.approx(1e-5 * (1 - np.exp(-1)), rel=1e-5)


def test_every_step_of_a_fit_is_mended():
    angle = torch.tensor(1e-4, device="cuda", requires_grad=True)
    model = sim.Model(sag, (0, 1), [0], dt=0.02, t_eval=[1], params={"angle": angle})
    for _ in range(4):
        with pytest.warns(RuntimeWarning, match="float32 loses"):
            end = model.solve().y[0, 0]
        assert (end.item(), end.dtype) == (pytest.approx(1e-8 / 6, rel=1e-5), torch.float32)
        assert torch.autograd.grad(end, angle)[0].item() == pytest.approx(1e-4 / 3, rel=1e-5)


def heat(t, u):
    return np.diff(np.concatenate([u[:1], u, u[-1:]]), 2)


def string(t, state):
    return [state[1], heat(t, state[0])]


@pytest.mark.parametrize(
    ("f", "end", "y0", "options"),
    [
        (eq.lorenz, 50, [1, 1, 1], {"dt": 0.01, "sweep": {"rho": np.linspace(0, 40, 50)}}),
        (eq.robertson, 1e7, [1, 0, 0], {"method": "rosenbrock"}),
        (eq.van_der_pol, 2000, [2, 0], {"method": "rosenbrock"}),
        (cooling, 1e5, [350], {"method": "rosenbrock", "t_eval": [1e5]}),
        (cooling, 1, [300], {"dt": 0.02}),
        (lambda t, y: np.cos(t), 1000, [0], {"dt": 0.5}),
        (lambda t, y: -1j * np.array([[1, 0.3], [0.3, -1]]) @ y, 10, [1 + 0j, 0], {"dt": 0.02}),
        (eq.pendulum, 400, [1, 0], {"dt": 0.1, "t_eval": [400], "params": {"damping": 1.0}}),
        (lambda t, y: (t % 24 < 1) - 5 * y, 100, [0], {"dt": 0.02, "t_eval": [97]}),
        (lambda t, y: 1 / np.cosh(t - 300) ** 2 + np.cos(t), 600, [0], {"dt": 0.25}),
        (lambda t, y: 1 / (1 + np.exp(300 - t)) - y / 100, 600, [1], {"dt": 0.25}),
        (heat, 100, 300 + np.cos(np.pi * LINE), {"dt": 0.25, "t_eval": [100]}),
        (string, 100, [10 + np.cos(np.pi * LINE), 0 * LINE], {"dt": 0.5, "t_eval": [100]}),
    ],
)
def test_chaos_rest_and_stiffness_cost_no_run_on_the_cpu(f, end, y0, options, monkeypatch):
    monkeypatch.delattr(integrate, "integrate")
    assert sim.solve(f, (0, end), y0, **options).details.device == "gpu"


def test_each_run_of_a_kept_float32_model_warns():
    model = sim.Model(offset, (0, 1), [1.0], dt=0.1, dtype="float32")
    for _ in range(5):
        with pytest.warns(RuntimeWarning, match="may be wrong: float32 loses"):
            model.solve()


def test_a_fit_is_judged_again_for_other_leaves_and_for_new_constants():
    def end(angle, unit):
        params = {"angle": angle, "unit": unit}
        return sim.solve(scaled_sag, (0, 1), [0], dt=0.02, t_eval=[1], params=params).y[0, 0]

    angle = torch.tensor(1.0, device="cuda", requires_grad=True)
    for spoiled in [(torch.tensor(1e-4, device="cuda", requires_grad=True), 1.0), (angle, 1e-4)]:
        for _ in range(6):
            end(angle, 1.0).backward()
        with pytest.warns(RuntimeWarning, match="float32 loses"):
            assert end(*spoiled).item() == pytest.approx(1e-8 / 6, rel=1e-5)


def scaled_sag(t, y, angle, unit):
    return sag(t, y, angle * unit)


def sag_of(angle, kind, is_kept):
    """A step of a fit, which gives the last state and its gradient."""
    options = {"dt": 0.02, "t_eval": [1]}
    model = sim.Model(scaled_sag, (0, 1), [0], **options)

    def step(unit):
        given = {kind: {"angle": angle * 1, "unit": unit}}
        run = (
            model.solve(**given)
            if is_kept
            else sim.solve(scaled_sag, (0, 1), [0], **options, **given)
        )
        return run.y.sum().item(), torch.autograd.grad(run.y.sum(), angle)[0].item()

    return step


@pytest.mark.parametrize("is_kept", [False, True])
@pytest.mark.parametrize("kind", ["params", "sweep"])
@pytest.mark.parametrize("place", ["cuda", "cpu"])
@pytest.mark.parametrize("jump", ["leaf", "other in place", "other anew"])
def test_a_tensor_may_jump_between_the_audits_of_a_fit(jump, place, kind, is_kept):
    shape = (1,) * (kind == "sweep")
    angle = torch.ones(shape, device=place, requires_grad=True)
    unit, step = torch.ones(shape, device=place), sag_of(angle, kind, is_kept)
    optimizer, angle.grad = torch.optim.SGD([angle], 1e-3), torch.ones_like(angle)
    for _ in range(8):
        optimizer.step()
        step(unit)
    optimizer.step()
    with torch.no_grad():
        if jump == "other anew":
            unit = unit * 1e-4
        else:
            (angle if jump == "leaf" else unit).fill_(1e-4)
    with pytest.warns(RuntimeWarning, match="float32 loses"):
        found = step(unit)
    product = angle.item() * unit.item()
    assert found == pytest.approx((product**2 / 6, product * unit.item() / 3), rel=1e-4, abs=0)


@pytest.mark.parametrize("kind", ["params", "sweep"])
@pytest.mark.parametrize("count", [5, 23, 60, 150])
def test_a_grid_search_may_reuse_one_tensor(count, kind):
    shape = (1,) * (kind == "sweep")
    angle = torch.ones(shape, device="cuda", requires_grad=True)
    unit, step = torch.ones(shape, device="cuda"), sag_of(angle, kind, False)
    for value in np.geomspace(1, 1e-4, count):
        with torch.no_grad():
            angle.fill_(value)
        with warnings.catch_warnings(action="ignore"):
            end, _ = step(unit)
        assert end == pytest.approx(1 - np.sin(value) / value, rel=1e-2, abs=0)


@pytest.mark.parametrize("kind", ["params", "sweep"])
def test_a_jump_among_steady_writes_is_mended_or_refused(kind):
    shape = (1,) * (kind == "sweep")
    angle = torch.ones(shape, device="cuda", requires_grad=True)
    unit, step = torch.ones(shape, device="cuda"), sag_of(angle, kind, False)
    for _ in range(8):
        angle.data.fill_(1)
        step(unit)
    angle.data.fill_(1e-4)
    if kind == "sweep":
        with pytest.raises(FloatingPointError, match="Solve again"):
            step(unit)
    with pytest.warns(RuntimeWarning, match="float32 loses"):
        assert step(unit) == pytest.approx((1e-8 / 6, 1e-4 / 3), rel=1e-4, abs=0)


def test_a_jump_of_a_few_per_cent_may_meet_a_cancellation():
    room = torch.tensor([310.0], device="cuda", requires_grad=True)

    def heat_flow(t, y, room):
        return (room - 300.00002) + 0 * y

    model = sim.Model(heat_flow, (0, 1), [0], dt=0.1, t_eval=[1], sweep={"room": room})
    for _ in range(8):
        model.solve().y.sum().backward()
    with torch.no_grad():
        room.fill_(300)
    with pytest.warns(RuntimeWarning, match="float32 loses"):
        assert model.solve().y.item() == pytest.approx(-2e-5, rel=1e-5)


def detuned(t, y, gap):
    return [(1 - np.cos(gap * t)) / gap**2]


def beside_a_stiff_state(t, y, gap):
    return [*detuned(t, y, gap), 1e5 * (300 - y[1])]


def in_tiny_units(t, y, gap):
    return [detuned(t, y, gap)[0] * 1e-30 * 1e30]


GAPS = np.random.default_rng(0).uniform(1, 20, 20_000)
GAPS[[777, 12_345]] = 1e-4, 2e-3


@pytest.mark.parametrize(
    ("f", "y0", "options"),
    [
        (detuned, [0], {"dt": 0.01}),
        (detuned, [0], {"dt": 0.01, "t_eval": [1]}),
        (detuned, None, {"max_step": 0.05, "sweep": {"y0": np.zeros(len(GAPS))}}),
        (beside_a_stiff_state, [0, 300], {"method": "rosenbrock", "rtol": 1e-5, "t_eval": [1]}),
        (in_tiny_units, [0], {"dt": 0.01, "t_eval": [1]}),
    ],
)
def test_a_few_spoiled_members_are_found_among_many(f, y0, options):
    def solve(gaps):
        return sim.solve(
            f, (0, 1), y0, **options | {"sweep": options.get("sweep", {}) | {"gap": gaps}}
        )

    assert solve(np.maximum(GAPS, 1)).details.device == "gpu"
    with pytest.warns(RuntimeWarning, match="in 2 of its 20,000 members"):
        run = solve(GAPS)
    np.testing.assert_allclose(run.y[:, 0, -1], (1 - np.sin(GAPS) / GAPS) / GAPS**2, 3e-3)


def test_one_late_event_is_found_among_many():
    origins = np.zeros(5000)
    origins[1234] = 1e9
    arrival = eq.event(lambda t, y, origin: (origin + y[0]) - (origin + 2.5), terminal=True)
    with pytest.warns(RuntimeWarning, match="in 1 of its 5,000 members"):
        run = sim.solve(
            lambda t, y: [1.0], (0, 4), [0], dt=0.1, events=arrival, sweep={"origin": origins}
        )
    np.testing.assert_allclose(run.t_final, 2.5, 1e-5)


def test_one_underflow_is_found_among_many():
    depths = np.ones(5000)
    depths[1234] = 1e3 / 9
    with pytest.warns(RuntimeWarning, match="in 1 of its 5,000 members"):
        run = sim.solve(
            lambda t, y, depth: 2 * depth * (t - 1) * y,
            (0, 2),
            [1],
            dt=5e-4,
            sweep={"depth": depths},
            t_eval=[2],
        )
    np.testing.assert_allclose(run.y, 1, 5e-3)


def test_a_fit_that_drifts_into_a_cancellation_is_mended_at_its_next_audit():
    gaps = torch.tensor(np.maximum(GAPS, 1), dtype=torch.float32, device="cuda").requires_grad_()
    model = sim.Model(detuned, (0, 1), [0], dt=0.05, t_eval=[0.5, 1], sweep={"gap": gaps})
    for _ in range(31):
        model.solve().y.sum().backward()
    gaps.data[777] = 1e-4
    with pytest.warns(RuntimeWarning, match="float32 loses"):
        assert model.solve().y[777, 0, 1].item() == pytest.approx(1 / 6, 1e-4)
