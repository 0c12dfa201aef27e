"""Autograd's behaviour beyond single ops, with PyTorch's answers on both of our devices."""

import pytest

from support.oracle import assert_same_on
from support.twin import outcome, same_as_pytorch

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def leaf(torch, where, *shape):
    return torch.randn(*shape).to(where).requires_grad_()


@program
def writes_through_views(torch, where):
    x, y = leaf(torch, where, 2), torch.zeros(2, 3, device=where)
    early_view = y[:, 1]
    y[0, :2] = x * 2
    y.t()[1].mul_(x)
    (early_view.square().sum() + y.sum()).backward()
    return y, x.grad, early_view.requires_grad


@program
def in_place_errors(torch, where):
    x = leaf(torch, where, 3)
    saved = x.exp()
    saved.add_(1)
    scaled = x * 1
    doubled = scaled * 2
    scaled.zero_()
    squared = x * x
    x.data.add_(1)
    return [
        outcome(saved.sum().backward),
        outcome(doubled.sum().backward),
        outcome(squared.sum().backward),
        outcome(squared.sum().backward),
        outcome(x.add_, 1),
        outcome(x[0].add_, 1),
        outcome(x.backward),
        outcome(x.detach().sum().backward),
        x.grad,
    ]


@program
def writes_that_overlap_their_source(torch, where):
    x = torch.arange(16.0, device=where)
    square = x.view(4, 4)
    pairs = [(x[1:], x[:-1]), (x[:8], x[8:]), (x, x[:]), (square, square.T), (x, x[0])]
    pairs += [(square[:, 0], square[:, 1]), (square, square[1])]
    return [outcome(write, b) for a, b in pairs for write in (a.copy_, a.add_)], x


@program
def second_derivatives(torch, where):
    F = torch.nn.functional
    x, w, gain = (
        leaf(torch, where, 3, 2, 4, 4),
        leaf(torch, where, 2, 2, 3, 3),
        leaf(torch, where, 2),
    )
    y = F.batch_norm(F.conv2d(x, w, None, 2, 1), None, None, gain, None, training=True)
    y = F.layer_norm(F.gelu(y).flatten(1), (8,), gain.repeat(4)) / 2
    loss = F.cross_entropy(F.linear(y, y), torch.tensor([1, -100, 0], device=where))
    first = torch.autograd.grad(loss, (x, w, gain), create_graph=True)
    sum(each.square().sum() for each in first).backward()
    return loss, first, x.grad, w.grad, gain.grad


@program
def custom_functions(torch, where):
    class Both(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, scale):
            result, signs = (x * scale).exp(), x.sign()
            ctx.scale = scale
            ctx.save_for_backward(result)
            ctx.mark_non_differentiable(signs)
            return result, x, signs

        @staticmethod
        def backward(ctx, grad, through, _):
            return grad * ctx.saved_tensors[0] * ctx.scale - through, None

    x = leaf(torch, where, 3)
    result, same, signs = Both.apply(x, 0.5)
    (first,) = torch.autograd.grad((result + same).sum(), x, create_graph=True)
    first.sum().backward()
    return first, x.grad, signs.requires_grad, x.is_leaf


@program
def what_a_custom_function_keeps(torch, where):
    class Scaled(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, count):
            ctx.count = count
            ctx.save_for_backward(x)
            return x if count == 1 else x * count

        @staticmethod
        def vjp(ctx, grad):
            return grad * ctx.saved_tensors[0].factor, grad if ctx.count == 3 else None

    x = leaf(torch, where, 3)
    x.factor = 5
    node = (y := Scaled.apply(x, 2)).grad_fn
    return [
        (node.count, node.saved_tensors[0] is x, len(node.next_functions)),
        torch.autograd.grad(y.sum(), {"x": x}),
        outcome(Scaled.apply(x, 3).sum().backward),
        torch.no_grad()(Scaled.apply)(x, 1).requires_grad,
    ]


@program
def hooks_and_retained_gradients(torch, where):
    x, calls = leaf(torch, where, 3), []
    middle = x * 2
    middle.retain_grad()
    middle.register_hook(lambda grad: grad * 3)
    x.register_hook(lambda grad: calls.append(grad.clone()))
    x.register_hook(lambda grad: grad * 0).remove()
    x.register_post_accumulate_grad_hook(lambda tensor: calls.append(tensor.grad.clone()))
    for _ in range(2):
        middle.sin().sum().backward(retain_graph=True)
    return middle.grad, x.grad, calls


@program
def gradients_do_not_share_memory(torch, where):
    a, b, seed = leaf(torch, where, 4), leaf(torch, where, 4), torch.ones(4, device=where)
    for _ in range(2):
        (a + b).backward(seed)
        ((a + b) * 2).sum().backward()
    a.grad.mul_(5)
    return a.grad, b.grad, seed


@program
def chosen_inputs_and_modes(torch, where):
    a, b, unused = (leaf(torch, where, 2) for _ in range(3))
    (a * b).sum().backward(inputs=[a])
    with torch.no_grad():
        frozen = a * 2
        with torch.enable_grad():
            thawed = a * 2
    inferred = torch.inference_mode()(lambda: a * 2)()
    return [
        (a.grad, b.grad, frozen.requires_grad, thawed.requires_grad, inferred.requires_grad),
        outcome(torch.autograd.grad, a.sum(), unused),
        torch.autograd.grad(a.sum(), [a, unused], allow_unused=True),
    ]


@pytest.mark.parametrize("where", ["cpu", "cuda"])
@pytest.mark.parametrize("function", PROGRAMS)
def test_same_as_pytorch(function, where):
    assert_same_on(where, function, tolerance=(1e-3, 1e-4))


@pytest.mark.parametrize("values", [[2.0, 0, 3, 5, 4], [2.0, 0, 3, 0, 0], [2.0, 7, 3, 5, 4]])
@same_as_pytorch
def test_second_derivatives_of_products_at_zeros(torch, values):
    x, hessian = torch.tensor(values), torch.autograd.functional.hessian
    places = torch.tensor([0, 0, 1, 0, 1])

    def scattered(x):
        return x[:2].add(1).scatter_reduce(0, places, x, "prod").sum()

    def by_hand(x):
        return (x[0] + 1) * x[0] * x[1] * x[3] + (x[1] + 1) * x[2] * x[4]

    # PyTorch refuses a second derivative through several zeros of one scattered product.
    total = scattered if torch.__name__ == "tablab.torch" else by_hand
    return hessian(lambda x: (x.cumprod(0) * torch.arange(5)).sum(), x), hessian(total, x)


@same_as_pytorch
def test_derivatives_of_a_square_end_in_zeros(torch):
    x = torch.tensor(3.0, requires_grad=True)
    found = [x**2]
    for _ in range(3):
        found += torch.autograd.grad(found[-1], x, create_graph=True)
    return found


@pytest.mark.parametrize("writes", [False, True])
@same_as_pytorch
def test_a_function_returns_one_tensor_twice(torch, writes):
    class Twice(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y = x * 2
            return y, y

        @staticmethod
        def backward(ctx, first, second):
            return first + 10 * second

    x = torch.rand(3, requires_grad=True)
    a, b = Twice.apply(x)
    if writes:
        a.mul_(3)
    return a is b, torch.autograd.grad((5 * a + 7 * b).sum(), x)


@pytest.mark.parametrize(
    "write",
    [
        lambda torch, data, other: data.unsqueeze_(0),
        lambda torch, data, other: data.set_(other.detach()),
        lambda torch, data, other: torch.clamp(data, 0, 0.5, out=data),
        lambda torch, data, other: data.gt_(other),
        lambda torch, data, other: outcome(data.add_, other[:2]),
    ],
)
@same_as_pytorch
def test_no_write_through_data_counts_as_a_change(torch, write):
    x, other = (torch.rand(3, requires_grad=True) for _ in range(2))
    loss = (x * x).sum()
    write(torch, x.data, other)
    return torch.autograd.grad(loss, x)


@same_as_pytorch
def test_a_view_of_data_follows_each_write(torch):
    scale, data = torch.rand((), requires_grad=True), torch.rand(3).data
    part = data.mul_(scale)[1:]
    data.mul_(scale)
    return torch.autograd.grad(part.sum(), scale)
