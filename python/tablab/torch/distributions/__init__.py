"""Probability distributions."""

from tablab.torch.distributions import constraints, kl, transforms, utils
from tablab.torch.distributions._combined import Independent, MixtureSameFamily
from tablab.torch.distributions._counts import Binomial, Geometric, Multinomial, Poisson
from tablab.torch.distributions._gamma import Beta, Chi2, Dirichlet, Exponential, Gamma, StudentT
from tablab.torch.distributions._location_scale import Cauchy, Gumbel, HalfNormal, Laplace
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
    SigmoidTransform,
    TanhTransform,
    Transform,
)
from tablab.torch.distributions.uniform import Uniform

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
    "HalfNormal",
    "Independent",
    "Laplace",
    "LogNormal",
    "MixtureSameFamily",
    "Multinomial",
    "MultivariateNormal",
    "Normal",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
    "Poisson",
    "SigmoidTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "constraints",
    "kl",
    "kl_divergence",
    "register_kl",
    "transforms",
    "utils",
]
