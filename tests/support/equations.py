"""Classic test problems, written as SciPy users write them, and SciPy's answers to them."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

GPU = {"device": "gpu"}
CPU = {"device": "cpu", "dtype": "float64"}
on_both = pytest.mark.parametrize("where", [GPU, CPU], ids=["gpu", "cpu"])

GRAVITY = 9.81
ARENSTORF_START = [0.994, 0, 0, -2.00158510637908252240537862224]
ARENSTORF_PERIOD = 17.0652165601579625588917206249


def reference(f, t_span, y0, t_eval, method="DOP853", rtol=1e-12, atol=1e-13, **params):
    shape = np.shape(y0)

    def flat(t, y):
        return np.ravel(f(t, y.reshape(shape).copy(), **params))

    result = solve_ivp(flat, t_span, np.ravel(y0), method, t_eval, rtol=rtol, atol=atol)
    assert result.success
    return result.y.reshape(*shape, -1)


def decay(t, y, rate=1.0):
    return -rate * y


def lorenz(t, state, sigma=10.0, rho=28.0, beta=8 / 3):
    x, y, z = state
    return [sigma * (y - x), x * (rho - z) - y, x * y - beta * z]


def pendulum(t, state, drive=0.0, damping=0.0):
    angle, speed = state
    return [speed, -np.sin(angle) - damping * speed + drive * np.cos(t)]


def arenstorf(t, state, mu=0.012277471):
    x, y, vx, vy = state
    earth = ((x + mu) ** 2 + y**2) ** 1.5
    moon = ((x - 1 + mu) ** 2 + y**2) ** 1.5
    return [
        vx,
        vy,
        x + 2 * vy - (1 - mu) * (x + mu) / earth - mu * (x - 1 + mu) / moon,
        y - 2 * vx - (1 - mu) * y / earth - mu * y / moon,
    ]


def van_der_pol(t, y, mu=1000.0):
    return [y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]]


def robertson(t, y):
    slow, fast, middle = 0.04 * y[0], 3e7 * y[1] ** 2, 1e4 * y[1] * y[2]
    return np.array([middle - slow, slow - middle - fast, fast])


def falling(t, state):
    height, speed = state  # noqa: RUF059
    return [speed, -GRAVITY]


def wave(t, state, c=1.0):
    u, v = state
    a = np.zeros_like(u)
    a[1:-1, 1:-1] = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    return [v, c**2 * a]


def pulse(side):
    x = np.linspace(-1, 1, side)
    bump = np.exp(-12 * ((x[:, None] - 0.2) ** 2 + x**2))
    return np.stack([bump, np.zeros_like(bump)])


def event(function, **attributes):
    vars(function).update(attributes)
    return function
