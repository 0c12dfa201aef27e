"""Ensembles of small systems and their gradients, a slider's re-run, a stiff line and waves."""

from __future__ import annotations

from bench.rows import OURS, Program, Row, Target

_MEMBERS, _STEPS, _SIDE = 1 << 20, 1000, 1024
_GRADIENT = {"gradient": True}
_ALLOWANCE = "simulation_interactive:allowance"


def _wave(name: str, periodic: bool) -> Row:
    return Row(
        name,
        {
            OURS: Program("kernel", "simulation:wave", checks_itself=True),
            "stream": Program("kernel", "simulation:wave_stream", checks_itself=True),
        },
        size={"side": _SIDE, "steps": _STEPS, "periodic": periodic},
        quick={"side": 32, "steps": 10},
        targets=[Target(["stream"], 0.5)],
        reference=OURS,
        # 13 arrays a step, the least for RK4 with a pass for each stage. Ours move 17.
        work=1e-9 * _STEPS * 13 * 2 * _SIDE**2 * 4,
        unit="GB/s",
    )


ROWS = [
    Row(
        "lorenz-rk4",
        {
            OURS: Program("kernel", "simulation:ensemble"),
            "with-upload": Program("kernel", "simulation:ensemble", {"keeps_model": False}),
            "hand-written": Program("kernel", "simulation:hand_written"),
            "torchdiffeq": Program("native", "simulation_peers:torchdiffeq_ensemble"),
            "diffrax": Program("native", "simulation_peers:diffrax_ensemble"),
        },
        size={"members": _MEMBERS, "steps": _STEPS},
        quick={"members": 300, "steps": 50},
        targets=[Target(["hand-written"], 1 / 1.25), Target(["torchdiffeq", "diffrax"], 150)],
        reference="torchdiffeq",
        tolerance=1e-3,
        work=1e-9 * _MEMBERS * _STEPS,
        unit="G steps/s",
        limit=60,
    ),
    Row(
        "lorenz-tsit5",
        {
            OURS: Program("kernel", "simulation:adaptive"),
            "diffrax": Program("native", "simulation_peers:diffrax_adaptive"),
        },
        size={"members": _MEMBERS, "end": 5.0, "tolerance": 1e-6},
        quick={"members": 300},
        targets=[Target(["diffrax"], 20)],
        reference="diffrax",
        tolerance=2e-2,
        limit=60,
    ),
    Row(
        "lorenz-gradient",
        {
            OURS: Program("kernel", "simulation:gradient"),
            "plain-solve": Program("kernel", "simulation:ensemble", checks_itself=True),
            "torchdiffeq": Program("native", "simulation_peers:torchdiffeq_ensemble", _GRADIENT),
            "diffrax": Program("native", "simulation_peers:diffrax_ensemble", _GRADIENT),
        },
        size={"members": 1 << 16, "steps": _STEPS},
        quick={"members": 300, "steps": 50},
        targets=[Target(["plain-solve"], 1 / 6), Target(["torchdiffeq", "diffrax"], 50)],
        reference="torchdiffeq",
        tolerance=1e-2,
        limit=60,
    ),
    Row(
        "stiff-line",
        {
            OURS: Program("kernel", "simulation:stiff_line"),
            "scipy": Program("native", "simulation_peers:scipy_stiff_line"),
        },
        size={"states": 1000},
        quick={"states": 100},
        targets=[Target(["scipy"], 1 / 3)],
        reference="scipy",
        tolerance=3e-2,
    ),
    Row(
        "slider",
        {
            OURS: Program("kernel", "simulation:slider"),
            "read-each-step": Program("kernel", "simulation:read_each_step"),
        },
        size={"steps": _STEPS},
        quick={"steps": 20},
        targets=[Target(["read-each-step"], 100)],
        reference="read-each-step",
    ),
    _wave("wave-slices", periodic=False),
    _wave("wave-rolls", periodic=True),
    Row(
        "modelica-wave",
        {
            OURS: Program("kernel", "simulation_interactive:wave", {"is_modelica": True}),
            "python-model": Program("kernel", "simulation_interactive:wave"),
            "3-seconds": Program("kernel", _ALLOWANCE, {"compile_seconds": 3}, checks_itself=True),
        },
        size={"side": 512, "steps": _STEPS},
        quick={"side": 32, "steps": 10},
        targets=[Target(["python-model"], 1 / 1.2), Target(["3-seconds"], 1, "compile_seconds")],
        reference="python-model",
    ),
    Row(
        "live-field",
        {
            OURS: Program("native", "page:live_field", checks_itself=True),
            "30-a-second": Program("kernel", _ALLOWANCE, {"rate": 30}, checks_itself=True),
        },
        size={"side": 256},
        quick={"side": 32},
        targets=[Target(["30-a-second"], 1)],
        reference=OURS,
        limit=120,
    ),
]
