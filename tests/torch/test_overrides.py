"""`__torch_function__`, function modes, subclasses, and what `grad_fn` shows."""

import gc
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest

import tablab.torch
from support.oracle import assert_same_on
from support.twin import outcome, same_as_pytorch

CALLS = {
    "function": lambda torch, x: torch.add(x, 1),
    "method": lambda torch, x: x.sum(0),
    "operator": lambda torch, x: x * 2,
    "reflected": lambda torch, x: 1 - x,
    "second": lambda torch, x: torch.ones(2, 2) / x,
    "comparison": lambda torch, x: x < 2,
    "in_place": lambda torch, x: x.add_(1),
    "subscript": lambda torch, x: x[0],
    "list": lambda torch, x: torch.cat([torch.ones(1, 2), x]),
    "keyword": lambda torch, x: torch.mul(torch.ones(2), other=x),
    "several": lambda torch, x: x.max(0).values,
    "parts": lambda torch, x: x.unbind()[1],
    "property": lambda torch, x: x.T,
    "layer": lambda torch, x: torch.nn.Linear(2, 3)(x),
    "pooling": lambda torch, x: torch.nn.MaxPool1d(2)(x),
    "loss": lambda torch, x: torch.nn.functional.mse_loss(x, torch.ones(2, 2)),
    "linalg": lambda torch, x: torch.linalg.inv(x),
    "special": lambda torch, x: torch.special.i0(x),
}


def matrix(torch):
    return torch.tensor([[1.0, 2.0], [3.0, 5.0]])


@pytest.mark.parametrize("call", CALLS)
@same_as_pytorch
def test_a_subclass_sees_one_call_and_gives_its_class(torch, call):
    seen = []

    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            seen.append(torch.overrides.resolve_name(func))
            return super().__torch_function__(func, types, args, kwargs)

    result = CALLS[call](torch, matrix(torch).as_subclass(Logged))
    names = [name for name in seen if call == "property" or not name.endswith("__get__")]
    return type(result).__name__, names[:1], len(names), result.as_subclass(torch.Tensor)


@same_as_pytorch
def test_modes_nest_and_see_functions_taken_earlier(torch):
    seen, add = [], torch.add

    class Mode(torch.overrides.TorchFunctionMode):
        def __init__(self, name):
            self.name = name

        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append((self.name, torch.overrides.resolve_name(func)))
            return (torch.mul if func is add else func)(*args, **(kwargs or {}))

    with Mode("outer"), Mode("inner"):
        x = torch.ones(2)
        y = add(x, 3)
        with torch._C.DisableTorchFunction():
            z = add(x, 3)
    return seen, y, z, add(x, 3)


@same_as_pytorch
def test_subclasses_come_before_their_parents_and_strangers_do_not_mix(torch):
    parent = type("Parent", (torch.Tensor,), {})
    child, stranger = type("Child", (parent,), {}), type("Stranger", (torch.Tensor,), {})
    a, b, c = (kind([1.0]) for kind in (parent, child, stranger))
    return type(a + b).__name__, outcome(torch.add, a, c), outcome(lambda: a + c), repr(a * 2)


@same_as_pytorch
def test_a_subclass_trains_as_a_parameter(torch):
    kind = type("Kind", (torch.Tensor,), {})
    layer = torch.nn.Linear(2, 2)
    layer.weight = torch.nn.Parameter(matrix(torch).as_subclass(kind))
    loss = layer(matrix(torch)).square().sum()
    loss.backward()
    torch.optim.Adam(layer.parameters()).step()
    kinds = [type(each).__name__ for each in (layer.weight, loss)]
    return kinds, layer.weight.as_subclass(torch.Tensor), layer.weight.grad, repr(loss.grad_fn)[:15]


@same_as_pytorch
def test_a_library_can_make_its_own_functions_overridable(torch):
    def double(x):
        if torch.overrides.has_torch_function_unary(x):
            return torch.overrides.handle_torch_function(double, (x,), x)
        return x * 2

    class Named(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func.__name__

    return double(torch.ones(1)), double(torch.nn.Parameter(torch.ones(1))), double(Named([1.0]))


class Kept(tablab.torch.Tensor):
    pass


@same_as_pytorch
def test_a_mode_sees_none_of_our_helpers(torch):
    seen = []

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append(torch.overrides.resolve_name(func))
            return func(*args, **(kwargs or {}))

    with Mode():
        torch.fft.fft(torch.from_numpy(np.ones(2))).abs()
    return seen


@same_as_pytorch
def test_a_hook_can_make_its_arguments_plain(torch):
    class Plain(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func.__name__

    double = torch.overrides.wrap_torch_function(lambda x: (x,))(lambda x: x * 2)
    x = matrix(torch).as_subclass(Plain)
    return torch.tensor(x), torch.as_tensor(x) is x, double(x), double(matrix(torch))


def test_a_subclass_survives_pickling():
    x = Kept([1.0, 2.0])
    x.unit = "m"
    back = pickle.loads(pickle.dumps(x))
    assert (type(back), back.tolist(), back.unit) == (Kept, [1.0, 2.0], "m")


def test_ops_get_their_own_code_back_when_the_last_instance_is_gone():
    torch = tablab.torch
    x = Kept([1.0])
    assert torch.exp.__code__.co_name == "diverted"
    assert list(inspect.signature(torch.Tensor.narrow).parameters)[1:] == ["dim", "start", "length"]
    del x
    gc.collect()
    plain = torch.ones(1)
    for _ in range(20_000):
        plain.dim()
    assert plain.dim.__code__.co_name == "dim"


DUCK = """
import tablab.torch as torch
class Duck:
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return func.__name__
x, F = torch.ones(2), torch.nn.functional
print({}, F.conv1d(x, Duck()))
"""


@pytest.mark.parametrize(
    ("call", "name"),
    [("torch.mean(Duck())", "mean"), ("x + Duck()", "add"), ("F.linear(x, Duck())", "linear")],
)
def test_a_class_that_is_no_tensor_is_noticed(call, name):
    # In a new process, since it leaves ops diverted.
    command = [sys.executable, "-c", DUCK.format(call)]
    assert subprocess.check_output(command, text=True).split() == [name, "conv1d"]


SAVED = {
    "x * y": "self other",
    "x * y.detach()": "self other",
    "x / y": "self other",
    "x.pow(2)": "self exponent",
    "x ** 3": "self exponent",
    "x + y": "alpha",
    "x.exp()": "result",
    "x.sin()": "self",
    "x.relu()": "result",
    "x.tanh()": "result",
    "x @ y": "self mat2",
    "x.softmax(1)": "result dim",
    "x.sum()": "self_sym_sizes",
    "x.view(4)": "self_sym_sizes",
    "F.linear(x, y, y[0])": "mat1 mat2",
}


@pytest.mark.parametrize("expression", SAVED)
@same_as_pytorch
def test_saved_attributes(torch, expression):
    x, y = matrix(torch).requires_grad_(), (matrix(torch) + 1).requires_grad_()
    node = eval(expression, {"x": x, "y": y, "F": torch.nn.functional}).grad_fn
    saved = [getattr(node, f"_saved_{name}") for name in SAVED[expression].split()]
    return type(node).__name__, saved, [each is x for each in saved]


PRINTED = """1 - x; 2 ** x; x ** x; x ** 0.5; x.t(); x[None]; x[0, :]; x[:, 1:]; x.split([1, 1])[0];
x.sort()[0]; x.topk(1)[0]; x.prod(0); x.trace(); x.inverse(); x.roll(1); x.log10(); F.selu(x);
F.avg_pool2d(x[None], 2); F.batch_norm(x, *x.detach()); F.interpolate(x[None, None], 4);
F.interpolate(x[None, None], 4, mode="bilinear"); x @ x[0]; x[0] @ x; x[0] @ x[1]; x.addmm(x, x);
2 / x; torch.einsum("ij,jk", x, x); x[0].diag(); x.dist(x); x.baddbmm(x[None], x[None]);
x.median(0)[0]; x.mode()[0]; x.scatter(0, x.long() * 0, x); x.index_add(0, x[0].long() * 0, x);
x[...]; x[0][...]; x[:]; x[:, :]; x.nan_to_num(); F.unfold(x[None], 1); F.fold(x, (1, 2), 1);
F.pad(x, (1, 1), "reflect"); F.pad(x[None], (1, 1, 0, 1), "replicate");
F.pad(x, (1, 1), "circular"); F.max_pool1d(x[None], 2); F.avg_pool1d(x[None], 2);
torch.nn.AvgPool2d(2, 1, 1)(x[None]); F.adaptive_avg_pool2d(x[None], 1);
F.adaptive_avg_pool2d(x[None], 3); F.adaptive_max_pool2d(x[None], 1);
F.scaled_dot_product_attention(*[x[None, None]] * 3); torch.nn.GRU(2, 2)(x[None])[0];
(x * 1).fill_(1); (x * 1).fill_(x[0, 0]); (x * 1).zero_(); (x * 1)[0].zero_(); F.glu(x); F.celu(x);
F.hardswish(x); F.hardsigmoid(x); F.hardshrink(x); F.softshrink(x);
torch.no_grad()(torch.zero_)(x * 1); (x * 1).index_put_((x > 1,), torch.tensor(0.0))"""


@same_as_pytorch
def test_composed_ops_show_their_own_names(torch):
    scope = {"x": matrix(torch).requires_grad_(), "F": torch.nn.functional, "torch": torch}
    return [type(eval(each.strip(), scope).grad_fn).__name__ for each in PRINTED.split(";")]


@same_as_pytorch
def test_a_node_lists_its_inputs_and_can_be_called(torch):
    x = matrix(torch).requires_grad_()
    made = [x * 2, x**3, 1 - x, 2**x, x.where(x > 2, x), x.masked_fill(x > 2, 0), x @ x, x.sin()]
    inputs = [[type(node).__name__ for node, _ in each.grad_fn.next_functions] for each in made]
    return inputs, [each.grad_fn(matrix(torch)) for each in made]


@same_as_pytorch
def test_the_graph_of_a_small_network(torch):
    def names(node):
        below = [names(each) for each, _ in node.next_functions if each is not None]
        return [type(node).__name__, node.name(), below]

    nn = torch.nn
    model = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 2, bias=False), nn.SiLU())
    return repr(names(nn.functional.mse_loss(model(matrix(torch)), matrix(torch)).grad_fn))


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_a_mode_replaces_the_functions_that_pytorchs_layers_call(place):
    def program(torch, device):
        nn, F = torch.nn, torch.nn.functional

        class Doubling(torch.overrides.TorchFunctionMode):
            def __torch_function__(self, func, types, args=(), kwargs=None):
                result = func(*args, **(kwargs or {}))
                return result * 2 if func in (F.linear, F.avg_pool1d, torch.sigmoid) else result

        class Marked(torch.Tensor):
            pass

        layers = nn.Linear(2, 4), nn.AvgPool1d(2), nn.Sigmoid(), nn.GRUCell(2, 2), nn.GRU(2, 2)
        model, x = nn.Sequential(*layers).to(device), torch.randn(3, 2).to(device)
        with torch.no_grad(), Doubling():
            output = model(x.as_subclass(Marked))[0]
        return output.as_subclass(torch.Tensor), type(output).__name__

    assert_same_on(place, program, (1e-5, 1e-5))
