"""What passed in the last full run: results/SUITE.DEVICE.txt, one entry a line.

CI fails when a recorded pass no longer holds, and docs/compatibility.md is written from these.
"""

from pathlib import Path

PASS = "pass"
FALLBACK = "fallback"  # Right on "cuda", but computed at least in part by NumPy.
FAIL = "fail"

_RESULTS = Path(__file__).parent / "results"


def load(suite, device):
    """{entry: {dtype: status}}"""
    path = _RESULTS / f"{suite}.{device}.txt"
    rows = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
    return {name: dict(cell.split("=") for cell in cells) for name, *cells in rows}


def update(suite, device, results):
    """Merge {entry: {dtype: status}} into the record."""
    merged = load(suite, device)
    for name, statuses in results.items():
        merged[name] = merged.get(name, {}) | statuses
    lines = [
        " ".join([name, *(f"{dtype}={status}" for dtype, status in sorted(statuses.items()))])
        for name, statuses in sorted(merged.items())
    ]
    _RESULTS.mkdir(exist_ok=True)
    (_RESULTS / f"{suite}.{device}.txt").write_text("\n".join(lines) + "\n")


def count(suite, device, *statuses):
    """How many entries have one of these statuses in float32."""
    return sum(found.get("float32") in statuses for found in load(suite, device).values())
