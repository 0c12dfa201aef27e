"""What hooks and custom functions see of the gradients that the pass has already finished."""

import pytest

from support.oracle import assert_same_on


def leaves(torch, device, count):
    return [torch.randn(3).to(device).requires_grad_() for _ in range(count)]


def a_hook_that_writes_to_a_shared_gradient(torch, device):
    x, w, c = leaves(torch, device, 3)
    hidden = x * 2
    hidden.register_hook(lambda grad: grad.mul_(5))
    ((hidden + w) * c).sum().backward()
    return w.grad, x.grad


def a_function_that_reuses_its_buffer(torch, device):
    buffer = torch.zeros(3, device=device)

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, x, w):
            context.save_for_backward(x, w)
            return x * w

        @staticmethod
        def backward(context, grad):
            x, w = context.saved_tensors
            return grad * w, buffer.copy_(grad * x)

    x, a, b = leaves(torch, device, 3)
    Product.apply(Product.apply(x, a), b).sum().backward()
    return a.grad, b.grad


def hooks_that_look_at_other_leaves(torch, device):
    early, late, shared = leaves(torch, device, 3)
    seen = []

    def look(_):
        seen.append([each.grad is None for each in (early, late, shared)])

    early.register_post_accumulate_grad_hook(look)
    middle = ((shared * 2).sin() * early).exp()
    middle.register_hook(look)
    (middle * late * shared).sum().backward()
    return seen, shared.grad


def a_hooked_leaf_after_a_plain_one(torch, device):
    (early, late), seen = leaves(torch, device, 2), []
    early.register_post_accumulate_grad_hook(lambda _: seen.append(late.grad is None))
    ((early * 2).exp() * late).sum().backward()
    return seen


def a_module_hook(torch, device):
    model, seen = torch.nn.Sequential(*(torch.nn.Linear(3, 3) for _ in "ab")).to(device), []
    model[0].register_full_backward_hook(lambda *_: seen.append(model[1].bias.grad is None))
    model(leaves(torch, device, 1)[0]).sum().backward()
    return seen


@pytest.mark.parametrize("name", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "program",
    [
        a_hook_that_writes_to_a_shared_gradient,
        a_function_that_reuses_its_buffer,
        hooks_that_look_at_other_leaves,
        a_hooked_leaf_after_a_plain_one,
        a_module_hook,
    ],
)
def test_a_leaf_is_reached_as_soon_as_its_gradient_is_whole(name, program):
    assert_same_on(name, program, tolerance=(1e-5, 1e-5))
