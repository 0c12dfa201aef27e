"""A package's bytecode outlives the kernel, for its own folder alone."""

import os

import pytest

from support.mirror import mirrored_kernel
from support.web import make_wheel
from tablab._server import kernel_bytecode
from tablab._server.kernel_routes import Call

IMPORT = """
    import sys
    compiled = []
    sys.addaudithook(lambda event, about: event == "compile" and compiled.append(str(about[1])))
    from shapes import circle, square
    [name.split("/")[-1] for name in compiled if "/shapes/" in name], circle.SIDES, square.SIDES
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TABLAB_CACHE", str(tmp_path / "cache"))


@pytest.mark.browser
def test_a_second_start_compiles_only_what_has_changed(tmp_path):
    def start(version, sides):
        files = {"__init__": "", "square": "SIDES = 4", "circle": f"SIDES = {sides}"}
        wheel = make_wheel("shapes", version, {f"shapes/{n}.py": t for n, t in files.items()})
        with mirrored_kernel(tmp_path, [wheel], device="cpu") as kernel:
            kernel.run(f"%pip install -q shapes=={version}")
            return kernel.value(IMPORT)

    assert start("1.0", 0) == (["__init__.py", "circle.py", "square.py"], 0, 4)
    assert start("2.0", 1) == (["circle.py"], 1, 4)


def put(folder, package, content):
    handlers = kernel_bytecode.KernelBytecode(folder).handlers()
    handlers["bytecode.put"](Call({"package": package}, content))


def get(folder, package):
    handlers = kernel_bytecode.KernelBytecode(folder).handlers()
    return handlers["bytecode.get"](Call({"package": package}, b"")).data


def test_neither_another_folder_nor_a_damaged_file_gives_any(tmp_path):
    put("one", "../../shapes", b"code")
    assert (get("one", "../../shapes"), get("other", "../../shapes")) == (b"code", b"")
    (stored,) = (tmp_path / "cache" / "bytecode-1").iterdir()
    stored.write_bytes(stored.read_bytes()[:-1])
    assert get("one", "../../shapes") == b""


def test_what_was_used_longest_ago_makes_room(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_bytecode, "MAX_BYTES", 2500)
    for package in "ab":
        put("one", package, bytes(1000))
    for path in (tmp_path / "cache" / "bytecode-1").iterdir():
        os.utime(path, (0, 0))
    get("one", "a")
    put("one", "c", bytes(1000))
    assert [len(get("one", package)) for package in "abc"] == [1000, 0, 1000]
