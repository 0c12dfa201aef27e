"""A notebook's way to the disk and back, through the server's routes."""

from __future__ import annotations

import base64
import json
import random
import tempfile
import time
import urllib.request
from pathlib import Path

from bench.programs.kit import Trial
from tablab import _notebooks
from tablab._server import Server

_CELLS_PER_MEGABYTE = 10


def save_and_open(megabytes: int, share: float = 1) -> Trial:
    picture = {"image/png": base64.b64encode(random.Random(0).randbytes(71_000)).decode()}
    log = "".join(f"step {step}: loss 0.{step:04}\n" for step in range(200))
    outputs = [
        {"output_type": "display_data", "data": picture, "metadata": {}},
        {"output_type": "stream", "name": "stdout", "text": log},
    ]
    count = round(megabytes * share * _CELLS_PER_MEGABYTE)
    cells = [
        {"cell_type": "code", "source": f"train({n})", "outputs": outputs} for n in range(count)
    ]
    notebook = _notebooks.new_notebook(cells)
    original = _notebooks.serialize(notebook, "a.ipynb")
    notebook["cells"][-1]["source"] = "edited"
    edited = json.dumps(notebook).encode()
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def step() -> float:
        with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
            Path(folder, "a.ipynb").write_bytes(original)
            url = f"{server.origin}/api/notebook?path=a.ipynb"
            headers = {"Authorization": f"Bearer {server.tokens.page}"}
            started = time.perf_counter()
            opened = json.load(client.open(urllib.request.Request(url, headers=headers)))
            url += f"&base={opened['version']}"
            client.open(urllib.request.Request(url, edited, headers, method="PUT")).close()
            seconds = time.perf_counter() - started
            if _notebooks.read(Path(folder, "a.ipynb")).notebook != notebook:
                raise AssertionError("the saved notebook is not the edited one")
        return seconds

    return Trial(step, result=lambda _: [], times_itself=True)
