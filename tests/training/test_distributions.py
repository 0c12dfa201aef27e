import contextlib
import itertools
import math

import pytest
import scipy.stats

import tablab.torch as ours
import torch as real
from conformance.values import assert_matches, gradients, observe
from support.oracle import assert_same, assert_same_on
from tablab import gpu

# `a` and `b` are positive (2, 3) tensors, and `p` lies between 0 and 1.
DISTRIBUTIONS = [
    "d.Normal(a, b)", "d.Normal(0, b)", "d.LogNormal(p, b)", "d.HalfNormal(b)", "d.Laplace(a, b)",
    "d.Cauchy(a, b)", "d.Gumbel(a, b)", "d.Uniform(-a, b)", "d.Exponential(a)", "d.Gamma(a, b)",
    "d.Chi2(a)", "d.Beta(a, b)", "d.Dirichlet(a)", "d.StudentT(a + 1, p, b)", "d.Bernoulli(p)",
    "d.Bernoulli(logits=a - b)", "d.Categorical(a)", "d.Categorical(logits=b)",
    "d.OneHotCategorical(a)", "d.OneHotCategoricalStraightThrough(logits=a)", "d.Poisson(5 * a)",
    "d.Geometric(p)", "d.Binomial(7, p)", "d.Multinomial(5, a)",
    "d.MultivariateNormal(a, b.T @ b + a.new_ones(3).diag())",
    "d.MultivariateNormal(a, precision_matrix=b.T @ b + a.new_ones(3).diag())",
    "d.MultivariateNormal(a[0], scale_tril=b.diag_embed())",
    "d.Wishart(a[:, 0] + 4, b.T @ b + a.new_ones(3).diag())",
    "d.Wishart(a[:, 0] + 5, scale_tril=b.diag_embed())",
    "d.Independent(d.Normal(a, b), 1)",
    "d.MixtureSameFamily(d.Categorical(p), d.Normal(a, b))",
    "d.MixtureSameFamily(d.Categorical(p[:, 0]), d.Independent(d.Normal(a, b), 1))",
    "d.TransformedDistribution(d.Normal(p, p), [d.TanhTransform(), d.AffineTransform(a, -2)])",
    "d.TransformedDistribution(d.Normal(p[0], 1), [d.AffineTransform(a, p, 1)])",
    "d.TransformedDistribution(d.Normal(p, b), d.SigmoidTransform(cache_size=1))",
    "d.TransformedDistribution(d.Normal(p[0], 1), [d.SoftplusTransform(), d.PowerTransform(-b)])",
    "d.HalfCauchy(b)", "d.Weibull(b, a)", "d.Pareto(b, a)", "d.InverseGamma(a, b)",
    "d.NegativeBinomial(a, p)", "d.NegativeBinomial(4, logits=b)",
    "d.RelaxedBernoulli(b[0, 0], p)", "d.RelaxedBernoulli(b[0, :1], logits=a - b)",
    "d.RelaxedOneHotCategorical(b[0, :1], a)", "d.RelaxedOneHotCategorical(b[0, 0], logits=a)",
    "d.ContinuousBernoulli(p)", "d.ContinuousBernoulli(logits=(a - b) / 5)",
    "d.FisherSnedecor(a + 1, 5 * b)",
    "d.LKJCholesky(4, a)", "d.LogisticNormal(p, b)",
    "d.LowRankMultivariateNormal(a, p.T, b[0])",
    "d.TransformedDistribution(d.Normal(p, b), d.CorrCholeskyTransform())",
    "d.TransformedDistribution(d.Normal(p, b), [d.ReshapeTransform((2, 3), (6,)), "
    "d.IndependentTransform(d.ExpTransform(), 1)])",
    "d.TransformedDistribution(d.Normal(p, b), d.CatTransform([d.ExpTransform(), "
    "d.TanhTransform()], -1, [1, 2]))",
    "d.TransformedDistribution(d.Normal(p, b), d.CumulativeDistributionTransform(d.Normal(a, 2)))",
]  # fmt: skip
# PyTorch's own work only in float32, or to its precision.
IN_FLOAT32 = ["d.GeneralizedPareto(a, b, p - 0.4)", "d.VonMises(a, 4 * b)"]
# The formulas are the same on both devices, and each one costs a shader to compile.
ON_THE_GPU = ["d.Normal(0, b)", "d.Categorical(logits=b)", "d.Bernoulli(p)", "d.Beta(a, b)"]
pytestmark = pytest.mark.filterwarnings("ignore:.*on the CPU")


def build(torch, code, device="cpu", dtype="float64", seed=0):
    generator = torch.Generator().manual_seed(seed)
    draws = torch.rand(3, 2, 3, generator=generator).to(getattr(torch, dtype)).to(device)
    leaves = [
        value.requires_grad_()
        for value in (draws[0] * 3 + 0.3, draws[1] + 0.5, draws[2] * 0.8 + 0.1)
    ]
    return eval(code, {"d": torch.distributions, **dict(zip("abp", leaves, strict=True))}), leaves


def measures(torch, code, device, dtype, sample):
    """Everything that the distribution can say without drawing."""
    found = {}
    for expression in (
        "q.batch_shape", "q.event_shape", "q.mean", "q.variance", "q.stddev", "q.mode",
        "q.entropy()",
        "q.log_prob(x)", "q.cdf(x)", "q.icdf(q.cdf(x) * 0.8 + 0.1)", "q.enumerate_support()",
        "q.expand((5, *q.batch_shape)).log_prob(x[0])", "kl(q, other)",
    ):  # fmt: skip
        distribution, leaves = build(torch, code, device, dtype)
        names = {"q": distribution, "other": build(torch, code, device, dtype, seed=1)[0]}
        names |= {"x": torch.from_numpy(sample).to(device), "kl": torch.distributions.kl_divergence}
        with contextlib.suppress(NotImplementedError):
            value = eval(expression, names)
            differentiable = expression.startswith(("q.log_prob", "q.entropy", "kl"))
            slopes = gradients(torch, value, leaves) if differentiable else []
            plain = value.detach() if isinstance(value, torch.Tensor) else value
            found[expression] = observe(torch, [plain, slopes], expression)
    return found


@pytest.mark.parametrize(
    ("code", "device", "dtype"),
    [(code, "cpu", "float64") for code in DISTRIBUTIONS]
    + [(code, "cpu", "float32") for code in IN_FLOAT32]
    + [(code, "cuda", "float32") for code in ON_THE_GPU],
)
def test_densities_moments_and_divergences(code, device, dtype):
    real.manual_seed(0)
    sample = build(real, code, dtype=dtype)[0].sample((4,)).numpy()
    expected = measures(real, code, "cpu", dtype, sample)
    actual = measures(ours, code, device, dtype, sample)
    if code.startswith("d.Wishart"):
        del expected["kl(q, other)"]  # For a batch, PyTorch's is negative.
    assert {"q.log_prob(x)", *expected} <= set(actual)
    for expression in expected:
        tolerance = (1e-4, 1e-4) if dtype == "float32" else (0, 0)
        assert_matches(actual[expression], expected[expression], tolerance=tolerance)


@pytest.mark.parametrize(
    "code",
    [c for c in DISTRIBUTIONS + IN_FLOAT32 if not c.startswith(("d.Binom", "d.Wis", "d.LKJ"))],
)
def test_samples_are_pytorchs(code):
    def program(torch):
        # In float32, PyTorch's own gradient for this one cancels most of its digits.
        dtype = "float64" if code.startswith("d.ContinuousB") else "float32"
        distribution, leaves = build(torch, code, dtype=dtype)
        samples = [distribution.sample(), distribution.sample((2, 4))]
        if not distribution.has_rsample or code.startswith(
            ("d.Gam", "d.Chi", "d.Bet", "d.Dir", "d.Stu", "d.Inv", "d.Fis")
        ):
            return samples
        sample = distribution.rsample((3,))
        return samples, sample, gradients(torch, sample, leaves)

    assert_same(program, tolerance=(1e-5, 0))


def test_divergences_between_families():
    families = [
        "d.Normal(a, b)", "d.Laplace(p, b)", "d.Gumbel(p, a)", "d.Gamma(a, b)", "d.Exponential(b)",
        "d.Beta(a, b)", "d.ContinuousBernoulli(p)", "d.Uniform(p / 2, b)", "d.Uniform(-p, b + p)",
        "d.Pareto(p / 2, a + 1)", "d.Poisson(a)", "d.Bernoulli(p)", "d.Binomial(3, p)",
        "d.MultivariateNormal(a, scale_tril=b.diag_embed())",
        "d.LowRankMultivariateNormal(b, a.T, p)",
    ]  # fmt: skip
    compared = 0
    for codes in itertools.product(families, repeat=2):

        def divergence(torch, codes=codes):
            pair = [build(torch, code, seed=seed)[0] for seed, code in enumerate(codes)]
            return observe(torch, torch.distributions.kl_divergence(*pair).detach())

        try:
            expected = divergence(real)
        except NotImplementedError:
            continue
        assert_matches(divergence(ours), expected)
        compared += 1
    assert compared > 90


@pytest.mark.parametrize(
    "code",
    [
        "real_vector", "positive", "less_than(2)", "interval(-1, 3)", "simplex", "corr_cholesky",
        "lower_cholesky", "positive_definite", "cat([c.positive, c.real], -1, [1, 2])",
        "stack([c.unit_interval, c.real], 0)",
    ],
)  # fmt: skip
def test_maps_onto_constraints(code):
    def program(torch):
        d, x = torch.distributions, torch.randn(2, 3, 3).double()
        constraint = eval(f"c.{code}", {"c": d.constraints})
        found = [constraint.check(x), constraint.event_dim]
        for registry in (d.transform_to, d.biject_to):
            with contextlib.suppress(NotImplementedError):
                transform = registry(constraint)
                y = transform(x)
                found += [y, constraint.check(y), transform.inv(y), transform.bijective]
                found += [transform.forward_shape(x.shape), transform.log_abs_det_jacobian(x, y)]
        return found

    assert_same(program, tolerance=(1e-5, 0))


def test_an_exponential_family_gets_its_entropy_and_divergence():
    class Waiting(ours.distributions.ExponentialFamily):
        _mean_carrier_measure = 0
        _natural_params = property(lambda self: (-self.rate,))

        def __init__(self, rate):
            self.rate = ours.tensor(rate, requires_grad=True)
            super().__init__()

        def _log_normalizer(self, x):
            return -(-x).log()

    p = Waiting(2.0)
    assert p.entropy().item() == pytest.approx(scipy.stats.expon(scale=0.5).entropy())
    assert ours.autograd.grad(p.entropy(), p.rate)[0].item() == pytest.approx(-0.5)
    divergence = ours.distributions.kl_divergence(p, Waiting(6.0))
    assert divergence.item() == pytest.approx(2 - math.log(3))


def test_kumaraswamy_follows_its_cumulative_distribution():
    """The expected values come from 1 - (1 - x^a)^b, since PyTorch's mode is not the peak."""

    class Exact(scipy.stats.rv_continuous):
        def _cdf(self, x):
            return 1 - (1 - x**2) ** 5

    q, exact = ours.distributions.Kumaraswamy(2.0, 5.0), Exact(a=0, b=1)
    x = ours.tensor(0.3)
    found = [q.mean, q.variance, q.entropy(), q.log_prob(x), q.cdf(x), q.mode]
    expected = [
        exact.mean(),
        exact.var(),
        exact.entropy(),
        exact.logpdf(0.3),
        exact.cdf(0.3),
        1 / 3,
    ]
    assert [each.item() for each in found] == pytest.approx(expected, rel=1e-4)


def test_every_lkj_correlation_has_the_same_beta_distribution():
    ours.manual_seed(0)
    factors = ours.distributions.LKJCholesky(4, 1.5).sample((3000,))
    correlations = (factors @ factors.mT).numpy()
    for row, column in itertools.combinations(range(4), 2):
        exact = scipy.stats.beta(2.5, 2.5, -1, 2)
        assert scipy.stats.kstest(correlations[:, row, column], exact.cdf).pvalue > 1e-3


def test_wishart_samples_have_the_right_moments():
    """PyTorch takes its first sample for singular and draws again, so the numbers differ."""
    ours.manual_seed(0)
    scale = [[2.0, 0.5], [0.5, 1.0]]
    samples = ours.distributions.Wishart(3.5, ours.tensor(scale)).sample((40_000,)).numpy()
    exact = scipy.stats.wishart(3.5, scale)
    assert samples.mean(0) == pytest.approx(exact.mean(), rel=0.03)
    assert samples.var(0) == pytest.approx(exact.var(), rel=0.06)


@pytest.mark.parametrize("shape", [0.05, 0.7, 4.0, 300.0, 1e7])
def test_a_gamma_sample_moves_as_its_quantile_does(shape):
    ours.manual_seed(0)
    shapes = ours.full((50,), shape, dtype=ours.float64, requires_grad=True)
    sample = ours.distributions.Gamma(shapes, 1).rsample()
    sample.sum().backward()
    level, step = scipy.stats.gamma.cdf(sample.detach().numpy(), shape), 1e-6 * shape
    above, below = (scipy.stats.gamma.ppf(level, shape + sign * step) for sign in (1, -1))
    assert shapes.grad.numpy() == pytest.approx((above - below) / (2 * step), rel=1e-5)


@pytest.mark.parametrize(
    "code",
    [
        "d.Normal(0, -1)",
        "d.Normal(t.tensor(float('nan')), 1)",
        "d.Uniform(1, 0)",
        "d.Bernoulli(1.5)",
        "d.Weibull(1, 0)",
        "d.Pareto(2, 1).log_prob(t.tensor(1.0))",
        "d.NegativeBinomial(3, 1.0)",
        "d.Bernoulli(0.5, logits=0.5)",
        "d.Categorical(t.tensor([-1.0, 2.0]))",
        "d.Categorical(t.ones(2)).log_prob(t.tensor(2))",
        "d.Exponential(1).log_prob(t.tensor(-1.0))",
        "d.MultivariateNormal(t.zeros(2), -t.eye(2))",
    ],
)
def test_invalid_values_raise_as_in_pytorch(code):
    for torch in (real, ours):
        with pytest.raises(ValueError):
            eval(code, {"t": torch, "d": torch.distributions})


def test_a_huge_shape_has_a_gradient_too():
    shape = ours.tensor(1e30, requires_grad=True)
    ours.distributions.Gamma(shape, 1.0).rsample().backward()
    assert shape.grad.item() == pytest.approx(1)


def test_gpu_parameters_are_validated_in_one_read():
    scale, before = ours.ones(2, 3, device="cuda"), gpu.stats().readbacks
    ours.distributions.Normal(0, scale)
    assert gpu.stats().readbacks == before + 1
    with pytest.raises(ValueError, match="parameter scale"):
        ours.distributions.Normal(0, -scale)


def test_a_transform_can_be_a_module_and_a_constraint_be_extended():
    def program(torch):
        family, constraints = torch.distributions, torch.distributions.constraints

        class Shift(family.Transform, torch.nn.Module):
            domain = codomain = constraints.real
            bijective = True
            __hash__ = torch.nn.Module.__hash__

            def __init__(self):
                super().__init__(cache_size=1)
                self.by = torch.nn.Parameter(torch.randn(2))

            def _call(self, x):
                return x + self.by

            def log_abs_det_jacobian(self, x, y):
                return torch.zeros_like(x)

        class Point(family.Distribution):
            arg_constraints = dict(at=constraints.dependent)  # noqa: RUF012, C408

            def __init__(self, at):
                self.at = at
                super().__init__(at.shape)

        class Narrower(type(constraints.lower_cholesky)):
            def check(self, value):
                return super().check(value) & (value.amax((-2, -1)) < 2)

        flow = family.TransformedDistribution(family.Normal(torch.zeros(2), 1), Shift())
        factors = torch.stack([torch.eye(2), 3 * torch.eye(2), -torch.eye(2)])
        return flow.log_prob(flow.rsample()), Point(torch.ones(2)).at, Narrower().check(factors)

    assert_same(program, tolerance=(1e-6, 1e-6))


def test_a_mixture_shows_its_parts():
    def shown(torch):
        d, zeros = torch.distributions, torch.zeros(2, 5)
        return repr(d.MixtureSameFamily(d.Categorical(logits=zeros), d.Normal(zeros, 1)))

    assert shown(ours) == shown(real)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_divergences_of_small_chances_and_from_priors_made_of_numbers(place):
    def program(torch, device):
        d, p = torch.distributions, torch.tensor([1e-4, 0.3], device=device)
        pairs = [
            (d.Bernoulli(p), d.Bernoulli(1.1e-4)),
            (d.Beta(p + 1, p + 2), d.Beta(1.0, 5.0)),
        ]
        return [d.kl_divergence(*each).log() for each in pairs]

    assert_same_on(place, program, tolerance=(0, 1e-3))


def test_the_divergence_of_each_wishart_in_a_batch():
    def divergence(torch, df):
        d, scale = torch.distributions, torch.tensor([[2, 0.5], [0.5, 1]])
        pair = d.Wishart(torch.tensor(df), scale), d.Wishart(torch.tensor(7.0), scale @ scale)
        return d.kl_divergence(*pair).tolist()

    expected = [divergence(real, df) for df in (3.0, 9.0)]
    assert divergence(ours, [3.0, 9.0]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_an_ill_conditioned_precision_and_a_density_under_autocast(place):
    def program(torch, device):
        d, turn = torch.distributions, torch.linalg.qr(torch.randn(12, 12).double()).Q
        precision = (turn * torch.logspace(0, -6.5, 12)) @ turn.T
        precision, x = ((precision + precision.T) / 2).float().to(device), torch.randn(20, 12)
        x = x.to(device)
        loose = d.MultivariateNormal(x[0], precision_matrix=precision).log_prob(x)
        plain = d.MultivariateNormal(x[0], scale_tril=x[1].exp().diag())
        with torch.autocast(device, torch.bfloat16):
            return loose / 1000, plain.log_prob(x)

    assert_same_on(place, program, tolerance=(1e-5, 2e-4))


def test_what_libraries_build_on_distributions():
    def program(torch):
        d, x = torch.distributions, torch.randn(3)

        class Tagged(d.Normal):
            def expand(self, batch_shape, _instance=None):
                made = self._get_checked_instance(Tagged, _instance)
                made.tag = self.tag
                return super().expand(batch_shape, made)

        tagged = Tagged(x, 1)
        tagged.tag = torch.ones(5)
        wide = tagged.expand((2, 3))
        flow = d.TransformedDistribution(d.Normal(x, 1), [d.ExpTransform()])
        flow.transforms.append(d.AffineTransform(0, -1))
        squash = d.ComposeTransform([d.AffineTransform(0, 50), d.TanhTransform()], cache_size=1)
        logarithms = d.relaxed_categorical.ExpRelaxedCategorical(torch.tensor(0.01), logits=x)
        mixture = d.MixtureSameFamily(d.Categorical(torch.rand(2, 3)), d.Gamma(x.exp(), 1))
        return [
            (wide.tag, wide.loc, flow.sample(), squash.parts[1].inv(squash(x))),
            (logarithms.log_prob(logarithms.sample()), d.Bernoulli(logits=x).param_shape),
            (mixture.log_prob(x[:2].exp()), mixture.support.check(x[:2, None])),
            d.Multinomial(5, x.exp()).support.check(torch.full((3,), 4.0)),
            d.Categorical(logits=torch.arange(3)).probs,
        ]

    assert_same(program, tolerance=(1e-5, 1e-5))


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_a_binomial_keeps_the_rare_failures_of_a_large_logit(place):
    ours.manual_seed(0)
    trials = ours.distributions.Binomial(1e7, logits=ours.tensor([15.0, 18.0], device=place))
    expected = [1e7 / (1 + math.exp(logit)) for logit in (15, 18)]
    assert (1e7 - trials.sample((2000,))).mean(0).tolist() == pytest.approx(expected, 0.05, 0.04)
    assert trials.variance.tolist() == pytest.approx(expected, 1e-5)
