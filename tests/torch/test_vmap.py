"""What vmap and forward mode do beyond single ops: nesting, layers, randomness and refusals."""

import gc
import weakref

import pytest

import tablab.torch as ours
from support.twin import outcome, same_as_pytorch
from tablab.torch.func import _batching


def numbers(torch, *shape):
    return torch.randn(*shape, dtype=torch.float64)


def layers(torch, name):
    nn = torch.nn
    if name == "convolutional":
        parts = [nn.Conv2d(2, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.ReLU(), nn.MaxPool2d(2)]
        parts += [nn.ConvTranspose2d(4, 4, 2, groups=2), nn.BatchNorm2d(4).eval(), nn.AvgPool2d(2)]
        return [*parts, nn.Flatten(), nn.Linear(4, 3)], torch.randn(3, 1, 2, 4, 4)
    if name == "transformer":
        block = nn.TransformerEncoderLayer(4, 2, 8, 0.0, "gelu", batch_first=True)
        parts = [nn.Embedding(7, 4, padding_idx=0), block, nn.RMSNorm(4), nn.Flatten()]
        return [*parts, nn.Linear(20, 3)], torch.randint(7, (3, 1, 5))
    parts = [nn.Linear(4, 6), nn.LayerNorm(6), nn.SiLU(), nn.Linear(6, 3)]
    return parts, torch.randn(3, 1, 4)


@pytest.fixture
def no_loops(monkeypatch):
    def refuse(level, call, leaves, shared, error):
        raise AssertionError("an op ran sample by sample") from error

    monkeypatch.setattr(_batching, "_loop", refuse)


@pytest.mark.usefixtures("no_loops")
@pytest.mark.parametrize("name", ["dense", "convolutional", "transformer"])
@pytest.mark.parametrize("place", ["cpu", "cuda"])
@same_as_pytorch(tolerance=(1e-4, 1e-4))
def test_networks_are_batched_by_rules_alone(torch, name, place):
    func, device = torch.func, place if torch is ours else "cpu"
    parts, x = layers(torch, name)
    model = torch.nn.Sequential(*parts).to(device)
    x, y = x.to(device), torch.tensor([[0], [2], [1]], device=device)
    weights = {key: each.detach() for key, each in model.named_parameters()}
    calls = []

    def loss(weights, x, y):
        calls.append(x.shape)
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return torch.nn.functional.cross_entropy(func.functional_call(model, weights, x), y)

    results = [func.vmap(func.grad(loss), (None, 0, 0))(weights, x, y)]
    if place == "cpu":
        several = {key: torch.stack([each, each / 2]) for key, each in weights.items()}
        results += [
            func.vmap(loss, (0, None, None))(several, x[0], y[0]),
            func.jacrev(lambda w: func.vmap(loss, (None, 0, 0))(w, x, y))(weights),
            func.vmap(lambda t: func.jvp(lambda w: loss(w, x[0], y[0]), (weights,), (t,)))(several),
            func.jvp(lambda w: func.grad(loss)(w, x[0], y[0]), (weights,), (weights,)),
        ]
    return results, len(calls)


def wave(x):
    return (x.sin() * x.roll(1, 0)).cumsum(0) * x.square().sum().sqrt()


TRANSFORMS = {
    "jacrev": lambda func, f: func.jacrev(f),
    "jacfwd": lambda func, f: func.jacfwd(f),
    "grad": lambda func, f: func.grad(lambda x: f(x).square().sum()),
    "jvp": lambda func, f: lambda x: func.jvp(f, (x,), (x.cos(),))[1],
    "vmap": lambda func, f: lambda x: func.vmap(lambda k: f(x * k))(x[:2] + 2),
    "shared": lambda func, f: lambda x: func.vmap(lambda k: f(x) * k)(x[:2]),
}


@pytest.mark.parametrize("inner", TRANSFORMS)
@pytest.mark.parametrize("middle", TRANSFORMS)
@same_as_pytorch
def test_transforms_nest_in_any_order(torch, middle, inner):
    twice = TRANSFORMS[middle](torch.func, TRANSFORMS[inner](torch.func, wave))
    x = numbers(torch, 3)
    return [outer(torch.func, twice)(x) for outer in TRANSFORMS.values()]


@same_as_pytorch
def test_what_is_not_batched_stays_plain_under_a_gradient(torch):
    def loss(w, x):
        matrix = torch.zeros(2, 2)
        matrix[0, 0], matrix[1] = w[0] ** 2, w[w.abs() > 0]
        return (matrix @ x).sum() * (2 if w.sum() > -100 else 1) + w.square().sum()

    w, x = torch.randn(2), torch.randn(3, 2)
    func = torch.func
    return func.vmap(func.grad(loss), (None, 0))(w, x), func.jacfwd(func.grad(loss))(w, x[0])


@same_as_pytorch
def test_chunks_empty_batches_and_scalars(torch):
    x, vmap = torch.randn(5, 3), torch.vmap
    return (
        vmap(wave, chunk_size=2, out_dims=1)(x),
        torch.func.jacrev(wave, chunk_size=2)(x[0]),
        vmap(torch.sin)(x[:0]),
        vmap(lambda row, at: row[at])(x, torch.randint(3, (5,))),
        vmap(lambda number, row: number * row)(x[:, 0].double(), x),
        vmap(lambda row, ids: row[ids])(x, torch.randint(3, (5, 2))),
        vmap(lambda ids: torch.zeros(3).index_add(0, ids, x[0, :2]))(torch.randint(3, (5, 2))),
        vmap(lambda row: torch.distributions.Normal(row, row.exp()).log_prob(x[0]))(x),
    )


@pytest.mark.usefixtures("no_loops")
@pytest.mark.parametrize("place", ["cpu", "cuda"])
@same_as_pytorch(tolerance=(1e-4, 1e-4))
def test_common_ops_have_rules(torch, place):
    device, vmap, grad = place if torch is ours else "cpu", torch.vmap, torch.func.grad
    x, at = torch.randn(2, 3, 4, 3).to(device), torch.tensor([[2, 0], [1, 1]], device=device)
    ties = torch.tensor([[1, torch.nan, 2], [3, 3, 1]], device=device)
    return (
        vmap(torch.func.grad_and_value(torch.max))(ties),
        vmap(grad(lambda k, x: x.clone().fill_(k).mul(x).sum()), (None, 0))(ties[1, 0], x),
        vmap(lambda x: x.clone().zero_())(x),
        vmap(lambda x, at: x[at[0], :, at])(x, at),
        vmap(lambda x, at: x.index_add(0, at, x[:2], alpha=3))(x, at),
        vmap(lambda x: torch.linalg.lstsq(x[0], x[1], driver="gels").solution)(x),
    )


def test_vectors_go_with_their_keys():
    def f(given):
        return {"double": given["a"] * 2, "triple": given["b"] * 3}

    one, ten = ours.tensor(1.0), ours.tensor(10.0)
    point, func = {"a": one, "b": one}, ours.func
    assert func.jvp(f, (point,), ({"b": ten, "a": one},))[1] == {"double": 2, "triple": 30}
    assert func.linearize(f, point)[1]({"b": ten, "a": one}) == {"double": 2, "triple": 30}
    assert func.vjp(f, point)[1]({"triple": ten, "double": one}) == ({"a": 2, "b": 30},)


@same_as_pytorch
def test_derivatives_that_have_no_one_meaning_are_refused(torch):
    func, x = torch.func, torch.ones(2)
    return [
        *(outcome(each(lambda x: x * 1j), x) for each in (func.jacrev, func.jacfwd)),
        *(outcome(each(torch.abs), x * 1j) for each in (func.jacrev, func.jacfwd)),
        outcome(func.grad(torch.sum), x * 1j),
        outcome(func.grad(torch.sum, (0, 0)), x),
    ]


@same_as_pytorch
def test_a_mixed_derivative_has_no_history(torch):
    grad, x = torch.func.grad, numbers(torch, 2)
    return grad(lambda a: grad(lambda b: (a * b).sin().sum())(x).sum())(x)


@same_as_pytorch
def test_forward_mode_calls_no_backward_hook(torch):
    layer, calls, x = torch.nn.Linear(2, 2), [], torch.randn(2)
    layer.register_full_backward_hook(lambda *given: calls.append(1))
    return torch.func.jvp(layer, (x,), (x,))[1].detach(), calls


@same_as_pytorch
def test_a_hessian_sees_into_no_grad(torch):
    def at_fixed_point(x):
        with torch.no_grad():
            z = x
            for _ in range(3):
                z = (z + x).tanh() / 2
        return (z + x).tanh().square().sum()

    return torch.func.hessian(at_fixed_point)(numbers(torch, 2))


@same_as_pytorch
def test_an_embeddings_tangent_is_not_shaped_like_its_gradient(torch):
    def look_up(table):
        ids = torch.tensor([0, 1, 1])
        return torch.nn.functional.embedding(ids, table, 0, scale_grad_by_freq=True)

    tables, jvp = numbers(torch, 2, 2, 3), torch.func.jvp
    return jvp(look_up, (tables[0],), (tables[1],)), jvp(torch.vmap(look_up), (tables,), (tables,))


@same_as_pytorch
def test_functional_call_hands_back_what_the_module_assigns(torch):
    class Counter(torch.nn.Module):
        def forward(self):
            self.count = self.count + 1

    module, state = Counter(), {"count": torch.tensor(5)}
    module.register_buffer("count", torch.tensor(0))
    torch.func.functional_call(module, state)
    return state, module.count


@same_as_pytorch
def test_refusals(torch):
    x, shared = torch.rand(3, 2), torch.zeros(2)
    norm = torch.nn.BatchNorm1d(2)
    functions = [
        lambda row: row * row.sum().item(),
        lambda row: row if row.sum() > 0 else -row,
        lambda row: shared.add_(row),
        lambda row: shared.copy_(row),
        lambda row: shared.cumsum_(0).atan2_(row),
        lambda row: row[row > 0.5],
        lambda row: row.nonzero(),
        lambda row: torch.tensor(row.tolist()),
        lambda row: row.requires_grad_(),
        lambda row: norm(row.expand(4, 2)),
        lambda row: row + torch.randn(2),
        lambda row: torch.nn.functional.dropout(row),
    ]
    found = [outcome(torch.vmap(each), x) for each in functions]
    return [each != "ok" for each in found], shared


def test_each_sample_takes_its_own_branch_of_cond():
    mapped = ours.vmap(lambda x: ours.cond(x.sum() > 0, ours.square, ours.neg, (x,)))
    assert mapped(ours.tensor([[3.0, 1.0], [-3.0, 1.0]])).tolist() == [[9, 1], [3, -1]]


def test_a_tensor_that_escapes_says_so():
    kept = []
    ours.vmap(lambda row: kept.append(row) or row)(ours.ones(2, 2))
    with pytest.raises(RuntimeError, match="escaped"):
        kept[0] + 1


DRAWS = {
    "rand": lambda x: ours.rand(8, device=x.device),
    "randn_like": ours.randn_like,
    "randint": lambda x: ours.randint(1000, (8,), device=x.device),
    "randperm": lambda x: ours.randperm(20, device=x.device),
    "fill": lambda x: x.clone().exponential_(),
    "normal": lambda x: ours.normal(x, 1.0),
    "bernoulli": lambda x: ours.bernoulli(x.repeat(8) / 2),
    "dropout": lambda x: ours.nn.functional.dropout(x.repeat(8)),
    "shared_dropout": lambda x: ours.nn.functional.dropout(ours.ones(64, device=x.device)),
    "multinomial": lambda x: ours.multinomial(x, 20, True),
    "gamma": lambda x: ours.distributions.Gamma(x, 1.0).sample(),
}


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.filterwarnings("ignore")
def test_each_level_has_its_own_kind_of_randomness(place, draw):
    ours.manual_seed(0)
    x = ours.ones(2, 2, 8, device=place)
    for outer in ("same", "different"):
        for inner in ("same", "different"):
            found = ours.vmap(ours.vmap(DRAWS[draw], randomness=inner), randomness=outer)(x)
            assert ours.equal(found[0], found[1]) == (outer == "same")
            assert ours.equal(found[:, 0], found[:, 1]) == (inner == "same")
    with pytest.raises(RuntimeError, match="randomness"):
        ours.vmap(DRAWS[draw])(x[0])


@same_as_pytorch
def test_different_draws_are_pytorchs(torch):
    return torch.vmap(lambda x: x + torch.rand(2), randomness="different")(torch.zeros(3, 2))


def cube(torch, with_vmap=False):
    class Cube(torch.autograd.Function):
        generate_vmap_rule = not with_vmap

        @staticmethod
        def forward(x, scale):
            return x**3 * scale, x.sign()

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)
            ctx.mark_non_differentiable(output[1])

        @staticmethod
        def backward(ctx, grad, _):
            x, scale = ctx.saved_tensors
            return grad * 3 * x**2 * scale, (grad * x**3).sum()

        @staticmethod
        def jvp(ctx, of_x, of_scale):
            x, scale = ctx.saved_tensors
            # Not the true derivative, so that the result shows that this was used.
            return of_x * x * scale + of_scale, None

    if with_vmap:
        Cube.vmap = staticmethod(lambda info, dims, x, k: ((x * info.batch_size, x), (0, 0)))
    return lambda x, scale: Cube.apply(x, scale)[0]


@same_as_pytorch
def test_custom_functions(torch):
    func, f = torch.func, cube(torch)
    x, scale = numbers(torch, 4, 3), numbers(torch, ()).requires_grad_()
    (of_scale,) = torch.autograd.grad(func.vmap(f, (0, None))(x, scale).sum(), scale)
    scale = scale.detach()
    return (
        of_scale,
        func.vmap(func.grad(lambda *both: f(*both).sum(), (0, 1)), (0, None))(x, scale),
        func.jacrev(f, (0, 1))(x[0], scale),
        func.jacfwd(f, (0, 1))(x[0], scale),
        func.vmap(func.jacfwd(f), (0, None))(x, scale),
        func.vmap(cube(torch, with_vmap=True), (0, None))(x, scale),
    )


def custom(torch, forward, backward, jvp=None, setup=lambda ctx, inputs, output: None):
    """The rules get what `save_for_backward` or `save_for_forward` kept, after the vectors."""
    members = {"forward": forward, "setup_context": setup}
    for name, rule in {"backward": backward, "jvp": jvp}.items():
        if rule is not None:
            members[name] = lambda ctx, *vectors, rule=rule: rule(*vectors, *ctx.saved_tensors)
    methods = {name: staticmethod(each) for name, each in members.items()}
    return type("Custom", (torch.autograd.Function,), {**methods, "generate_vmap_rule": True}).apply


@same_as_pytorch
def test_a_custom_function_with_an_output_that_all_samples_share(torch):
    def scale(a, b):
        return a * 2, b * 3

    both, x = custom(torch, scale, scale, scale), numbers(torch, 2, 3)
    return torch.vmap(torch.func.grad(lambda row: torch.dot(*both(row, x[0]))))(x)


def test_a_custom_jvp_can_use_the_output_at_every_order():
    def keep(ctx, inputs, output):
        ctx.save_for_backward(output)
        ctx.save_for_forward(output)

    exp, jacfwd = custom(ours, ours.exp, ours.mul, ours.mul, keep), ours.func.jacfwd
    found = jacfwd(jacfwd(lambda x: exp(2 * x)))(ours.tensor(0.0))
    assert (found.item(), found.requires_grad) == (4, False)


@same_as_pytorch
def test_a_write_to_one_tangent_changes_no_other(torch):
    def double(x):
        return x.mul_(2)

    doubled = custom(torch, double, double, double, lambda ctx, given, _: ctx.mark_dirty(*given))
    x, tangent = numbers(torch, 2), numbers(torch, 2)
    return torch.func.jvp(lambda x: doubled(x + 1) * x, (x,), (tangent,)), tangent


@same_as_pytorch
def test_changed_gradients_under_other_transforms(torch):
    func, x = torch.func, numbers(torch, 2, 3)
    clipped = custom(torch, lambda x: x.clone(), torch.tanh, torch.clone)

    def hooked(x):
        (inner := x * x).register_hook(torch.tanh)
        return inner.sin().sum()

    slopes = func.grad(hooked), func.grad(lambda x: clipped(x * x).sin().sum())
    curvatures = [func.jvp(each, (x[0],), (x[1],)) for each in slopes]
    return func.jacrev(slopes[0])(x[0]), [func.vmap(each)(x) for each in slopes], curvatures


def test_forward_mode_follows_the_backward_of_a_function_with_no_jvp():
    class Cube(ours.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, grad):
            return 3 * grad * ctx.saved_tensors[0] ** 2

    x = ours.tensor([1.0, 2.0])
    assert ours.func.jacfwd(Cube.apply)(x).tolist() == [[3, 0], [0, 12]]
    assert ours.func.hessian(lambda x: Cube.apply(x).sum() ** 2)(x).tolist() == [
        [126, 72],
        [72, 504],
    ]


def test_a_function_that_needs_numpy_runs_sample_by_sample():
    class Exp(ours.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.slope = 2.0 ** x.detach().numpy()
            return ours.from_numpy(ctx.slope / 0.5)

        @staticmethod
        def backward(ctx, grad):
            return ours.from_numpy(grad.detach().numpy() * ctx.slope)

    x = ours.tensor([[0.0, 1.0], [2.0, 3.0]])
    assert ours.vmap(ours.func.grad(lambda x: Exp.apply(x).sum()))(x).tolist() == [[1, 2], [4, 8]]
    assert ours.func.jacrev(Exp.apply)(x[1]).tolist() == [[4, 0], [0, 8]]
    with pytest.raises(NotImplementedError, match="jvp"):
        ours.func.jvp(Exp.apply, (x,), (x,))


@same_as_pytorch
def test_dual_tensors(torch):
    ad = torch.autograd.forward_ad
    x, t, w = numbers(torch, 3), numbers(torch, 3), numbers(torch, 3).requires_grad_()
    with ad.dual_level():
        dual = ad.make_dual(x.clone(), t)
        buffer = torch.zeros(2, 3, dtype=x.dtype)
        row = buffer[1]
        buffer[1, :2] = dual[1:].exp()
        with torch.no_grad():
            quiet = wave(dual * w)
        tracked = (dual * w).sin()
        results = [dual, row, buffer.T, quiet, tracked, dual.detach(), dual > 0, dual.float()]
        found = [tuple(ad.unpack_dual(each)) for each in results]
        (of_w,) = torch.autograd.grad(found[4][1].sum(), w, retain_graph=True)
        curvature = tuple(ad.unpack_dual(torch.autograd.grad(tracked.sum(), w)[0]))
    return found, of_w, curvature, ad.unpack_dual(dual).tangent, outcome(ad.make_dual, x, t)


@same_as_pytorch
def test_forward_mode_through_complex_numbers_and_recurrence(torch):
    def spectral(x):
        z = torch.fft.rfft(x) * torch.complex(x[:3], x[1:])
        return z.conj().exp().real + z.abs(), torch.view_as_real(z)

    gru = torch.nn.GRU(2, 3).double().requires_grad_(False)
    x, sequence = numbers(torch, 4), numbers(torch, 4, 2)
    recurrent = torch.func.jvp(lambda x: gru(x)[0], (sequence,), (sequence,))
    return torch.func.jvp(spectral, (x,), (x.flip(0),)), recurrent


def test_forward_mode_keeps_no_graph():
    memories = []

    def chain(x):
        for _ in range(5):
            x = x.sin() * x
            memories.append(weakref.ref(x.detach().numpy().base))
        gc.collect()
        assert not x.requires_grad and [each() is None for each in memories] == [True] * 4 + [False]
        return x

    ours.func.jvp(chain, (ours.ones(3),), (ours.ones(3),))


def test_gradcheck_covers_forward_mode_and_batches():
    x = ours.tensor([0.3, -1.2, 0.7], dtype=ours.float64, requires_grad=True)
    scale = ours.tensor(2.0, dtype=ours.float64)
    checks = {"check_forward_ad": True, "check_batched_grad": True, "raise_exception": False}
    assert ours.autograd.gradcheck(wave, x, **checks)
    assert ours.autograd.gradcheck(cube(ours), (x, scale))
    assert not ours.autograd.gradcheck(cube(ours), (x, scale), **checks)


def rows_read(x):
    return sum((x[n] * x[n - 1, :2].sum()).sum() for n in range(len(x)))


def rows_written(x):
    out = x.new_zeros(x.shape)
    for n in range(len(x)):
        out[n] = (out[n - 1].clone() + x[n]).sin()
    return out.square().sum()


@pytest.mark.parametrize("program", [rows_read, rows_written])
@pytest.mark.parametrize("place", ["cpu", "cuda"])
@same_as_pytorch
def test_gradients_through_rows(torch, program, place):
    x = torch.randn(5, 3).to(place if torch is ours else "cpu").requires_grad_()
    (first,) = torch.autograd.grad(program(x), x, create_graph=True)
    (first.square().sum() + program(x)).backward()
    return first, x.grad, torch.func.jacrev(lambda x: program(x) * x[0])(x.detach())


@same_as_pytorch
def test_forward_and_reverse_mode_through_writes(torch):
    def program(x):
        out = x.sin()
        out[0] = x[1]
        early = (out[0] + 1).sin()
        out[0] = x[0].square()
        with torch.no_grad():
            out.mul_(2)
        return (early * out).square().sum()

    func, x = torch.func, numbers(torch, 2, 2)
    return func.hessian(program)(x), func.grad(lambda x: func.jvp(program, (x,), (x * x,))[1])(x)


@pytest.mark.parametrize("forward", [False, True])
@pytest.mark.parametrize("program", [rows_read, rows_written])
def test_backward_through_rows_makes_few_whole_gradients(program, forward, monkeypatch):
    x = ours.ones(50, 3, requires_grad=True)
    loss, sizes, make = program(x), [], ours.Tensor.new_zeros

    def counted(tensor, *shape):
        sizes.append((made := make(tensor, *shape)).numel())
        return made

    monkeypatch.setattr(ours.Tensor, "new_zeros", counted)
    if forward:
        ours.func.jvp(ours.func.grad(program), (x,), (x,))
    else:
        loss.backward()
    assert 0 < sizes.count(150) <= (8 if forward else 3)
