"""Large stiff systems, algebraic equations and delays."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

from support import equations as eq
from support.equations import CPU, GPU, on_both, reference
from tablab import sim
from tablab.sim._cpu import linear
from tablab.sim._cpu.structure import Structure

RANDOM = np.random.default_rng(0)


def reactor(t, state, rate=200.0):
    a, b = np.split(state, 2)
    spread_a = np.diff(np.concatenate([[1.0], a, [1.0]]), 2)
    spread_b = np.roll(b, 1) - 2 * b + np.roll(b, -1)
    return np.concatenate(
        [1 + a * a * b - 4 * a + rate * spread_a, 3 * a - a * a * b + rate * spread_b]
    )


def plate(t, u, rate=200.0):
    change = np.zeros_like(u)
    change[1:-1, 1:-1] = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    return rate * change + np.sin(t) - u[:, [0]] * (u[-1] > -9) / 9


def stirred(t, y, rate=200.0):
    return rate * (y.mean() - y) - y**2


@pytest.mark.parametrize(
    ("f", "shape", "largest"), [(reactor, 202, 32), (plate, (30, 5), 32), (stirred, 70, 70)]
)
def test_a_large_system_inverts_only_small_blocks(monkeypatch, f, shape, largest):
    sizes, inverted = set(), linear.inverted
    monkeypatch.setattr(linear, "inverted", lambda a: sizes.add(a.shape[-1]) or inverted(a))
    start = RANDOM.uniform(1, 2, shape)
    options = {"sweep": {"rate": [200, 20]}, "t_eval": [0.5, 1], "rtol": 1e-5, **CPU}
    run = sim.solve(f, (0, 1), start, method="rosenbrock", **options)
    expected = reference(f, (0, 1), start, [0.5, 1], "LSODA", 1e-8, 1e-10)
    np.testing.assert_allclose(run.y[0], expected, rtol=1e-4, atol=1e-5)
    assert max(sizes) <= largest
    assert run.steps.max() < 100


@pytest.mark.parametrize("diagonal", [9, 0])
@pytest.mark.parametrize("size", [64, 67, 90])
def test_a_shuffled_band_is_solved_even_where_it_needs_pivoting(size, diagonal):
    order, (rows, columns) = RANDOM.permutation(size), np.indices((size, size))
    matrix = RANDOM.normal(size=(size, size)) * (abs(rows - columns) <= 3) + diagonal * np.eye(size)
    matrix[-4:, -4:] *= bool(diagonal)
    matrix[-1, -1] = 1
    matrix = matrix[order][:, order]
    structure, right = Structure(size, *matrix.nonzero()), RANDOM.normal(size=(size, 1))
    solve = linear.Matrices(structure).solver(matrix[structure.rows, structure.columns, None])
    assert structure.bandwidth <= 8
    np.testing.assert_allclose(solve(right), np.linalg.solve(matrix, right), rtol=1e-6, atol=1e-9)


def test_scipys_sparsity_saves_calls_of_a_model_that_is_not_traced():
    calls, start = [], np.linspace(1, 2, 100)

    def f(t, y):
        calls.append(float(t))
        return 200 * np.diff(y, 2, prepend=0, append=0)

    pattern = scipy.sparse.diags([1.0] * 3, [-1, 0, 1], shape=(100, 100))
    run = sim.solve_ivp(f, (0, 1), start, "BDF", jac_sparsity=pattern, rtol=1e-5)
    matrix = 200 * (pattern.toarray() - 3 * np.eye(100))
    np.testing.assert_allclose(run.y[:, -1], scipy.linalg.expm(matrix) @ start, rtol=1e-4)
    assert len(calls) < 2.5 * run.nfev


def test_a_matrix_too_large_is_refused_at_once():
    with pytest.raises(MemoryError, match="couple all states"):
        sim.solve(stirred, (0, 1), np.ones(10_000), method="rosenbrock", **CPU)


@pytest.mark.slow
def test_a_stiff_sweep_of_many_states_runs_on_the_gpu():
    start = RANDOM.uniform(1, 2, 34)
    options = {"sweep": {"rate": [300, 20]}, "t_eval": [0.5, 1], "rtol": 1e-5, **GPU}
    run = sim.solve(stirred, (0, 1), start, method="rosenbrock", **options)
    for states, rate in zip(run.y, (300, 20), strict=True):
        expected = reference(stirred, (0, 1), start, [0.5, 1], "LSODA", 1e-9, rate=rate)
        np.testing.assert_allclose(states, expected, rtol=1e-4)
    assert run.steps.max() < 100


@on_both
def test_algebraic_equations_from_a_start_that_breaks_them(where):
    def f(t, y):
        first, second, _ = eq.robertson(t, y)
        return [2 * first + second, second, y.sum() - 1]

    mass, times = [[2, 1, 0], [0, 1, 0], [0, 0, 0]], [0, 1, 1e3]
    options = {"mass": mass, "t_eval": times, "rtol": 1e-5, "atol": [1e-7, 1e-10, 1e-6], **where}
    run = sim.solve(f, (0, 1e3), [1, 0, 0.3], **options)
    expected = reference(eq.robertson, (0, 1e3), [1, 0, 0], times, "LSODA", atol=1e-18)
    np.testing.assert_allclose(run.y, expected, rtol=1e-3, atol=1e-8)


def test_a_diagonal_mass_holds_the_ends_of_a_line():
    def f(t, u):
        return np.concatenate([[u[0] ** 3 - 1], 1e4 * np.diff(u, 2), [u[-1] - 2]])

    mass = np.r_[0, np.full(98, 3.0), 0]
    run = sim.solve(f, (0, 10), np.full(100, 0.5), mass=mass, **CPU)
    np.testing.assert_allclose(run.y[[0, 1, -1], 0], [1, 0.5, 2], atol=1e-4)
    np.testing.assert_allclose(run.y[:, -1], np.linspace(1, 2, 100), atol=1e-3)


@pytest.mark.parametrize(
    "options", [{"dt": 0.01}, {"rtol": 1e-7}, {"method": "rosenbrock", "rtol": 1e-7}]
)
def test_a_delay_against_the_method_of_steps(options):
    def f(t, y, past, gain):
        return -gain * past[0]

    with pytest.warns(RuntimeWarning, match="the GPU has no delays"):
        sim.solve(f, (0, 0.1), [1], delays=1, params={"gain": 1})
    gains = np.array([1, 0.5])
    run = sim.solve(f, (0, 3), [1], delays=1, sweep={"gain": gains}, t_eval=[3], **options, **CPU)
    np.testing.assert_allclose(
        run.y.ravel(), 1 - 3 * gains + 2 * gains**2 - gains**3 / 6, atol=1e-6
    )


@pytest.mark.parametrize("convert", [lambda x: x, lambda x: float(str(x))])
def test_two_delays_and_a_history(convert):
    def f(t, y, past):
        return [-convert(past[0, 0]), past[1, 0]]

    def history(t):
        return [np.sin(t), np.cos(t)]

    options = {"delays": [np.pi / 2, np.pi], "history": history, "max_step": 0.03, **CPU}
    run = sim.solve(f, (0, 9), history(0), **options)
    np.testing.assert_allclose(run.y, history(run.t), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mass": [1, 0], "method": "rk45"}, "needs method"),
        ({"mass": np.eye(3)}, "shape"),
        ({"mass": [1, 0]}, "no state near y0"),
        ({"delays": [1, -1]}, "positive"),
        ({"delays": 0.1, "dt": 0.5}, "shorter than dt"),
        ({"history": np.sin}, "without delays"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        sim.solve(lambda t, y, past=None: y**2 + 1, (0, 1), [1, 1], **options, **CPU)
