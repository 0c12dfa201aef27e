"""The GPU's factorizations, judged as LAPACK's own tests judge them: by residuals in epsilons."""

import numpy as np
import pytest

import tablab.gpu
import tablab.numpy as xp
import tablab.torch as torch
from support.oracle import assert_same_on
from tablab._engine.linalg import elimination, reflections
from tablab.torch import linalg

EPSILON = np.finfo(np.float32).eps
# One panel for many matrices, and several panels with a ragged last one.
SQUARE = [(7, 3, 3), (70, 70)]
ANY_SHAPE = [(7, 3, 3), (140, 40), (34, 70)]


def with_values(generator, shape, values, symmetric):
    rank = min(shape[-2:])
    u, v = (np.linalg.qr(generator.normal(size=(*shape[:-2], n, rank))).Q for n in shape[-2:])
    return (u * values(rank)) @ (u if symmetric else v).mT


def hard_matrices(shape, symmetric=False):
    """All kinds in one stack, so that they share their kernels."""
    generator = np.random.default_rng(0)
    spectra = [
        lambda n: np.logspace(0, -7, n),
        lambda n: np.arange(n) < n // 2,
        lambda n: np.where(np.arange(n) % 3, 1, -2),
        lambda n: 1 + 1e-6 * np.arange(n),
    ]
    plain = generator.normal(size=shape)
    grading = np.logspace(6, -6, shape[-1])
    graded = plain * grading
    if symmetric:
        plain = plain + plain.mT
        graded = plain * grading * grading[:, None]
    kinds = [plain, graded, plain * 1e30, plain * 1e-25, np.ones(shape), np.zeros(shape)]
    kinds += [with_values(generator, shape, values, symmetric) for values in spectra]
    return np.stack(kinds).astype(np.float32)


def hard_complex_matrices(shape, hermitian=False):
    """Unitary factors keep each kind's values, and phases keep its grading."""
    generator = np.random.default_rng(2)
    a = widened(hard_matrices(shape, hermitian)) + 0j
    phases = np.exp(2j * np.pi * generator.random(shape))
    if hermitian:
        phases = np.tril(phases, -1) + adjoint(np.tril(phases, -1)) + np.eye(shape[-1])
    turn = np.linalg.qr(generator.normal(size=(shape[-2], 2 * shape[-2])).view(complex)).Q
    a[:4] *= phases
    a[6:] = turn @ a[6:] @ adjoint(turn) if hermitian else turn @ a[6:]
    return a.astype(np.complex64)


def both_kinds(shapes, complex_shapes):
    cases = [(hard_matrices, each) for each in shapes]
    cases += [(hard_complex_matrices, each) for each in complex_shapes]
    return pytest.mark.parametrize(
        "make, shape", cases, ids=lambda x: getattr(x, "__name__", str(x))
    )


def on_gpu(function, *arrays, **options):
    before = tablab.gpu.stats().fallbacks
    results = function(*[torch.tensor(each, device="cuda") for each in arrays], **options)
    assert tablab.gpu.stats().fallbacks == before
    if isinstance(results, torch.Tensor):
        return widened(results.cpu().numpy())
    return [widened(each.cpu().numpy()) for each in results]


def widened(a):
    return a.astype(np.result_type(a, np.float64))


def adjoint(a):
    return a.mT.conj()


def size_of(a):
    return np.linalg.norm(widened(a), 2, axis=(-2, -1))


def assert_small(residual, scale, epsilons=30):
    assert (size_of(residual) <= epsilons * EPSILON * scale).all()


def assert_orthonormal(q):
    """Equal terms all round one way: for 140 rows of ones, LAPACK's Q is 51 epsilons off."""
    assert_small(adjoint(q) @ q - np.eye(q.shape[-1]), 1, max(30, q.shape[-2] / 3))


@pytest.mark.parametrize("shape", SQUARE, ids=str)
def test_cholesky(shape, device):
    generator = np.random.default_rng(0)
    a = with_values(generator, shape, lambda n: np.logspace(0, -5, n), True)
    grading = np.logspace(8, -8, shape[-1])
    a = np.stack([a, a * 1e30, a * 1e-25, a * grading * grading[:, None]]).astype(np.float32)
    lower = on_gpu(linalg.cholesky, a + np.triu(np.full_like(a, np.nan), 1))
    assert (np.triu(lower, 1) == 0).all()
    roots = np.sqrt(a.diagonal(0, -2, -1), dtype=np.float64)
    assert_small((lower @ lower.mT - a) / (roots[..., None] * roots[..., None, :]), 1)


@both_kinds([*ANY_SHAPE, (530, 6)], [(34, 40)])
def test_lu(make, shape, device):
    a = make(shape)
    p, lower, upper = on_gpu(linalg.lu, a)
    assert abs(lower).max() <= (2**0.5 if np.iscomplexobj(a) else 1)
    assert_small(p @ lower @ upper - a, size_of(a))


@both_kinds(SQUARE, [(34, 34)])
def test_solve_and_determinant(make, shape, device):
    a = make(shape)[[0, 1, 2, 3, 8, 9]]
    b = np.random.default_rng(1).normal(size=(shape[-1], 5)).astype(a.dtype)
    x = on_gpu(linalg.solve, a, b)
    assert_small(a @ x - b, size_of(a) * size_of(x))
    sign, logarithm = on_gpu(linalg.slogdet, a)
    expected = np.linalg.slogdet(widened(a))
    np.testing.assert_allclose(sign, expected.sign, 1e-4 if np.iscomplexobj(a) else 0)
    np.testing.assert_allclose(logarithm, expected.logabsdet, 1e-6, 1e-3)


def test_a_determinant_survives_partial_products_out_of_range(device):
    a = np.diag([1e30, 1e30, -1e-30, 3e-30]).astype(np.float32)
    assert on_gpu(linalg.det, a) == pytest.approx(-3)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize("upper", [False, True])
def test_a_triangular_solve_reads_one_triangle_of_a_view(upper, place, device):
    generator = np.random.default_rng(0)
    a = (generator.normal(size=(140, 140)) + 20 * np.eye(140)).astype(np.float32)
    b = generator.normal(size=(2, 140, 3)).astype(np.float32)
    kept = np.triu(a) if upper else np.tril(a)

    def solve(a, b):
        return linalg.solve_triangular(a.to(place)[1:, 1:], b.to(place)[:, 1:], upper=upper)

    x = on_gpu(solve, np.where(kept == 0, np.nan, a), b)
    assert_small(kept[1:, 1:] @ x - b[:, 1:], size_of(kept) * size_of(x))


def assert_qr(a):
    q, r = on_gpu(linalg.qr, a)
    assert_orthonormal(q)
    assert (np.tril(r, -1) == 0).all()
    lengths = np.linalg.norm(widened(a), axis=-2, keepdims=True)
    assert_small((q @ r - a) / np.where(lengths, lengths, 1), np.sqrt(a.shape[-1]))
    np.testing.assert_allclose(r[0], np.linalg.qr(a[0]).R, atol=1e-3)


@both_kinds(ANY_SHAPE, [(36, 34)])
def test_qr(make, shape, device):
    assert_qr(make(shape))


def test_eigh_of_several_tiles_has_no_drift(device):
    x = np.random.default_rng(0).normal(size=(96, 96))
    a = (x @ x.T).astype(np.float32)
    expected = np.linalg.eigvalsh(widened(a))
    np.testing.assert_allclose(on_gpu(linalg.eigvalsh, a), expected, 0, 4 * EPSILON * expected[-1])


@both_kinds([(41, 3)], [(41, 3)])
def test_columns_too_tall_for_one_panel(make, shape, device, monkeypatch):
    for name, value in {"_TALLEST_PANEL": 12, "_ROWS_OF_A_PIECE": 6, "_PANEL_IN_PIECES": 2}.items():
        monkeypatch.setattr(reflections, name, value)
    monkeypatch.setattr(elimination, "_MOST_PANEL_ELEMENTS", 8)
    a = make(shape)
    assert_qr(a)
    p, lower, upper = on_gpu(linalg.lu, a)
    assert_small(p @ lower @ upper - a, size_of(a))


@both_kinds([(7, 3, 3), (40, 40)], [(34, 34)])
def test_eigh(make, shape, device):
    a = make(shape, True)
    values, vectors = on_gpu(linalg.eigh, a + np.triu(np.full_like(a, np.nan), 1))
    assert_orthonormal(vectors)
    assert (np.diff(values) >= 0).all()
    assert_small(a @ vectors - vectors * values[..., None, :], size_of(a))


@both_kinds([(7, 3, 3), (75, 40), (5, 9)], [(34, 36)])
def test_svd(make, shape, device):
    a = make(shape)
    u, values, vh = on_gpu(linalg.svd, a)
    assert_orthonormal(u)
    assert_orthonormal(vh)
    assert (np.diff(values) <= 0).all() and (values >= 0).all()
    rank = values.shape[-1]
    assert_small((u[..., :rank] * values[..., None, :]) @ vh[..., :rank, :] - a, size_of(a))


@pytest.mark.parametrize("shape", [(9, 5), (5, 9)], ids=str)
@pytest.mark.parametrize("is_deficient", [False, True])
def test_least_squares_gives_the_shortest_solution(shape, is_deficient, device):
    generator = np.random.default_rng(0)
    a, b = (generator.normal(size=each).astype(np.float32) for each in (shape, (shape[0], 2)))
    if is_deficient:
        a[:, 3], a[3] = a[:, 0], a[0]
        a[3, 3] = a[0, 0]
    x = on_gpu(lambda a, b: linalg.lstsq(a, b).solution, a, b)
    np.testing.assert_allclose(x, np.linalg.lstsq(a, b, 1e-6)[0], atol=1e-5)


def test_least_squares_tells_small_units_from_dependent_columns(device):
    """Squares beside ones, a year beside its offset, and an intercept beside every level."""
    steps = np.arange(600)
    ones, levels, age = steps**0, np.eye(3)[steps % 3], steps % 7
    designs = [
        np.c_[3.0 * steps**2, steps, ones, age, levels[:, 0]],
        np.c_[age + 2000, ones, age, levels[:, :2]],
        np.c_[levels, ones, 1e-6 * age],
        np.ones((600, 5)),
    ]
    a = np.float32(designs)
    b = np.float32([0.5 * steps + 300 + 40 * age + np.sin(steps)] * 4)
    together = on_gpu(lambda a, b: linalg.lstsq(a, b).solution, a, b)
    before = tablab.gpu.stats().fallbacks
    for design, target, in_a_stack in zip(a, b, together, strict=True):
        expected, _, rank, _ = np.linalg.lstsq(design, target)
        alone = on_gpu(lambda a, b: linalg.lstsq(a, b).solution, design, target)
        found = xp.linalg.lstsq(xp.asarray(design), xp.asarray(target))
        assert found[2] == rank
        units = abs(design).max(0)
        for x in (alone, in_a_stack, found[0].get()):
            assert abs((x - expected) * units).max() < 1e-5 * abs(expected * units).max()
    assert tablab.gpu.stats().fallbacks == before


def test_failures_raise_at_the_call_and_name_the_matrix(device):
    batch = torch.stack([torch.eye(3), torch.ones(3, 3)]).cuda()
    with pytest.raises(linalg.LinAlgError, match=r"Batch element 1.*element 2 is zero.*singular"):
        linalg.inv(batch)
    with pytest.raises(linalg.LinAlgError, match="order 2 is not positive-definite"):
        linalg.cholesky(batch)
    assert linalg.cholesky_ex(batch).info.tolist() == [0, 2]
    assert linalg.det(batch).tolist() == [1, 0]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_raises_or_stays_in_its_own_result(bad, device):
    a = np.stack([np.eye(3, dtype=np.float32) + 1] * 2)
    a[1, 2, 0] = bad
    for function in (linalg.cholesky, linalg.eigh, linalg.svd):
        with pytest.raises(linalg.LinAlgError):
            on_gpu(function, a)
    for function in (linalg.det, lambda a: linalg.qr(a).R, lambda a: linalg.lu_factor_ex(a).LU):
        result = on_gpu(function, a)
        assert np.isfinite(result[0]).all() and not np.isfinite(result[1]).all()


def test_complex_systems_stay_on_the_gpu(device):
    def program(library, where):
        la = library.linalg
        a, b = (library.randn(2, 5, n, dtype=library.cfloat).to(where) for n in (5, 3))
        a = (a + 4 * library.eye(5, device=where)).requires_grad_()
        positive = a @ a.mH
        results = [
            la.solve(a, b),
            la.cholesky(positive),
            la.cholesky(positive, upper=True),
            la.solve_triangular(a, b, upper=True),
            la.solve_triangular(a, b, upper=False, unitriangular=True),
            *la.qr(a),
            la.lu_factor(a).LU,
            la.det(a / 4),
            la.slogdet(a).sign,
            la.pinv(a),
            (vectors := la.eigh(positive, "U").eigenvectors)[..., :2] @ vectors[..., :2].mH,
        ]
        slopes = library.autograd.grad(sum(each.imag.sum() for each in results), a)
        values = la.eigvalsh(a.detach(), "U"), la.svdvals(b), *library.geqrf(a.detach())
        statuses = la.cholesky_ex(positive.detach() * (1 - library.eye(5, device=where)[2]))[1]
        return [each.resolve_conj() for each in results], slopes, values, statuses

    before = tablab.gpu.stats().fallbacks
    assert_same_on("cuda", program, tolerance=(1e-5, 5e-5))
    assert tablab.gpu.stats().fallbacks == before
    with pytest.raises(linalg.LinAlgError, match="singular"):
        linalg.inv(torch.ones(3, 3, device="cuda") * 1j)
