"""Writes a run's results as JSON, a Markdown table and a chart."""

from __future__ import annotations

import datetime
import json
import os
import platform
from pathlib import Path
from typing import Any

from bench import chart
from bench.rows import OURS
from bench.runner import Options

Results = dict[str, Any]


def new_results(options: Options) -> Results:
    return {
        "format": 1,
        "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "host": {"system": platform.platform(), "cores": os.cpu_count()},
        "quick": options.quick,
        "jobs": options.jobs,
        "rounds": options.rounds,
        "kernels": options.kernels,
        "runtimes": {},
        "rows": [],
        "summaries": {},
    }


def ours_failed(row: Results) -> bool:
    return OURS in row["sides"] and row["sides"][OURS]["status"] != "ok"


def write(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    texts = {
        "results.json": json.dumps(results, indent=1),
        "results.md": markdown(results),
        "results.svg": chart.svg(results["rows"]),
    }
    for name, text in texts.items():
        draft = folder / f"{name}.part"
        draft.write_text(text, encoding="utf-8")
        draft.replace(folder / name)


def markdown(results: Results) -> str:
    lines = ["Toy sizes: these times mean nothing.", ""] if results["quick"] else []
    for name, runtime in sorted(results["runtimes"].items()):
        adapter = runtime.get("adapter") or {"name": "no GPU"}
        lines.append(f"- {name} {runtime.get('version', '')}: {adapter['name']}")
    for suite in dict.fromkeys(row["suite"] for row in results["rows"]):
        lines += ["", *_table(suite, [row for row in results["rows"] if row["suite"] == suite])]
    lines.append("")
    lines += [f"- {name}: {figure:.4g}" for name, figure in results["summaries"].items()]
    for row in results["rows"]:
        for name, side in row["sides"].items():
            if side["status"] != "ok":
                cause = side["reason"].strip().partition("\n")[0][:200]
                lines.append(f"- {row['name']}, {name}, {side['status']}: {cause}")
            elif side["notes"]:
                notes = ", ".join(f"{key} {value:.5g}" for key, value in side["notes"].items())
                lines.append(f"- {row['name']}, {name}: {notes}")
    return "\n".join(lines) + "\n"


def _table(suite: str, rows: list[Results]) -> list[str]:
    names = list(dict.fromkeys(name for row in rows for name in row["sides"]))
    table = [[suite, *names, "our first step", "their figure / ours (target)"]]
    table.append(["---"] * len(table[0]))
    for row in rows:
        first = row["sides"].get(OURS, {}).get("first_step")
        table.append(
            [
                row["name"],
                *(_cell(row["sides"].get(name), row["unit"]) for name in names),
                chart.format_seconds(first) if first else "",
                "; ".join(map(_verdict, row["targets"])),
            ]
        )
    return [f"| {' | '.join(cells)} |" for cells in table]


def _cell(side: Results | None, unit: str) -> str:
    if side is None or side["status"] != "ok":
        return str(side["status"]) if side else ""
    low, high = side["quartiles"]
    text = f"{chart.format_seconds(side['median'])} ±{(high - low) / 2 / side['median']:.0%}"
    return f"{text} ({side['rate']:.4g} {unit})" if "rate" in side else text


def _verdict(verdict: Results) -> str:
    metric = "" if verdict["metric"] == "median" else f" {verdict['metric']}"
    outcome = {True: ", met", False: ", **missed**", None: ""}[verdict["met"]]
    return f"{verdict['against']}{metric} {verdict['ratio']:.2f} ({verdict['target']:.3g}{outcome})"
