"""Run entries of PyTorch's op_db against tablab.torch, with every sample.

python tests/conformance add 'linalg.*' --traceback
python tests/conformance --device cuda --dtype all --record
"""

import argparse
import collections
import fnmatch
import sys
import time
import traceback
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

from conformance import record, table  # noqa: E402


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python tests/conformance",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="entry names, with shell wildcards")
    add("--exclude", action="append", default=[], metavar="PATTERN")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--dtype", default="float32", help="dtype names joined by commas, or 'all'")
    add("--limit", type=int, help="run a seeded choice of this many samples of each entry")
    add("--failing", action="store_true", help="leave out what the record says is right")
    add("--traceback", action="store_true", help="show where each failure was raised")
    add("--verbose", action="store_true", help="also list what passes, with its time")
    add("--record", action="store_true", help="store the results and rewrite the docs' table")
    add("--table", action="store_true", help="only rewrite the docs' table")
    options = parser.parse_args()
    if options.record and options.limit:
        parser.error("--record needs every sample, so it cannot go with --limit")
    return options


def matches(name, patterns):
    names = (name, name.rpartition(".")[0])  # An entry's name also selects its variants.
    return any(fnmatch.fnmatchcase(each, pattern) for each in names for pattern in patterns)


def selected_runs(options, op_db):
    recorded = record.load("op_db", options.device)
    for name, entry in op_db.entries().items():
        if not matches(name, options.patterns) or matches(name, options.exclude):
            continue
        for dtype in op_db.dtypes_of(entry):
            is_right = recorded.get(name, {}).get(dtype, record.FAIL) != record.FAIL
            is_wanted = options.dtype == "all" or dtype in options.dtype.split(",")
            if is_wanted and not (options.failing and is_right):
                yield name, dtype


def main():
    options = parse_arguments()
    if options.table:
        table.write()
        return 0
    import tablab.torch
    from conformance import op_db

    totals = collections.defaultdict(collections.Counter)
    for name, dtype in selected_runs(options, op_db):
        started = time.process_time()
        verdict = op_db.run_entry(tablab.torch, name, options.device, dtype, options.limit)
        totals[dtype][verdict.status] += 1
        if options.verbose or verdict.status != record.PASS:
            detail = verdict.reason[:400] or f"{time.process_time() - started:.1f} s"
            print(f"{verdict.status} {name} {dtype}: {detail}", flush=True)
        if options.traceback and verdict.error:
            traceback.print_exception(verdict.error, limit=-6, file=sys.stdout)
        if options.record:
            record.update("op_db", options.device, {name: {dtype: verdict.status}})
    if options.record:
        table.write()
    for dtype, counts in totals.items():
        print(f"{dtype} on {options.device}:", ", ".join(f"{n} {s}" for s, n in counts.items()))
    return int(not totals or any(counts[record.FAIL] for counts in totals.values()))


if __name__ == "__main__":
    sys.exit(main())
