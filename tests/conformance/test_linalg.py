"""What op_db's float32 samples leave out: second derivatives, complex input, hard matrices."""

import numpy as np
import pytest

import tablab.torch as ours
import torch as real
from conformance.programs import assert_same
from support.twin import outcome, same_as_pytorch


def positive_definite(A):
    return A @ A.mH + ours.eye(A.shape[-1])


SQUARE = {
    "solve": lambda A: ours.linalg.solve(A, A.mH + 1),
    "inv": ours.linalg.inv,
    "det": ours.linalg.det,
    "slogdet": ours.linalg.slogdet,
    "cholesky": lambda A: ours.linalg.cholesky(positive_definite(A)),
    "cholesky_solve": lambda A: ours.cholesky_solve(A, ours.linalg.cholesky(positive_definite(A))),
    "eigh": lambda A: [each.abs() for each in ours.linalg.eigh(A + A.mH)],
    "eig": lambda A: [each.abs() for each in ours.linalg.eig(A)],
    "matrix_exp": ours.linalg.matrix_exp,
}
ANY_SHAPE = {
    "qr": ours.linalg.qr,
    "lu": lambda A: ours.linalg.lu(A)[1:],
    "svd": lambda A: [each.abs() for each in ours.linalg.svd(A, full_matrices=False)],
    "polar": lambda A: ours.matmul(*ours.linalg.svd(A, full_matrices=False)[::2]),
    "pinv": ours.linalg.pinv,
    "fft": lambda A: (ours.fft.ifft2(A), ours.fft.irfft(A, 4), ours.fft.ihfft(A.real)),
}
CASES = [(name, (3, 3)) for name in SQUARE]
CASES += [(name, shape) for name in ANY_SHAPE for shape in [(2, 3), (3, 2)]]


@pytest.mark.parametrize("dtype", [ours.float64, ours.complex128], ids=str)
@pytest.mark.parametrize(("name", "shape"), CASES, ids=str)
def test_two_derivatives_match_finite_differences(name, shape, dtype):
    ours.manual_seed(0)
    A = ours.randn((*shape, 2), dtype=ours.float64)
    A = (ours.view_as_complex(A) if dtype.is_complex else A[..., 0]).clone().requires_grad_()
    function = (SQUARE | ANY_SHAPE)[name]
    assert ours.autograd.gradcheck(function, A)
    assert ours.autograd.gradgradcheck(function, A)


def singular_matrices(torch, data):
    A = data(3, 3).new_tensor([[1, 2, 3], [2, 4, 6], [1, 0, 1]]).requires_grad_()
    linalg = torch.linalg
    statuses = linalg.inv_ex(A).info, linalg.cholesky_ex(A).info, linalg.lu_factor_ex(A).info
    return statuses, linalg.matrix_rank(A), linalg.pinv(A), linalg.cond(A.detach(), 1)


def indefinite_systems(torch, data):
    A = data(4, 6, 6)
    A = (A + A.mT) * (1 - torch.eye(6, device=A.device) * 0.9)
    factors = torch.linalg.ldl_factor(A)
    assert (factors.pivots < 0).any()
    return factors, torch.linalg.ldl_solve(*factors, data(4, 6, 2))


def many_reflectors(torch, data):
    packed, tau = torch.geqrf(data(2, 9, 6).detach())
    other = data(2, 9, 3)
    products = [torch.ormqr(packed, tau, other, transpose=each) for each in (False, True)]
    return torch.linalg.householder_product(packed, tau), products


def short_time_round_trip(torch, data):
    x = data(2, 100)
    window = torch.hann_window(16, device=x.device)
    spectrum = torch.stft(x, 16, window=window, return_complex=True)
    return spectrum, torch.istft(spectrum, 16, window=window, length=100)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "program", [singular_matrices, indefinite_systems, many_reflectors, short_time_round_trip]
)
def test_as_pytorch(program, place):
    assert_same(program, place, tolerance=(1e-4, 1e-5))


def test_the_determinant_of_a_singular_matrix_has_its_cofactors_for_a_gradient():
    A = ours.tensor([[1.0, 2.0], [2.0, 4.0]], requires_grad=True)
    A.det().backward()
    assert A.grad.flatten().tolist() == pytest.approx([4, -2, -2, 1])


def test_failures_name_the_matrix():
    batch = ours.stack([ours.eye(2), ours.ones(2, 2)])
    with pytest.raises(ours.linalg.LinAlgError, match=r"Batch element 1.*singular"):
        ours.linalg.inv(batch)
    with pytest.raises(ours.linalg.LinAlgError, match="order 2 is not positive-definite"):
        ours.linalg.cholesky(batch)


@pytest.mark.parametrize("upper", [False, True])
def test_choleskys_complex_gradient_is_pytorchs(upper):
    def gradient(library):
        A = library.tensor([[4, 1 + 2j], [1 - 2j, 3]], requires_grad=True)
        factor = library.linalg.cholesky(A, upper=upper)
        factor.backward(library.tensor([[1j, 2], [3 - 1j, 1 + 1j]]))
        return factor.detach().numpy(), A.grad.numpy()

    np.testing.assert_allclose(gradient(ours), gradient(real), atol=1e-6)


def test_a_polynomial_fit_leaves_no_more_than_rounding():
    x = ours.linspace(0, 1, 200)
    A, coefficients = ours.vander(x, 8), ours.ones(8, 1)
    found = ours.linalg.lstsq(A, A @ coefficients, rcond=1e-7).solution
    assert (A @ (found - coefficients)).abs().max() < 1e-5


CALLS = [
    "la.eigh(z + z.mH)[1].imag.sum().backward()",
    "la.eig(z)[1].imag.sum().backward()",
    "la.svd(z).U.imag.sum().backward()",
    "torch.mm(*la.svd(z)[::2]).imag.sum().mul(1e6).backward()",
    "torch.cholesky_inverse(z.triu(1).mT)",
    "(la.inv(y := z * 1), y.mul_(2))[0].abs().sum().backward()",
    "torch.autograd.grad(torch._standard_gamma(z.abs()).sum(), z, create_graph=True)[0]"
    ".abs().sum().backward()",
]


@pytest.mark.parametrize("call", CALLS)
def test_only_what_has_no_answer_raises(call):
    def run(torch):
        z = torch.tensor([[2 + 1j, 1j], [3, 1 - 1j]], requires_grad=True)
        return outcome(eval, call, {"torch": torch, "la": torch.linalg, "z": z}).lstrip("_")

    assert run(ours) == run(real)


@same_as_pytorch
def test_less_usual_arguments_of_spectra(torch):
    x, step = torch.randn(30), torch.tensor(0.25)
    zero = torch.zeros(2, dtype=torch.cfloat, requires_grad=True)
    return [
        torch.stft(x, 8, 2, 4, torch.rand(4), False, return_complex=True, align_to_window=True),
        (torch.fft.fftfreq(5, step), torch.fft.rfftfreq(4, step), torch.fft.fftfreq(0)),
        torch.autograd.grad(zero.sgn().real.sum(), zero),
    ]
