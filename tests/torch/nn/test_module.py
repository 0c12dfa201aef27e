"""Module's bookkeeping: attributes, hooks, state dicts and containers."""

import copy
import gc
import inspect
import pickle
import weakref
from collections import OrderedDict

import pytest

import tablab.torch
from support.oracle import assert_same_on
from support.twin import outcome, same_as_pytorch


def small_network(torch):
    nn = torch.nn
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 2))


@same_as_pytorch
def test_attributes_follow_every_way_of_changing_them(torch):
    layer = torch.nn.Linear(2, 2)
    seen = [layer.weight]
    layer.weight = torch.nn.Parameter(torch.ones(2, 2))
    seen.append(layer.weight)
    layer._parameters["weight"] = torch.zeros(2, 2)
    seen.append(layer.weight)
    layer._parameters.update(weight=torch.full((1,), 3.0))
    seen.append(layer.weight)
    layer._parameters = {"weight": torch.full((1,), 4.0)}
    seen.append(layer.weight)
    del layer.weight
    layer.register_buffer("scale", torch.ones(1))
    seen += [hasattr(layer, "weight"), layer.scale, layer.double().scale]
    layer.scale = torch.nn.Parameter(torch.zeros(1))
    layer.shift = torch.nn.Buffer(torch.ones(2), persistent=False)
    return seen, layer.scale, list(layer.state_dict()), dict(layer.named_buffers())


@same_as_pytorch
def test_bad_assignments_raise(torch):
    layer = torch.nn.Linear(2, 2)
    layer.child = torch.nn.ReLU()
    return [
        outcome(setattr, layer, "weight", torch.ones(1)),
        outcome(setattr, layer, "child", 3),
        outcome(layer.register_buffer, "a.b", torch.ones(1)),
        outcome(layer.register_buffer, "weight", torch.ones(1)),
        outcome(layer.add_module, "other", 3),
        outcome(layer.get_submodule, "child.missing"),
        outcome(layer.to, torch.int64),
        outcome(layer.train, "yes"),
        outcome(torch.nn.Module(), 1),
        outcome(setattr, object.__new__(torch.nn.Module), "child", layer),
    ]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@same_as_pytorch
def test_copies_are_independent_and_keep_tied_weights(torch, duplicate):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    model[1].weight = model[0].weight
    model(torch.ones(2))
    other = duplicate(model)
    tied = other[0].weight is other[1].weight
    other[0].bias = torch.nn.Parameter(torch.ones(2))
    torch.nn.init.zeros_(other[1].weight)
    return tied, type(other[0].weight).__name__, model(torch.ones(2)), other(torch.ones(2))


def test_a_dropped_model_is_freed_without_the_garbage_collector():
    model = small_network(tablab.torch)
    model(tablab.torch.ones(2, 3))
    model.load_state_dict(model.state_dict())
    layer = weakref.ref(model[0])
    gc.disable()
    try:
        del model
        assert layer() is None
    finally:
        gc.enable()


@same_as_pytorch
def test_forward_hooks(torch):
    layer, calls = torch.nn.Linear(2, 2), []
    layer.register_forward_pre_hook(lambda module, args: args[0] * 2)
    layer.register_forward_pre_hook(
        lambda module, args, kwargs: ((args[0] + 1,), kwargs), with_kwargs=True, prepend=True
    )
    layer.register_forward_hook(lambda *_: calls.append("always"), always_call=True)
    everywhere = torch.nn.modules.module.register_module_forward_hook
    with layer.register_forward_hook(lambda module, args, output: -output):
        with everywhere(lambda *_: calls.append("global")):
            negated = layer(torch.ones(2))
        failure = outcome(layer, torch.ones(3))
    return negated, failure, layer(torch.ones(2)), calls


@same_as_pytorch
def test_backward_hooks_see_and_replace_gradients(torch):
    model, seen = small_network(torch), []
    for layer in model:
        layer.register_full_backward_hook(lambda module, *grads: seen.append(grads))
    model[2].register_full_backward_hook(lambda module, inputs, _: (inputs[0].clamp(min=0),))
    model[3].register_full_backward_pre_hook(lambda module, outputs: (outputs[0] * 3,))
    model(torch.randn(5, 3)).sum().backward()
    return seen, [parameter.grad for parameter in model.parameters()]


LAST_OPS = [
    "ReLU()",
    "ReLU(inplace=True)",
    "LeakyReLU(0.1, True)",
    "ReLU6()",
    "AdaptiveAvgPool2d(2)",
    "ELU()",
    "SiLU(inplace=True)",
    "Hardswish()",
    "MaxPool2d(2)",
    "Conv2d(2, 2, 2)",
    "Conv2d(2, 2, 2, bias=False)",
    "ConvTranspose2d(2, 2, 2)",
    "BatchNorm2d(2)",
    "BatchNorm2d(2).eval()",
    "Identity()",
    "Sequential(nn.Flatten(), nn.Linear(18, 3))",
    "Sequential(nn.Flatten(), nn.Linear(18, 3, bias=False))",
    "Sequential(nn.Tanh(), nn.Mish())",
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize("layer", LAST_OPS)
def test_the_old_backward_hook_sees_and_replaces_the_last_ops_gradients(layer, place):
    def program(torch, device):
        nn, seen = torch.nn, []
        model = nn.Sequential(nn.Conv2d(1, 2, 2), eval(f"nn.{layer}", {"nn": nn})).to(device)

        def guide(module, inputs, outputs):
            seen.append((type(module).__name__, inputs, outputs))
            return tuple(each if each is None else each.clamp(min=0) * 2 for each in inputs)

        for module in model.modules():
            if not isinstance(module, nn.Flatten):
                module.register_backward_hook(guide)
        model[0].register_forward_hook(lambda module, inputs, output: seen.append(output))
        image = torch.randn(2, 1, 4, 4).to(device).requires_grad_()
        result = model(image)
        result.backward(torch.randn(result.shape).to(device))
        mixed = outcome(model.register_full_backward_hook, guide)
        return seen, image.grad, [each.grad for each in model.parameters()], mixed

    assert_same_on(place, program, (1e-4, 1e-4))


@same_as_pytorch
def test_a_shallow_copy_has_the_same_members(torch):
    first = torch.nn.BatchNorm1d(2)
    seen = [first.weight, first.running_mean]
    second = copy.copy(first).double().eval()
    seen += [first.running_mean, first.training, second.bias]
    second.weight = torch.nn.Parameter(torch.zeros(2))
    first.bias = None
    return seen, first.weight, second.bias


@same_as_pytorch
def test_evaluation_keeps_the_statistics_of_its_forward_pass(torch):
    layer, x = torch.nn.BatchNorm1d(2).eval(), torch.randn(4, 2, requires_grad=True)
    loss = layer(x).square().sum()
    if torch is tablab.torch:
        layer.train()(x * 5 + 3)
    return torch.autograd.grad(loss, [x, layer.weight])


@same_as_pytorch
def test_loading_reports_every_problem(torch):
    model = small_network(torch)
    state = small_network(torch).state_dict()
    matched = repr(model.load_state_dict(state))
    del state["0.bias"]
    state["extra.weight"] = state["0.weight.more"] = torch.ones(1)
    loose = repr(model.load_state_dict(state, strict=False))
    state["3.weight"] = torch.ones(5)
    with pytest.raises(RuntimeError) as raised:
        model.load_state_dict(state)
    return matched, loose, str(raised.value), dict(model.state_dict()), dict(state._metadata)


@same_as_pytorch
def test_loading_by_assignment_and_extra_state(torch):
    class Counting(torch.nn.Linear):
        def get_extra_state(self):
            return self.count

        def set_extra_state(self, state):
            self.count = state

    source, target = Counting(2, 2).double(), Counting(2, 2)
    source.count = 7
    target.load_state_dict(source.state_dict(), assign=True)
    source.weight.data.zero_()
    return target.count, target.weight


@same_as_pytorch
def test_containers(torch):
    nn = torch.nn
    chain = nn.Sequential(OrderedDict(a=nn.ReLU(), b=nn.Tanh(), c=nn.ELU()))
    shown = [repr(chain[1:]), repr(chain + chain), repr(chain * 2)]
    del chain[0]
    chain.insert(1, nn.GELU()).append(nn.SiLU())
    layers = nn.ModuleList([nn.ReLU(), nn.Linear(1, 1), nn.Linear(1, 1)]) + [nn.Tanh()]  # noqa: RUF005
    layers.insert(0, layers.pop(-1))
    named = nn.ModuleDict({"z": nn.ReLU(), "a": chain})
    listed = nn.ParameterList([torch.ones(2), 3])
    keyed = nn.ParameterDict({"z": torch.ones(2, 3), "a": torch.zeros(1)})
    shown += map(repr, (layers, layers[1:], named, listed, keyed))
    return shown, list(keyed.state_dict()), outcome(layers.__getitem__, 4)


def test_moving_to_the_gpu_keeps_parameters_and_their_gradients(device):
    torch = tablab.torch
    model, batch = small_network(torch), torch.randn(5, 3)
    expected = model(batch)
    expected.sum().backward()
    parameters = list(model.parameters())
    model.to("cuda")
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert all(p.is_cuda and p.grad.is_cuda for p in parameters)
    assert all(buffer.is_cuda for buffer in model.buffers())
    assert torch.allclose(model(batch.cuda()).cpu(), expected, atol=1e-5)
    assert model.half()[1].num_batches_tracked.dtype == torch.int64


@same_as_pytorch
def test_lazy_modules_become_ordinary_ones(torch):
    nn = torch.nn

    def build():
        return nn.Sequential(
            nn.LazyConv1d(2, 3), nn.LazyBatchNorm1d(), nn.Flatten(), nn.LazyLinear(3)
        )

    model, loaded, batch = build(), build(), torch.randn(4, 3, 6)
    before = repr(model)
    output = model(batch)
    loaded.load_state_dict(model.state_dict())
    return before, repr(model), output, loaded(batch)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_an_adaptive_softmax(place):
    def program(torch, device):
        layer = torch.nn.AdaptiveLogSoftmaxWithLoss(16, 12, [2, 5, 9], 2.0, True).to(device)
        x, targets = 4 * torch.randn(6, 16).to(device), torch.tensor([0, 4, 11, 1, 9, 2]).to(device)
        result = layer(x, targets)
        result.loss.backward()
        slopes = {name: each.grad for name, each in layer.named_parameters()}
        return (
            tuple(result),
            slopes,
            layer.log_prob(x),
            layer.predict(x),
            layer(x[1], targets[1])[0],
        )

    assert_same_on(place, program)


@same_as_pytorch
def test_a_subclass_sees_every_use_of_a_parameter(torch):
    class Doubled(torch.nn.Module):
        def __getattr__(self, name):
            return 2 * super().__getattr__(name)

    layer = Doubled()
    layer.weight = torch.nn.Parameter(torch.randn(2))
    return [layer.weight for _ in range(3)]


def with_state_from_its_dict(torch, layer):
    class Stateful(type(layer)):
        def __getstate__(self):
            return self.__dict__.copy()

    layer.__class__ = Stateful
    layer(torch.randn(4, 3))
    return copy.deepcopy(layer)


def behind_a_mixin(torch, layer):
    class Mixin:
        def __getstate__(self):
            return self.__dict__.copy()

    layer = type("Mixed", (Mixin, type(layer)), {})(3)
    layer(torch.randn(4, 3))
    return copy.deepcopy(layer)


def with_a_copied_dict(torch, layer):
    made = object.__new__(type(layer))
    made.__dict__ = copy.deepcopy(vars(layer))
    return made


def with_the_same_dict(torch, layer):
    made = object.__new__(type(layer))
    made.__dict__ = layer.__dict__
    layer(torch.randn(4, 3))
    return made


def initialised_again(torch, layer):
    layer.__init__(3)
    return layer


def with_another_class(torch, layer):
    class Doubling(type(layer)):
        def __getattr__(self, name):
            return super().__getattr__(name) * (2 if name == "weight" else 1)

    layer.__class__ = Doubling
    return layer


@pytest.mark.parametrize(
    "remake",
    [
        with_state_from_its_dict,
        behind_a_mixin,
        with_a_copied_dict,
        with_the_same_dict,
        initialised_again,
        with_another_class,
    ],
)
@same_as_pytorch
def test_a_remade_module_keeps_no_old_member(torch, remake):
    layer, x = torch.nn.BatchNorm1d(3), torch.randn(4, 3)
    layer(x)
    layer = remake(torch, layer).eval()
    first = layer(x)
    layer.running_mean = torch.ones(3)
    layer._parameters["bias"] = torch.ones(3)
    return first, layer(x), [name for name, each in vars(layer).items() if torch.is_tensor(each)]


@same_as_pytorch
def test_a_forward_hook_may_come_or_go_during_the_call(torch):
    layer, handles = torch.nn.Tanh(), []

    def toggle(module, args):
        if handles:
            handles.pop().remove()
        else:
            handles.append(module.register_forward_hook(lambda module, args, output: output * 2))

    layer.register_forward_pre_hook(toggle)
    return [layer(torch.ones(1)) for _ in range(3)]


@pytest.mark.parametrize("padding", [(1, 2), "same"])
@same_as_pytorch
def test_other_padding_modes_keep_the_first_padding(torch, padding):
    layer, x = torch.nn.Conv2d(1, 1, (2, 3), padding=padding), torch.randn(1, 1, 4, 4)
    layer.padding, layer.padding_mode = (0, 0), "circular"
    return layer(x), list(layer._reversed_padding_repeated_twice)


@same_as_pytorch
def test_a_protocol_sees_plain_attributes(torch):
    """From Python 3.12, `isinstance` looks for them with `getattr_static`."""
    layer = torch.nn.Linear(2, 3)
    layer(torch.ones(2))
    return [inspect.getattr_static(layer, name, -1) for name in ("out_features", "weight")]
