"""Probability distributions."""

from tablab.torch._aliases import add_submodules as _add_submodules
from tablab.torch.distributions import (
    _combined,
    _counts,
    _gamma,
    _location_scale,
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
from tablab.torch.distributions._gamma import Beta, Chi2, Dirichlet, Exponential, Gamma, StudentT
from tablab.torch.distributions._location_scale import (
    Cauchy,
    Gumbel,
    HalfCauchy,
    HalfNormal,
    Laplace,
)
from tablab.torch.distributions._powers import InverseGamma, Pareto, Weibull
from tablab.torch.distributions._relaxed import RelaxedBernoulli, RelaxedOneHotCategorical
from tablab.torch.distributions.bernoulli import Bernoulli
from tablab.torch.distributions.categorical import (
    Categorical,
    OneHotCategorical,
    OneHotCategoricalStraightThrough,
)
from tablab.torch.distributions.distribution import Distribution
from tablab.torch.distributions.kl import kl_divergence, register_kl
from tablab.torch.distributions.multivariate_normal import MultivariateNormal
from tablab.torch.distributions.normal import Normal
from tablab.torch.distributions.transformed_distribution import LogNormal, TransformedDistribution
from tablab.torch.distributions.transforms import (
    AffineTransform,
    ComposeTransform,
    ExpTransform,
    PowerTransform,
    SigmoidTransform,
    SoftplusTransform,
    TanhTransform,
    Transform,
)
from tablab.torch.distributions.uniform import Uniform
from tablab.torch.distributions.wishart import Wishart

_add_submodules(
    __name__,
    {
        **dict.fromkeys(("independent", "mixture_same_family"), _combined),
        **dict.fromkeys(
            ("binomial", "geometric", "multinomial", "negative_binomial", "poisson"), _counts
        ),
        **dict.fromkeys(("beta", "chi2", "dirichlet", "exponential", "gamma", "studentT"), _gamma),
        **dict.fromkeys(
            ("cauchy", "gumbel", "half_cauchy", "half_normal", "laplace"), _location_scale
        ),
        **dict.fromkeys(("inverse_gamma", "pareto", "weibull"), _powers),
        **dict.fromkeys(("relaxed_bernoulli", "relaxed_categorical"), _relaxed),
        "log_normal": transformed_distribution,
        "one_hot_categorical": categorical,
    },
)

__all__ = [
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Chi2",
    "ComposeTransform",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "Gamma",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Independent",
    "InverseGamma",
    "Laplace",
    "LogNormal",
    "MixtureSameFamily",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
    "Pareto",
    "Poisson",
    "PowerTransform",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "SigmoidTransform",
    "SoftplusTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "Weibull",
    "Wishart",
    "constraints",
    "kl",
    "kl_divergence",
    "register_kl",
    "transforms",
    "utils",
]
