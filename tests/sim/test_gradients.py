"""Gradients through the solver, against finite differences and the real torchdiffeq."""

import copy
import gc
import pickle

import numpy as np
import pytest
import torchdiffeq

import torch as real_torch
from support import equations as eq
from support.equations import event
from tablab import gpu, sim, torch

TIMES = [0, 0.4, 1]
TIGHT = {"rtol": 1e-9, "atol": 1e-10}


def predation(t, state, rates, season=0.0):
    hares, lynxes = state
    a, b = rates
    return [(a + season * np.sin(t) - lynxes) * hares, (hares - b) * lynxes]


def check(states_of, *values, tolerance=1e-6):
    """A weighted sum of the states, by each number of each value."""
    tensors = [torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in values]
    states = states_of(*tensors)
    weights = np.cos(np.arange(states.numel())).reshape(states.shape)
    (states * torch.tensor(weights)).nansum().backward()
    values = [np.array(value, float) for value in values]
    for value, tensor in zip(values, tensors, strict=True):
        for index in np.ndindex(value.shape):
            sums, middle = [], value[index]
            for step in (1e-5, -1e-5):
                value[index] = middle + step
                sums.append(np.nansum(states_of(*(each[()] for each in values)) * weights))
            value[index] = middle
            assert tensor.grad[index].item() == pytest.approx(
                (sums[0] - sums[1]) / 2e-5, abs=tolerance
            )


@pytest.mark.parametrize(
    "options",
    [
        {"dt": 0.1},
        {"dt": 0.1, "method": "verlet", "t_eval": None},
        {"dt": 0.1, "noise": lambda t, y, season: season * y, "seed": 1},
        {"method": "tsit5", **TIGHT},
        {"mass": [[2, 1], [0, 1]], "rtol": 1e-7, "atol": 1e-8},
    ],
)
def test_a_single_run(options):
    def states_of(y0, rates, season):
        given = {"params": {"rates": rates, "season": season}, "t_eval": TIMES, **options}
        return sim.solve(predation, (0, 1), y0, **given, **eq.CPU).y

    check(states_of, [2, 1], [1.1, 0.8], 0.3, tolerance=1e-5)


def test_an_ensemble_with_swept_and_shared_inputs():
    def states_of(starts, rates, season):
        options = {"sweep": {"rates": rates, "y0": starts}, "params": {"season": season}}
        return sim.solve(predation, (0, 1), None, dt=0.25, **options, **eq.CPU).y

    check(states_of, [[2, 1], [1, 3], [1, 1]], [[1, 0.8], [0.5, 1], [2, 2]], 0.3)
    options = {"sweep": {"rates": [[1, 2], [2, 1]]}, "dt": 0.25, **eq.CPU}
    check(lambda hares: sim.solve(predation, (0, 1), [hares, 1.0], **options).y, 2)


def test_bounces_and_the_end_at_an_event_move_with_the_inputs():
    def ball(t, y, gravity):
        return [y[1], -gravity]

    floor = event(lambda t, y: y[0], reset=lambda t, y, bounce: [y[0], -bounce * y[1]])

    def states_of(y0, gravity, bounce):
        options = {"params": {"gravity": gravity, "bounce": bounce}, "dt": 0.1, **eq.CPU}
        return sim.solve(ball, (0, 1.5), y0, events=floor, **options).y

    check(states_of, [1, 0.5], 9.81, 0.8)
    landing = event(lambda t, y: y[0], terminal=True)
    gravity = torch.tensor(9.81, dtype=torch.float64, requires_grad=True)
    run = sim.solve(ball, (0, 2), [1, 0], params={"gravity": gravity}, events=landing)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(run)).y, run.y.detach().numpy())
    run.y[1, -1].backward()
    assert gravity.grad.item() == pytest.approx(-1 / np.sqrt(2 * 9.81))


def test_an_adaptive_run_has_gradients_at_its_own_steps():
    rate = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    run = sim.solve_ivp(eq.decay, (0, 1), [1], args=(rate,), rtol=1e-7, atol=1e-9)
    run.y.sum().backward()
    assert rate.grad.item() == pytest.approx(-(run.t * np.exp(-2 * run.t)).sum(), 1e-6)


@pytest.mark.parametrize("options", [{"dt": 0.01}, {"rtol": 1e-6}])
@pytest.mark.parametrize(("library", "place"), [(torch, "cuda"), (real_torch, "cpu")])
def test_a_sweep_on_the_gpu_agrees_with_torchdiffeq(library, place, options):
    def inputs(library, **kind):
        values = np.linspace(5, 28, 7).tolist(), 10.0, [1.0, 2.0, 3.0]
        return [library.tensor(value, requires_grad=True, **kind) for value in values]

    rho, sigma, y0 = ours = inputs(library, device=place)
    given = {"sweep": {"rho": rho}, "params": {"sigma": sigma}, "t_eval": TIMES, **options}
    run = sim.solve(eq.lorenz, (0, 1), y0, **given)
    assert (run.details.device, run.y.device.type, run.y.shape) == ("gpu", place, (7, 3, 3))
    run.y[:, 1:].square().mean().backward()
    rho, sigma, y0 = theirs = inputs(real_torch, dtype=real_torch.float64)
    states = torchdiffeq.odeint(
        lambda t, y: real_torch.stack(eq.lorenz(t, y, sigma, rho)),
        y0[:, None].expand(3, 7),
        real_torch.tensor(TIMES),
    )
    states[:, 1:].square().mean().backward()
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a.grad.cpu().numpy(), b.grad.numpy(), rtol=2e-3, atol=1e-3)


def test_a_large_system_on_the_gpu():
    rate = torch.tensor(2.0, device="cuda", requires_grad=True)
    start = np.linspace(0, 1, 80).reshape(8, 10)
    run = sim.solve(eq.decay, (0, 1), start, params={"rate": rate}, dt=0.01, method="heun")
    run.y[2:, :, -1].sum().backward()
    assert rate.grad.item() == pytest.approx(-start[2:].sum() * np.exp(-2), 1e-3)


def test_an_optimizer_fits_a_model_that_is_kept():
    times, true = np.linspace(0, 3, 7), [1.1, 0.8]
    measured = torch.tensor(eq.reference(predation, (0, 3), [2, 1], times, rates=true))
    rates = torch.tensor([1.0, 1.0], dtype=torch.float64, requires_grad=True)
    model = sim.Model(predation, (0, 3), [2, 1], params={"rates": rates}, dt=0.1, t_eval=times)
    optimizer = torch.optim.LBFGS([rates], max_iter=12, line_search_fn="strong_wolfe")

    def misfit():
        optimizer.zero_grad()
        loss = (model.solve().y - measured).square().sum()
        loss.backward()
        return loss

    optimizer.step(misfit)
    np.testing.assert_allclose(rates.tolist(), true, atol=1e-4)
    with torch.no_grad():
        assert not model.solve().y.requires_grad


def test_a_model_goes_from_tensors_back_to_numbers():
    start, rate = (torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in ([2.0], 1.0))
    for y0, changes in ((start, {"y0": [2]}), ([2], {})):
        model = sim.Model(eq.decay, (0, 1), y0, params={"rate": rate}, dt=0.01, **eq.CPU)
        assert model.solve().y[0, -1].item() == pytest.approx(2 / np.e)
        model.params["rate"] = 2
        assert model.solve(**changes).y[0, -1] == pytest.approx(2 / np.e**2)


def lockdown(t, y, day, rate):
    return [rate * y[0] * (1 - y[0]) * ((t < day) + 0.25 * (t >= day))]


def boiler(t, y, limit, power):
    if y[0] < limit:
        return [power - y[0], 1]
    elif y[0] >= limit:
        return [power / 2 - y[0], 0]


def draining(t, y, level, rate):
    outflow = np.where(y > level, rate * np.array([1, 2]), 0)
    return [-outflow[0], outflow[0] / 4 - outflow[1]]


def dosing(t, y, period, length):
    return [3.0 * (t % period < length) - y[0]]


def geared(t, y, speed):
    return [np.array([4.0, 2, 1, 0.5, 0.25])[int(y[0] / speed)]]


def reversing(t, y, moment, push):
    return np.copysign(push, moment - t) - y


def wrapping(t, y, speed):
    return np.angle(np.exp(1j * speed * t)) - y


def rubbing(t, y, friction, stiffness):
    return [y[1], -stiffness * y[0] - friction * np.sign(y[1])]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("f", "span", "y0", "params"),
    [
        (lockdown, (0, 1), [0.1], {"day": 0.3, "rate": 3.0}),
        (lockdown, (1, 0), [0.4], {"day": 0.3, "rate": 3.0}),
        (boiler, (0, 1), [0.0, 0], {"limit": 0.5, "power": 3.0}),
        (draining, (0, 1), [1.0, 5], {"level": 0.4, "rate": 1.0}),
        (dosing, (0, 1), [0.0], {"period": 0.29, "length": 0.1}),
        (geared, (0, 1), [0.1], {"speed": 0.5}),
        (reversing, (0, 1), [0.1], {"moment": 0.4, "push": 2.0}),
        (wrapping, (0, 1), [0.1], {"speed": 5.0}),
        (rubbing, (0, 1), [1.0, -0.1], {"friction": 1.0, "stiffness": 30.0}),
    ],
)
def test_gradients_follow_the_moments_at_which_the_derivative_jumps(f, span, y0, params):
    def states(y0, *values):
        options = {"params": dict(zip(params, values, strict=True)), "t_eval": span[1:]}
        return sim.solve(f, span, y0, rtol=1e-11, atol=1e-12, **options, **eq.CPU).y

    check(states, y0, *params.values(), tolerance=2e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("options", "slack"), [({"rtol": 1e-6}, 1e-3), ({"dt": 0.001}, 5e-3)])
def test_jumps_move_on_the_gpu_too(options, slack):
    limit = torch.tensor([0.5, 1.0], device="cuda", requires_grad=True)
    power = torch.tensor(3.0, device="cuda", requires_grad=True)
    given = {"sweep": {"limit": limit}, "params": {"power": power}, "t_eval": [1]}
    model = sim.Model(boiler, (0, 1), [0, 0], **given, **options, **eq.GPU)
    for _ in range(4):
        # The second state is the time of the jump, log(power / (power - limit)).
        found = torch.autograd.grad(model.solve().y[:, 1].sum(), [limit, power])
        assert found[0].tolist() == pytest.approx([1 / 2.5, 1 / 2], slack)
        assert found[1].item() == pytest.approx(2 / 3 - 1 / 2.5 - 1 / 2, slack)


@eq.on_both
@pytest.mark.parametrize("options", [{"dt": 0.005}, {"t_eval": [2]}])
def test_a_state_may_slide_along_a_jump(options, where):
    def thermostat(t, y, limit):
        return [2.0 * (y[0] < limit) - y[0], y[0]]

    limit = torch.tensor(1.0, requires_grad=True)
    run = sim.solve(thermostat, (0, 2), [0, 0], params={"limit": limit}, **options, **where)
    run.y[1, -1].backward()
    assert limit.grad.item() == pytest.approx(2 - np.log(2), 0.1)


@pytest.mark.parametrize("cells", [30, 20_000])
def test_a_jump_in_each_cell_is_held_still_with_a_warning(cells):
    options = {"params": {"k": torch.tensor(0.5, requires_grad=True)}, "dt": 0.5, "device": "cpu"}
    with pytest.warns(RuntimeWarning, match="leave out how the jumps"):
        sim.solve(lambda t, y, k: k * (y < 1), (0, 1), np.linspace(0, 2, cells), **options)


def test_a_kink_needs_no_event():
    def f(t, y, k):
        return [
            -k * (y[0] if y[0] > 0.5 else 2 * y[0] - 0.5) + np.interp(y[0], [0, 1, 2], [0, 1, 0])
        ]

    model = sim.Model(f, (0, 1), [1], dt=0.1, params={"k": torch.tensor(3.0, requires_grad=True)})
    model.solve()
    assert [fit._plan.switches for fit in model._fits.values()] == [()]


def test_what_has_no_gradient_says_so():
    k = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    with pytest.warns(RuntimeWarning, match="'k' only moves a switch"):
        sim.solve(lambda t, y, k: np.floor(k) + y, (0, 1), [0], params={"k": k}, dt=0.5)
    with pytest.raises(sim.TraceError, match="fft"):
        sim.solve(lambda t, y, k: k * np.fft.fft(y).real, (0, 1), [0], params={"k": k})
    with pytest.raises(TypeError, match="no gradients through"):
        sim.solve(lambda t, y, k, past: k * y, (0, 1), [0], params={"k": k}, delays=1)


@pytest.fixture
def waits(device, monkeypatch):
    seen, finish = [], device._executor.finish
    monkeypatch.setattr(device._executor, "finish", lambda reads: seen.append(1) or finish(reads))
    return seen


def relaxing(t, y, rate, level=0.0):
    return rate * (level - y)


@pytest.mark.parametrize("options", [{"dt": 0.05}, {"rtol": 1e-6}])
@pytest.mark.parametrize("place", ["cuda", "cpu"])
def test_later_steps_of_a_fit_follow_the_values_and_wait_once(place, options, waits):
    rate, level, start = (
        torch.tensor(value, device=place, requires_grad=True)
        for value in ([[0, 1.0], [0, 2.0], [0, 0.5]], 3.0, [1.0, -1.0])
    )
    model = sim.Model(relaxing, (0, 1), start, t_eval=[1], params={"level": level}, **options)
    runs = []
    for step in range(5):
        rate.data[:, 1] += 0.25
        level.data -= 0.5
        start.data *= 1.5
        waits.clear()
        runs.append(model.solve(sweep={"rate": rate[:, 1]}))
        loss = runs[-1].y.sum()
        found = torch.autograd.grad(loss, [rate, level, start])
        total, count = loss.item(), len(waits)
        k, c, y0 = (each.detach().cpu().numpy() for each in (rate[:, 1], level, start))
        left = np.exp(-k)
        assert total == pytest.approx(6 * c + left.sum() * (y0 - c).sum(), 1e-4)
        expected = [-left * (y0 - c).sum(), 2 * (1 - left).sum(), [left.sum()] * 2]
        for ours, exact in zip([found[0][:, 1], *found[1:]], expected, strict=True):
            np.testing.assert_allclose(ours.cpu().numpy(), exact, 1e-3, 1e-4)
        if step > 2:
            assert count == 1 + (place == "cuda" and "rtol" in options)
    kept = pickle.loads(pickle.dumps(runs[2]))
    np.testing.assert_array_equal(kept._sweep.table[0], [1.75, 2.75, 1.25])


def test_a_fit_sees_edits_and_failures():
    scale = [1.0]
    rate = torch.tensor([1.0, 2.0], device="cuda", requires_grad=True)

    def f(t, y, rate):
        return scale[0] * (rate * rate) * y * y

    model = sim.Model(f, (0, 0.125), [1], dt=1 / 64, t_eval=[0.125], sweep={"rate": rate})

    def step():
        final = model.solve().y.flatten()
        return [*final.tolist(), *torch.autograd.grad(final.sum(), rate)[0].tolist()]

    for _ in range(4):
        assert step() == pytest.approx([8 / 7, 2, 16 / 49, 2], 1e-3)
    scale[0] = -1.0
    assert step() == pytest.approx([8 / 9, 2 / 3, -16 / 81, -2 / 9], 1e-3)
    scale[0], rate.data[1] = 1.0, 50
    with pytest.warns(RuntimeWarning, match="Member 1 stopped"):
        assert np.isnan(step()[1])


@pytest.mark.parametrize("place", ["cuda", "cpu"])
def test_later_steps_of_a_fit_solve_once(place, device):
    rate = torch.tensor([1.0, 2.0], device=place, requires_grad=True)
    model = sim.Model(
        lambda t, y, rate: rate * y, (0, 1), [1], dt=1 / 512, t_eval=[0.5, 1], sweep={"rate": rate}
    )

    def step():
        before, run = device.dispatches, model.solve()
        dispatches = device.dispatches - before
        np.testing.assert_allclose(run.y_final[0], np.exp([rate[0].item()]), 1e-5)
        np.testing.assert_allclose(run.mean()[0], run.y.detach().cpu().mean(0)[0], 1e-5)
        return dispatches, torch.autograd.grad(run.y[..., 1].sum(), rate)[0].tolist()

    *_, (dispatches, gradient) = (step() for _ in range(5))
    assert gradient == pytest.approx(np.exp([1, 2]), 1e-5)
    assert dispatches == (3 if place == "cuda" else 2)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        torch.autograd.grad(model.solve().y.square().sum(), rate, create_graph=True)[0][
            0
        ].backward()


def test_a_fit_refuses_a_step_that_left_the_range_of_float32():
    rate = torch.tensor([1e-11], device="cuda", requires_grad=True)

    def f(t, y, rate):
        return rate * rate * 1e11 * 1e11 * 1e11 * 1e11

    model = sim.Model(f, (0, 1), [0], dt=0.5, sweep={"rate": rate})
    # Only writes that look like an optimizer's are heard too late to be mended.
    for _ in range(3):
        rate.data[:] = 1e-11
        assert model.solve().y[0, 0, -1].item() == pytest.approx(1e22)
    rate.data[:] = 1e-25
    with pytest.raises(FloatingPointError, match="Solve again"):
        model.solve().y[0, 0, -1].item()
    assert model.solve().y[0, 0, -1].item() == pytest.approx(1e-6, 1e-4)


def scaled(t, y, factors):
    return -factors[0] * y


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_of_a_steady_model_follows_its_own_parameters(duplicate):
    model = sim.Model(scaled, (0, 1), [1], dt=0.02, params={"factors": [1.0]})
    for _ in range(6):
        model.solve()
    twin = duplicate(model)
    twin.params["factors"][0] = 2.0
    assert [m.solve().y[0, -1] for m in (model, twin)] == pytest.approx(np.exp([-1, -2]), 1e-5)


def relaxed(rate, level, start):
    """The sum of the states of `relaxing` at t = 1, and its gradients."""
    k, c, y0 = (each.detach().cpu().numpy() for each in (rate, level, start))
    left = np.exp(-k)
    total = k.size * y0.size * c + left.sum() * (y0 - c).sum()
    return total, [-left * (y0 - c).sum(), y0.size * (1 - left).sum(), [left.sum()] * y0.size]


@pytest.mark.parametrize("kind", ["params", "sweep"])
@pytest.mark.parametrize("place", ["cuda", "cpu"])
def test_calls_of_solve_in_a_loop_are_a_fit(kind, place, waits):
    logs = torch.tensor([0.0, 0.5, -1.0] if kind == "sweep" else 0.5, device=place)
    rest = torch.tensor([3.0, 1.0, -1.0], device=place, requires_grad=True)
    logs.requires_grad_()
    for step in range(40):
        logs.data += 0.02
        rest.data *= 1.01
        waits.clear()
        rate, level, start = logs.exp(), rest[0], rest[1:]
        inputs = {"params": {"level": level}, "sweep": {}}
        inputs[kind]["rate"] = rate
        loss = sim.solve(relaxing, (0, 1), start, dt=0.02, t_eval=np.ones(1), **inputs).y.sum()
        found = torch.autograd.grad(loss, [rate, level, start])
        total, count = loss.item(), len(waits)
        expected, gradients = relaxed(rate, level, start)
        assert total == pytest.approx(expected, 1e-4)
        for ours, exact in zip(found, gradients, strict=True):
            np.testing.assert_allclose(ours.cpu().numpy(), exact, 1e-3, 1e-4)
        if 3 < step < 30:
            assert count == 1 + (place == "cuda" and kind == "params")


def test_a_loop_of_solve_sees_each_change_of_its_arguments():
    rate = torch.tensor([1.0, 2.0], device="cuda", requires_grad=True)
    start, times, scale, level = np.ones(1), torch.ones(1), np.ones(1), np.zeros(1)

    def f(t, y, rate, level):
        return scale * rate * (level - y)

    for changed in (start, times, scale, level, start):
        for _ in range(6):
            inputs = {"sweep": {"rate": rate}, "params": {"level": level}}
            final = sim.solve(f, (0, 1), start, dt=0.02, t_eval=times, **inputs).y.flatten()
            left = (start - level) * np.exp(-scale * times.item() * np.array([1, 2]))
            np.testing.assert_allclose(final.tolist(), level + left, 1e-4)
            (gradient,) = torch.autograd.grad(final.sum(), rate)
            np.testing.assert_allclose(gradient.tolist(), -scale * times.item() * left, 1e-4)
        changed -= 0.25


def test_a_fit_by_calls_of_solve_ends_with_its_tensor(device):
    def fit():
        rate = torch.ones(5000, device="cuda", requires_grad=True)
        for _ in range(6):
            sim.solve(relaxing, (0, 1), [1], dt=0.5, sweep={"rate": rate}).y.sum().backward()

    used = []
    for _ in range(2):
        fit()
        gc.collect()
        torch.cuda.synchronize()
        used.append(device.pool.bytes_in_use)
    assert used[1] <= used[0]


def blowing_up(t, y, rate):
    return rate * y * y


@pytest.mark.parametrize("kind", ["params", "sweep"])
def test_a_late_step_of_a_fit_warns_of_its_failure_and_the_next_is_sound(kind):
    rate = torch.ones(1, device="cuda", requires_grad=True)
    model = sim.Model(blowing_up, (0, 0.5), [1], dt=1 / 64, **{kind: {"rate": rate}})

    def step():
        run = model.solve()
        (gradient,) = torch.autograd.grad(run.y[..., -1].sum(), rate)
        return run, gradient.item()

    for _ in range(2):
        rate.data[:] = 1
        for _ in range(6):
            assert step()[1] == pytest.approx(2, 1e-4)
        rate.data[:] = 50
        with pytest.warns(RuntimeWarning, match="not finite at t = 0.0"):
            run, _ = step()
        assert not run.success
        assert run.y.shape[-1] == len(run.t)


def test_steps_of_a_fit_keep_their_own_results():
    rates = torch.tensor([[1.0, 2.0], [3.0, 4.0]], device="cuda", requires_grad=True)
    model = sim.Model(relaxing, (0, 1), [1], dt=0.02, t_eval=[1])
    steps = []
    for row in (0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 1):
        rates.data += 0.125
        run = model.solve(sweep={"rate": rates[row]})
        torch.autograd.grad(run.y.sum(), rates, retain_graph=True)
        steps.append((run, row, np.exp(-np.array(rates[row].tolist()))))
    for run, row, left in steps:
        np.testing.assert_allclose(run.y.flatten().tolist(), left, 1e-4)
        np.testing.assert_allclose(run.y_final[:, 0], left, 1e-4)
        weights = torch.eye(2, device="cuda").reshape(2, 2, 1, 1)
        (each,) = torch.autograd.grad(run.y, rates, weights, True, is_grads_batched=True)
        np.testing.assert_allclose(each[:, row].tolist(), np.diag(-left), 1e-4)


@pytest.mark.parametrize("harm", ["poison", "loss"])
def test_a_fit_goes_on_after_a_failure_of_the_gpu(harm, device):
    model = sim.Model(relaxing, (0, 1), [1], dt=0.02, t_eval=[1])

    def step(rate):
        return torch.autograd.grad(model.solve(sweep={"rate": rate}).y.sum(), rate)[0].tolist()

    for _ in range(2):
        rate = torch.ones(2, device="cuda", requires_grad=True)
        for _ in range(6):
            assert step(rate) == pytest.approx([-np.exp(-1)] * 2, 1e-4)
        gc.collect()
        if harm == "loss":
            device.destroy()
        else:
            device.poison(rate._array.storage.buffer, gpu.GPUError("spoiled"))
        with pytest.raises(gpu.GPUError):
            step(rate)
