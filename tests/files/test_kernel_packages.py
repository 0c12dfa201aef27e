"""Imports and %pip in a real kernel, with every source of packages on loopback."""

import hashlib
import io
import zipfile

import pytest

from support.kernel import BrowserKernel
from support.shared import shared_path
from support.web import Site, make_wheel, repack, write_mirror
from tablab._server.packages.wheels import pyodide_lock
from tablab._server.permissions import Permission

pytestmark = pytest.mark.browser


def shared_library(*needed):
    """An empty wasm side module that needs others."""

    def sized(content):
        return bytes([len(content)]) + content

    names = bytes([len(needed)]) + b"".join(sized(name.encode()) for name in needed)
    linking = sized(b"dylink.0") + b"\1" + sized(bytes(4)) + b"\2" + sized(names)
    return b"\0asm\1\0\0\0\0" + sized(linking)


def add_to_distribution(patch, index):
    """A package that links against a shared library, as SciPy does against OpenBLAS."""
    library = io.BytesIO()
    with zipfile.ZipFile(library, "w") as archive:
        archive.writestr("libsum.so", shared_library())
    code = "import ctypes; LOADED = bool(ctypes.CDLL(__path__[0] + '/core.so'))"
    files = {"linked/__init__.py": code, "linked/core.so": shared_library("libsum.so")}
    for name, (filename, content), depends, place in [
        ("libsum", ("libsum-1.zip", library.getvalue()), [], "dynlib"),
        ("linked", make_wheel("linked", "1", files), ["libsum", "numpy"], "site"),
    ]:
        index.pages[f"/pyodide/{filename}"] = content
        entry = {"version": "1", "file_name": filename, "imports": [name], "depends": depends}
        entry.update(install_dir=place, sha256=hashlib.sha256(content).hexdigest())
        patch.setitem(pyodide_lock()["packages"], name, entry)


@pytest.fixture(scope="module")
def index():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def kernel(tmp_path_factory, index):
    probing = "try:\n import optional\nexcept ImportError:\n optional = None\n"
    asking = "import importlib.util\ndef has(name):\n return bool(importlib.util.find_spec(name))"
    wheels = [
        make_wheel("alpha", "1.0", {"alpha/__init__.py": "from beta import VERSION"}, ["beta"]),
        make_wheel("beta", "2.0", requires=["absent; sys_platform == 'linux'", "torch>=9"]),
        make_wheel("gamma", "3.0"),
        make_wheel("jinja2", "3.1"),
        make_wheel("lessons", "5.0"),
        make_wheel("optional", "4.0"),
        make_wheel("promised", "6.0"),
        make_wheel("asker", "1.0", {"asker.py": asking, "relier.py": "from promised import *"}),
        make_wheel("prober", "1.0", {"prober.py": probing + "def use():\n import optional"}),
        *map(repack, ["requests", "urllib3", "idna", "certifi", "charset_normalizer"]),
        *((path.name, path.read_bytes()) for path in shared_path("wheels").glob("*.whl")),
    ]
    with pytest.MonkeyPatch.context() as patch:
        mirror = write_mirror(tmp_path_factory.mktemp("mirror"), wheels)
        patch.setenv("TABLAB_PACKAGE_MIRROR", str(mirror))
        patch.setenv("TABLAB_PYODIDE_PACKAGES", f"{index.url}/pyodide")
        patch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        add_to_distribution(patch, index)
        with BrowserKernel(tmp_path_factory.mktemp("folder")) as started:
            yield started


def printed(kernel, code):
    _, messages = kernel.outputs(code)
    contents = [message["content"] for message in messages]
    return "".join(each.get("text") or "\n".join(each.get("traceback", [])) for each in contents)


def test_completion_and_ordinary_cells_load_nothing(kernel, index):
    kernel.request("complete", {"code": "import scipy.", "cursor_pos": 13}, timeout=120)
    kernel.run("import numpy, torch\n%time torch.ones(2)")
    assert index.requests == []


def test_an_import_inside_a_function_loads_the_package_and_what_it_needs(kernel):
    assert kernel.value("def f():\n import alpha\n return alpha.VERSION\nf()") == "2.0"


def test_an_import_in_the_users_module_loads_the_package(kernel):
    (kernel.server.folder / "mine.py").write_text("from gamma import VERSION")
    assert kernel.value("import mine; mine.VERSION") == "3.0"


def test_a_folder_named_like_a_package_does_not_hide_it(kernel):
    for name in ("lessons", "own_helpers"):
        (kernel.server.folder / name).mkdir()
        (kernel.server.folder / name / "first.py").write_text("NUMBER = 1")
    code = "import lessons, own_helpers.first; lessons.VERSION, own_helpers.first.NUMBER"
    assert kernel.value(code) == ("5.0", 1)


def test_a_library_gets_an_optional_package_only_when_it_uses_it(kernel):
    assert kernel.value("import sys, prober; 'optional' in sys.modules") is False
    assert kernel.value("prober.use(); 'optional' in sys.modules") is True


def test_a_package_that_a_library_has_found_is_there_when_it_loads(kernel):
    code = "import asker, sys; asker.has('promised'), 'promised' in sys.modules"
    assert kernel.value(code) == (True, False)
    assert kernel.value("import relier; relier.VERSION") == "6.0"


def test_compiled_packages_load_on_import(kernel):
    code = """
        %matplotlib inline
        import io, matplotlib.figure
        figure, png = matplotlib.figure.Figure(), io.BytesIO()
        figure.gca().plot([1, 2])
        figure.savefig(png)
        png.getvalue()[:4]
    """
    assert kernel.value(code, 280) == b"\x89PNG"


def test_a_package_of_the_distribution_finds_its_shared_library(kernel):
    assert kernel.value("import linked; linked.LOADED") is True


def test_a_file_that_does_not_match_pyodides_lock_is_refused(kernel, index):
    index.pages["/pyodide/six-1.17.0-py2.py3-none-any.whl"] = make_wheel("six", "1.17.0")[1]
    assert "was expected" in printed(kernel, "import six")


def test_pip_installs_from_the_index_with_dependencies(kernel, index):
    index.publish("top", "1.0")
    index.publish("top", "2.0", requires=["under<2", "numpy>=1.20", "torchvision==0.1"])
    for version in ("1.5", "2.5"):
        index.publish("under", version)
    assert "Successfully installed" in printed(kernel, "%pip install -U top torch==2.0")
    assert kernel.value("import top, under; top.VERSION, under.VERSION") == ("2.0", "1.5")
    assert "under==1.5" in printed(kernel, "!pip freeze")


def test_pip_leaves_out_and_adds_the_dependencies_that_a_browser_calls_for(kernel, index):
    index.publish("transformers", "5.0", requires=["Kernels>=0.19", "kept"])
    index.publish("kept", "1.0")
    kernel.run("%pip install transformers")
    assert {"kept==1.0", "jinja2==3.1"} <= set(kernel.printed("%pip freeze").split())
    assert "/simple/kernels/" not in index.paths


def test_a_package_is_not_installed_if_its_dependency_cannot_be_had(kernel, index):
    index.publish("needy", "1.0", requires=["toolz"])
    assert "toolz is not in the cache" in printed(kernel, "%pip install needy")
    assert "needy" not in kernel.printed("%pip freeze")


def test_micropip_itself_takes_the_same_way(kernel, index):
    index.publish("direct", "1.0")
    kernel.run("import micropip\nawait micropip.install('direct')")
    assert kernel.value("import direct; direct.VERSION") == "1.0"


def test_pip_reads_requirement_files_and_local_wheels(kernel, index):
    index.publish("listed", "1.0")
    filename, content = make_wheel("nearby", "7.0")
    (kernel.server.folder / filename).write_bytes(content)
    lines = f"listed  # why\n\n./{filename}\n"
    (kernel.server.folder / "requirements.txt").write_text(lines, "utf-16")
    kernel.run("%pip install -q -r requirements.txt")
    assert kernel.value("import listed, nearby; listed.VERSION, nearby.VERSION") == ("1.0", "7.0")


def test_torch_counts_as_installed(kernel, index):
    kernel.run("import importlib.metadata, torch")
    listed, own = kernel.value("importlib.metadata.version('torch'), str(torch.__version__)")
    assert listed == own
    assert "built into tablab" in printed(kernel, f"!pip install torch -i {index.url}")
    usual = f"%pip install torch torchvision torchaudio --index-url {index.url}"
    assert "torchaudio has no wasm build" in kernel.printed(usual)


def test_what_cannot_be_had_says_why(kernel, index):
    index.pages["/simple/native/"] = b'<a href="native-1-cp314-cp314-win_amd64.whl">x</a>'
    assert "native has no wasm build" in printed(kernel, "%pip install native")
    assert "no package named misspelt" in printed(kernel, "%pip install misspelt")
    assert "not supported here: --target" in printed(kernel, "%pip install --target=x top")
    assert "has no wasm build" in printed(kernel, "import tensorflow")
    assert "%pip install unheard_of" in printed(kernel, "import unheard_of")


def test_a_wheel_on_another_host_needs_permission(kernel, site):
    install = f"%pip install {site.publish('elsewhere', '1.0')}"
    assert f"--allow-private-host {site.address}" in printed(kernel, install)
    assert site.requests == []
    kernel.server.permissions.grant(Permission("private-host", site.address))
    kernel.run(install)
    assert kernel.value("import elsewhere; elsewhere.VERSION") == "1.0"


def test_requests_goes_through_the_server(kernel, site):
    import gzip

    site.pages["/login"] = (302, {"Location": "/data", "Set-Cookie": "who=me"}, b"")
    site.pages["/data"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(b'{"a": 1}'))
    code = f"import requests; requests.post('{site.url}/login', json=[1], timeout=60).json()"
    assert kernel.outputs(code)[0]["ename"] == "ConnectionError"
    assert site.requests == []
    kernel.server.permissions.grant(Permission("private-host", site.address))
    assert kernel.value(code) == {"a": 1}
    assert (site.requests[0].body, site.requests[1].headers["Cookie"]) == (b"[1]", "who=me")


def test_pip_upgrades_and_writes_its_list_to_a_file(kernel, index):
    for version in ("1.0", "2.0", "3.0"):
        index.publish("aging", version)
    kernel.run("%pip install aging==1.0\nimport aging")
    assert "imported already" in printed(kernel, "%pip install -U aging>=1,<3")
    assert "aging==2.0" in kernel.printed("%pip freeze | grep aging")
    kernel.run("%pip install -qU aging numpy\n%pip install -U aging\n%pip freeze > frozen.txt")
    lines = (kernel.server.folder / "frozen.txt").read_text().split()
    assert [line for line in lines if "aging=" in line and "pack" not in line] == ["aging==3.0"]
    assert "comes with tablab" in kernel.printed("%pip install --upgrade numpy")
