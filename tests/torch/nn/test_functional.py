"""What PyTorch's sample databases leave out: extreme inputs, in-place forms and bad calls."""

import math

import numpy as np
import pytest
from PIL import Image

import tablab.torch
from support.twin import outcome, same_as_pytorch

IN_PLACE = [
    "relu",
    "relu6",
    "elu",
    "celu",
    "selu",
    "leaky_relu",
    "silu",
    "mish",
    "hardswish",
    "hardsigmoid",
    "hardtanh",
]
ACTIVATIONS = [*IN_PLACE, "softplus", "logsigmoid", "gelu", "softshrink", "hardshrink", "softsign"]


def on(torch, place, tensor):
    """Real PyTorch, the reference, stays on the CPU."""
    return tensor.to(place) if torch is tablab.torch else tensor


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize("name", ACTIVATIONS)
@same_as_pytorch
def test_activations_at_kinks_and_extremes(torch, name, place):
    x = torch.tensor(
        [-1000, -100, -3, -1, -0.5, 0, 0.5, 1, 3, 6, 12, 100, 1000], requires_grad=True
    )
    y = getattr(torch.nn.functional, name)(on(torch, place, x))
    y.sum().backward()
    return y, x.grad


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "call",
    [
        "silu(x)",
        "elu(x, 1.5)",
        "celu(x, 0.5)",
        "softplus(x, 2, 3)",
        "logsigmoid(x)",
        "hardswish(x)",
    ],
)
@same_as_pytorch
def test_higher_derivatives_of_activations(torch, call, place):
    x = torch.tensor([-50, -4, -1.25, -0.25, 0.5, 2, 3.5, 50], requires_grad=True)
    found = [eval(call, vars(torch.nn.functional), {"x": on(torch, place, x)})]
    for _ in range(3):
        found += torch.autograd.grad(found[-1].sin().sum(), x, create_graph=True)
    return found


@pytest.mark.parametrize("name", IN_PLACE)
@same_as_pytorch
def test_in_place_activations_keep_their_gradient(torch, name):
    x = torch.randn(20, requires_grad=True)
    y = x * 3
    result = getattr(torch.nn.functional, name)(y, inplace=True)
    y.sum().backward()
    return result is y, y, x.grad


@same_as_pytorch
def test_seeded_dropout_in_transformers_and_on_views(torch):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0.3, batch_first=True)
    transposed = torch.nn.functional.dropout(torch.ones(4, 5).t())
    return (
        transposed,
        layer(torch.randn(3, 4, 8)),
        torch.nn.functional.gumbel_softmax(torch.ones(3, 4), hard=True),
    )


@pytest.mark.parametrize("options", [{}, {"norm_first": True}, {"activation": "gelu"}])
@same_as_pytorch
def test_an_encoder_gives_pytorchs_values_at_padded_positions(torch, options):
    layer = torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True, **options)
    encoder, x = torch.nn.TransformerEncoder(layer, 2).eval(), torch.randn(2, 3, 4)
    last = torch.tensor([[False, False, True], [False, True, True]])
    with torch.no_grad():
        inferred = [encoder(x, src_key_padding_mask=mask) for mask in (last, last.flip(1))]
    return inferred, encoder(x, src_key_padding_mask=last)


def test_gpu_dropout_drops_the_right_share_and_reuses_its_mask(device):
    torch = tablab.torch
    x = torch.ones(100_000, device="cuda", requires_grad=True)
    y = torch.nn.functional.dropout(x, 0.25)
    y.sum().backward()
    assert sorted(set(y.tolist())) == pytest.approx([0, 4 / 3])
    assert (y == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert torch.equal(x.grad, y.detach())
    assert not torch.equal(torch.nn.functional.dropout(x, 0.25), y)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@same_as_pytorch
def test_attention_gives_zeros_for_a_fully_masked_row(torch, place):
    q, k, v = inputs = [torch.randn(1, 2, 3, 4, requires_grad=True) for _ in range(3)]
    mask = torch.tensor([[True, False, True], [False] * 3, [True] * 3])
    y = torch.nn.functional.scaled_dot_product_attention(
        *(on(torch, place, x) for x in (q, k, v, mask))
    )
    return y, torch.autograd.grad(y.square().sum(), inputs)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@same_as_pytorch
def test_losses_at_extremes(torch, place):
    F = torch.nn.functional
    probabilities = torch.tensor([0.0, 1.0, 0.0, 1.0], requires_grad=True)
    logits = torch.tensor([[0, -math.inf, 1000], [1, 2, 3]], requires_grad=True)
    p, x = on(torch, place, probabilities), on(torch, place, logits)
    labels = on(torch, place, torch.tensor([0.0, 1.0, 1.0, 0.0]))
    classes = on(torch, place, torch.tensor([0, -100]))
    losses = [
        F.binary_cross_entropy(p, labels),
        F.binary_cross_entropy_with_logits(p * 2000 - 1000, labels),
        F.cross_entropy(x, classes),
    ]
    gradients = torch.autograd.grad(sum(losses), [probabilities, logits])
    return losses, gradients, F.cross_entropy(x[1:], classes[1:])


def test_int32_classes_are_accepted():
    torch = tablab.torch
    loss = torch.nn.functional.cross_entropy(torch.zeros(2, 4), torch.tensor([1, 0]).int())
    assert loss.item() == pytest.approx(math.log(4))


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@same_as_pytorch
def test_functions_without_a_database_entry(torch, place):
    F = torch.nn.functional
    source = torch.randn(2, 8, 6, 5, requires_grad=True)
    images = on(torch, place, source)
    theta = images[:, 0, :2, :3] * 0.5
    results = [
        F.fold(F.unfold(images, 2, 2, 1, 2), (6, 5), 2, 2, 1, 2),
        F.affine_grid(theta, (2, 1, 3, 4), align_corners=True),
        F.affine_grid(theta, (2, 1, 1, 4), align_corners=False),
        F.lp_pool2d(images.relu(), 2, 2),
        F.interpolate(images, (4, 7), mode="bicubic", antialias=True),
        F.interpolate(images, (3, 2), mode="bilinear", antialias=True),
        F.interpolate(images, (4, 7), mode="lanczos", antialias=True),
    ]
    return results, [torch.autograd.grad(y.mean(), source, retain_graph=True) for y in results]


@same_as_pytorch
def test_bad_calls_raise_what_pytorch_raises(torch):
    nn, F = torch.nn, torch.nn.functional
    x, classes = torch.ones(2, 3), torch.tensor([0, 1])
    return [
        outcome(F.cross_entropy, x, classes[:1]),
        outcome(F.cross_entropy, x, classes + 2),
        outcome(F.cross_entropy, x, classes.float()),
        outcome(F.cross_entropy, x, classes.unsqueeze(1)),
        outcome(F.cross_entropy, x, classes, reduction="total"),
        outcome(F.binary_cross_entropy, x * 2, x),
        outcome(F.binary_cross_entropy_with_logits, x, x[0]),
        outcome(F.one_hot, classes, 1),
        outcome(F.dropout, x, 1.5),
        outcome(F.pad, x, (3, 0), "reflect"),
        outcome(F.interpolate, x.unsqueeze(0), 2, 2.0),
        outcome(nn.Linear(4, 2), x),
        outcome(nn.Linear(3, 2), x.double()),
        outcome(nn.Embedding(1, 2), classes),
        outcome(nn.Embedding(2, 2), x),
        outcome(nn.Conv2d(3, 2, 1), x),
        outcome(nn.Conv2d(3, 2, 1), torch.ones(1, 2, 4, 4)),
        outcome(nn.Conv2d(3, 2, 5), torch.ones(1, 3, 4, 4)),
        outcome(nn.MaxPool2d(5), torch.ones(1, 3, 4, 4)),
        outcome(nn.BatchNorm1d(3), x[:1]),
        outcome(nn.BatchNorm1d(4), x),
        outcome(nn.BatchNorm2d(3), x),
        outcome(nn.LayerNorm(2), x),
        outcome(nn.LSTM(4, 2), x),
        outcome(nn.GRU(3, 2), x, torch.ones(2, 2)),
        outcome(nn.MultiheadAttention, 5, 2),
    ]


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        (lambda nn, x: nn.Linear(2, 2)(x.numpy()), "input"),
        (lambda nn, x: nn.Conv1d(2, 2, 1)(x.tolist()), "input"),
        (lambda nn, x: nn.LSTM(2, 2)(x.numpy()), "input"),
        (lambda nn, x: nn.ReLU()((x, x)), "input"),
        (lambda nn, x: nn.MSELoss()(x, x.tolist()), "target"),
        (lambda nn, x: nn.CrossEntropyLoss()(x, x.argmax(1).numpy()), "target"),
    ],
)
def test_an_argument_that_is_no_tensor_is_named(call, argument):
    with pytest.raises(TypeError, match=f"argument '{argument}' must be Tensor, not"):
        call(tablab.torch.nn, tablab.torch.ones(2, 2))


def test_warnings_point_at_the_callers_line():
    x, F = tablab.torch.ones(2, 1), tablab.torch.nn.functional
    # Ops stay diverted for some calls after this.
    tablab.torch.func.jvp(tablab.torch.sin, (x,), (x,))
    with pytest.warns(UserWarning) as caught:
        F.mse_loss(x, x[:, 0]), F.softmax(x), F.softmin(x), tablab.torch.nn.Softmax()(x)
    assert [each.filename for each in caught] == [__file__] * 4


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize("name", ["LeakyReLU", "PReLU", "ReLU6", "Hardtanh", "Hardswish"])
@same_as_pytorch
def test_second_derivatives_of_piecewise_activations(torch, name, place):
    x = on(torch, place, torch.randn(8) * 4).requires_grad_()
    layer = getattr(torch.nn, name)().to(x.device)
    (slope,) = torch.autograd.grad(layer(x).sum(), x, create_graph=True)
    return slope, torch.autograd.grad(slope.square().sum(), [x, *layer.parameters()])


def test_where_pytorch_is_wrong_the_mathematics_holds():
    torch = tablab.torch
    random = np.random.default_rng(0)
    image, upstream = random.random((1, 4, 3, 3), np.float32), random.random((1, 9, 4), np.float32)
    norm = torch.nn.BatchNorm2d(4).eval()
    norm(torch.from_numpy(image)).flatten(2).mT.backward(torch.from_numpy(upstream))
    assert norm.bias.grad.numpy() == pytest.approx(upstream.sum((0, 1)))
    options = {"mode": "bilinear", "antialias": True}
    column = torch.nn.functional.interpolate(torch.from_numpy(image), (7, 1), **options)[0, 0]
    resized = Image.fromarray(image[0, 0]).resize((1, 7), Image.Resampling.BILINEAR)
    assert column.numpy() == pytest.approx(np.array(resized))
