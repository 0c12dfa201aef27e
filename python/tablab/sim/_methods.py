"""The methods, as coefficient tables. Every solver steps by the same rule:

    k[i] = f(t + nodes[i] h, y + h sum(a[i][j] k[j]))
    next y = y + h sum(b[j] k[j])
    y at the fraction s of the step = y + h sum(dense[j][p] s^(p + 1) k[j])

A Rosenbrock method also passes each k[i] through one linear solve. A partitioned method has one
table for each half of the state.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

Row = tuple[float, ...]


@dataclass(frozen=True)
class Table:
    a: tuple[Row, ...]
    b: Row
    dense: tuple[Row, ...]


@dataclass(frozen=True)
class Rosenbrock:
    """(I / gamma - h J) k[i] = f(...) + sum(coupling[i][j] k[j]) + h time_weights[i] df/dt."""

    gamma: float
    coupling: tuple[Row, ...]
    time_weights: Row


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    order: int
    nodes: Row
    tables: tuple[Table, ...]
    # The weights of the error estimate, which shrinks as h^order. Fixed-step methods have none.
    error: Row | None = None
    rosenbrock: Rosenbrock | None = None

    @property
    def stages(self) -> int:
        return len(self.nodes)

    @property
    def reuses_last_stage(self) -> bool:
        """Whether the last stage is the derivative at the end of the step."""
        table = self.tables[0]
        return self.error is not None and (*table.a[-1], 0) == table.b


def quadratic(a: tuple[Row, ...], b: Row) -> Table:
    """A table whose dense output matches the first slope and the end of the step."""
    return Table(a, b, ((1, b[0] - 1), *((0, weight) for weight in b[1:])))


def _rows(matrix: np.typing.NDArray[np.float64]) -> tuple[Row, ...]:
    return tuple(map(tuple, matrix.tolist()))


EULER = Method("euler", 1, (0,), (Table(((),), (1,), ((1,),)),))

EULER_MARUYAMA = replace(EULER, name="euler-maruyama")

HEUN = Method("heun", 2, (0, 1), (Table(((), (1,)), (1 / 2, 1 / 2), ((1, -1 / 2), (0, 1 / 2))),))

RK4 = Method(
    "rk4",
    4,
    (0, 1 / 2, 1 / 2, 1),
    (
        Table(
            a=((), (1 / 2,), (0, 1 / 2), (0, 0, 1)),
            b=(1 / 6, 1 / 3, 1 / 3, 1 / 6),
            dense=((1, -3 / 2, 2 / 3), (0, 1, -2 / 3), (0, 1, -2 / 3), (0, -1 / 2, 2 / 3)),
        ),
    ),
)

# Velocity Verlet on positions, then velocities. The entries that a separable system never reads
# are chosen to keep the order when the force depends on the velocity.
VERLET = Method(
    "verlet",
    2,
    (0, 1 / 2, 1),
    (
        quadratic(((), (1 / 2,), (0, 1)), (0, 1, 0)),
        quadratic(((), (1 / 2,), (0, 1)), (1 / 2, 0, 1 / 2)),
    ),
)


def _dormand_prince() -> Method:
    """Dormand and Prince (1980), with Shampine's dense output of order 4."""
    b = (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84, 0)
    a = (
        (),
        (1 / 5,),
        (3 / 40, 9 / 40),
        (44 / 45, -56 / 15, 32 / 9),
        (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
        (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
        b[:-1],
    )
    bump = (
        *(-12715105075 / 11282082432, 0, 87487479700 / 32700410799, -10690763975 / 1880347072),
        *(701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423),
    )
    error = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
    nodes = (0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1)
    return Method("rk45", 5, nodes, (Table(a, b, quartic(b, bump)),), error)


def _bogacki_shampine() -> Method:
    """Bogacki and Shampine (1989), with Hermite's cubic as dense output."""
    b = (2 / 9, 1 / 3, 4 / 9, 0)
    table = Table(((), (1 / 2,), (0, 3 / 4), b[:-1]), b, quartic(b, (0, 0, 0, 0)))
    return Method("rk23", 3, (0, 1 / 2, 3 / 4, 1), (table,), (5 / 72, -1 / 12, -1 / 9, 1 / 8))


def _tsitouras() -> Method:
    """Tsitouras (2011), with its dense output of order 4."""
    b = (
        *(0.09646076681806523, 0.01, 0.4798896504144996, 1.379008574103742),
        *(-3.290069515436081, 2.324710524099774, 0),
    )
    a = (
        (),
        (0.161,),
        (-0.008480655492356989, 0.335480655492357),
        (2.8971530571054935, -6.359448489975075, 4.3622954328695815),
        (5.325864828439257, -11.748883564062828, 7.4955393428898365, -0.09249506636175525),
        (
            *(5.86145544294642, -12.92096931784711, 8.159367898576159),
            *(-0.071584973281401, -0.028269050394068383),
        ),
        b[:-1],
    )
    bump = (
        *(-1.0530884977290216, 0.1017, 2.490627285651253, -16.548102889244902),
        *(47.37952196281928, -34.87065786149661, 2.5),
    )
    error = (
        *(0.001780011052225777, 0.0008164344596567469, -0.007880878010261995),
        *(0.1447110071732629, -0.5823571654525552, 0.45808210592918697, -1 / 66),
    )
    nodes = (0, 0.161, 0.327, 0.9, 0.9800255409045097, 1, 1)
    return Method("tsit5", 5, nodes, (Table(a, b, quartic(b, bump)),), error)


def quartic(b: Row, bump: Row) -> tuple[Row, ...]:
    """Hermite's cubic through both ends of the step, plus `bump` times s^2 (1 - s)^2."""
    first, *_, last = np.eye(len(b))
    return _rows(
        np.outer(b, (0, 3, -2, 0))
        + np.outer(first, (1, -2, 1, 0))
        + np.outer(last, (0, -1, 1, 0))
        + np.outer(bump, (0, 1, -2, 1))
    )


def _rodas() -> Method:
    """RODAS of Hairer and Wanner (1996): L-stable and stiffly accurate; dense order 3."""
    fifth = (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950)
    a = (
        (),
        (1.544,),
        (0.9466785280815826, 0.2557011698983284),
        (3.314825187068521, 2.896124015972201, 0.9986419139977817),
        fifth,
        (*fifth, 1),
    )
    b = (*fifth, 1, 1)
    coupling = (
        (),
        (-5.6688,),
        (-2.430093356833875, -0.2063599157091915),
        (-0.1073529058151375, -9.594562251023355, -20.47028614809616),
        (7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160),
        (
            *(8.083246795921522, -7.981132988064893, -31.52159432874371),
            *(16.31930543123136, -6.058818238834054),
        ),
    )
    quadratic = (
        *(10.12623508344586, -7.487995877610167, -34.80091861555747),
        *(-7.992771707568823, 1.025137723295662, 0),
    )
    cubic = (
        *(-0.6762803392801253, 6.087714651680015, 16.43084320892478),
        *(24.76722511418386, -6.594389125716872, 0),
    )
    dense = np.outer(b, (1, 0, 0)) + np.outer(quadratic, (1, -1, 0)) + np.outer(cubic, (0, 1, -1))
    return Method(
        "rosenbrock",
        4,
        (0, 0.386, 0.21, 0.63, 1, 1),
        (Table(a, b, _rows(dense)),),
        error=(0, 0, 0, 0, 0, 1),
        rosenbrock=Rosenbrock(0.25, coupling, (0.25, -0.1043, 0.1035, -0.0362, 0, 0)),
    )


METHODS = {
    method.name: method
    for method in (
        EULER,
        HEUN,
        RK4,
        _bogacki_shampine(),
        _dormand_prince(),
        _tsitouras(),
        _rodas(),
        VERLET,
        EULER_MARUYAMA,
    )
}

_ALIASES = {"dopri5": "rk45", "symplectic": "verlet", "leapfrog": "verlet", "em": "euler-maruyama"}
PARTITIONED = ("verlet", "symplectic", "leapfrog")
_NEAREST_TO_SCIPYS = {
    **dict.fromkeys(("radau", "bdf", "lsoda"), ' The method for stiff problems is "rosenbrock".'),
    "dop853": ' The nearest is "tsit5".',
}


def find_method(name: str) -> Method:
    key = str(name).lower().replace("_", "-")
    key = _ALIASES.get(key, key)
    if key not in METHODS:
        hint = _NEAREST_TO_SCIPYS.get(key, "")
        raise ValueError(f"unknown method {name!r}; choose from {', '.join(METHODS)}.{hint}")
    return METHODS[key]
