"""One program runs on real PyTorch with real torchdiffeq, and on ours."""

import numpy as np
import pytest
import torchdiffeq as real_torchdiffeq

import tablab.torch as our_torch
import torch as real_torch
from tablab._standins import torchdiffeq as our_torchdiffeq

RANDOM = np.random.default_rng(0)
WEIGHTS = [RANDOM.normal(size=shape) * 0.5 for shape in ((8, 2), (8,), (2, 8), (2,))]
START = RANDOM.normal(size=(5, 2))


def compare(program, tolerance, device="cpu"):
    expected = program(real_torch, real_torchdiffeq, "cpu")
    found = program(our_torch, our_torchdiffeq, device)
    for ours, wanted in zip(found, expected, strict=True):
        assert (ours.device.type, str(ours.dtype)) == (device, str(wanted.dtype))
        ours, wanted = (tensor.detach().cpu().numpy() for tensor in (ours, wanted))
        assert ours.shape == wanted.shape
        np.testing.assert_allclose(ours, wanted, atol=tolerance * max(abs(wanted).max(), 1), rtol=0)


def network(torch, device, dtype):
    class Field(torch.nn.Module):
        def __init__(self):
            super().__init__()
            values = [torch.tensor(w, dtype=dtype, device=device) for w in WEIGHTS]
            self.w1, self.b1, self.w2, self.b2 = map(torch.nn.Parameter, values)

        def forward(self, t, y):
            return torch.tanh(y @ self.w1.T + self.b1 * torch.cos(t)) @ self.w2.T + self.b2

    return Field()


def neural_ode(solver, dtype, times=(0, 0.33, 1), time_gradient=False, **options):
    def program(torch, library, device):
        field = network(torch, device, getattr(torch, dtype))
        like = {"dtype": getattr(torch, dtype), "device": device}
        y0 = torch.tensor(START, requires_grad=True, **like)
        t = torch.tensor(times, requires_grad=time_gradient, **like)
        states = getattr(library, solver)(field, y0, t, **options)
        states.pow(2).sum().backward()
        gradients = [y0.grad, *(p.grad for p in field.parameters())]
        return states, *gradients, *([t.grad] if time_gradient else [])

    return program


@pytest.mark.parametrize("method", ["euler", "midpoint", "heun2", "heun3", "rk4"])
@pytest.mark.parametrize(
    "options",
    [
        None,
        {"step_size": 0.15},
        {"step_size": 0.15, "interp": "cubic", "perturb": True},
        {"grid_constructor": lambda f, y0, t: t.new_tensor([0, 0.1, 0.6, 1])},
    ],
)
def test_fixed_steps_give_the_same_numbers(method, options):
    compare(neural_ode("odeint", "float64", method=method, options=options), 1e-12)


@pytest.mark.parametrize(
    ("method", "tolerance"), [(None, 1e-9), ("bosh3", 1e-6), ("adaptive_heun", 1e-4)]
)
def test_adaptive_steps(method, tolerance):
    program = neural_ode("odeint", "float64", method=method, rtol=tolerance, atol=tolerance)
    compare(program, 300 * tolerance)


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"method": "rk4", "options": {"step_size": 0.2}}, 1e-11),
        ({"times": (1, 0.5, -0.2), "adjoint_options": {"norm": "seminorm"}}, 1e-5),
        ({"time_gradient": True}, 1e-5),
    ],
)
def test_adjoint(options, tolerance):
    compare(neural_ode("odeint_adjoint", "float64", **options), tolerance)


@pytest.mark.parametrize("solver", ["odeint", "odeint_adjoint"])
def test_on_the_gpu(device, solver):
    before = device.dispatches
    compare(neural_ode(solver, "float32", times=(0.0, 1.0), rtol=1e-5, atol=1e-6), 1e-3, "cuda")
    assert device.dispatches > before


@pytest.mark.parametrize("method", [None, "tsit5"])
def test_the_default_tolerances_work_in_float32(method):
    times = our_torch.tensor([0.0, 0.4, 1.0])
    states = our_torchdiffeq.odeint(lambda t, y: -y, our_torch.ones(1), times, method=method)
    np.testing.assert_allclose(states.numpy()[:, 0], np.exp(-times.numpy()), atol=5e-7)


@pytest.mark.parametrize("solver", ["odeint", "odeint_adjoint"])
def test_a_tuple_of_states(solver):
    def program(torch, library, device):
        rate = torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
        start = torch.tensor(START), torch.tensor(1.0, dtype=torch.float64)
        times = torch.tensor([0.0, 1.0], dtype=torch.float64)
        extra = {"adjoint_params": [rate]} if solver == "odeint_adjoint" else {}
        a, b = getattr(library, solver)(
            lambda t, s: (-rate * s[0] * s[1], s[0].mean()), start, times, **extra
        )
        (a.sum() + b.sum()).backward()
        return a, b, rate.grad

    compare(program, 1e-5)


@pytest.mark.parametrize("solver", ["odeint", "odeint_adjoint"])
def test_the_time_of_an_event_has_gradients(solver):
    torch = our_torch
    height = torch.tensor([10.0], dtype=torch.float64, requires_grad=True)
    gravity = torch.tensor([9.81], dtype=torch.float64, requires_grad=True)
    when, (heights, speeds) = our_torchdiffeq.odeint_event(
        lambda t, state: (state[1], -gravity),
        (height, torch.zeros_like(height)),
        torch.tensor(0.0, dtype=torch.float64),
        event_fn=lambda t, state: state[0],
        odeint_interface=getattr(our_torchdiffeq, solver),
        **({"adjoint_params": [gravity]} if solver == "odeint_adjoint" else {}),
    )
    fall = np.sqrt(20 / 9.81)
    assert [when.item(), heights[-1].item()] == pytest.approx([fall, 0], abs=1e-8)
    by_height, by_gravity = torch.autograd.grad(when, (height, gravity), retain_graph=True)
    assert [by_height.item(), by_gravity.item()] == pytest.approx([fall / 20, -fall / 19.62])
    assert torch.autograd.grad(speeds[-1].sum(), height)[0].item() == pytest.approx(-1 / fall)


def test_an_event_function_may_be_a_deadline_with_no_gradient():
    torch = our_torch
    start = torch.tensor([1.0], dtype=torch.float64, requires_grad=True)
    when, states = our_torchdiffeq.odeint_event(
        lambda t, y: -y,
        start,
        torch.tensor(0.0, dtype=torch.float64),
        event_fn=lambda t, y: torch.zeros_like(t) if t > 2 else y[0],
    )
    states[-1].backward()
    assert (when.item(), start.grad.item()) == pytest.approx((2, np.exp(-2)))


@pytest.mark.parametrize("times", [[0.0, 1.0], [1.0, 0.0]])
@pytest.mark.parametrize("name", ["jump_t", "step_t"])
def test_named_times_keep_a_short_pulse_from_being_missed(name, times):
    def pulse(t, y):
        if name == "step_t":
            return 2000 * (1 - abs(t - 0.5005) / 0.0005).clamp(min=0)
        return 1000.0 * ((t >= 0.5) & (t < 0.501))

    options = {name: our_torch.tensor([0.5, 0.501], dtype=our_torch.float64)}
    start, times = (our_torch.tensor(x, dtype=our_torch.float64) for x in ([0], times))
    states = our_torchdiffeq.odeint(pulse, start, times, options=options)
    assert states[-1].item() == pytest.approx((times[1] - times[0]).item(), abs=1e-4)


def test_step_control_options():
    options = {"max_num_steps": 6, "safety": 0.8, "ifactor": 5, "dfactor": 0.3, "min_step": 1e-3}
    compare(neural_ode("odeint", "float64", np.linspace(0, 4, 41), options=options), 1e-5)


def test_a_callback_is_not_ignored_silently():
    def f(t, y):
        return -y

    f.callback_step = print
    with pytest.warns(UserWarning, match="callback_step"):
        our_torchdiffeq.odeint(f, our_torch.ones(1), our_torch.tensor([0.0, 1.0]))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"method": "implicit_adams"}, ValueError, "implicit_adams"),
        ({"options": {"step_size": 0.5}}, NotImplementedError, "step_size"),
        ({"options": {"max_num_steps": 1}}, AssertionError, "max_num_steps"),
        ({"t": our_torch.tensor([0.0, 1.0, 0.5])}, ValueError, "strictly"),
        ({"y0": our_torch.tensor([1])}, TypeError, "floating point"),
        ({"func": lambda t, y: y**2}, AssertionError, "underflow in dt .* at t = (1|0.9999)"),
    ],
)
def test_refusals(arguments, error, message):
    given = {"func": lambda t, y: -y, "y0": our_torch.ones(1), "t": our_torch.tensor([0.0, 2.0])}
    with pytest.raises(error, match=message):
        our_torchdiffeq.odeint(**{"rtol": 1e-5, **given, **arguments})


def test_a_function_may_reuse_its_result_and_write_to_its_state():
    def program(torch, library, device):
        result = torch.zeros(2, dtype=torch.float64)

        def reusing(t, y):
            result[0], result[1] = y[1], -y[0]
            return result

        def writing(t, y):
            return -y.relu_() - 1

        t = torch.tensor([0, 0.5, 1], dtype=torch.float64)
        return [
            library.odeint(f, t.new_tensor([0.3, 2]), t, method=method)
            for f, method in ((reusing, None), (writing, "euler"))
        ]

    compare(program, 1e-5)


def test_the_states_keep_their_dtype():
    def program(torch, library, device):
        rate = torch.ones(1, dtype=torch.float64)
        return [library.odeint(lambda t, y: -rate * y, torch.ones(1), torch.arange(2.0), rtol=1e-5)]

    compare(program, 1e-4)


def test_second_derivatives_by_the_times():
    k, t = (our_torch.tensor(v, dtype=our_torch.float64).requires_grad_() for v in (0.7, [0, 1]))
    y = our_torchdiffeq.odeint(lambda t, y: -k * t * y, our_torch.ones_like(t[:1]), t)[-1].sum()
    (slopes,) = our_torch.autograd.grad(y, t, create_graph=True)
    slopes[1].backward()
    # y = exp(-k t^2 / 2)
    expected = np.exp(-0.35) * np.array([0.35 - 1, 0.7**2 - 0.7])
    np.testing.assert_allclose([k.grad.item(), t.grad[1].item()], expected, rtol=1e-5)


def test_the_gradient_is_that_of_the_event_that_happened_whatever_the_scales():
    y0 = our_torch.tensor([1.0, 2], dtype=our_torch.float64, requires_grad=True)
    scales = y0.new_tensor([1, 1e-14])
    when, _ = our_torchdiffeq.odeint_event(
        lambda t, y: -y, y0, y0.new_tensor(0), event_fn=lambda t, y: scales * (y - 0.5)
    )
    when.backward()
    np.testing.assert_allclose(y0.grad.numpy(), [1, 0], atol=1e-5)
