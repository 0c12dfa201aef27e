"""Special functions over a wider range than op_db samples, and in double precision, by SciPy."""

import numpy as np
import pytest
from scipy import special as scipy

import tablab.torch as torch

POSITIVE = np.concatenate([np.geomspace(1e-20, 1e6, 120), np.linspace(0.01, 12, 200)])
MODERATE = np.concatenate([np.linspace(-30.13, 30.2, 300), [-1e-10, 1e-10]])
UNIT = np.concatenate([np.geomspace(1e-30, 0.5, 100), 1 - np.geomspace(1e-7, 0.5, 50), [0, 1, 2]])

# name: (reference, arguments, whether it has roots, near which only absolute error is small)
FUNCTIONS = {
    "gammaln": (scipy.gammaln, np.r_[POSITIVE, MODERATE, 0, -1, np.inf], True),
    "digamma": (scipy.digamma, np.r_[POSITIVE, MODERATE], True),
    "erfinv": (scipy.erfinv, np.r_[UNIT, -UNIT], False),
    "ndtri": (scipy.ndtri, UNIT, False),
    "log_ndtr": (scipy.log_ndtr, np.r_[-POSITIVE, MODERATE], True),
    "erfcx": (scipy.erfcx, np.r_[POSITIVE, MODERATE / 10, np.inf], False),
    "i0": (scipy.i0, MODERATE, False),
    "i1": (scipy.i1, MODERATE, False),
    "i0e": (scipy.i0e, np.r_[POSITIVE, MODERATE], False),
    "i1e": (scipy.i1e, np.r_[POSITIVE, MODERATE], False),
    "bessel_j0": (scipy.j0, MODERATE, True),
    "bessel_j1": (scipy.j1, MODERATE, True),
    "bessel_y0": (scipy.y0, np.r_[MODERATE, 0], True),
    "bessel_y1": (scipy.y1, np.r_[MODERATE, 0], True),
    "modified_bessel_k0": (scipy.k0, np.r_[MODERATE, 0], False),
    "modified_bessel_k1": (scipy.k1, np.r_[MODERATE, 0], False),
    "scaled_modified_bessel_k0": (scipy.k0e, POSITIVE, False),
    "scaled_modified_bessel_k1": (scipy.k1e, POSITIVE, False),
    "airy_ai": (lambda x: scipy.airy(x)[0], MODERATE / 3, True),
}
PRECISIONS = [("cpu", "float64", 1e-11), ("cpu", "float32", 2e-7), ("cuda", "float32", 1e-5)]


@pytest.mark.parametrize(("place", "dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_argument(name, place, dtype, tolerance):
    reference, arguments, has_roots = FUNCTIONS[name]
    arguments = arguments.astype(dtype)
    found = getattr(torch.special, name)(torch.from_numpy(arguments).to(place)).cpu().numpy()
    expected = reference(arguments.astype("float64"))
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * has_roots)


@pytest.mark.parametrize(("place", "dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("zeta", [1.01, 2, 3.5, 12], [0.1, 1, 7.5, 300]),
        ("zeta", [2, 4], [-0.25, -30.4]),
        ("gammainc", [0.01, 1, 9.5, 400], [0, 0.3, 10, 390]),
        ("gammaincc", [0.01, 1, 9.5, 400], [0, 0.3, 10, 60]),
    ],
)
def test_two_arguments(name, first, second, place, dtype, tolerance):
    a, b = np.array(first, dtype)[:, None], np.array(second, dtype)
    found = getattr(torch.special, name)(
        torch.tensor(a, device=place), torch.tensor(b, device=place)
    )
    expected = getattr(scipy, name)(a.astype("float64"), b.astype("float64"))
    np.testing.assert_allclose(found.cpu().numpy(), expected, rtol=tolerance, atol=1e-37)
