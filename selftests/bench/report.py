# SPDX-License-Identifier: GPL-2.0
"""The results as a table in reStructuredText, as JSON and as a plot."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hosts import Failure

LICENCE = "SPDX-License-Identifier: GPL-2.0"
HEADINGS = ["Measure", "Result", "Against", "Ratio", "Target"]
COLOURS = {True: 0x1a7f37, False: 0xcf222e}

# What performance.rst shows: the first goal of each row that begins so
HEADLINES = (
    "Round trips", "Time of a", "Shared drive's instructions",
    "Instructions, lazy", "Instructions added, lazy", "Instructions added by",
    "Instructions, borrowed, as", "Instructions, shared, as",
    "IOMMU page tables", "Time to return 40", "Time to move",
    "Shared drive 4 KiB read", "NVMe 4 KiB read, depth 1")

Json = dict[str, Any]


def _number(value: float) -> str:
    """Three digits, but four where a ratio comes close to its target."""
    digits = 4 if 1 < value < 1.1 else 3
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.{digits}g}"


def _spread(values: Json) -> str:
    middle, low, high = (_number(values[key])
                         for key in ("median", "min", "max"))
    return middle if low == high else f"{middle} ({low}–{high})"


def _target(goal: Json) -> str:
    if goal["met"] is None:
        return ""
    bound = (f"≥ {goal['least']}" if goal["least"] is not None else
             f"≤ {goal['most']}" if goal["most"] else "0")
    return f"{bound}: {'met' if goal['met'] else '**missed**'}"


def goals(results: Json) -> Iterator[tuple[Json, Json]]:
    for row in results["rows"]:
        for goal in row["goals"]:
            yield row, goal


def headlines(results: Json) -> Json:
    return {**results, "rows": [
        {**row, "goals": row["goals"][:1]} for start in HEADLINES
        for row in results["rows"] if row["name"].startswith(start)]}


def table(results: Json) -> str:
    lines = [HEADINGS]
    for row, goal in goals(results):
        cases = [f"{case} {_spread(row['cases'][case])}" if case else ""
                 for case in (goal["case"], goal["against"])]
        lines.append([f"{row['name']}, {row['unit']}", *cases,
                      _spread(goal["ratio"]) if goal.get("ratio") else "",
                      _target(goal)])

    widths = [max(map(len, column)) for column in zip(*lines)]
    rule = ["=" * width for width in widths]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n"
                   for line in (rule, lines[0], rule, *lines[1:], rule))


def load(path: Path, rounds: int) -> list[Json]:
    """The rows of an earlier run."""
    try:
        results = json.loads(path.read_text())
        if results["rounds"] != rounds:
            raise Failure(f"{path} has {results['rounds']} rounds; give that "
                          "number with --rounds")
        return list(results["rows"])
    except (ValueError, LookupError, TypeError):
        raise Failure(f"{path} does not hold results") from None


def merged(earlier: list[Json], later: list[Json]) -> list[Json]:
    """A row that was measured again stays in its place."""
    return list({(row["name"], row["unit"]): row
                 for row in earlier + later}.values())


def save(results: Json, path: Path) -> None:
    """With a line for each case and each goal."""
    def one_line(found: re.Match[str]) -> str:
        return " ".join(found[0].split())

    path.write_text(re.sub(r'{\s+"(median|case)"(?:[^{}]|{[^{}]*})*}',
                           one_line, json.dumps(results, indent=1)) + "\n")


def plot(results: Json, path: Path) -> None:
    """The median and range of each ratio that has a target."""
    points = [
        f'"{row["name"]}, {row["unit"]}: {goal["case"]} / {goal["against"]}" '
        f'{goal["ratio"]["median"]} {goal["ratio"]["min"]} '
        f'{goal["ratio"]["max"]} {goal["least"] or goal["most"]} '
        f'{COLOURS[goal["met"]]}'
        for row, goal in goals(results)
        if goal.get("ratio") and goal["met"] is not None]
    if not points:
        path.unlink(missing_ok=True)
        return
    data = "\n".join(points)
    kind = "Emulated" if results["emulated"] else "Measured"
    script = f"""$data <<END\n{data}\nEND
        set terminal svg size 1100,{110 + 19 * len(points)} noenhanced \
            font "sans-serif,12" background "white"
        set title "{kind} ratios, median and range (green: met; red: missed)"
        set logscale x 2
        set xtics 2
        set yrange [{len(points)}:-1]
        set ytics scale 0
        set grid
        set key below
        set arrow from 1, graph 0 to 1, graph 1 nohead
        plot $data using 2:0:3:4:6:ytic(1) with xerrorbars notitle \
                pointtype 7 pointsize 0.6 linecolor rgb variable, \
            $data using 5:0 title "target" pointtype 12 linecolor "black"
        """
    try:
        done = subprocess.run(["gnuplot"], input=script, text=True, check=True,
                              stdout=subprocess.PIPE)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Failure(f"there is no plot, for want of gnuplot: {error}")
    declaration, *lines = filter(None, map(str.strip,
                                           done.stdout.splitlines()))
    path.write_text("\n".join([declaration, f"<!-- {LICENCE} -->", *lines,
                               ""]))
