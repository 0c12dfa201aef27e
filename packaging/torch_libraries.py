"""Embeds the Python code of torchvision and torchaudio, joined to what tablab supplies for them.

Their compiled files are left out. Each edit below must find its text, or the build stops.
"""

import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from steps import ASSETS, ROOT, digest, run

REQUIREMENTS = ROOT / "packaging" / "torch-libraries.txt"
# For CPython. The kernel has the same files, and their bytecode, in its library.
FOLDER = ASSETS / "libraries"
_OURS = "tablab._standins"
_ON_DEMAND = (
    f"from {_OURS}._submodules import on_demand\n__getattr__, __dir__ = on_demand(__name__)"
)
_VISION, _AUDIO = f"{_OURS}._torchvision", f"{_OURS}._torchaudio"


def _adapted_by(module: str, function: str) -> tuple[str, str]:
    """An edit that hands the finished module to a function of ours."""
    return r"\Z", (
        f"\n\nimport sys as _sys\nfrom {module} import {function} as _adapt\n"
        "_adapt(_sys.modules[__name__])\n"
    )


_ONE = r"torch\.empty\(1\)\.uniform_\(([^()]*)\)"
# A random number costs the transforms several small ops, and more than Pillow's work on an image.
_DRAWS = [
    (r"^import torch$", f"import torch\nfrom {_VISION} import draws as _draws"),
    (rf"torch\.exp\(\s*{_ONE}\s*\)\.item\(\)", r"_draws.exp(_draws.uniform(\1))"),
    (rf"{_ONE}\.item\(\)", r"_draws.uniform(\1)"),
    (rf"float\({_ONE}\)", r"_draws.uniform(\1)"),
    (r"torch\.randint\(0, ([^()]*), size=\(1,\)\)\.item\(\)", r"_draws.below(\1)"),
    (r"int\(torch\.randint\(0, ([^()]*), size=\(\)\)\)", r"_draws.below(\1)"),
    (r"if torch\.rand\(1\) (<|>=) self\.p:", r"if _draws.fraction() \1 self.p:"),
    (r" log_ratio = torch\.log\(torch\.tensor\(ratio\)\)", " log_ratio = _draws.logs(ratio)"),
    (r" log_ratio = self\._log_ratio$", r"\g<0>.tolist()"),
    (r'for fn_id in (fn_idx|params\["fn_idx"\]):', r"for fn_id in torch.as_tensor(\1).tolist():"),
]
# Files, a pattern, and what takes its place.
_EDITS = [
    ("torchvision/__init__.py", r"^from modulefinder import Module\n", ""),
    ("torchvision/__init__.py", r"^from torchvision import \([^)]+\).*", _ON_DEMAND),
    ("torchvision/transforms/__init__.py", r"\Z", f"\n{_ON_DEMAND}\n"),
    (
        "torchvision/extension.py",
        r"lib_path = _get_extension_path\(lib_name\)\s+torch.ops.load_library\(lib_path\)",
        f"from {_VISION} import load_library\n        load_library(lib_name)",
    ),
    ("torchvision/ops/__init__.py", r"^.*_register_custom_op.*\n", ""),
    ("torchvision/**/*.py", r"^import PIL(\.Image)?$", f"from {_VISION} import pillow as PIL"),
    ("torchvision/**/*.py", r"^from PIL import", f"from {_VISION}.pillow import"),
    (
        "torchvision/transforms/functional.py",
        r"^from PIL.Image import Image as PILImage",
        "PILImage = Image.Image",
    ),
    ("torchvision/transforms/v2/functional/_utils.py", *_adapted_by(f"{_VISION}.pillow", "adapt")),
    *[("torchvision/transforms/**/*.py", *edit) for edit in _DRAWS],
    # Nothing is logged, and an image passes a dozen of these.
    (
        "torchvision/transforms/functional.py",
        r"^    if not torch.jit.is_scripting.*\n +_log_api_usage_once.*\n",
        "",
    ),
    # Bytes are resized as bytes, with the rounding that they get on any processor of today.
    (
        "torchvision/transforms/v2/functional/_geometry.py",
        r"return torch.backends.cpu.get_cpu_capability\(\)",
        'return "AVX2"',
    ),
    *[
        (f"torchvision/datasets/{name}.py", *_adapted_by(f"{_VISION}.datasets", f"adapt_{name}"))
        for name in ("cifar", "folder", "mnist", "utils")
    ],
    ("torchaudio/__init__.py", r"^from \. import compliance, .*", _ON_DEMAND),
    (
        "torchaudio/_extension/__init__.py",
        r"^from \.utils import (.*), _load_lib",
        rf"from .utils import \1\nfrom {_AUDIO} import load_library as _load_lib",
    ),
    ("torchaudio/_torchcodec.py", r"from torchcodec\.\w+ import", f"from {_AUDIO}.files import"),
]


def identity() -> str:
    return digest([REQUIREMENTS, Path(__file__)])


def install(library: Path) -> None:
    """Fills `FOLDER`, and adds to the kernel's archive."""
    with tempfile.TemporaryDirectory() as scratch:
        sources = Path(scratch, "sources")
        _unpack(Path(scratch, "wheels"), sources)
        for files, pattern, replacement in _EDITS:
            _edit(sources, files, pattern, replacement)
        shutil.rmtree(FOLDER, ignore_errors=True)
        shutil.copytree(sources, FOLDER)
        run("node", "compile-bytecode.mjs", sources)
        with zipfile.ZipFile(library, "a", zipfile.ZIP_DEFLATED) as bundle:
            for path in sorted(filter(Path.is_file, sources.rglob("*"))):
                bundle.write(path, f"site-packages/{path.relative_to(sources).as_posix()}")


def _unpack(wheels: Path, sources: Path) -> None:
    # Every platform has the same Python code, and this one's wheels are the smallest.
    run(
        sys.executable,
        *("-m", "pip", "download", "--quiet", "--no-deps", "--require-hashes"),
        *("--only-binary=:all:", "--python-version=3.14"),
        *("--platform=macosx_14_0_arm64", "-r", REQUIREMENTS, "-d", wheels),
    )
    for wheel in wheels.iterdir():
        with zipfile.ZipFile(wheel) as archive:
            names = archive.namelist()
            archive.extractall(sources, [n for n in names if not n.endswith((".so", ".dylib"))])


def _edit(sources: Path, files: str, pattern: str, replacement: str) -> None:
    found = False
    for path in sources.glob(files):
        text, count = re.subn(pattern, replacement, path.read_bytes().decode(), flags=re.MULTILINE)
        if count:
            path.write_bytes(text.encode())
            found = True
    if not found:
        raise SystemExit(f"{files} no longer has {pattern!r}: update packaging/torch_libraries.py")
