"""Imports and %pip in a real kernel, with every source of packages on loopback."""

import hashlib
import io
import shutil
import zipfile
from pathlib import Path

import pytest

from support.kernel import BrowserKernel
from support.repositories import commit, serving
from support.shared import shared_path
from support.web import Site, make_wheel, repack, write_mirror
from tablab._server.packages.wheels import pyodide_lock
from tablab._server.permissions import Permission

pytestmark = pytest.mark.browser

USING = """
def sniff():
    try:
        import optional
    except ImportError:
        pass
def use():
    try:
        import optional
    except ImportError:
        raise ImportError("install it")
"""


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
        make_wheel("prober", "1.0", {"prober.py": probing + USING}),
        make_wheel(
            "protobuf",
            "7.0",
            {
                "google/protobuf/__init__.py": "from .part import *",
                "google/protobuf/part.py": "VERSION = '7.0'",
            },
        ),
        make_wheel("pydoc-data", "1", {"pydoc_data/topics.py": "topics = {'for': 'It loops.'}"}),
        make_wheel("pytz", "1.0"),
        repack("dulwich"),
        repack("setuptools"),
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
    assert kernel.value("import sys, prober; prober.sniff(); 'optional' in sys.modules") is False
    assert kernel.value("prober.use(); 'optional' in sys.modules") is True


def test_a_package_that_a_library_has_found_is_there_when_it_loads(kernel):
    code = "import asker, sys; asker.has('promised'), 'promised' in sys.modules"
    assert kernel.value(code) == (True, False)
    assert kernel.value("import relier; relier.VERSION") == "6.0"


def test_a_version_is_known_before_the_package_is_loaded(kernel):
    assert kernel.value("import importlib.metadata as m; m.version('Regex')") == "2026.3.32"
    assert "regex" not in kernel.printed("%pip freeze")


def test_what_colab_has_installs_on_import_and_no_other_name_is_tried(kernel, index):
    index.publish("imbalanced-learn", "1.0", {"imblearn.py": "from beta import VERSION"}, ["beta"])
    index.publish("einops", "0.8")
    index.publish("guessable", "1.0")
    assert kernel.value("import imblearn; imblearn.VERSION") == "2.0"
    assert kernel.value("import importlib.metadata as m; m.version('einops')") == "0.8"
    index.publish("gdown", "5.0", {"gdown/__init__.py": "", "gdown/__main__.py": "print('got')"})
    assert kernel.printed("!gdown --id abc") == "got\n"
    assert kernel.value("import asker; asker.has('seaborn')") is False
    assert "No module named" in printed(kernel, "import guessable")
    assert not any("guessable" in path or "seaborn" in path for path in index.paths)


def test_protobuf_and_help_topics_load_on_demand(kernel):
    assert kernel.value("from google import protobuf; protobuf.VERSION") == "7.0"
    assert "It loops." in kernel.printed("help('for')")


@pytest.mark.slow
def test_pandas_loads_matplotlib_to_plot_and_nothing_to_read(kernel, index):
    code = """
        import io, pandas
        table = pandas.read_csv(io.BytesIO(b"a\\n1\\n2"))
        table.plot().lines[0].get_ydata().tolist()
    """
    assert kernel.value(code, 280) == [1, 2]
    assert not any("zstandard" in path or "pyarrow" in path for path in index.paths)


def test_compiled_packages_load_on_import(kernel):
    code = """
        import matplotlib_inline
        from IPython.display import set_matplotlib_formats
        %matplotlib inline
        set_matplotlib_formats("png")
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
    assert "torchaudio is built into tablab" in kernel.printed(usual)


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


def test_pip_takes_requirements_as_people_type_them(kernel, index):
    for version in ("1.0", "2.0", "3.0"):
        index.publish("typed", version, requires=["added; extra == 'with-more'"])
    index.publish("added", "1.0")
    index.publish("picky", "1.0", requires=["typed<3"])

    def after(line):
        kernel.run(f"!pip install {line}\nassert _exit_code == 0")
        return kernel.printed("%pip freeze | grep -E '^(typed|added)='").split()

    assert after("typed>=1 picky --progress-bar off") == ["typed==2.0"]
    assert after("-q typed==1.0") == ["typed==1.0"]
    assert after("typed[With_More]") == ["added==1.0", "typed==1.0"]
    assert "picky asks for <3" in printed(kernel, "%pip install -I typed==3.0 picky")
    said = kernel.printed("%pip install regex==2020.1.1 numpy==1.23")
    assert "is wanted, but 2026.3.32 is the only" in said and "numpy==1.23 is wanted" in said


def make_project(folder, name):
    folder.mkdir(parents=True)
    script = {"console_scripts": [f"{name}-tool={name}:main"]}
    settings = f"name={name!r}, version='1', py_modules=[{name!r}], entry_points={script}"
    (folder / "setup.py").write_text(f"import setuptools; setuptools.setup({settings})")
    (folder / f"{name}.py").write_text("def main():\n print(__file__)")
    return folder


@pytest.mark.slow
def test_pip_builds_folders_and_source_releases(kernel, index, tmp_path):
    make_project(kernel.server.folder / "project", "edited")
    make_project(tmp_path / "released-1", "released")
    archive = shutil.make_archive(tmp_path / "archive", "gztar", tmp_path, "released-1")
    index.pages["/simple/released/"] = b'<a href="released-1.tar.gz">x</a>'
    index.pages["/simple/released/released-1.tar.gz"] = Path(archive).read_bytes()
    (kernel.server.folder / "wanted.txt").write_text("--find-links wheels\n-e project\n")
    kernel.run("%pip install -r wanted.txt released", 280)
    assert kernel.printed("!edited-tool") == "/content/project/edited.py\n"
    assert "site-packages" in kernel.printed("import released; released.main()")


@pytest.mark.slow
def test_git_and_pip_reach_a_repository_once_its_host_is_allowed(kernel, tmp_path):
    commit(make_project(tmp_path / "origin", "cloned"), {".gitignore": "x"})
    with serving(tmp_path / "origin") as address:
        clone = f"!git clone --depth 1 http://{address}/ copy"
        assert "--allow-private-host" in kernel.printed(clone, 280)
        kernel.server.permissions.grant(Permission("private-host", address))
        assert kernel.printed(clone) == "Cloning into 'copy'...\n"
        commit(tmp_path / "origin", {"later.txt": "new"})
        assert kernel.printed("!cd copy && git pull -q && cat later.txt") == "new"
        kernel.run(f"%pip install git+http://{address}/@main\nimport cloned", 280)
