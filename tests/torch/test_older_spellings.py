"""Forms that PyTorch still accepts from older programs, and what it prints of a result."""

import copy
import pickle

import numpy as np
import pytest

import tablab.torch
from support.oracle import assert_same_on
from support.twin import outcome, same_as_pytorch


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_scalars_before_tensors(place):
    def program(torch, device):
        x, y = torch.rand(2, 3, 3).to(device) + 1
        return [
            (x.add(2, y), x.clone().add_(2, y), x.clone().sub_(2, y)),
            (x.clone().addcmul_(0.5, x, y), x.clone().addcdiv_(-2, x, y)),
            (x.clone().addmm_(1, -2, x, y), (x > 1.5).sign()),
        ]

    assert_same_on(place, program)


@same_as_pytorch
def test_the_graph_that_tutorials_print(torch):
    x = torch.ones(2, 3, 3, requires_grad=True)
    layers = [torch.nn.Linear(3, 2, bias) for bias in (True, False)]
    results = [x @ x, x.bmm(x), x.masked_fill(x > 0, 0), *(layer(x) for layer in layers)]
    inputs = (2 * x.sin()).grad_fn.next_functions
    return [each.grad_fn.name() for each in results], [node and node.name() for node, _ in inputs]


@pytest.mark.parametrize("name", ["sum", "argmax", "abs", "flatten", "zeros_like", "cumsum"])
def test_an_array_in_place_of_a_tensor_is_named(name):
    with pytest.raises(TypeError, match=r"'input' must be Tensor, not numpy\.ndarray"):
        getattr(tablab.torch, name)(np.ones(2), *[0] * (name == "cumsum"))


@same_as_pytorch
def test_any_sequence_is_an_index(torch):
    return torch.arange(100)[torch.utils.data.Subset(range(100), range(0, 99, 3))]


def test_functions_that_a_model_holds_can_be_pickled():
    held = [tablab.torch.relu, tablab.torch.tanh, tablab.torch.add, tablab.torch.mean]
    assert pickle.loads(pickle.dumps(held)) == held


@same_as_pytorch
def test_arithmetic_on_two_numbers_gives_a_tensor(torch):
    functions = [torch.add, torch.sub, torch.mul, torch.div, torch.floor_divide]
    results = [function(*pair) for function in functions for pair in [(7, 2), (-7, 2.5)]]
    results += [torch.div(-7, 2, rounding_mode="trunc"), torch.add(1, 2, alpha=3)]
    return results, outcome(torch.maximum, 7, 2), outcome(torch.add, "7", 2)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_views_follow_a_tensor_that_outgrows_its_memory(device):
    def program(torch, place):
        x, empty = torch.arange(4.0).to(place), torch.empty(0, device=place)
        view = x[1:3]
        before = view + 0
        x.resize_(100)[2:] = 7
        view[0] = -1
        return before, view, x, empty.resize_(2, 3).fill_(1)

    assert_same_on(device, program)


@pytest.mark.parametrize("is_pickled", [False, True])
@pytest.mark.parametrize(
    ("name", "later"),
    [
        ("Adam", {"amsgrad": True, "maximize": True, "decoupled_weight_decay": True}),
        ("AdamW", {"amsgrad": True, "maximize": True}),
        ("SGD", {"maximize": True}),
        ("RMSprop", {"centered": True, "momentum": 0.5}),
        ("NAdam", {"decoupled_weight_decay": True}),
    ],
)
@same_as_pytorch
def test_an_old_checkpoint_goes_on_without_the_later_options(torch, name, later, is_pickled):
    weight, make = torch.randn(3, requires_grad=True), getattr(torch.optim, name)
    weight.grad, old = torch.randn(3), make([weight], 0.1, weight_decay=0.5)
    old.step()
    for option in later:
        del old.param_groups[0][option], old.defaults[option]
    for state in old.state.values():
        state["step"] = 1
    if is_pickled:
        new = copy.deepcopy(old)
    else:
        new = make([weight], **later)
        new.load_state_dict(old.state_dict())
    (own,) = new.param_groups[0]["params"]
    own.grad = torch.randn(3)
    new.step()
    return own, [new.param_groups[0][option] for option in later]


@same_as_pytorch
def test_the_stateless_functional_call(torch):
    from_utils, layer = torch.nn.utils.stateless.functional_call, torch.nn.Linear(2, 1)
    return from_utils(layer, {"weight": torch.ones(1, 2)}, torch.ones(2)), layer.weight


def test_warnings_point_at_the_caller_through_layers_and_modes():
    torch = tablab.torch
    with pytest.warns(UserWarning) as caught, torch.overrides.BaseTorchFunctionMode():
        torch.nn.Dropout2d()(torch.ones(2, 2))
        torch.nn.CrossEntropyLoss(size_average=False)
        torch.ones(1).std()
        torch.optim.SGD([torch.ones(1)] * 2)
    assert [each.filename for each in caught] == [__file__] * 4
