"""Works out, without running it, which modules and packages some code will ask for."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from tablab._notebooks.model import NotebookError
from tablab._notebooks.text import TextFile

_IMPORT = re.compile(
    r"(?:^|;|^[ \t]*(?:try|else):)[ \t]*"
    r"(?:from +(\w+)[\w.]* +import\b|import +([\w., ]+)|%(matplotlib)\b)",
    re.MULTILINE,
)
_PIP = re.compile(
    r"^[ \t]*[%!] *(?:(?:python3?|\{sys\.executable\}) -m )?pip3? +install +([^;&|>\n].*)",
    re.MULTILINE,
)
_NESTED_FILE = re.compile(r"(?:-r *|--requirement[ =]+)(.+)")
# A cell cannot add places to look, and a package that is only there is then reported missing.
_OTHER_PLACE = re.compile(r"(-f|--find-links|--extra-index-url|--trusted-host|--prefer-binary)\b")
_EDITABLE = re.compile(r"^(-e|--editable)[ =]*")
_TAKES_A_VALUE = (
    "-i",
    "--index-url",
    "--extra-index-url",
    "-f",
    "--find-links",
    "-c",
    "--constraint",
)
_REQUIREMENT_FILE = ("-r", "--requirement")

# What `read_requirements` puts before a project that is to be installed in place.
EDITABLE = "-e "
BUILD_TOOLS = ("pip", "wheel")
# Pure-Python packages that Colab has, by their modules. They install on import, and no others do.
_NAMED_AS_IMPORTED = """
    accelerate anywidget branca colorcet datasets diffusers dill easydict einops filelock folium
    gdown graphviz gymnasium huggingface_hub humanize inflect kagglehub missingno mlxtend
    natsort omegaconf openpyxl opt_einsum peft plotly plotnine pooch prettytable pydot seaborn
    sentence_transformers tabulate textblob timm toml torchsummary transformers yellowbrick
"""
PREINSTALLED = {module: module.replace("_", "-") for module in _NAMED_AS_IMPORTED.split()}
PREINSTALLED |= {"imblearn": "imbalanced-learn", "progressbar": "progressbar2"}

# Declared, but of no use in a browser: they load CUDA code, serve a command line or need sockets.
_LEFT_OUT = {"transformers": ("kernels", "typer"), "torch-geometric": ("aiohttp",)}
_ADDED = {
    # It imports this, which httpx2 brings along everywhere but in a browser.
    "huggingface-hub": ("httpcore2",),
    # For chat templates and images. It looks for them only once, while it loads.
    "transformers": ("jinja2", "pillow"),
}
# Modules that tablab's own features fetch from the index when they are first used.
PINNED = {
    "dulwich": ["dulwich==1.2.22"],
    "pymoca": ["pymoca==0.12.0", "antlr4-python3-runtime==4.13.2"],
}
# For each of those releases, the wheel that an index must give, and its SHA-256.
PINNED_WHEELS = {
    ("dulwich", "1.2.22"): (
        "dulwich-1.2.22-py3-none-any.whl",
        "3e5b37a2af11e92a8ae17d32ea232175b26bcfd99569dadc17342ef100d2a99a",
    ),
    ("pymoca", "0.12.0"): (
        "pymoca-0.12.0-py3-none-any.whl",
        "91f5e3977251f6fe134d217b91d447bd0211ca9d702617a47f80cdb20f8852ca",
    ),
    ("antlr4-python3-runtime", "4.13.2"): (
        "antlr4_python3_runtime-4.13.2-py3-none-any.whl",
        "fe3835eb8d33daece0e799090eda89719dbccee7aa39ef94eed3818cafa5a7e8",
    ),
}


class RequirementsError(ValueError):
    """A file of requirements that cannot be followed. The message names the cause."""


def imported_modules(source: str) -> set[str]:
    """The top-level names."""
    clauses = (clause for pair in _IMPORT.findall(source) for clause in "".join(pair).split(","))
    return {found[0] for clause in clauses if (found := re.search(r"\w+", clause))}


def pip_arguments(source: str) -> Iterator[tuple[str, bool]]:
    """What `%pip install` and `!pip install` name, and whether that is a file of requirements."""
    for line in _PIP.findall(source):
        try:
            words = shlex.split(re.split(r" (?:&&|\|+|;|\d?>)", line)[0], comments=True)
        except ValueError:
            continue
        for before, word in zip(["", *words], words, strict=False):
            if not word.startswith("-") and before not in _TAKES_A_VALUE:
                yield word, before in _REQUIREMENT_FILE


def dependencies(package: str, declared: Iterable[Any], parse: Callable[[str], Any]) -> list[Any]:
    """What to install with a package. `parse` is the class of the `declared` requirements."""
    kept = [each for each in declared if each.name.lower() not in _LEFT_OUT.get(package, ())]
    return kept + [parse(name) for name in _ADDED.get(package, ())]


def read_requirements(path: Path, within: tuple[Path, ...] = ()) -> list[str]:
    """The lines of a requirements file, and of those that it names. PowerShell writes UTF-16."""
    if path.resolve() in within:
        raise RequirementsError(f"{path} includes itself")
    try:
        with path.open("rb") as file:
            text = "".join(TextFile(file, is_python=True)).replace("\\\n", " ")
    except OSError as error:
        raise RequirementsError(f"cannot read {path}: {error.strerror}") from None
    except NotebookError as error:
        raise RequirementsError(f"cannot read {path}: {error}") from None
    requirements = []
    for line in (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.split("\n")):
        if nested := _NESTED_FILE.fullmatch(line):
            requirements += read_requirements(path.parent / nested[1], (*within, path.resolve()))
        elif _OTHER_PLACE.match(line):
            continue
        elif _EDITABLE.match(line):
            requirements.append(_EDITABLE.sub(EDITABLE, line))
        elif option := re.search(r"(?:^|\s)(--?[a-z][\w-]*)", line):
            raise RequirementsError(f"{path} uses {option[1]}, which is not supported here")
        elif line:
            requirements.append(line)
    return requirements
