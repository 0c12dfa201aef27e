"""Runs in Pyodide while the kernel's image is built (web/make-snapshot.mjs)."""

import gc
import importlib
import os
import sys
import types

# A snapshot holds Python's memory and nothing of JavaScript's. So it can hold no extension module
# (NumPy), no ctypes and no JavaScript object.
PRELOADED = """
    argparse array ast base64 bisect contextvars copy dataclasses datetime decimal encodings.cp437
    enum fractions functools getpass glob gzip hashlib heapq hmac importlib.metadata
    importlib.resources inspect json logging numbers pathlib pickle pkgutil platform queue random
    runpy secrets shlex shutil signal statistics struct tarfile tempfile textwrap threading timeit
    typing urllib.request uuid warnings weakref zipfile
    IPython IPython.core.completerlib IPython.core.magics IPython.core.pylabtools IPython.display
    IPython.extensions.storemagic comm pygments.formatters.terminal256 pygments.lexers.python
    pygments.styles.default
""".split()  # noqa: SIM905
# Large, and seldom imported.
LEFT_AS_SOURCE = r"/(encodings|pydoc_data|_pyrepl|f2py|pygments/(lexers|styles))/"


def embed(*arguments: object, **options: object) -> None:
    raise RuntimeError("IPython.embed() needs a terminal: in a notebook, use breakpoint()")


def preload() -> None:
    # `import IPython` would otherwise need prompt_toolkit, which is of no use without a terminal.
    terminal = sys.modules["IPython.terminal.embed"] = types.ModuleType("IPython.terminal.embed")
    terminal.embed = embed
    for name in PRELOADED:
        importlib.import_module(name)
    if "ctypes" in sys.modules:
        raise RuntimeError("ctypes was imported, and would not survive the snapshot")
    del os.environ["PYTHONPATH"]
    # Pyodide puts the working directory first at each start.
    sys.path[:] = [entry for entry in sys.path if entry and not entry.endswith(".zip")]
    sys.path_importer_cache.clear()
    gc.collect()
    # What lives for ever need not be visited by every later collection.
    gc.freeze()


def compile_the_rest(library: str) -> None:
    import py_compile
    import re

    for folder, _, names in os.walk(library):
        for name in names:
            path = f"{folder}/{name}"
            if (
                name.endswith(".py")
                and path not in IN_SNAPSHOT
                and not re.search(LEFT_AS_SOURCE, path)
            ):
                py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)


preload()
IN_SNAPSHOT = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
