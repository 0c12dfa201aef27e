"""Models as people write them. The expected derivative is the same function run on NumPy."""

import bisect
import copy
import functools
import math
from math import exp

import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.signal
import scipy.sparse
import scipy.special
from numpy import array, zeros
from scipy.integrate import solve_ivp

from support import equations as eq
from support.equations import CPU, GPU
from tablab import sim
from tablab.sim._cpu.function import Function
from tablab.sim._problem import Problem

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(size=(4, 4))
POINTS, TABLE = np.sort(RANDOM.uniform(-1, 1, 100)), RANDOM.normal(size=100)
STATES = RANDOM.uniform(-0.9, 0.9, (12, 4))
GRID = RANDOM.uniform(0.1, 0.9, (2, 12, 9))
TIME = 0.25


def derivatives(f, states, where):
    """One Euler step of size 1 moves each state by its derivative."""
    run = sim.solve(f, (TIME, TIME + 1), None, method="euler", dt=1, sweep={"y0": states}, **where)
    return run.y[..., 1] - run.y[..., 0]


def check(f, states):
    expected = np.array([f(TIME, state.copy()) for state in states], float)
    np.testing.assert_allclose(derivatives(f, states, CPU), expected, rtol=1e-11, atol=1e-13)
    np.testing.assert_allclose(derivatives(f, states, GPU), expected, rtol=2e-5, atol=5e-6)


def filled_in(t, y):
    out = np.zeros(4)
    out[0] = y[1]
    out[1:3] = y[:2] * t
    out[-1] += y[3] ** 2
    out[::-2] -= y[1::2]
    return out


def through_views(t, y):
    out = np.empty_like(y)
    head, tail = out[:2], out.reshape(2, 2).T[:, 1]
    head[:] = y[2:]
    tail[...] = 3
    tail *= y[0]
    before = out.copy()
    out[0] = 7
    return out + before + head[0]


def through_copies(t, y):
    turned, inner = y.reshape(2, 2).T.ravel(), y[::2].ravel()
    turned *= 2
    inner[0] = 5
    out = -y
    np.array(out, copy=False)[0] = 1
    np.asarray(out, np.float32)[1] = 1
    columns = np.outer(y[:2], y[2:]).reshape(-1, order="F")
    columns += 1
    return out + turned + inner.sum() + columns


def through_diagonals(t, y):
    pairs = np.outer(y, y)
    own, spread = np.diag(pairs), np.broadcast_to(pairs[0], (2, 4))
    row = pairs[int(t)]
    np.einsum("ii->i", pairs)[:] = 2
    return pairs.sum(1) + own + spread[1] + row


def with_truth_values(t, y):
    flags, is_high = y > 0, float(y[0]) > 0
    flags[1] = y[2]
    count = np.sum([y[0] > 0, y[1] > 0, y[2] > 0])
    shares, ones = np.zeros(4), np.full_like(y, True)
    shares[:] = y > 0
    np.negative(ones, out=ones, where=[True, False, True, False])
    either = np.tile(y[:2] > 0, 2) + flags.max()
    whole = np.full(4, 3 * y[3], int) + (0.5 if is_high is True else 0)
    return flags + count + whole + (shares + shares) + ones + either


def with_names_that_a_branch_shares(t, y):
    level = sum(1 if value > limit else 0 for value in y for limit in (0, 0.5))
    pairs = zip(y, [1, 2, 3, 4], strict=True)
    if y[0] > 0:
        out = same = y * 2
    else:
        out = same = y * 3
    same[0] = sum(a * b for a, b in pairs) if y[1] > 0 else sum(a - b for a, b in pairs)
    return out + level


def in_place_on_a_literal(t, y):
    force = np.array([0.0, -9.81, 0, 0])
    force += y
    force[y < 0] = 0.5
    force[[0, 2]] = y[[3, 3]]
    return force


def branching(t, y):
    if y[0] > 0 and t < 1:
        a = y[1]
    elif y[1] > 0:
        a = -y[2]
    else:
        a = 2
    return [a, max(y[2], 0.1), 1 if y[3] > y[0] else -1, abs(y[1])]


def with_math(t, y):
    return [math.sin(y[0]), math.exp(t * y[1]), math.atan2(y[2], y[3]), math.log(2 + y[0], 10)]


def with_a_loop(t, y):
    def neighbour(i):
        return y[i % len(y)]

    return np.asarray([(neighbour(i + 1) - y[i - 2]) * y[i - 1] + 8 for i in range(4)], float)


def with_a_mass_matrix(t, y):
    mass = np.array([[y[0], 2 + y[1]], [3, np.cos(y[2]) * 0.1]])
    return np.concatenate([np.linalg.solve(mass, y[2:]), np.linalg.inv(mass) @ y[:2]])


def with_constant_algebra(t, y):
    m = np.zeros((4, 4))
    np.fill_diagonal(m, 2)
    np.add.at(m[3], [0, 0], 0.25)
    for i in range(3):
        m[i, i + 1] = -1
    return np.linalg.pinv(m) @ y + np.linspace(0, 1, 4) * np.ones(4).sum()


def deep(t, y):
    first = y[0]
    for _ in range(600):
        first = first * 0.999 + 0.001
    return [first, *y[1:]]


def with_imported_names(t, y):
    out = zeros(4, dtype=float)
    out[0] = exp(y[0]) + float(y[1]) * isinstance(0.5, float)
    out[1:] = np.exp(array([y[1], 1, 2]))
    return out + np.array([min(max(value, -0.3), 0.3) + max(y) for value in y])


def from_real_arrays(t, y):
    a, b, c = np.zeros_like(TABLE[:4]), np.identity(4), np.array(TABLE[:4])
    a[1], b[0, 1], c[2] = y[:3]
    pair = np.linalg.solve([[y[0], 2], [3, 1]], [1, y[1]])
    return b @ a + c + np.tile(pair, 2) + scipy.linalg.solve(MATRIX, y) + np.mean([y[0], t])


def asking_for_types(t, y):
    kinds = np.isscalar(t), isinstance(y[0], float), isinstance(y, np.ndarray), not np.isscalar(y)
    kinds = (not hasattr(t, "__len__") and hasattr(y, "__len__") and kinds[0], *kinds[1:])
    return copy.deepcopy(y) * kinds * len(f"{t:.2f}"[:1])


def with_no_else(t, y):
    def inflow():
        if y[1] < 0:
            return 1.0
        if y[1] >= 0:
            return y[2]

    assert (abs(y) < 5).all()
    if y[0] < 0:
        rate = y[:1]
    elif y[0] >= 0:
        rate = 2.0
    return rate * inflow() * y


def on_a_network(t, y):
    heads, tails = np.array([0, 2, 2, 1, 3]), np.array([1, 1, 3, 0, 2])
    flows, out = np.sin(y[heads] - y[tails]), np.zeros(4)
    np.add.at(out, tails, flows)
    gaps = np.subtract.outer(y, y)
    np.fill_diagonal(gaps, 9)
    inverse = np.divide(1, gaps, out=np.zeros_like(gaps), where=abs(gaps) > 0.3)
    np.clip(out, -0.5, 0.5, out=out)
    return out - np.bincount(heads, flows, 4) + inverse.sum(1)


KNOTS, HEIGHTS = np.array([-1, -0.6, 0.1, 0.25, 0.5, 1]), TABLE[:6]
CURVES = [
    *(scipy.interpolate.interp1d(KNOTS, HEIGHTS, kind) for kind in ("linear", "cubic", "previous")),
    scipy.interpolate.interp1d(KNOTS / 2, HEIGHTS, "quadratic", fill_value="extrapolate"),
    scipy.interpolate.interp1d(KNOTS / 2, HEIGHTS, bounds_error=False, fill_value=(2, 3)),
    scipy.interpolate.CubicSpline(KNOTS / 2, HEIGHTS),
    scipy.interpolate.make_interp_spline(KNOTS / 2, HEIGHTS, 2),
    scipy.interpolate.PchipInterpolator(KNOTS, HEIGHTS),
]
SPARSE = scipy.sparse.diags_array([1.0, -2.0, 3.0], offsets=[-1, 0, 5], shape=(216, 216))


def looking_up(t, y):
    day, out = int(5 * y[0]), np.zeros(4)
    out[int(2 + 2 * y[1])] += TABLE[day] + [1, 2, 4][int(y[2] > 0) + 1]
    out += MATRIX[np.searchsorted(KNOTS[1:4], y[3], "right"), :] * y[abs(y).argmax()]
    out += MATRIX[np.digitize(y, KNOTS[1:4]), (y > 0).astype(int)] + bisect.bisect(KNOTS, y[0])
    return out + TABLE[np.argmin(abs(KNOTS - y[:, None]), axis=1)] + (7, 8)[int(y[0] > 0)]


def leaky(x):
    if x < 0:
        return 0.1 * x
    return x


def with_many_branches(t, y):
    total, count, out, kept, named = 0.0, 0, np.zeros(4), [], {"level": 1.0}
    for k, edge in enumerate(np.linspace(-0.8, 0.8, 5)):
        is_seen = False
        if edge <= y[k % 4] < edge + 0.5 and t < 1:
            total += edge
            out[k % 4] -= y[0]
            is_seen = True
        elif y[1] > edge:
            named["level"] *= 1.1
        if y[2] > edge:
            kept.append(y[3])
        else:
            kept.append(leaky(y[0] - edge))
        count += is_seen + (1 if y[3] > edge else 3)
    for value in y:
        if value < 0.2:
            continue
        total += value
    mode = "up" if y[0] > 0 else "down"
    return out + np.array([total, count, sum(kept), named["level"] * len(mode) + (is_seen is True)])


def through_another_name(t, y):
    out = y * TABLE[int(t)]
    head, tail = out[:2], out[2:]
    if y[0] > 0:  # noqa: SIM108
        chosen = head
    else:
        chosen = tail
    chosen[0] = 5
    return out


def with_phasors(t, y):
    order = np.exp(1j * y).mean()
    z = np.zeros(4, complex)
    z[:2] = y[:2] + 1j * y[2:]
    z[2] = order**2 / (2 + z[0])
    z += (MATRIX + 1j * MATRIX.T) @ np.array([z[1].conjugate(), 1j, t, np.sqrt(z[0])])
    return (
        abs(order) * np.sin(np.angle(order) - y) + np.real(z) - np.vdot(z, np.roll(z, 1)).imag / 9
    )


MODELS = (
    *(looking_up, with_many_branches, through_another_name, with_phasors),
    *(filled_in, through_views, in_place_on_a_literal, branching, with_math, with_a_loop, deep),
    *(with_a_mass_matrix, with_constant_algebra, with_imported_names, from_real_arrays),
    *(asking_for_types, with_no_else, on_a_network),
    *(through_copies, through_diagonals, with_truth_values, with_names_that_a_branch_shares),
)

SMALL = {
    **{f.__name__: f for f in MODELS},
    "interpolants": lambda t, y: sum(curve(y) for curve in CURVES) + CURVES[0](t + 0.1),
    "waveforms": lambda t, y: scipy.signal.square(9 * y, 0.3) + scipy.signal.sawtooth(9 * y, 0.6),
    "rearranging": lambda t, y: (
        y.reshape(2, 2, order="F").ravel()
        + np.fliplr(np.block([[y[0], 1], [t, y[3]]])).flatten("F")
        + np.insert(y[:3], 1, t)
        + np.meshgrid(y, y[:2])[1].sum(0)
        + np.dstack(np.hsplit(y, 2)).ravel()
    ),
    "more products": lambda t, y: (
        np.kron(y[:2], y[2:])
        + np.tensordot(MATRIX, np.outer(y, y), ([0], [1]))[2]
        + np.inner(MATRIX, y) * np.vdot(y, y)
        + np.linalg.multi_dot([MATRIX, MATRIX, y]) * np.linalg.det(np.diag(y) + MATRIX) / 10
    ),
    "windows": lambda t, y: (
        np.convolve(y, [1, -2], "same")
        + np.convolve([1, 2, 4], y)[1:5] * np.convolve(y, TABLE[:4], "valid")
        + np.gradient(y, KNOTS[:4], edge_order=2)
        + np.cumprod(y) * np.trapezoid(y, KNOTS[:4])
        + np.average(y, weights=[1, 2, 3, 4])
    ),
    "more choices": lambda t, y: (
        np.piecewise(y, [y < 0.5, y < 0], [np.sin, 2, lambda v: -v])
        + np.nan_to_num(np.where(y > 0, np.nan, y), nan=3)
        + np.isclose(y, 0, atol=0.3) * np.count_nonzero(y > 0)
    ),
    "shared with GPU arrays": lambda t, y: (
        np.correlate(y, y[:2], "same") * np.ptp(y)
        + np.fft.fftshift(y) * np.nanmean(np.where(y > 0.5, np.nan, y - [0, 0, 0, 9]))
        + np.linalg.norm(np.outer(y, y) + MATRIX, 1) * np.vecdot(MATRIX, y)
        + np.linalg.trace(y.reshape(1, 2, 2) * y[:2, None, None]).repeat(2)
        + np.pad(y[:2], 1, constant_values=(t, 2)) * ((y > 0) @ (y > -0.5))
        + np.logaddexp(y[0], y[0] ** 2 / STATES[0, 0])
    ),
    "products": lambda t, y: MATRIX @ y + y.dot(MATRIX) + (np.outer(y, y) @ MATRIX)[1] + y @ y,
    "einsum": lambda t, y: np.einsum("ij,j,k->i", MATRIX, y, y) + np.trace(np.diag(y)),
    "einsum's forms": lambda t, y: (
        np.einsum("...ii->...i", np.outer(y, y) * MATRIX) + np.einsum(MATRIX, [0, 1], y, [0])
    ),
    "matrix powers": lambda t, y: sum(
        np.linalg.matrix_power(MATRIX / 4 + np.diag(y + 2), n)[0] for n in (-2, 0, 3)
    ),
    "vectors": lambda t, y: np.append(np.cross(y[:3], [1, 2, 3]), np.linalg.norm(y[1:])),
    "tables": lambda t, y: (
        np.interp(y * 1.2, POINTS[::8], TABLE[::8], left=3)
        + np.interp(t, POINTS, TABLE)
        + np.interp(5 * y[0], [0, 1, 2], [1, 5, 2], period=3)
        + np.interp(0.1, [0, 1], y[:2])
    ),
    "choices": lambda t, y: (
        np.where((y > 0) & ~(y > 0.5), y, t)
        + np.clip(y, -0.2, 0.3)
        + np.select([y < -0.5, y < 0], [1, y], 3)
        + np.heaviside(y, 0.5)
        + ((y > 0) + (y > 0.3))
    ),
    "reductions": lambda t, y: [
        y.sum() + y.prod(),
        y.max() - np.min(y),
        y.std(ddof=1),
        (y > 0.6).any(),
    ],
    "sequences": lambda t, y: (
        np.cumsum(y) + np.diff(y, prepend=0) + np.roll(y, 1) + np.tile(y[:2], 2)
    ),
    "powers": lambda t, y: (
        y**3 + (y + 2) ** -1.5 + 2**y + abs(y) ** y[0] + np.polyval([1, 2, 3], y)
    ),
    "rounding": lambda t, y: y // 0.3 + y % 0.3 + np.fmod(y, 0.3) + np.floor(y) + np.round(y, 1),
    "objects": lambda t, y: np.sin(array([y[1], y[0], y[3], y[2]])) * np.stack([y[0], t, t, y[1]]),
    "gamma": lambda t, y: scipy.special.gamma(y + 2) + math.gamma(y[0] / 2 - 1.5) + math.lgamma(t),
    "scipy": lambda t, y: scipy.special.erf(y) + scipy.special.expit(y),
    "bessel": lambda t, y: scipy.special.j1(4 * y) + scipy.special.log_ndtr(y - STATES[0]),
}

SMOOTH = [
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.sinh, np.cosh, np.tanh),
    *(np.arcsinh, np.arctanh, np.exp, np.expm1, np.exp2, np.log1p, np.square, np.sinc, np.cbrt),
    *(np.abs, np.sign, np.deg2rad, scipy.special.erf, scipy.special.expit),
    *(scipy.special.erfc, scipy.special.exprel),
]
POSITIVE = [np.sqrt, np.log, np.log2, np.log10, np.arccosh, np.reciprocal]
BINARY = [np.arctan2, np.hypot, np.maximum, np.minimum, np.fmax, np.copysign, np.logaddexp]


def every_function(t, y):
    values = [f(y[i]) for i, f in enumerate(SMOOTH)] + [f(y[i] + 2) for i, f in enumerate(POSITIVE)]
    values += [f(y[i], y[i + 1]) for i, f in enumerate(BINARY)]
    return [*values, y[:3].prod(), y[:3].max(), (y[0] + 2) ** y[1] * t, y[0] % (y[1] + 2)]


EVERY_STATE = RANDOM.uniform(-0.9, 0.9, (20, len(SMOOTH + POSITIVE + BINARY) + 4))


def laplacian(u):
    return sum(np.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * u


def boundaries(t, y):
    u, v = y.copy()
    u[0], u[:, -1] = u[1], 0.5
    u[3:9:2, ::-3] = v[:3, :3]
    v[GRID[0] > 0.7] = 0
    return np.array([laplacian(u), v])


def relaxed(t, y):
    p = y[0]
    for _ in range(5):
        p = p + 0.2 * laplacian(p) + y[1]
    return [p, y[1] - p.mean()]


def flattened(t, y):
    u, v = y.ravel()[:108].reshape(12, 9), y.ravel()[108:].reshape(9, 12)
    return np.concatenate([v.T.ravel(), np.flip(u, 1).ravel()]).reshape(y.shape)


def all_pairs(t, y):
    phases = np.concatenate([y.ravel(), y.ravel() * 2])
    return np.sin(phases[None, :] - phases[:, None]).mean(axis=1)[::2].reshape(y.shape)


LARGE = {
    **{f.__name__: f for f in (boundaries, relaxed, flattened, all_pairs)},
    "padding": lambda t, y: sum(
        np.pad(y, ((0, 0), (1, 2), (2, 1)), mode)[:, 3:, :-3]
        for mode in ("constant", "edge", "wrap", "reflect", "symmetric")
    ),
    "gradient": lambda t, y: np.stack(np.gradient(y[0], 0.5, 2)) * GRID + y.max(axis=1)[:, None],
    "sparse": lambda t, y: (SPARSE @ y.ravel() + SPARSE.tocsr().dot(y.ravel())).reshape(y.shape),
    "matrix": lambda t, y: (
        y @ GRID[0, :9] + y[:, np.arange(12) * 5 % 12] * np.interp(y, [0, 1], [2, t])
    ),
}


@pytest.mark.parametrize("name", SMALL)
def test_small_models(name):
    check(SMALL[name], STATES)


@pytest.mark.parametrize("name", LARGE)
def test_large_models(name):
    check(LARGE[name], np.stack([GRID, GRID[::-1]]))


def test_every_elementwise_function():
    check(every_function, EVERY_STATE)


@pytest.mark.parametrize("name", [*SMALL, "every_function"])
def test_the_jacobian_matches_differences_of_the_model(name):
    f, y = (SMALL[name], STATES[0]) if name in SMALL else (every_function, EVERY_STATE[0])
    model = sim.Model(f, (0, 1), y)
    system, constants, *_ = model._tracer.trace({})
    problem = Problem(system, constants, y, model._sweep, model._settings, (0, 0))
    along, step = np.cos(np.arange(len(y))), 1e-6
    inputs = {"d_state": along[:, None], "d_time": np.array([0.5])}
    with np.errstate(all="ignore"):
        found = Function(system.tangent, problem)(np.array([TIME]), y[:, None], inputs)[:, 0]
    ahead, behind = (np.array(f(TIME + h / 2, y + h * along), float) for h in (step, -step))
    np.testing.assert_allclose(found, (ahead - behind) / (2 * step), rtol=1e-5, atol=1e-7)


def test_methods_partials_and_callable_objects():
    class Spring:
        stiffness = 4.0

        def __call__(self, t, state, mass=1.0):
            position, speed = state
            return speed, -self.stiffness / mass * position

    for f in (Spring(), Spring().__call__, functools.partial(Spring(), mass=1.0)):
        run = sim.solve(f, (0, 1), [1, 0], dt=0.01, **GPU)
        np.testing.assert_allclose(run["position"], np.cos(2 * run.t), atol=1e-5)


def test_parameters_of_any_kind_and_shape():
    def f(t, y, weights, count, form, gain):
        total = sum(weights[i] * y for i in range(count))
        return -np.sqrt(gain @ gain) * (total if form == "linear" else total**2)

    params = {"weights": np.array([1.0, 2.0, 4.0]), "count": 2, "form": "linear"}
    run = sim.solve(f, (0, 1), [1], dt=0.01, params=params, sweep={"gain": [[0.3, 0.4], [0, 1]]})
    np.testing.assert_allclose(run.y[:, 0, -1], np.exp([-1.5, -3]), rtol=1e-5)


RATE, RATES = 1.0, np.array([1.0])


def helper(y):
    return y


def test_edits_are_never_missed(monkeypatch):
    def f(t, y):
        return -RATE * RATES * helper(y)

    model = sim.Model(f, (0, 1), [1], dt=0.01, **GPU)

    def found_rate():
        # After a few like runs, a model starts the next before it has looked at `f`.
        runs = [*(model.solve() for _ in range(3)), sim.solve(f, (0, 1), [1], dt=0.01)]
        rates = [-np.log(run.y[0, -1]) for run in runs]
        assert len(set(rates)) == 1
        return pytest.approx(rates[0], abs=1e-4)

    assert found_rate() == 1
    monkeypatch.setitem(globals(), "RATE", 2.0)
    assert found_rate() == 2
    monkeypatch.setitem(globals(), "RATES", RATES.copy())
    RATES[0] = 0.25
    assert found_rate() == 0.5
    monkeypatch.setitem(globals(), "helper", lambda y: y + y)
    assert found_rate() == 1
    f.__code__ = (lambda t, y: y).__code__
    assert found_rate() == -1


@pytest.mark.parametrize("options", [{"dt": 0.1}, {"method": "tsit5"}])
def test_new_values_compile_nothing(device, options):
    def hill(t, y, n, k, gains):
        return gains * k**2 / (k**n + y**n) - (y if t < k else 2 * y)

    def run(y0, n, k, end):
        params = {"n": n, "k": k, "gains": np.array([k, 1.0])}
        times = np.linspace(0, end, 3 + round(end))
        return sim.solve(hill, (0, end), y0, params=params, t_eval=times, **options, **GPU)

    run([1, 2], 2, 1.0, 1)
    before = device.pipelines.stats().compilations
    for values in (
        ([3, 0.5], 3, 2, 2),
        ([1, 1], 2.0, 0.0, 0.5),
        ([1, 2], 0.5, 1, 3),
        ([2, 2], 1, 2.0, 1),
    ):
        assert run(*values).success
    assert device.pipelines.stats().compilations == before


OUTSIDE = np.zeros(2)


def fills_an_outside_array(t, y):
    OUTSIDE[0] = y[1]
    return OUTSIDE


def loops_on_the_state(t, y):
    while y[0] > 0.1:
        y = y / 2
    return y


def adds_to_a_real_array(t, y):
    total = np.linspace(0, 1, 2)
    total += y
    return total


@pytest.mark.parametrize(
    ("f", "line", "advice"),
    [
        (lambda t, y, sin=math.sin: [sin(y[0]), 0], "[sin(y[0]), 0]", "np.sin"),
        (lambda t, y: y if y > 0 else -y, "y if y > 0 else -y", "np.where"),
        (lambda t, y: y * len(range(int(t))), "range(int(t))", "np.floor"),
        (lambda t, y: y[y > 0], "y[y > 0]", "np.where"),
        (lambda t, y: np.fft.fft(y), "np.fft.fft(y)", "`fft` is not supported"),
        (lambda t, y: scipy.special.dawsn(y), "special.dawsn(y)", "`dawsn` is not supported"),
        (lambda t, y: scipy.linalg.pinv([y])[0], "pinv([y])", "np.*"),
        (lambda t, y: np.tan(1j * y), "1j * y", "imaginary"),
        (fills_an_outside_array, "OUTSIDE[0] = y[1]", "np.zeros_like"),
        (loops_on_the_state, "while y[0] > 0.1:", "fixed number"),
        (adds_to_a_real_array, "total += y", "a = a + b"),
    ],
)
def test_what_cannot_be_traced_shows_its_line_and_the_form_to_use(f, line, advice):
    originals = np.zeros, np.array, np.diag, math.sin, scipy.interpolate.PPoly.__call__, zeros
    with pytest.raises(sim.TraceError) as caught:
        sim.solve(f, (0, 1), [1, 2], dt=0.1, **GPU)
    assert line in str(caught.value)
    assert advice in str(caught.value)
    now = np.zeros, np.array, np.diag, math.sin, scipy.interpolate.PPoly.__call__, zeros
    assert now == originals
    assert not {"min", "max", "float", "int", "__merging__"} & globals().keys()


@eq.on_both
@pytest.mark.parametrize("options", [{"dt": 0.001}, {}])
def test_an_error_on_one_path_fails_the_members_that_take_it(options, where):
    def tank(t, level):
        if level < 0:
            raise ValueError(f"the level is {level}")
        return -1.0

    run = sim.solve(tank, (0, 1), None, sweep={"y0": [2, 0.5]}, t_eval=[1], **options, **where)
    assert run.status.tolist() == [0, -1]
    assert run.t_final == pytest.approx([1, 0.5], abs=2e-3)
    assert "raises ValueError at `raise ValueError(" in run.reason(1)


def test_a_mistake_on_one_path_is_raised_at_once():
    with pytest.raises(NameError, match="misspelt"):
        sim.solve(lambda t, y: y if t < 9 else misspelt, (0, 1), [1])  # noqa: F821
    with pytest.raises(ZeroDivisionError):
        sim.solve(eq.decay, (0, 1), [1], events=lambda t, y: y[0] if t < 9 else 1 / 0, **GPU)


def test_a_value_kept_from_an_earlier_call_is_never_taken_for_the_state():
    kept = [0.0]

    def lagging(t, y):
        earlier, kept[0] = kept[0], y[0]
        return earlier - y

    for _ in range(3):
        with pytest.raises(sim.TraceError, match="stores a value"):
            sim.solve(lagging, (0, 1), [1], dt=0.1, **GPU)


def test_a_scalar_model_may_return_a_number_on_one_path_and_an_array_on_another():
    run = sim.solve(lambda t, y: 0.0 if y <= 0.5 else -y, (0, 2), [1], dt=0.001)
    assert run.y_final.item() == pytest.approx(0.5, abs=1e-3)


def test_random_numbers_are_not_frozen_silently():
    sim.solve(lambda t, y: y + 0.5, (0, 1), [1], dt=0.1)  # the same program, but repeatable
    for _ in range(2):
        with pytest.raises(sim.TraceError, match="noise=g"):
            sim.solve(lambda t, y: y + RANDOM.normal(), (0, 1), [1], dt=0.1, **GPU)


def test_an_argument_that_is_not_honoured_is_named():
    with pytest.raises(TypeError, match="initial"):
        sim.solve(lambda t, y: y * np.sum(y, initial=3), (0, 1), [1, 2], dt=0.1, **GPU)
    with pytest.raises(TypeError, match="no parameter named 'rhoo'"):
        sim.solve(eq.lorenz, (0, 1), [1, 1, 1], params={"rhoo": 3})


def test_a_write_that_would_be_lost_fails():
    def f(t, y):
        weights = np.array([2.0, 1.0])
        weights.sort()
        return weights * y

    with pytest.raises(ValueError, match="read-only"):
        sim.solve(f, (0, 1), [1, 2], dt=0.1, **GPU)


@eq.on_both
def test_complex_states(where):
    hamiltonian = np.array([[1, 0.5 - 1j], [0.5 + 1j, -1]])
    starts = np.array([[1, 0], [0.6j, 0.8]])
    options = {"dt": 0.01, "t_eval": [1, 2], "events": lambda t, z: abs(z[0]) - 0.7, **where}
    run = sim.solve(
        lambda t, z: -1j * hamiltonian @ z, (0, 2), None, sweep={"y0": starts}, **options
    )
    expected = np.stack([starts @ scipy.linalg.expm(-1j * hamiltonian * t).T for t in run.t], -1)
    np.testing.assert_allclose(run.y, expected, atol=1e-5)
    np.testing.assert_allclose(run.y_final, expected[..., -1], atol=1e-5)
    np.testing.assert_allclose(
        [run.mean(), run.std()], [expected.mean(0), expected.std(0)], atol=1e-5
    )
    assert abs(run.y_events[0][0, 0, 0]) == pytest.approx(0.7, abs=1e-5)


@pytest.mark.parametrize("size", [3, 70])
@pytest.mark.parametrize("options", [{"dt": 0.01, **GPU}, {"max_step": 0.02, **GPU}, CPU])
def test_a_write_to_the_state_holds_a_bound_as_in_scipy(size, options):
    def f(t, y):
        y[0] = 2
        y[y < 0] = 0
        return np.full(size, t - 1.0)

    options = {"max_step": 0.02, **options} if options is CPU else options
    run = sim.solve(f, (0, 2), np.full(size, 0.1), t_eval=[0, 2], **options)
    expected = solve_ivp(f, (0, 2), np.full(size, 0.1), max_step=0.02).y[:, [0, -1]]
    np.testing.assert_allclose(run.y, expected, atol=1e-3)
    assert expected[:2, -1] == pytest.approx([2, 0.5], abs=1e-3)


def test_a_model_may_use_its_state_as_scratch_space():
    def f(t, y):
        y -= 1
        return -y

    assert sim.solve(f, (0, 1), [2], dt=0.1, **GPU).y[0, -1] == pytest.approx(1 + 1 / np.e, 1e-5)
