"""NaN, infinities, zeros and the ends of the range, which op_db's samples leave out."""

import itertools
import math

import pytest

from support.oracle import assert_same_on

EXTREMES = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -2.0, 1e30, -1e30, 1e-30]
UNARY = "sign sgn abs relu sigmoid tanh sqrt rsqrt log log1p exp expm1 reciprocal floor erf"
BINARY = "maximum minimum fmax fmin div pow atan2 logaddexp xlogy copysign heaviside"
ALONG_ROWS = "amax argmax argmin sum nansum prod median sort cummax logsumexp softmax"

pytestmark = pytest.mark.parametrize("place", ["cpu", "cuda"])


def pairs(torch, device):
    return torch.tensor(list(itertools.product(EXTREMES, repeat=2))).to(device)


def test_functions_of_one_value(place):
    def program(torch, device):
        x = torch.tensor(EXTREMES).to(device)
        return {name: getattr(torch, name)(x) for name in UNARY.split()}

    assert_same_on(place, program, (1e-5, 1e-6))


def test_functions_of_two_values(place):
    def program(torch, device):
        return {name: getattr(torch, name)(*pairs(torch, device).T) for name in BINARY.split()}

    assert_same_on(place, program, (1e-5, 1e-6))


def test_complex_logarithms_of_sums_take_pytorchs_branch(place):
    def program(torch, device):
        torch.manual_seed(0)
        x = torch.complex(torch.randn(4, 9), torch.randn(4, 9) * 8).to(device).requires_grad_()
        sums = [x.logcumsumexp(0), x.logcumsumexp(1), x.logsumexp(1), torch.logaddexp(x, x[0])]
        slopes = [torch.autograd.grad((each * (1 + 2j)).real.sum(), x) for each in sums]
        edges = torch.tensor([complex(-math.inf, 2), complex(-math.inf, 7), 9j, -7j]).to(device)
        return sums, slopes, edges.logcumsumexp(0), torch.logaddexp(edges, edges)

    assert_same_on(place, program, (1e-4, 1e-4))


def test_reductions(place):
    def program(torch, device):
        return {name: getattr(torch, name)(pairs(torch, device), 1) for name in ALONG_ROWS.split()}

    assert_same_on(place, program, (1e-5, 1e-6))


@pytest.mark.parametrize("name", ["l1_loss", "huber_loss", "smooth_l1_loss"])
def test_robust_losses_bound_their_gradients(place, name):
    def program(torch, device):
        x = torch.tensor(EXTREMES).to(device).requires_grad_()
        losses = getattr(torch.nn.functional, name)(x, torch.zeros_like(x), reduction="none")
        return losses, torch.autograd.grad(losses.sum(), x)

    assert_same_on(place, program, (1e-5, 1e-6))


@pytest.mark.filterwarnings("ignore:.*CPU")
def test_the_incomplete_gamma_function_of_a_huge_shape(place):
    def program(torch, device):
        a = torch.tensor([2e5, 1e9, 1e30]).to(device)[:, None]
        x = a + a.sqrt() * torch.tensor([-3.0, 0, 1]).to(device)
        exact = [each.cpu().double() for each in (a, x)]
        return torch.igamma(*exact), torch.igammac(*exact), torch.igamma(a[2], a[2] * 2)

    assert_same_on(place, program, (1e-6, 1e-7))


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_the_next_half_is_one_bit_away(place, name):
    def program(torch, device):
        start, goal = pairs(torch, device).to(getattr(torch, name)).T
        start = start.clone().requires_grad_()
        result = torch.nextafter(start, goal)
        result.backward(torch.ones_like(result))
        bits = result.detach().view(torch.int16)
        return result.isnan(), bits.masked_fill(result.isnan(), 0), start.grad

    assert_same_on(place, program)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_a_0d_factor_on_the_cpu_is_not_rounded_to_a_half_type(place, name):
    def program(torch, device):
        x = torch.linspace(0.01, 0.5, 9).to(device, getattr(torch, name))
        factors = torch.tensor(100_300.0), torch.tensor(100_300)
        return [(x * by, x * 1e5 / by, x.clone().mul_(by), (x * 1e5).div_(by)) for by in factors]

    assert_same_on(place, program)


def test_finite_gradients_at_the_ends(place):
    def program(torch, device):
        x = torch.tensor([1, math.inf, math.inf, math.nan], device=device, requires_grad=True)
        y = torch.tensor([2.0, 0, 0, 1], device=device)
        hidden = x * 1
        hidden.retain_grad()
        results = [x.median(), x.nanmedian(), x[1].cumprod(0), x.angle(), hidden]
        results += [torch.xlogy(x, y)[0], torch.special.xlog1py(x, y - 1)[0]]
        return [torch.autograd.grad(each.sum(), x) for each in results], hidden.grad

    assert_same_on(place, program)


@pytest.mark.parametrize(
    "call",
    [
        "x.amax(1)",
        "x.amin()",
        "x.max()",
        "F.elu(x)",
        "F.cross_entropy(x, k, ignore_index=1)",
        "F.multi_margin_loss(x[1:], k[1:], p=2)",
        "t.cdist(x, t.zeros_like(x), 1)",
        "t.zeros_like(x).scatter_reduce(1, k.expand(3, 3), x, 'amax', include_self=False)",
    ],
)
def test_gradients_are_nan_where_pytorchs_are(place, call):
    def program(t, device):
        rows = [[1, math.nan, 2], [3, -1, math.inf], [1, 2, -math.inf]]
        x = t.tensor(rows, device=device, requires_grad=True)
        k = t.tensor([1, 0 if "entropy" in call else 2, 0], device=device)
        result = eval(call, {"t": t, "F": t.nn.functional, "x": x, "k": k})
        return result, t.autograd.grad(result.sum(), x)

    assert_same_on(place, program, (1e-5, 1e-6))


@pytest.mark.parametrize(
    "call",
    [
        *(f"x.renorm({p}, 0, 1)" for p in (1, 2, 3, "inf")),
        *(f"x.norm({p}, 1)" for p in (-1, 0.5, 1, 1.5, 2, 3, "inf", "-inf")),
        *(f"t.cdist(x[:, None], y, {p})" for p in (0, 0.5, 1, 1.5, 2, 3, "inf")),
        *("x.logcumsumexp(1)", "x.nanmean(1)", "x[:, :2].nanmean(1)", "x.nansum(1)"),
    ],
)
def test_norms_and_sums_have_pytorchs_gradients_at_every_pair_of_extremes(place, call):
    def program(t, device):
        values = [math.nan, math.inf, -math.inf, 0.0, 1.5, -2.0]
        rows = [[*pair, 0.5] for pair in itertools.product(values, repeat=2)]
        x = t.tensor(rows, device=device, requires_grad=True)
        y = t.tensor([[0.0, -2, 3]], device=device)
        result = eval(call, {"t": t, "x": x, "y": y, "inf": math.inf})
        return result, t.autograd.grad(result.sum(), x)

    assert_same_on(place, program, (1e-5, 1e-6))


def test_a_sum_without_nan_leaves_its_tangent_out_too(place):
    def program(t, device):
        x = t.tensor([4.0, -1, 9], device=device)
        return t.func.jvp(lambda x: x.sqrt().nansum(), (x,), (t.ones_like(x),))

    assert_same_on(place, program, (1e-5, 1e-6))


@pytest.mark.parametrize(("reduce", "sign"), [("max", 1), ("min", -1)])
@pytest.mark.parametrize("initial", [None, 2])
def test_a_segment_shares_no_gradient_with_its_initial_value(place, reduce, sign, initial):
    def program(torch, device):
        x = torch.tensor([2, 1, 2, 2, -math.inf, 0, math.nan], device=device, requires_grad=True)
        offsets = torch.tensor([0, 2, 4, 4, 5, 6], device=device)
        start = initial and initial * sign
        result = torch.segment_reduce(x * sign, reduce, offsets=offsets, initial=start)
        return result, torch.autograd.grad(result.sum(), x)

    assert_same_on(place, program)


def test_a_nan_reaches_the_same_gradients(place):
    def program(torch, device):
        x = torch.tensor([0.25, 3, -2], device=device, requires_grad=True)
        results = x.max(), x.min(), x.median(), torch.nn.functional.softshrink(x)
        found = [torch.autograd.grad(y, x, torch.full_like(y, math.nan)) for y in results]
        spoiled = torch.tensor([2, math.nan, 3], device=device, requires_grad=True)
        return found, torch.autograd.grad(spoiled.prod(), spoiled)

    assert_same_on(place, program)


def test_a_sum_is_taken_in_the_dtype_of_out(place):
    def program(torch, device):
        halves = torch.full((3,), 6e4, device=device).half()
        sums = torch.sum, torch.prod, torch.cumsum
        return [total(halves, 0, out=torch.empty(0, device=device)) for total in sums]

    assert_same_on(place, program, (1e-6, 0))
