"""Probability distributions."""

from tablab.torch._aliases import add_submodules as _add_submodules
from tablab.torch.distributions import (
    _combined,
    _counts,
    _gamma,
    _location_scale,
    _mixed_kl,  # noqa: F401  (importing it registers its formulas)
    _powers,
    _relaxed,
    categorical,
    constraints,
    kl,
    transformed_distribution,
    transforms,
    utils,
)
from tablab.torch.distributions._combined import Independent, MixtureSameFamily
from tablab.torch.distributions._counts import (
    Binomial,
    Geometric,
    Multinomial,
    NegativeBinomial,
    Poisson,
)
from tablab.torch.distributions._gamma import (
    Beta,
    Chi2,
    Dirichlet,
    Exponential,
    FisherSnedecor,
    Gamma,
    StudentT,
)
from tablab.torch.distributions._location_scale import (
    Cauchy,
    Gumbel,
    HalfCauchy,
    HalfNormal,
    Laplace,
)
from tablab.torch.distributions._powers import InverseGamma, Kumaraswamy, Pareto, Weibull
from tablab.torch.distributions._relaxed import RelaxedBernoulli, RelaxedOneHotCategorical
from tablab.torch.distributions.bernoulli import Bernoulli
from tablab.torch.distributions.categorical import (
    Categorical,
    OneHotCategorical,
    OneHotCategoricalStraightThrough,
)
from tablab.torch.distributions.constraint_registry import biject_to, transform_to
from tablab.torch.distributions.continuous_bernoulli import ContinuousBernoulli
from tablab.torch.distributions.distribution import Distribution
from tablab.torch.distributions.exp_family import ExponentialFamily
from tablab.torch.distributions.generalized_pareto import GeneralizedPareto
from tablab.torch.distributions.kl import kl_divergence, register_kl
from tablab.torch.distributions.lkj_cholesky import LKJCholesky
from tablab.torch.distributions.lowrank_multivariate_normal import LowRankMultivariateNormal
from tablab.torch.distributions.multivariate_normal import MultivariateNormal
from tablab.torch.distributions.normal import Normal
from tablab.torch.distributions.transformed_distribution import (
    LogisticNormal,
    LogNormal,
    TransformedDistribution,
)
from tablab.torch.distributions.transforms import (
    AbsTransform,
    AffineTransform,
    CatTransform,
    ComposeTransform,
    CorrCholeskyTransform,
    CumulativeDistributionTransform,
    ExpTransform,
    IndependentTransform,
    LowerCholeskyTransform,
    PositiveDefiniteTransform,
    PowerTransform,
    ReshapeTransform,
    SigmoidTransform,
    SoftmaxTransform,
    SoftplusTransform,
    StackTransform,
    StickBreakingTransform,
    TanhTransform,
    Transform,
    identity_transform,
)
from tablab.torch.distributions.uniform import Uniform
from tablab.torch.distributions.von_mises import VonMises
from tablab.torch.distributions.wishart import Wishart

_add_submodules(
    __name__,
    {
        **dict.fromkeys(("independent", "mixture_same_family"), _combined),
        **dict.fromkeys(
            ("binomial", "geometric", "multinomial", "negative_binomial", "poisson"), _counts
        ),
        **dict.fromkeys(
            ("beta", "chi2", "dirichlet", "exponential", "fishersnedecor", "gamma", "studentT"),
            _gamma,
        ),
        **dict.fromkeys(
            ("cauchy", "gumbel", "half_cauchy", "half_normal", "laplace"), _location_scale
        ),
        **dict.fromkeys(("inverse_gamma", "kumaraswamy", "pareto", "weibull"), _powers),
        **dict.fromkeys(("relaxed_bernoulli", "relaxed_categorical"), _relaxed),
        **dict.fromkeys(("log_normal", "logistic_normal"), transformed_distribution),
        "one_hot_categorical": categorical,
    },
)

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "CatTransform",
    "Categorical",
    "Cauchy",
    "Chi2",
    "ComposeTransform",
    "ContinuousBernoulli",
    "CorrCholeskyTransform",
    "CumulativeDistributionTransform",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "ExponentialFamily",
    "FisherSnedecor",
    "Gamma",
    "GeneralizedPareto",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Independent",
    "IndependentTransform",
    "InverseGamma",
    "Kumaraswamy",
    "LKJCholesky",
    "Laplace",
    "LogNormal",
    "LogisticNormal",
    "LowRankMultivariateNormal",
    "LowerCholeskyTransform",
    "MixtureSameFamily",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
    "Pareto",
    "Poisson",
    "PositiveDefiniteTransform",
    "PowerTransform",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "StackTransform",
    "StickBreakingTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "VonMises",
    "Weibull",
    "Wishart",
    "biject_to",
    "constraints",
    "identity_transform",
    "kl",
    "kl_divergence",
    "register_kl",
    "transform_to",
    "transforms",
    "utils",
]
