"""torch.func, autograd.functional, gradcheck and checkpointing, against real PyTorch."""

import gc
import weakref

import pytest
import torch.utils.checkpoint  # noqa: F401 (real PyTorch does not load it by itself)

import tablab.torch as ours
from conformance.programs import assert_same


def energy(x, y):
    return (x.sin() * y).square().sum()


def pair(x, y):
    return x.tanh() @ y, (x * x).sum(0)


def grad_with_argnums_and_aux(torch, data):
    x, y = data(3), data(3)
    with_aux = torch.func.grad(lambda x, y: (energy(x, y), x * 2), (0, 1), has_aux=True)
    return with_aux(x, y), torch.func.grad_and_value(energy, 1)(x, y), torch.func.grad(energy)(x, x)


def nested_grad_keeps_its_levels_apart(torch, data):
    grad, x = torch.func.grad, data()
    inner = grad(lambda x: x * grad(lambda y: x * x + y * x)(x))(x)
    return grad(grad(grad(torch.sin)))(x), inner


def grad_stays_differentiable_for_autograd(torch, data):
    x, weight = data(3), data(3, requires_grad=True)
    slope = torch.func.grad(energy)(x, weight)
    with torch.no_grad():
        quiet = torch.func.grad(energy)(x, weight)
    return slope, quiet, torch.autograd.grad(slope.sum(), weight)


def grad_of_a_dict_with_an_unused_entry(torch, data):
    return torch.func.grad(lambda p: p["a"].exp().sum())({"a": data(2), "b": [data(3)]})


def vmap_dims_and_nests(torch, data):
    x, y = data(3, 4), data(4, 3)
    return (
        torch.vmap(torch.dot, in_dims=(0, 1))(x, y),
        torch.vmap(lambda a, b, k: a * b[0] * k, (1, None, None), out_dims=1)(x, y, 2),
        torch.vmap(torch.vmap(torch.mul, (None, 0)), (0, None))(x[0], y[0]),
        torch.vmap(lambda d: {"s": d["a"] + d["b"]}, ({"a": 0, "b": None},))({"a": x, "b": x[0]}),
    )


def vmap_over_passes_through_one_graph(torch, data):
    x = data(3).requires_grad_()
    y = (x * x).sin()
    rows = torch.vmap(lambda seed: torch.autograd.grad(y, x, seed))(data(4, 3))
    with pytest.raises(RuntimeError, match="second time"):
        y.sum().backward()
    return rows


def jacobians(torch, data):
    x, y = data(2, 3), data(3)
    return (
        torch.func.jacrev(pair, (0, 1))(x, y),
        torch.func.jacfwd(pair, (0, 1))(x, y),
        torch.func.hessian(energy)(y, y + 1),
        torch.vmap(torch.func.jacrev(torch.sin))(x),
    )


def vector_products(torch, data):
    x, y = data(2, 3), data(3)
    output, product = torch.func.vjp(pair, x, y)
    pushed = torch.func.jvp(pair, (x, y), (data(2, 3), data(3)))
    return output, product((data(2), data(3))), pushed


def per_sample_gradients(torch, data):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
    before = [each.detach().clone() for each in model.parameters()]
    weights = {name: data(*each.shape) for name, each in model.named_parameters()}

    def loss(weights, x):
        return torch.func.functional_call(model, weights, (x,)).square().sum()

    found = torch.vmap(torch.func.grad(loss), (None, 0))(weights, data(5, 3))
    return found, all(map(torch.equal, before, model.parameters()))


def an_ensemble_of_modules(torch, data):
    torch.manual_seed(0)
    x = data(2, 3)
    models = [torch.nn.Linear(3, 2).to(x.device) for _ in range(3)]
    state = torch.func.stack_module_state(models)
    return torch.vmap(lambda *state: torch.func.functional_call(models[0], state, x))(*state)


def autograd_functional(torch, data):
    functional, x, y = torch.autograd.functional, data(2, 3), data(3)
    return (
        functional.jacobian(pair, (x, y)),
        functional.jacobian(torch.sin, y, vectorize=True, strategy="forward-mode"),
        functional.hessian(energy, (x, y)),
        functional.vjp(pair, (x, y), (data(2), data(3))),
        functional.jvp(pair, (x, y), (data(2, 3), data(3))),
        functional.hvp(energy, (x, y), (data(2, 3), data(3))),
        functional.vhp(energy, (x, y), (data(2, 3), data(3))),
    )


def checkpoint_reaches_captured_weights(torch, data):
    x, weight = data(2, 3), data(3, 3, requires_grad=True)
    scaled = weight * 2

    def block(x, scale):
        return {"y": ((x @ scaled).tanh() @ weight).exp() * scale}

    y = torch.utils.checkpoint.checkpoint(block, x, scale=0.5, use_reentrant=False)["y"]
    (first,) = torch.autograd.grad(y.sum(), weight, create_graph=True)
    return y, first, torch.autograd.grad(first.sum(), weight)


def checkpoint_in_segments(torch, data):
    torch.manual_seed(0)
    x = data(2, 3, requires_grad=True)
    layers = [layer for _ in range(3) for layer in (torch.nn.Linear(3, 3), torch.nn.Tanh())]
    model = torch.nn.Sequential(*layers).to(x.device)
    torch.utils.checkpoint.checkpoint_sequential(model, 3, x, use_reentrant=False).sum().backward()
    return x.grad, [each.grad for each in model.parameters()]


def checkpoint_repeats_only_what_backward_needs(torch, data):
    x, totals = data(3, requires_grad=True), []

    def block(x):
        y = x.tanh()
        totals.append(y.sum().detach())
        return y

    for options in ({}, {"early_stop": False}, {"use_reentrant": True}):
        call = torch.utils.checkpoint.checkpoint
        call(block, x, **{"use_reentrant": False} | options).sum().backward()
        totals.append(x.grad.clone())
    return totals


def checkpoint_that_ends_in_an_instance_norm(torch, data):
    x = data(2, 3, 4, requires_grad=True)
    norm = torch.nn.InstanceNorm1d(3, track_running_stats=True).to(x.device)
    torch.utils.checkpoint.checkpoint(norm, x, use_reentrant=False).sum().backward()
    return norm.running_mean


def checkpoint_of_a_function_that_takes_a_gradient(torch, data):
    def force(x):
        (slope,) = torch.autograd.grad((x * torch.arange(3.0)).tanh().sum(), x, create_graph=True)
        return slope.sin()

    x = data(3, requires_grad=True)
    with x.device:
        y = torch.utils.checkpoint.checkpoint(force, x, use_reentrant=False)
    return y, torch.autograd.grad(y.sum(), x)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "program",
    [
        grad_with_argnums_and_aux,
        nested_grad_keeps_its_levels_apart,
        grad_stays_differentiable_for_autograd,
        grad_of_a_dict_with_an_unused_entry,
        vmap_dims_and_nests,
        vmap_over_passes_through_one_graph,
        jacobians,
        vector_products,
        per_sample_gradients,
        an_ensemble_of_modules,
        autograd_functional,
        checkpoint_reaches_captured_weights,
        checkpoint_in_segments,
        checkpoint_that_ends_in_an_instance_norm,
        checkpoint_repeats_only_what_backward_needs,
        checkpoint_of_a_function_that_takes_a_gradient,
    ],
)
def test_as_pytorch(program, place):
    assert_same(program, place, tolerance=(1e-5, 1e-5))


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_vmap_randomness(place):
    def noisy(x):
        return x + ours.rand_like(x)

    x = ours.zeros(2, 8, device=place)
    assert ours.equal(*ours.vmap(noisy, randomness="same")(x))
    assert not ours.equal(*ours.vmap(noisy, randomness="different")(x))
    with pytest.raises(RuntimeError, match="randomness"):
        ours.vmap(noisy)(x)


def test_bad_transform_calls_name_their_cause():
    with pytest.raises(ValueError, match="same size"):
        ours.vmap(ours.add)(ours.ones(2), ours.ones(3))
    with pytest.raises(RuntimeError, match="scalar"):
        ours.func.grad(ours.sin)(ours.ones(2))
    with pytest.raises(RuntimeError, match="strict"):
        ours.autograd.functional.jacobian(lambda x, y: x * 2, (ours.ones(2),) * 2, strict=True)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_checkpoint_repeats_dropout_and_leaves_the_generator_alone(place):
    def run(call):
        ours.manual_seed(1)
        x = ours.ones(64, device=place, requires_grad=True)
        y = call(lambda x: ours.nn.functional.dropout(x).square(), x)
        between = ours.rand(4, device=place)
        y.sum().backward()
        return x.grad.tolist(), between.tolist(), ours.rand(4, device=place).tolist()

    assert run(ours.utils.checkpoint.checkpoint) == run(lambda function, x: function(x))


def test_checkpoint_keeps_no_activation():
    arrays = []

    def block(x):
        arrays.append(weakref.ref(activation := x.detach().numpy().copy()))
        return x * ours.from_numpy(activation)

    x = ours.full((4,), 3.0, requires_grad=True)
    plain, saving = block(x), ours.utils.checkpoint.checkpoint(block, x)
    gc.collect()
    assert [each() is not None for each in arrays] == [True, False]
    (plain + saving).sum().backward()
    assert x.grad.tolist() == [6.0] * 4


def test_checkpoint_refuses_an_input_that_changed_before_backward():
    x = ours.ones(3, requires_grad=True) * 2
    y = ours.utils.checkpoint.checkpoint(ours.sin, x)
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def test_gradcheck_tells_right_from_wrong():
    class Doubled(ours.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, grad: grad * 2.01)

    x = ours.tensor([[0.3, -1.2], [0.7, 2.0]], dtype=ours.float64, requires_grad=True)
    assert ours.autograd.gradcheck(pair, (x, x[0].detach().clone().requires_grad_()))
    assert ours.autograd.gradgradcheck(ours.sin, x)
    assert not ours.autograd.gradcheck(Doubled.apply, x, raise_exception=False)
    with pytest.raises(RuntimeError, match="Jacobian mismatch"):
        ours.autograd.gradcheck(Doubled.apply, x)


def test_assert_close():
    x = ours.tensor([1.0, 2.0])
    ours.testing.assert_close({"a": [x, 1.0]}, {"a": [x + 1e-6, 1.0]})
    for other, complaint in [(x + 1e-3, "not close"), (x.double(), "dtype"), (x[:1], "shape")]:
        with pytest.raises(AssertionError, match=complaint):
            ours.testing.assert_close(x, other)
