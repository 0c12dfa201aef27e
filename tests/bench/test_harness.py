"""The harness must never count a time that it has not earned."""

import json
import math
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from bench import report
from bench.rows import OURS, Program, Row, Target
from bench.runner import Options, Runner, disagreement, judge
from bench.runtimes.base import ProgramError
from bench.runtimes.several import SeveralRuntimes


def _side(median, status="ok"):
    return {"status": status, "median": median, "notes": {}}


@pytest.mark.parametrize("result", [[1, 2, 3.01], [1, 2, math.nan], [0, 0, 0], [1, 2], []])
def test_a_wrong_result_is_told_apart(result):
    assert disagreement(result, [1, 2, 3], 1e-4)


def test_rounding_near_zero_is_no_disagreement():
    assert disagreement([1e-6, 2, 3], [-1e-6, 2, 3], 1e-4) is None


def test_a_target_is_judged_against_the_fastest_right_rival():
    sides = {OURS: _side(2), "a": _side(8), "b": _side(3), "c": _side(1, "wrong")}
    verdict = judge(Target(["a", "b", "c"], 2), sides, quick=False)
    assert (verdict["against"], verdict["ratio"], verdict["met"]) == ("b", 1.5, False)
    assert verdict["unmeasured"] == ["c"]


def test_with_rounds_the_sides_take_turns_and_keep_every_sample(monkeypatch):
    turns = []

    def call(self, row, side, request):
        if request["command"] == "sample":
            turns.append(side)
        return {
            "status": "ok",
            "result": [1],
            "samples": [len(turns)] if turns else [],
            "notes": {},
        }

    monkeypatch.setattr(Runner, "_call", call)
    row = Row("toy", {name: Program("native", "toy:run") for name in (OURS, "native")}, {})
    sides = Runner(Options(rounds=3)).measure(row)["sides"]
    assert turns == [OURS, "native"] * 3
    assert (sides[OURS]["median"], sides["native"]["median"]) == (3, 4)


def test_a_slow_side_sits_out_the_later_rounds(monkeypatch):
    clock, turns = [0.0], []

    def call(self, row, side, request):
        if request["command"] == "sample":
            turns.append(side)
            clock[0] += 1.5 if side == "native" else 0.1
        return {"status": "ok", "result": [1], "samples": [1], "notes": {}}

    monkeypatch.setattr(Runner, "_call", call)
    monkeypatch.setattr("bench.runner.time", SimpleNamespace(monotonic=lambda: clock[0]))
    Runner(Options()).measure(Row("toy", dict.fromkeys((OURS, "native"), Program("native", "a:b"))))
    assert (turns.count(OURS), turns.count("native")) == (8, 2)


def test_several_kernels_share_the_turns_of_each_side_and_any_of_them_can_fail_it():
    numbers = iter(range(3))

    def start():
        number = next(numbers)
        replies = {"sample": {"number": number}, "prepare": {"error": "no"} if number else {}}
        return SimpleNamespace(exchange=lambda request, _: replies[request["command"]], close=bool)

    several = SeveralRuntimes(start, 3)
    turns = [several.call({"command": "sample", "side": side}, 1)["number"] for side in "abc" * 3]
    assert [sorted(turns[side::3]) for side in range(3)] == [[0, 1, 2]] * 3
    with pytest.raises(ProgramError):
        several.call({"command": "prepare", "side": "a"}, 1)


def test_sides_that_are_wrong_fail_or_hang_get_no_time(tmp_path, monkeypatch):
    (tmp_path / "bench" / "programs").mkdir(parents=True)
    programs = Path(report.__file__).with_name("programs")
    for name in ("agent.py", "kit.py"):
        (tmp_path / "bench" / "programs" / name).write_text((programs / name).read_text())
    (tmp_path / "bench" / "__init__.py").touch()
    (tmp_path / "torch.py").write_text(
        "from unittest.mock import MagicMock\n"
        "backends, cuda, __version__ = MagicMock(), MagicMock(is_available=bool), '0'\n"
    )
    (tmp_path / "bench" / "programs" / "toy.py").write_text(
        "import time\nfrom bench.programs.kit import Trial\n"
        "def invert(x, pause=0):\n    time.sleep(pause)\n    return Trial(lambda: [1 / x])\n"
    )
    monkeypatch.setattr("bench.runtimes.process.BENCH", tmp_path / "bench")
    arguments = {"hung": {"pause": 600}, "native": {}, OURS: {"x": 3}, "broken": {"x": 0}}
    sides = {name: Program("native", "toy:invert", given) for name, given in arguments.items()}
    row = Row("toy", sides, {"x": 2}, targets=[Target(["native"], 1)], limit=5)
    with Runner(Options()) as runner:
        measured = runner.measure(row)

    outcomes = {
        name: (side["status"], "median" in side) for name, side in measured["sides"].items()
    }
    assert outcomes == {
        "hung": ("timeout", False),
        "native": ("ok", True),
        OURS: ("wrong", False),
        "broken": ("failed", False),
    }
    assert measured["targets"] == []
    assert report.ours_failed(measured)


@pytest.mark.browser
@pytest.mark.slow
def test_the_command_writes_checked_results(tmp_path):
    checkout = Path(__file__).parents[2]
    words = ["--only", "sum", "--sides", "stream", "baseline", "--baseline", checkout, "--quick"]
    subprocess.run(
        [sys.executable, "-m", "bench", *words, "--out", tmp_path], cwd=checkout, check=True
    )
    results = json.loads((tmp_path / "results.json").read_text())
    assert all(results["runtimes"][name]["adapter"]["name"] for name in ("kernel", "baseline"))
    assert {side["status"] for side in results["rows"][0]["sides"].values()} == {"ok"}
    assert ElementTree.parse(tmp_path / "results.svg").getroot().tag.endswith("svg")


@pytest.mark.browser
@pytest.mark.slow
def test_the_passes_of_a_sample_share_no_dispatch(tmp_path):
    words = [
        "bandwidth",
        "layers",
        "--only",
        "*sum*",
        "--only",
        "argmax",
        "--sides",
        "tablab",
        "--quick",
        "--out",
        tmp_path,
    ]
    subprocess.run(
        [sys.executable, "-m", "bench", *words], cwd=Path(__file__).parents[2], check=True
    )
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    dispatches = {row["name"]: row["sides"][OURS]["counts_per_step"]["dispatches"] for row in rows}
    assert dispatches.keys() >= {"sum", "row-sums", "column-sums", "argmax"}
    assert all(count >= 1 and count.is_integer() for count in dispatches.values()), dispatches
