import importlib.metadata
import os
from contextlib import contextmanager

import pytest

from support.kernel import BrowserKernel
from support.shared import SHARED, shared_path
from support.web import make_wheel, repack, write_mirror

_HUB_AND_ITS_NEEDS = (
    *("huggingface_hub", "click", "filelock", "fsspec", "httpx2", "idna"),
    *("httpcore2", "h11", "truststore", "packaging", "pyyaml", "typing_extensions"),
)


def matplotlib_mirror(required=True):
    """A folder with matplotlib's wheels, since Pyodide's distribution may be out of reach."""
    if chosen := os.environ.get("TABLAB_PACKAGE_MIRROR"):
        return chosen
    return str(shared_path("wheels")) if required or (SHARED / "wheels").is_dir() else None


def modelica_wheels():
    return [repack("pymoca"), repack("antlr4_python3_runtime")]


def hub_wheels():
    # pip installs this one only under Pyodide. The kernel replaces both of its classes.
    unused = "class JavascriptFetchTransport: ...\nclass AsyncJavascriptFetchTransport: ..."
    fetch = make_wheel("httpx2-jsfetch", "1.0", {"httpx2_jsfetch.py": unused})
    return [*map(repack, _HUB_AND_ITS_NEEDS), fetch]


@contextmanager
def mirrored_kernel(scratch, wheels, **options):
    """A kernel on the folder `scratch / "folder"`, which can import or install the wheels."""
    (scratch / "folder").mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TABLAB_PACKAGE_MIRROR", str(write_mirror(scratch / "mirror", wheels)))
        with BrowserKernel(scratch / "folder", **options) as kernel:
            yield kernel


@contextmanager
def transformers_kernel(scratch, **options):
    """A kernel after `%pip install transformers`. Its files go in `kernel.server.folder`.

    Only Pyodide's distribution has a wasm build of `regex`, so here it is `re`, which lacks \\p{L}.
    """
    (pillow,) = shared_path("wheels").glob("pillow-*.whl")
    wheels = [
        *hub_wheels(),
        *map(repack, ["transformers", "accelerate", "jinja2", "markupsafe"]),
        make_wheel("regex", importlib.metadata.version("regex"), {"regex.py": "from re import *"}),
        (pillow.name, pillow.read_bytes()),
    ]
    with mirrored_kernel(scratch, wheels, **options) as kernel:
        kernel.run("%pip install -q transformers accelerate")
        yield kernel
