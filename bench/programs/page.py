"""Times the real notebook page. These run natively, and start a browser with no driver."""

from __future__ import annotations

import asyncio
import queue
import tempfile
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from bench.programs.kit import Trial
from tablab._cli.browser import HeadlessBrowser
from tablab._server import Server
from tablab._server.assets import ASSETS

Report = dict[str, float]

_DRIVER = '<script type="module" src="/assets/bench/page_driver.js"></script>'
_LIMIT_SECONDS = 280
_FIRST_CELLS = ["6 * 7", "import torch\nlen(torch.Size([1] * 42))"]
# 240 steps a second.
_LIVE_WAVE = """
import numpy as np
from tablab import sim

def wave(t, state):
    u, v = state
    return [v, np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u]

x = np.linspace(-1, 1, {side})
bump = np.exp(-40 * (x[:, None] ** 2 + x**2))
model = sim.Model(wave, (0, 1), [bump, 0 * bump], dt=0.25, device="gpu")
flight = sim.live(model, speed=60, plot=lambda run: run.plot("u", limits=(-0.3, 0.3)))
"""


def _routes(reports: queue.Queue[Report], addresses: queue.Queue[str]) -> list[Route]:
    def page(request: Request) -> Response:
        real = (ASSETS / "web" / "index.html").read_text()
        return HTMLResponse((real if "notebook" in request.query_params else "") + _DRIVER)

    def script(request: Request) -> Response:
        return FileResponse(Path(__file__).with_name(f"{request.path_params['name']}.js"))

    async def report(request: Request) -> Response:
        reports.put(await request.json())
        while addresses.empty():
            await asyncio.sleep(0.05)
        return PlainTextResponse(addresses.get())

    return [
        Route("/", page),
        Route("/assets/bench/report", report, methods=["POST"]),
        Route("/assets/bench/{name}.js", script),
    ]


class _Tab:
    """One browser for all sides of a row. It ends when the last of their trials is released."""

    shared: Callable[[], _Tab | None] = staticmethod(lambda: None)

    def __init__(self) -> None:
        self._reports: queue.Queue[Report] = queue.Queue()
        self._addresses: queue.Queue[str] = queue.Queue()
        resources = ExitStack()
        weakref.finalize(self, resources.close)
        self._folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        routes = _routes(self._reports, self._addresses)
        self._server = resources.enter_context(Server(self._folder, extra_routes=routes))
        resources.callback(HeadlessBrowser(self._server.url("?task=idle")).close)
        self._reports.get(timeout=_LIMIT_SECONDS)
        _Tab.shared = weakref.ref(self)

    def measure(self, task: str, cells: Sequence[Any], stays: bool) -> Report:
        query = f"?task={task}"
        if cells:
            # Under an earlier name, the browser's draft would bring back the outputs.
            name = f"{uuid.uuid4()}.ipynb"
            nbformat.write(new_notebook(cells=cells), self._folder / name)
            query += f"&notebook={name}"
        report = self._visit(query)
        if not stays:
            self._visit("?task=idle")
        return report

    def again(self) -> Report:
        self._addresses.put("")
        return self._reports.get(timeout=_LIMIT_SECONDS)

    def _visit(self, query: str) -> Report:
        self._addresses.put(self._server.url(query))
        return self._reports.get(timeout=_LIMIT_SECONDS)


def _trial(
    task: str, cells: Sequence[Any], expected: int, notes: Mapping[str, str], stays: bool = False
) -> Trial:
    """If the page `stays`, it is loaded only for the first step."""
    tab = _Tab.shared() or _Tab()
    reports: list[Report] = []

    def step() -> float:
        reports.append(tab.again() if stays and reports else tab.measure(task, cells, stays))
        if reports[-1]["value"] != expected:
            raise AssertionError(f"the page gave {reports[-1]['value']}, not {expected}")
        return reports[-1]["seconds"]

    return Trial(
        step,
        result=lambda _: [reports[0]["value"]],
        notes=lambda: {name: median(r[key] for r in reports[1:]) for name, key in notes.items()},
        times_itself=True,
    )


def _lesson(count: int) -> list[Any]:
    """Text with maths in every fourth cell, and code with an output in the others."""
    prose = "## Step {}\nThe loss $\\sum_i (y_i - w x_i)^2$ falls as **training** goes on."
    code = "for step in range({}):\n    loss = model(x).mean()\n    loss.backward()\nprint(loss)"
    return [
        new_code_cell(code.format(index), outputs=[new_output("stream", text="0.25\n" * 3)])
        if index % 4
        else new_markdown_cell(prose.format(index))
        for index in range(count)
    ]


def bare_pyodide() -> Trial:
    return _trial("bare", [], 42, {})


def first_cell() -> Trial:
    cells = [new_code_cell(source) for source in _FIRST_CELLS]
    return _trial("firstCell", cells, 42, {"seconds_to_editable": "editable"})


def import_torch() -> Trial:
    return _trial("importTorch", [new_code_cell(source) for source in _FIRST_CELLS], 42, {})


def live_field(side: int) -> Trial:
    cell = new_code_cell(_LIVE_WAVE.format(side=side))
    notes = {"slowest_frame_seconds": "slowest", "model_time_a_second": "pace"}
    return _trial("liveField", [cell], side, notes, stays=True)


def open_notebook(cells: int) -> Trial:
    return _trial("open", _lesson(cells), cells, {})


def typing(cells: int) -> Trial:
    return _trial("typing", _lesson(cells), 1, {"slowest_key_seconds": "slowest"})
