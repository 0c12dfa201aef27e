"""`python -m bench`: measures the chosen suites and writes JSON, a table and a chart."""

from __future__ import annotations

import argparse
import os
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from bench import report, suites
from bench.rows import with_baseline
from bench.runner import Options, Runner


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(suites.names())}")
    add("--only", action="append", metavar="ROW", help="a row's name or a pattern; may repeat")
    add("--sides", nargs="+", metavar="SIDE", help="such as tablab native tfjs jax-js")
    add("--quick", action="store_true", help="toy sizes, to rehearse; no target is judged")
    add("--out", type=Path, default=Path("bench-results"), metavar="DIR")
    add("--limit", type=float, metavar="S", help="seconds after which a side counts as hung")
    add("--jobs", type=int, default=max(1, (os.cpu_count() or 1) // 4), help="peers set up at once")
    add("--rounds", type=int, metavar="N", help="each side's turns; 8, or 40 with a baseline")
    add("--baseline", type=Path, metavar="DIR", help="another built checkout, as one more side")
    add("--kernels", type=int, default=1, metavar="N", help="that share a side's turns")
    add("--list", action="store_true", help="print the rows and their sides")
    arguments = parser.parse_args(words)
    if arguments.kernels < 1 or (arguments.rounds is not None and arguments.rounds < 1):
        parser.error("--rounds and --kernels must be at least 1")
    if unknown := set(arguments.suites) - set(suites.names()):
        parser.error(f"no suite is named {', '.join(sorted(unknown))}")

    names = arguments.suites or (suites.names() if arguments.only else suites.default_names())
    rows = [(name, row) for name in names for row in suites.load(name).ROWS]
    if arguments.baseline:
        if not (arguments.baseline / "python" / "tablab" / "_assets").is_dir():
            parser.error(f"{arguments.baseline} is not a built checkout of tablab")
        rows = [(name, with_baseline(row)) for name, row in rows]
    for pattern in arguments.only or ():
        if not any(fnmatchcase(row.name, pattern) for _, row in rows):
            parser.error(f"no row matches {pattern!r}; --list shows them")
    patterns = arguments.only or ["*"]
    arguments.rows = [(s, r) for s, r in rows if any(fnmatchcase(r.name, p) for p in patterns)]
    if unknown := set(arguments.sides or ()) - {side for _, row in rows for side in row.sides}:
        parser.error(f"no row has a side named {', '.join(sorted(unknown))}")
    return arguments


def main(words: list[str] | None = None) -> int:
    """Returns 1 if our side failed or was wrong. A missed target is a finding, not a failure."""
    arguments = parse(words)
    if arguments.list:
        for suite, row in arguments.rows:
            print(f"{suite:12}{row.name:28}{' '.join(row.sides)}")
        return 0
    options = Options(
        arguments.sides,
        arguments.quick,
        arguments.limit,
        arguments.jobs,
        arguments.rounds,
        arguments.baseline,
        arguments.kernels,
    )
    results = report.new_results(options)
    with Runner(options) as runner:
        runner.start([row for _, row in arguments.rows])
        for suite, row in arguments.rows:
            results["rows"].append({"suite": suite, **runner.measure(row)})
            results["runtimes"] = runner.descriptions
            results["summaries"] = suites.summaries(results["rows"])
            report.write(results, arguments.out)
    print(report.markdown(results))
    return int(any(report.ours_failed(row) for row in results["rows"]))


if __name__ == "__main__":
    sys.exit(main())
