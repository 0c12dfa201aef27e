"""Writes docs/compatibility.md from the recorded results."""

from pathlib import Path

from conformance import record
from conformance.record import FAIL, FALLBACK, PASS

PAGE = Path(__file__).parents[2] / "docs" / "compatibility.md"

_SUITES = {"op_db": "Operators", "module_db": "Modules", "optim_db": "Optimizers"}
_WORDS = {PASS: "yes", FALLBACK: "host", FAIL: "no", None: ""}
_INTRODUCTION = """\
# PyTorch compatibility

Each row is an entry of PyTorch 2.13's own test databases, run against real PyTorch.
`python tests/conformance --table` writes this page from the recorded results;
[PyTorch in tablab](pytorch.md#conformance) says how they are judged.

- **yes**: every float32 sample matches in shape, dtype, values and gradients.
- **host**: the same on `"cuda"`, but NumPy computed part of at least one sample, which counts as a
  fallback. A sample that asks for float64 or complex128 is enough for that.
- **no**: the entry is missing, or at least one sample differs. Random entries differ on `"cuda"`,
  which has its own generator.
- An empty cell: the entry has no such samples, or they have not been recorded on that device.
"""


def _other_dtypes(statuses, wanted):
    return [dtype for dtype, status in statuses.items() if dtype != "float32" and status in wanted]


def _row(name, cpu, cuda):
    right = _other_dtypes(cpu, (PASS,))
    wrong_on_gpu = [dtype for dtype in _other_dtypes(cuda, (FAIL,)) if dtype in right]
    notes = _other_dtypes(cpu, (FAIL,)) + [f"{dtype} (GPU)" for dtype in wrong_on_gpu]
    cells = [f"`{name}`", _WORDS[cpu.get("float32")], _WORDS[cuda.get("float32")]]
    return "| " + " | ".join([*cells, ", ".join(right), ", ".join(notes)]) + " |"


def _section(suite, title):
    cpu, cuda = record.load(suite, "cpu"), record.load(suite, "cuda")
    total = record.count(suite, "cpu", PASS, FAIL)
    return [
        f"## {title}",
        "",
        f"Of the {total} float32 entries of `{suite}`, {record.count(suite, 'cpu', PASS)} pass on "
        f'`"cpu"`. On `"cuda"`, {record.count(suite, "cuda", PASS)} pass with no fallback and '
        f"{record.count(suite, 'cuda', FALLBACK)} more with one.",
        "",
        "| entry | cpu | cuda | other dtypes that match on cpu | that differ |",
        "| --- | --- | --- | --- | --- |",
        *(_row(name, statuses, cuda.get(name, {})) for name, statuses in cpu.items()),
        "",
    ]


def render():
    lines = [_INTRODUCTION]
    for suite, title in _SUITES.items():
        if record.load(suite, "cpu"):
            lines += _section(suite, title)
    return "\n".join(lines)


def write():
    PAGE.parent.mkdir(exist_ok=True)
    PAGE.write_text(render())
