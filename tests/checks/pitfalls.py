"""Inputs on which other browser runtimes have been silently wrong. The values are PyTorch's."""

import copy
import math
import warnings

import numpy as np

import tablab.torch as torch
import tablab.torch.nn.functional as F
from checks import raises
from tablab import _gpu, gpu

NAN, INF = math.nan, math.inf


def cuda(data, **options):
    return torch.tensor(data, device="cuda", **options)


def ones(*shape, **options):
    return torch.ones(*shape, device="cuda", **options)


def equal(tensor, expected):
    np.testing.assert_array_equal(np.array(tensor.tolist(), object).astype(float), expected)
    if not tensor.is_floating_point():
        assert tensor.tolist() == expected


def close(tensor, expected, rtol=2e-6):
    np.testing.assert_allclose(tensor.tolist(), expected, rtol=rtol)


def check_nan_survives():
    x = cuda([1, NAN])
    equal(x.isnan(), [False, True])
    equal(torch.stack([x.max(), x.min(), x.sum()]), [NAN] * 3)
    equal(x.relu(), [1, NAN])
    equal(x.argmax(), 1)
    equal(x == x, [True, False])
    endless = cuda([NAN, INF])
    equal(endless - endless, [NAN, NAN])
    born = cuda([0.0, 1.0])
    equal((born / born).isnan(), [True, False])
    equal((born * INF).clamp(-1, 1), [NAN, 1])
    equal(cuda([-1.0, 0.0]).log(), [NAN, -INF])


def check_infinities_and_lowest_floats():
    equal(cuda([0, -INF]).softmax(0), [1, 0])
    equal(cuda([torch.finfo(torch.float32).min] * 2).softmax(0), [0.5, 0.5])
    equal(cuda([0, NAN, 1]).softmax(0), [NAN] * 3)
    equal(torch.full((2,), NAN, device="cuda"), [NAN, NAN])


def check_large_arguments_do_not_overflow():
    equal(cuda([-1000.0, 50.0]).tanh(), [-1, 1])
    x = cuda([12.0, 100.0], requires_grad=True)
    y = F.gelu(x, approximate="tanh") + F.softplus(x) + x.tanh()
    y.sum().backward()
    close(y, [25.000006, 201])
    close(x.grad, [1.999994, 2])
    close(cuda([1000.0, 1000.0]).logsumexp(0), 1000.6931)


def check_powers_of_negative_numbers():
    equal(cuda([-2.0, -2.0, 0.0, -2.0]) ** cuda([2, 3, 0, 0.5]), [4, -8, 1, NAN])
    equal(cuda([-2.0]) ** 3, [-8])


def check_small_and_distant_arguments():
    close(cuda([10000, 1e-7]).sin(), [-0.30561438, 1e-7])
    close(cuda([1e-8]).log1p(), [1e-8])
    close(cuda([1e-8]).expm1(), [1e-8])


def check_more_workgroups_than_one_dispatch_holds():
    stack = torch.arange(70_000, device="cuda").float().view(-1, 1, 1).expand(-1, 2, 2)
    products = (stack @ ones(70_000, 2, 2)).cpu().numpy()
    np.testing.assert_array_equal(products[:, 1, 1], 2 * np.arange(70_000))
    assert ((ones(16_776_961) + 1).cpu().numpy() == 2).all()


def check_a_tensor_past_the_default_binding_size():
    if _gpu.get_device().max_buffer_bytes > 128 << 20:
        equal((ones(33_554_433) + 1)[-2:], [2, 2])
    else:
        with raises(torch.OutOfMemoryError, "134217732 bytes.*134217728 bytes"):
            ones(33_554_433)


def check_more_operands_than_bindings():
    parts = [cuda([float(n), 1.0]) for n in range(32)]
    equal(torch.stack(parts)[:, 0], list(range(32)))
    equal(sum(parts), [496, 32])


def check_operands_that_share_the_target():
    x = cuda([1.0, 2.0, 3.0, 4.0])
    x.add_(x)
    x[:2] += x[2:]
    equal(x, [8, 12, 6, 8])
    with raises(RuntimeError, "single memory location"):
        x[1:] = x[:-1]
    x[1:] = x[:-1].clone()
    equal(x, [8, 8, 12, 6])
    equal(x.view(2, 2) @ x.view(2, 2), [[160, 112], [168, 132]])


def check_int64_is_exact_and_float64_is_never_narrowed():
    equal(cuda([2**40, 2**31 - 1, 16777217]) + 1, [2**40 + 1, 2**31, 16777218])
    before = gpu.stats().fallbacks
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert (cuda([1.0], dtype=torch.float64) + 1e-12).item() == 1 + 1e-12
    assert gpu.stats().fallbacks == before + 1


def check_integer_division_rounds_as_python_does():
    equal(cuda([-7]) // 2, [-4])
    equal(cuda([-7, 7]) % cuda([3, -3]), [2, -2])
    equal(cuda([1], dtype=torch.int32) << 32, [0])
    with raises(RuntimeError, "ZeroDivisionError"):
        (cuda([1]) // 0).tolist()


def check_empty_tensors():
    assert (ones(2, 0) + ones(2, 1)).shape == (2, 0)
    equal(ones(2, 0) @ ones(0, 3), [[0] * 3] * 2)
    equal(ones(0).sum(), 0)
    assert ones(3)[cuda([False] * 3)].shape == (0,)


def check_odd_sizes_and_offsets_of_packed_types():
    for dtype in (torch.bool, torch.uint8, torch.int16, torch.float16, torch.bfloat16):
        expected = torch.tensor([1, 0, 3, 0, 5, 6, 0]).to(dtype)
        x = expected.cuda()
        assert x[1:].tolist() == expected[1:].tolist()
        x[1:6:2], expected[1:6:2] = 1, 1
        assert x.tolist() == expected.tolist()


def check_a_bad_index_raises_by_the_next_read():
    with raises(IndexError, "index 10 is out of bounds"):
        F.embedding(cuda([10]), ones(10, 2)).tolist()
    with raises(IndexError, "index 3 is out of bounds"):
        F.cross_entropy(ones(1, 3), cuda([3])).item()
    for device in ("cpu", "cuda"):
        x = torch.arange(3, device=device)
        equal(x[torch.tensor([-1], device=device)], [2])
        with raises(IndexError, "4294967297"):
            x[torch.tensor([2**32 + 1], device=device)].tolist()


def check_scattered_additions_are_not_lost():
    index = torch.zeros(1000, dtype=torch.int64, device="cuda")
    equal(ones(1).index_add_(0, index, ones(1000)), [1001])
    equal(cuda([2**32 - 5]).index_add_(0, index, index + 1), [2**32 + 995])
    table = ones(3, 2, requires_grad=True)
    F.embedding(index, table).sum().backward()
    equal(table.grad, [[1000] * 2, [0] * 2, [0] * 2])


def check_half_types_accumulate_in_float32():
    equal(F.layer_norm(cuda([800, -800], dtype=torch.float16), (2,)), [1, -1])
    equal(ones(100_000, dtype=torch.float16).mean(), 1)
    equal(cuda([2048], dtype=torch.float16) + 1 + 1, [2048])


def check_views_and_masks_write_through():
    for device in ("cpu", "cuda"):
        x = torch.tensor([[1.0, -2.0], [-3.0, 4.0]], device=device)
        x[0].mul_(2)
        x[1][1] = 5
        x.detach().add_(1)
        x.data.sub_(2)
        x[x < 0] = 0
        equal(x, [[1, 0], [0, 4]])
        equal(x[x > 0], [1, 4])


def check_every_parameter_gets_its_gradient():
    """A seed gives PyTorch's weights, so these are the sizes of PyTorch's gradients."""
    expected = [18.2279, 16.6561, 9.16967, 30.8785, 1.94733, 10.1478]
    expected += [10.1478, 13.8244, 10.1754, 66.476, 29.0005]
    nn = torch.nn
    for device in ("cpu", "cuda"):
        torch.manual_seed(0)
        front = nn.Sequential(nn.Conv1d(1, 3, 2, bias=False), nn.BatchNorm1d(3)).to(device)
        layers = [nn.LSTM(3, 5, batch_first=True).to(device), nn.GRU(5, 2).to(device)]
        x = (3 * front(torch.rand(6, 1, 5).to(device))).mT
        for layer in layers:
            x = layer(x)[0]
        y = x.new_zeros(8, 4, 2)
        y[:6] = x * 2
        y.square().sum().backward()
        sizes = [p.grad.norm() for each in (front, *layers) for p in each.parameters()]
        close(torch.stack(sizes), expected, rtol=2e-4)


def check_custom_and_second_derivatives():
    class Doubled(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, grad: 2 * grad)

    x = cuda([1.0, -2.0], requires_grad=True)
    (slope,) = torch.autograd.grad((Doubled.apply(x) + x**3).sum(), x, create_graph=True)
    equal(slope, [5, 14])
    equal(torch.autograd.grad(slope.sum(), x)[0], [6, -12])


def check_writes_that_would_spoil_a_gradient_raise():
    x = ones(2, requires_grad=True)
    y = x.exp()
    y.add_(1)
    with raises(RuntimeError, "modified by an inplace operation"):
        y.sum().backward()
    with raises(RuntimeError, "leaf Variable that requires grad"):
        x.add_(1)


def check_long_chains_and_deep_graphs():
    x = ones(5)
    for _ in range(200):
        x = x + 1
    equal(x, [201] * 5)
    leaf = torch.ones((), requires_grad=True)
    total = leaf
    for _ in range(100_000):
        total = total + 1
    total.backward(retain_graph=True)
    del total
    assert leaf.grad == 1


def check_formatting_and_copying():
    loss = cuda(2.718)
    assert (f"{loss:.2f}", repr(loss)) == ("2.72", "tensor(2.7180, device='cuda:0')")
    model = torch.nn.Linear(2, 2).cuda()
    twin = copy.deepcopy(model)
    model.weight.data.zero_()
    assert twin.weight.abs().sum() > 0
    twin.register_forward_hook(lambda module, inputs, output: inputs[0] + 1)
    equal(twin(ones(2)), [2, 2])


def check_int32_serves_as_an_index_type():
    target = torch.from_numpy(np.array([1, 0], np.int32))
    for device in ("cpu", "cuda"):
        loss = F.cross_entropy(torch.zeros(2, 2, device=device), target.to(device))
        close(loss, math.log(2))
        labels, source = torch.zeros(2, dtype=torch.long, device=device), target.to(device)
        labels[source] = source
        equal(labels.scatter(0, source, source).index_add(0, source, source), [0, 2])
    assert torch.tensor([1]).dtype == torch.ones(2).argmax().dtype == torch.int64


def check_shapes_past_32_bits():
    wide = ones(1).expand(2**20, 2**20)
    assert (wide.numel(), wide.nbytes) == (2**40, 2**42)
    equal(wide[2**19, -2:], [1, 1])


def check_a_write_to_a_complex_part_is_never_lost():
    for device in ("cpu", "cuda"):
        z, pairs = torch.tensor([1 + 2j], device=device), torch.zeros(1, 2, device=device)
        z.real.add_(2)
        z.imag.add_(1)
        torch.view_as_complex(pairs).add_(z)
        assert (z.item(), pairs.tolist()) == (3 + 3j, [[3, 3]])
