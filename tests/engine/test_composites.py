"""Ops that are queued as one tape entry, and those whose sizes are data, against PyTorch."""

import numpy as np
import pytest

import tablab.torch as ours
from support.oracle import assert_same_on
from support.twin import outcome
from tablab._engine import composite, dtypes, elementwise, tape, transfer, views
from tablab._engine.elementwise import apply

LOOSE = {"tolerance": (1e-4, 1e-5)}


def on_gpu(values):
    return transfer.from_values(np.array(values), dtypes.float32, True)


def test_offsets_and_numbers_are_data_of_one_entry():
    whole = on_gpu(np.arange(12))
    parts = [views.narrow(whole, 0, start, 3) for start in (1, 2, 7)]

    def function(part, number):
        return apply("add", apply("mul", part, number), 0.5)

    run = composite.prepare(function, parts[0].layout, float)
    assert run is not function
    for number, part in enumerate(parts):
        expected = np.arange(part.offset, part.offset + 3) * number + 0.5
        assert elementwise.values(run(part, float(number))).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, n: apply("mul", x, n + 1), [3, 6, 9]),
        (lambda x, n: apply("mul", x, 5.0 if n else 7.0), [5, 10, 15]),
        (lambda x, n: apply("mul", x, float(elementwise.values(x)[1])), [2, 4, 6]),
        (lambda x, n: apply("mul", x, on_gpu([1, 0, 1])), [1, 0, 3]),
        (lambda x, n: apply("mul", views.narrow(x, 0, 1, 2), n), [4, 6]),
        (lambda x, n: x, [1, 2, 3]),
    ],
)
def test_what_depends_on_more_than_layouts_is_left_alone(function, expected):
    x = views.narrow(on_gpu(np.arange(4)), 0, 1, 3)
    run = composite.prepare(function, x.layout, float)
    assert run is function
    assert elementwise.values(run(x, 2.0)).tolist() == expected


@pytest.mark.parametrize("kind", ["SGD", "Adam", "AdamW"])
def test_parameters_that_share_memory_skip_steps_or_differ_in_type(kind):
    def program(torch, device):
        flat = torch.randn(12).to(device)
        parameters = [flat[:5], flat[5:], torch.randn(2, 3).to(device).t()]
        parameters += [torch.randn(3).to(device).double(), torch.randn(2)]
        options = {"momentum": 0.9} if kind == "SGD" else {"amsgrad": True}
        optimizer = getattr(torch.optim, kind)(
            parameters, 0.1, weight_decay=0.1, foreach=False, **options
        )
        for step in range(4):
            for place, each in enumerate(parameters):
                each.grad = None if place == step else torch.randn(each.shape).to(each)
            optimizer.step()
        return parameters

    assert_same_on("cuda", program, **LOOSE)


@pytest.mark.parametrize("kind", ["SGD", "AdamW", "RMSprop"])
def test_complex_parameters(kind):
    def program(torch, device):
        parameter = torch.randn(3, dtype=torch.complex64).to(device)
        optimizer = getattr(torch.optim, kind)([parameter], 0.1, weight_decay=0.1)
        for _ in range(2):
            parameter.grad = parameter * 1j
            optimizer.step()
        return parameter

    assert_same_on("cuda", program, **LOOSE)


def test_a_first_step_that_fails_leaves_no_momentum():
    weight = ours.zeros(300, device="cuda")
    weight.grad = ours.ones(300, device="cuda")
    (weight.grad * 1000).tolist()
    optimizer = ours.optim.SGD([weight], 0.5, momentum=0.9)
    optimizer.param_groups[0]["weight_decay"] = "much"
    with pytest.raises(ValueError, match="much"):
        optimizer.step()
    optimizer.param_groups[0]["weight_decay"] = 0
    optimizer.step()
    assert weight.tolist() == [-0.5] * 300


def test_an_epsilon_held_in_a_tensor_is_read_at_each_call():
    def program(torch, device):
        x, eps, F = torch.randn(4, 8).to(device), torch.tensor(0.1), torch.nn.functional
        return [
            (F.layer_norm(x, [8], eps=eps.fill_(n)), F.batch_norm(x, *[None] * 4, True, eps=eps))
            for n in (1, 3)
        ]

    assert_same_on("cuda", program, **LOOSE)


def test_a_step_counts_as_a_change_to_what_backward_saved():
    weight = ours.ones(3, device="cuda", requires_grad=True)
    loss = (weight * weight).sum()
    loss.backward(retain_graph=True)
    ours.optim.SGD([weight], 0.1).step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("stored_by_rows", [False, True])
@pytest.mark.parametrize(("length", "columns"), [(4, 32), (100, 36), (1540, 132), (36, 1028)])
def test_a_vector_times_a_matrix(length, columns, stored_by_rows):
    def program(torch, device):
        x = torch.randn(2, length).to(device)[1:]
        matrix = torch.randn(length + 4, columns + 4).to(device)[4:, 4:]
        matrix = matrix if stored_by_rows else matrix.t().contiguous().t()
        return x @ matrix, (x[0] @ matrix + matrix[0]).relu()

    assert_same_on("cuda", program, tolerance=(1e-4, 1e-4))


@pytest.mark.parametrize("dtype", ["float32", "int64", "int32", "bfloat16", "int8"])
@pytest.mark.parametrize(("shape", "dim"), [((2, 3, 1, 8), 2), ((3, 1), 1), ((1, 5), 0), ((4,), 0)])
def test_appending(shape, dim, dtype):
    def program(torch, device):
        def part():
            wider = (torch.randn(*shape[:-1], 3 * shape[-1]) * 29).to(device, getattr(torch, dtype))
            return wider.chunk(3, -1)[1]

        history = [part().clone()]
        for _ in range(9):
            history.append(torch.cat([history[-1], part()], dim))
        return history, history[-1] + 1, history[-1].flatten()[-3:]

    assert_same_on("cuda", program)


@pytest.mark.parametrize(
    ("lead", "queries", "keys", "depth", "width"),
    [((2, 3), 1, 1, 8, 8), ((3,), 4, 300, 4, 12), ((1, 2), 2, 530, 64, 64), ((1, 1), 1, 7, 4, 516)],
)
def test_few_queries_attend(lead, queries, keys, depth, width):
    def program(torch, device):
        query = torch.randn(*lead, queries, 2 * depth).to(device)[..., depth:]
        key = torch.randn(keys + 1, *lead, depth).to(device).movedim(0, -2)[..., 1:, :]
        value = torch.randn(1, keys, width).to(device).expand(*lead, keys, width)
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(query, key, value), attend(query, key, value, scale=9.0) + 1

    assert_same_on("cuda", program, tolerance=(1e-4, 1e-4))


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
@pytest.mark.parametrize("stored_by_rows", [False, True])
def test_a_vector_times_a_matrix_of_halves(name, stored_by_rows):
    def program(torch, device):
        # Small whole numbers make every sum exact, so that there is one right way to round it.
        x, matrix, bias = (
            torch.randint(-9, 10, shape).to(device, getattr(torch, name))
            for shape in [(2, 300), (304, 40), (36,)]
        )
        matrix = matrix[4:, 4:] if stored_by_rows else matrix[4:, 4:].t().contiguous().t()
        return x[1:] @ matrix, torch.nn.functional.linear(x[None, :1], matrix.t(), bias)

    assert_same_on("cuda", program)


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("key_heads", [1, 2, 6])
def test_heads_that_share_keys(name, key_heads):
    def program(torch, device):
        shapes = [(2, 6, 2, 8), (2, key_heads, 300, 8), (2, key_heads, 300, 12)]
        given = [torch.randn(shape).to(device, getattr(torch, name)) for shape in shapes]
        # PyTorch's CPU kernel rounds the weights too, so its float32 result is the reference.
        wide = given if device == "cuda" else [each.float() for each in given]
        attend = torch.nn.functional.scaled_dot_product_attention
        refusal = outcome(attend, *[each[0] for each in wide])
        return attend(*wide, enable_gqa=True).to(given[0].dtype), refusal

    assert_same_on("cuda", program)


def test_a_score_of_nan_or_minus_infinity():
    def program(torch, device):
        key = torch.ones(3, 1, 20, 4)
        key[0, 0, 17, 0], key[1, 0, 0, 0], key[2, 0, :, 0] = torch.nan, -torch.inf, -torch.inf
        given = torch.ones(3, 1, 1, 4), key, torch.randn(3, 1, 20, 4)
        return torch.nn.functional.scaled_dot_product_attention(*[x.to(device) for x in given])

    assert_same_on("cuda", program, **LOOSE)


def test_a_failed_flush_poisons_what_an_entry_would_have_written(device, monkeypatch):
    weight = ours.ones(3, device="cuda")
    weight.grad = ours.ones(3, device="cuda")
    tape.flush()
    monkeypatch.setattr(tape.Tape, "plan", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        ours.optim.SGD([weight], 0.1).step()
    monkeypatch.undo()
    with pytest.raises(ZeroDivisionError):
        weight.tolist()
    assert weight.grad.tolist() == [1, 1, 1]
