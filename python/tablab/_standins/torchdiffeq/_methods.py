"""torchdiffeq's methods, in the tables of tablab.sim."""

from __future__ import annotations

from tablab.sim._methods import EULER, HEUN, METHODS, Method, Row, Table, quadratic, quartic

_BOSH3 = (2 / 9, 1 / 3, 4 / 9, 0)


def _fixed(name: str, order: int, a: tuple[Row, ...], b: Row) -> Method:
    return Method(name, order, tuple(map(sum, a)), (quadratic(a, b),))


_METHODS = {
    "dopri5": METHODS["rk45"],
    "tsit5": METHODS["tsit5"],
    "bosh3": Method(
        "bosh3",
        3,
        (0, 1 / 2, 3 / 4, 1),
        (Table(((), (1 / 2,), (0, 3 / 4), _BOSH3[:3]), _BOSH3, quartic(_BOSH3, (0, 0, 0, 0))),),
        error=(-5 / 72, 1 / 12, 1 / 9, -1 / 8),
    ),
    "adaptive_heun": Method("adaptive_heun", 2, HEUN.nodes, HEUN.tables, error=(1 / 2, -1 / 2)),
    "euler": EULER,
    "midpoint": _fixed("midpoint", 2, ((), (1 / 2,)), (0, 1)),
    "heun2": HEUN,
    "heun3": _fixed("heun3", 3, ((), (1 / 3,), (0, 2 / 3)), (1 / 4, 0, 3 / 4)),
    # Kutta's 3/8 rule, not the classic method that tablab.sim calls rk4.
    "rk4": _fixed("rk4", 4, ((), (1 / 3,), (-1 / 3, 1), (1, -1, 1)), (1 / 8, 3 / 8, 3 / 8, 1 / 8)),
}


def find_method(name: str | None) -> Method:
    method = _METHODS.get("dopri5" if name is None else name)
    if method is None:
        raise ValueError(f'Invalid method "{name}". Must be one of {", ".join(_METHODS)}')
    return method
