"""A notebook's way to the disk and back, and that of a data set or a package to a cell."""

from __future__ import annotations

import base64
import json
import math
import random
import tempfile
import time
import urllib.request
from pathlib import Path

from PIL import Image

from bench.programs.kit import Trial
from tablab import _notebooks
from tablab._cli.headless import HeadlessKernel, Message
from tablab._server import Server

_CELLS_PER_MEGABYTE = 10
_IMAGE_FOLDER = """
import io, pathlib, time, torch, PIL.Image
from torchvision import datasets, transforms
images = datasets.ImageFolder(".", transforms.ToTensor())
if {from_memory}:
    held = {{path: pathlib.Path(path).read_bytes() for path, _ in images.samples}}
    images.loader = lambda path: PIL.Image.open(io.BytesIO(held[path])).convert("RGB")
images[0]
"""
_ONE_PASS = """
started = time.perf_counter()
total = sum(x.sum().item() for x, _ in torch.utils.data.DataLoader(images, 64, shuffle=True))
print(time.perf_counter() - started, total)
"""
_IMPORT_PANDAS = """
import time, numpy
started = time.perf_counter()
import pandas
print(time.perf_counter() - started)
assert pandas.DataFrame({"a": [1, 2]}).a.sum() == 3
"""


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


def image_pass(count: int, from_memory: bool = False) -> Trial:
    """A shuffled epoch in a new cell, which starts with nothing read ahead."""
    source = random.Random(0)
    images = [source.randbytes(32 * 32 * 3) for _ in range(count)]
    expected = sum(map(sum, images)) / 255

    def step() -> float:
        with tempfile.TemporaryDirectory() as folder:
            for number, pixels in enumerate(images):
                path = Path(folder, f"{number % 10}", f"{number}.png")
                path.parent.mkdir(exist_ok=True)
                Image.frombytes("RGB", (32, 32), pixels).save(path)
            with HeadlessKernel(Path(folder), "cpu") as kernel:
                _printed(kernel, _IMAGE_FOLDER.format(from_memory=from_memory))
                seconds, total = map(float, _printed(kernel, _ONE_PASS).split())
        if not math.isclose(total, expected, rel_tol=1e-5):
            raise AssertionError(f"the pixels sum to {total}, not {expected}")
        return seconds

    return Trial(step, result=lambda _: [], times_itself=True)


def import_pandas(is_first: bool = False) -> Trial:
    """In a new kernel. The cache has the wheels, and after one start the folder's bytecode too."""

    def start(folder: Path) -> float:
        with HeadlessKernel(folder, "cpu") as kernel:
            return float(_printed(kernel, _IMPORT_PANDAS))

    def step() -> float:
        with tempfile.TemporaryDirectory() as folder:
            first = start(Path(folder))
            return first if is_first else start(Path(folder))

    # This fetches the wheels, unless the cache has them.
    with tempfile.TemporaryDirectory() as unused:
        start(Path(unused))
    return Trial(step, result=lambda _: [], times_itself=True)


def _printed(kernel: HeadlessKernel, code: str) -> str:
    messages: list[Message] = []
    reply = kernel.request("execute", {"code": code}, messages.append)
    if reply["status"] != "ok":
        raise AssertionError(f"{reply['ename']}: {reply['evalue']}")
    return "".join(message["content"].get("text", "") for message in messages)
