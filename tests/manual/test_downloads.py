"""The examples that download a model, against loopback servers that answer as its host does."""

import json
import random
import re
from pathlib import Path

import pytest

from support.web import Site
from tablab._server.permissions import Permission

EXAMPLES = sorted((Path(__file__).resolve().parents[2] / "examples").glob("*.ipynb"))
NOTEBOOKS = {path.stem: json.loads(path.read_text("utf-8")) for path in EXAMPLES}
DOWNLOADING = [
    name
    for name, stored in NOTEBOOKS.items()
    if "downloads" in stored["metadata"].get("tablab", {})
]


@pytest.mark.parametrize("name", DOWNLOADING)
def test_an_example_downloads_the_files_that_it_names_and_only_once(name, kernel):
    """tests/debug/test_real_models.py runs the rest of it, with the real files in place."""
    wanted, cells = NOTEBOOKS[name]["metadata"]["tablab"]["downloads"], NOTEBOOKS[name]["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    assert sorted(set(re.findall(r'\bfetch\("(.+?)"\)', code))) == wanted["files"]
    (fetch,) = re.findall(r"^def fetch\(.*\n(?:    .*\n)+", code, re.MULTILINE)
    contents = {file: random.Random(file).randbytes(5 << 20) for file in wanted["files"]}
    with Site() as hub, Site() as storage:
        for file, content in contents.items():
            redirect = (302, {"Location": f"{storage.url}/{file}?signed=1"}, b"")
            hub.pages[f"/{wanted['model']}/resolve/main/{file}"] = redirect
            storage.pages[f"/{file}?signed=1"] = content
        for site in (hub, storage):
            kernel.server.permissions.grant(Permission("private-host", site.address))
        definition, count = re.subn(r"https://[\w.]+", hub.url, fetch)
        assert count == 1
        kernel.run(f"from pathlib import Path\nimport torch\nfolder = {wanted['folder']!r}")
        kernel.run(f"{definition}\nfor file in {wanted['files'] * 2}: fetch(file)")
    assert len(hub.requests) == len(storage.requests) == len(contents)
    fetched = (kernel.server.folder / wanted["folder"]).iterdir()
    assert {path.name: path.read_bytes() for path in fetched} == contents
