"""What libraries built on PyTorch use of it: custom ops, pytrees, checks and names."""

import importlib
import operator
import pickle
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import pytest

import tablab.torch as ours
from support.twin import outcome, same_as_pytorch


def part_of(torch, path):
    return importlib.import_module(f"{torch.__name__}.{path}")


@same_as_pytorch
def test_a_custom_op_has_only_its_registered_gradient(torch):
    def cube(x, shift=1.0, *, scale=2.0):
        return torch.from_numpy(x.numpy(force=True) ** 3) * scale + shift

    def keep(ctx, inputs, keyword_only_inputs, output):
        ctx.save_for_backward(inputs[0])
        ctx.scale = keyword_only_inputs["scale"]

    def backward(ctx, grad):
        return grad * 3 * ctx.scale * ctx.saved_tensors[0] ** 2, None

    schema = "(Tensor x, float shift=1.0, *, float scale=2.0) -> Tensor"
    op = torch.library.custom_op("tests::cube", cube, mutates_args=(), schema=schema)
    x = torch.randn(3, requires_grad=True)
    refused = outcome(op(x).sum().backward)
    torch.library.register_autograd("tests::cube", backward, setup_context=keep)
    torch.library.register_fake("tests::cube", lambda x, *_, **__: torch.empty_like(x))
    y = torch.ops.tests.cube(x, 3.0, scale=0.5)
    return refused, y, torch.autograd.grad(y.sum(), x), op(x.to("meta")).is_meta


@same_as_pytorch
def test_transforms_see_into_a_registered_class(torch):
    @dataclass
    class Pair:
        first: object
        second: object

    trees = part_of(torch, "utils._pytree")
    trees.register_pytree_node(Pair, lambda p: ([p.first, p.second], None), lambda x, _: Pair(*x))
    nest = {"pair": Pair(torch.rand(3), [torch.rand(3, 2)]), "count": 2}
    leaves, arrangement = trees.tree_flatten(trees.tree_map_only(torch.Tensor, torch.neg, nest))
    pair = trees.tree_unflatten(leaves, arrangement)["pair"]
    mapped = torch.vmap(lambda p: Pair(p.first * 2, p.second[0].sum()))(pair)
    shared = torch.vmap(lambda p: p.first * p.second[0], (Pair(0, None),))(pair)
    return leaves, mapped.first, mapped.second, shared


@same_as_pytorch
def test_nests_are_mapped_together(torch):
    trees = part_of(torch, "utils._pytree")
    first, second = {"a": 1, "b": deque([2, 3])}, {"b": deque([5, 7]), "a": 11}
    return [
        trees.tree_leaves(trees.tree_map(operator.sub, first, second)),
        trees.tree_map(len, [(1, 2), (3,)], is_leaf=lambda each: isinstance(each, tuple)),
        trees.tree_map(abs, defaultdict(int, a=-1))["other"],
        len(trees.tree_leaves(Counter("abc"))),
        outcome(trees.tree_map, operator.sub, [1, 2], [1]),
        outcome(trees.tree_unflatten, [1, 2, 3], trees.tree_structure([1, 2])),
    ]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("mode", ["pointwise", "generic"])
def test_an_associative_scan_solves_a_linear_recurrence(reverse, mode):
    gains, pushes = ours.rand(2, 11), ours.rand(2, 11)
    scan = part_of(ours, "_higher_order_ops.associative_scan").associative_scan
    _, found = scan(
        lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]), (gains, pushes), 1, reverse, mode
    )
    state = 0
    for step in reversed(range(11)) if reverse else range(11):
        state = state * gains.numpy()[:, step] + pushes.numpy()[:, step]
        assert found[:, step].tolist() == pytest.approx(state, rel=1e-5)


@same_as_pytorch
def test_checks(torch):
    flags = torch.tensor([True, False])
    return [
        outcome(torch._check, True),
        outcome(torch._check, False, lambda: "no"),
        outcome(torch._check, flags),
        outcome(torch._check_with, KeyError, False, lambda: "no"),
        outcome(torch._check_tensor_all, flags[:1]),
        outcome(torch._check_tensor_all_with, ValueError, flags, lambda: "no"),
    ]


@pytest.mark.parametrize("name", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"])
@same_as_pytorch
def test_the_limits_of_8_bit_floats(torch, name):
    dtype = getattr(torch, f"float8_{name}")
    return repr(torch.finfo(dtype)), dtype.itemsize, dtype.is_floating_point


def test_what_is_only_a_name_says_so_when_used():
    x, small = ours.ones(4), ours.float8_e4m3fn
    for make in (x.to, x.view, x.type, lambda dtype: ours.zeros(1, dtype=dtype)):
        with pytest.raises(NotImplementedError, match="8-bit floats"):
            make(small)
    with pytest.raises(NotImplementedError, match="scaled_dot_product_attention"):
        part_of(ours, "nn.attention.flex_attention").flex_attention(x, x, x)
    with pytest.raises(NotImplementedError, match="CUDA graphs"):
        ours.cuda.CUDAGraph()
    with pytest.raises(NotImplementedError, match="public function"):
        ours.ops.aten.clone.default(x)


@same_as_pytorch
def test_ops_on_lists_of_tensors(torch):
    a, b = ([torch.rand(3), torch.rand(2, 2)] for _ in "ab")
    made = [torch._foreach_add(a, b, alpha=2), torch._foreach_mul(a, [2, 3])]
    made += [torch._foreach_pow(2, a), torch._foreach_norm(a, ord=1), torch._foreach_maximum(a, b)]
    made += [torch._foreach_addcdiv(a, a, b, [0.5, 2]), torch._foreach_minimum(a, 0.5)]
    torch._foreach_lerp_(a, b, 0.25)
    torch._foreach_sqrt_(b)
    return [list(each) for each in made], a, b, outcome(torch._foreach_add, a, b[:1])


@pytest.mark.parametrize("has_bias", [False, True])
@same_as_pytorch
def test_folding_a_batch_norm(torch, has_bias):
    nn, fusion = torch.nn, part_of(torch, "nn.utils.fusion")
    norm = nn.BatchNorm1d(3, affine=has_bias)
    norm(torch.randn(9, 3) * 2 + 1)
    conv, transposed = (kind(2, 3, 2, bias=has_bias) for kind in (nn.Conv1d, nn.ConvTranspose1d))
    refused = outcome(fusion.fuse_conv_bn_eval, conv, norm)
    fused = [
        fusion.fuse_conv_bn_eval(conv.eval(), norm.eval()),
        fusion.fuse_conv_bn_eval(transposed.eval(), norm, transpose=True),
    ]
    return refused, [list(layer.parameters()) for layer in fused]


def test_a_product_of_halves_can_keep_its_precision():
    row = ours.tensor([[256.0, 1.0]], dtype=ours.bfloat16)
    assert ours.mm(row, row.T, out_dtype=ours.float32).item() == 256**2 + 1
    assert ours.bmm(row[None], row.T[None], out_dtype=ours.float32).item() == 256**2 + 1
    with pytest.raises(RuntimeError, match="out_dtype"):
        ours.mm(row.float(), row.T.float(), out_dtype=ours.float16)


@same_as_pytorch
def test_the_list_of_transforms_and_the_class_of_inverses(torch):
    transforms = part_of(torch, "distributions.transforms")
    inverse = transforms.ExpTransform().inv
    return sorted(transforms.__all__), isinstance(inverse, transforms._InverseTransform)


@same_as_pytorch
def test_a_chain_does_not_run_its_last_transform_again_for_the_determinant(torch):
    calls = []

    class Counted(torch.distributions.ExpTransform):
        def _call(self, x):
            calls.append(x)
            return x.exp()

    chain, x = torch.distributions.ComposeTransform([Counted(), Counted()]), torch.randn(3)
    return chain.log_abs_det_jacobian(x, chain(x)), len(calls)


@same_as_pytorch
def test_a_gaussian_subclass_may_supply_its_own_factor(torch):
    class Diagonal(torch.distributions.MultivariateNormal):
        def __init__(self, loc, scale):
            self.loc, self.scale = loc, scale
            torch.distributions.Distribution.__init__(self, torch.Size(), loc.shape, False)

        _unbroadcasted_scale_tril = property(lambda self: self.scale.diag())

        def inherited(self):
            return super().covariance_matrix

    made = Diagonal(torch.randn(3), torch.rand(3) + 1)
    return made.log_prob(torch.randn(2, 3)), made.inherited(), made.rsample(), made.entropy()


def test_a_gaussian_from_an_older_pickle():
    made = ours.distributions.MultivariateNormal(ours.zeros(2), 4 * ours.eye(2))
    vars(made)["_factor"] = vars(made).pop("_unbroadcasted_scale_tril")
    assert pickle.loads(pickle.dumps(made)).expand([3]).stddev.tolist() == [[2, 2]] * 3


@same_as_pytorch
def test_what_a_half_distribution_folds(torch):
    kinds = torch.distributions.HalfCauchy, torch.distributions.HalfNormal
    return [kind(torch.rand(3) + 1).base_dist.log_prob(torch.randn(3)) for kind in kinds]


@same_as_pytorch
def test_a_type_can_have_its_own_way_to_collate(torch):
    collating = part_of(torch, "utils.data._utils.collate")
    rules = collating.default_collate_fn_map
    rules[complex] = lambda batch, collate_fn_map: sum(batch).imag
    try:
        batch = [{"a": (1j, 2), "b": 0.5, "c": "x"}, {"a": (3j, 4), "b": 1.5, "c": "y"}]
        only_sums = collating.collate([[1], [2]], collate_fn_map={int: lambda x, **_: sum(x)})
        return torch.utils.data.default_collate(batch), only_sums
    finally:
        del rules[complex]


@same_as_pytorch
def test_lists_of_tensors_are_grouped_and_flattened(torch):
    tensors = [torch.rand(2, 3).t(), torch.rand(()).double(), torch.rand(2)]
    group = part_of(torch, "utils._foreach_utils")._group_tensors_by_device_and_dtype
    groups = group([tensors, [None, *tensors[1:]]], with_indices=True)
    flat = torch._utils._flatten_dense_tensors(tensors[::2])
    parts = torch._utils._unflatten_dense_tensors(flat, tensors[::2])
    return [groups[each.device, each.dtype] for each in tensors], flat, parts


@same_as_pytorch
def test_a_modules_members_and_borrowed_weights(torch):
    model = torch.nn.Sequential(torch.nn.Linear(2, 3))
    sizes = model._named_members(lambda each: [("size", getattr(each, "in_features", None))], "m")
    with torch.nn.utils.stateless._reparametrize_module(model, {"0.bias": torch.ones(3)}):
        inside = model(torch.zeros(2))
    weight = model[0].weight
    return list(sizes), inside, model(torch.zeros(2)), weight._cdata == weight.data._cdata


@same_as_pytorch
def test_a_traced_einsum_has_its_operands_one_by_one(torch):
    traced = part_of(torch, "fx").symbolic_trace(lambda a, b: torch.einsum("i,j->ij", (a, b)))
    return [len(node.args) for node in traced.graph.nodes], traced(torch.rand(2), torch.rand(3))


@same_as_pytorch
def test_coin_flips_into_a_mask(torch):
    return torch.bernoulli(torch.rand(20), out=torch.empty(20, dtype=torch.bool))


@pytest.mark.parametrize("scramble, seed", [(False, None), (True, None), (True, 3)])
@same_as_pytorch(tolerance=(0, 0))
def test_sobol_points(torch, scramble, seed):
    engine = torch.quasirandom.SobolEngine(40, scramble, seed)
    first, second = engine.draw_base2(2), engine.draw(5, dtype=torch.float64)
    later = engine.fast_forward(1000).draw(30)
    refused = outcome(engine.draw_base2, 2)
    return first, second, later, refused, engine.reset().draw(2), repr(engine), torch.rand(1)


@same_as_pytorch
def test_an_inverse_with_a_cache_undoes_a_saturated_value(torch):
    inverse = torch.distributions.TanhTransform().inv.with_cache()
    return inverse(inverse.inv(torch.tensor([20.0])))


@same_as_pytorch
def test_a_subclass_chooses_its_saved_state(torch):
    class Measured(torch.Tensor):
        def __getstate__(self):
            return [self.metres * 100]

        def __setstate__(self, state):
            self.metres, self.is_restored = state[0] / 100, True

    tensor = torch.rand(2).as_subclass(Measured)
    tensor.metres = 3
    rebuild, arguments = tensor.__reduce_ex__(2)
    again = rebuild(*arguments)
    return arguments[-1], again.metres, again.is_restored, again.tolist()


def test_an_older_file_has_a_subclasss_attributes_for_its_state():
    class Measured(ours.Tensor):
        def __setstate__(self, state):
            self.metres = state[0] / 100

    with pytest.warns(UserWarning, match="became attributes"):
        made = ours._utils._rebuild_from_type_v2(ours.ones, Measured, (2,), {"metres": 3})
    assert made.metres == 3


@same_as_pytorch
def test_a_forked_call(torch):
    return torch.jit.wait(torch.jit.fork(torch.add, torch.rand(2), 1, alpha=2))


@pytest.mark.parametrize("largest", [None, False])
@same_as_pytorch(tolerance=(1e-5, 1e-5))
def test_a_few_eigenpairs(torch, largest):
    roots = torch.randn(2, 12, 24, dtype=torch.float64, requires_grad=True)
    a, b = roots @ roots.mT
    options = {"k": 2, "largest": largest, "tol": 1e-11}
    plain = torch.lobpcg(a, **options)
    general = torch.lobpcg(a.detach().to_sparse(), B=b.detach(), **options)
    slopes = torch.autograd.grad(plain[0].sum(), roots)
    return [(values, vectors.abs()) for values, vectors in (plain, general)], slopes
