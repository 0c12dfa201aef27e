"""Record op_db in the browser, on a machine that needs a GPU but no PyTorch.

python -m conformance.in_browser save SAMPLES       # where PyTorch is
python -m conformance.in_browser run SAMPLES        # where the GPU is

`run` rewrites the record, and prints why each failure failed.
"""

import argparse
import lzma
import pickle
import queue
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from conformance import record, table
from support.kernel import BrowserKernel
from tablab._cli.errors import KernelError

_TOO_LARGE = {"grid_sampler_3d"}  # Its samples take 1.7 GB, and all the others' a tenth of that.
_SET_UP = """
    import torch
    from conformance.replay import replay_file
    from tablab import gpu
    from tablab._engine import attention_matrices, subgroup_matrices, tape, tuning

    attention_matrices._FEWEST = 1
    on_matrices = []
    gpu.pipelines.subscribe(
        lambda x: x.kind == "miss" and "subgroupMatrix" in x.source and on_matrices.append(x.name)
    )

    def judge(path):
        # The samples are too small for tensor cores to be chosen, unless there is no other tile.
        wanted = tuning.Tuning(128, ()) if "float16" in path and subgroup_matrices.tiles() else None
        if tuning.override != wanted:
            tape.flush()
            tuning.override = wanted
            tape.forget_plans()
        before = gpu.stats().fallbacks
        count, failures = replay_file(torch, path, stop_early=True)
        return count, failures, gpu.stats().fallbacks > before
"""


def save(path):
    """What fails on the CPU is left out. What is left out stays as it is in the record."""
    from conformance import op_db

    with lzma.open(path, "wb", preset=3) as file:
        for name, statuses in record.load("op_db", "cpu").items():
            passing = [dtype for dtype, status in statuses.items() if status == record.PASS]
            for dtype in () if name in _TOO_LARGE else passing:
                cases = list(op_db.cases(name, dtype))
                for case in cases:
                    case.precise = op_db.precise_result(case)
                pickle.dump((name, dtype, pickle.dumps([(case, "cuda") for case in cases])), file)


def unpack(path, folder):
    """Writes a file for each entry and dtype, and lists them with float32 first."""
    shutil.copytree(Path(__file__).parent, folder / "conformance")
    found = []
    with lzma.open(path) as file:
        while file.peek(1):
            name, dtype, cases = pickle.load(file)
            (folder / f"{name}.{dtype}").write_bytes(cases)
            found.append((dtype != "float32", -len(cases), name, dtype))
    return [(name, dtype) for *_, name, dtype in sorted(found)]


def replay(folder, waiting, deadline):
    """One browser's share: {(entry, dtype): status}."""
    statuses = {}
    while not waiting.empty() and time.monotonic() < deadline:
        with BrowserKernel(folder) as kernel:
            kernel.run(_SET_UP)
            print("adapter:", kernel.request("kernel_info", {})["adapter"]["name"])
            while time.monotonic() < deadline:
                try:
                    name, dtype = key = waiting.get_nowait()
                    call = f"judge('{name}.{dtype}')"
                    _, failures, fell_back = kernel.value(call, deadline - time.monotonic())
                except queue.Empty:
                    break
                except (KernelError, AssertionError) as error:
                    print(f"unfinished {name} {dtype}: {error}", flush=True)
                    break
                right = record.FALLBACK if fell_back else record.PASS
                statuses[key] = record.FAIL if failures else right
                if statuses[key] != record.PASS:
                    print(f"{statuses[key]} {name} {dtype}: {''.join(failures)[:400]}", flush=True)
            with suppress(KernelError, AssertionError):
                print("shaders on subgroup matrices:", kernel.value("len(on_matrices)", 5))
    return statuses


def run(path, dtypes, jobs, seconds):
    deadline, waiting, results = time.monotonic() + seconds, queue.Queue(), {}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        wanted = [each for each in unpack(path, Path(folder)) if not dtypes or each[1] in dtypes]
        for each in wanted:
            waiting.put(each)
        for share in [pool.submit(replay, Path(folder), waiting, deadline) for _ in range(jobs)]:
            if error := share.exception():
                print("a browser failed:", error)
            for (name, dtype), status in ({} if error else share.result()).items():
                results.setdefault(name, {})[dtype] = status
    record.update("op_db", "cuda", results)
    missing = [f"{name}.{dtype}" for name, dtype in wanted if dtype not in results.get(name, {})]
    print(f"{len(wanted) - len(missing)} of {len(wanted)} judged. Left as they were:", *missing)
    print(record.count("op_db", "cuda", record.PASS), "float32 entries pass with no fallback")
    table.write()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["save", "run"])
    parser.add_argument("samples", type=Path)
    parser.add_argument("--dtype", nargs="+", help="run only these")
    parser.add_argument("--jobs", type=int, default=1, help="browsers at a time")
    parser.add_argument("--seconds", type=float, default=7200, help="when to give up on the rest")
    options = parser.parse_args()
    if options.action == "save":
        save(options.samples)
    else:
        run(options.samples, options.dtype, options.jobs, options.seconds)
