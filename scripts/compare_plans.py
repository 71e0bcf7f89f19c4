"""Prints the cycles of both plans, and the floor, for fourteen workloads, as Markdown.

With --update, the same text replaces the block between the two marks in docs/planner.md.

Usage: compare_plans.py IPUSIM [--update]
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

WORKLOADS = {
    "H1": "histogram random:f16:8x128x1024 --levels 8188 --absolute",
    "H2": "histogram random:f16:1024x50272 --levels 8188 --absolute",
    "H3": "histogram random:f16:1024x4096 --levels pow2:-24:14 --absolute",
    "H4": "histogram random:f32:18x64x56x56 --levels even:-6:6:2047",
    "A1": "argmax random:f16:16x50400 --axis 1",
    "A2": "argmax random:f32:1x250880 --axis -1",
    "A3": "argmax random:f16:32x20x30522 --axis -1",
    "A4": "argmax random:f16:8x1000 --axis -1",
    "A5": "argmax random:f16:1x49104x90 --axis -1",
    "A6": "argmax random:i32:46x77 --axis -1",
    "A7": "argmin random:f32:512x4096 --axis 0",
    "M1": "median random:f16:3x224x224x9 --axes -1",
    "M2": "median random:f16:1024x4096 --axes 1 --keepdims",
    "M3": "median random:f32:8x3x224x224",
}
FAMILIES = {"H": "histogram", "A": "argmax and argmin", "M": "median"}
FREE_LAUNCH = ["--set", "all_worker_launch_cycles=0", "--set", "one_worker_launch_cycles=0"]
# The share of values that lie above the first level, in data made to straddle a histogram's levels.
STRADDLING = {"straddling": 0.5, "outliers": 1e-4}
PAGE = Path(__file__).parent.parent / "docs" / "planner.md"
START, END = "<!-- compare_plans.py: start -->\n", "<!-- compare_plans.py: end -->\n"


@dataclass
class Comparison:
    poplibs: int
    auto: int
    floor: int

    @property
    def gain(self) -> float:
        return self.poplibs / self.auto


@dataclass
class Row:
    normal: Comparison
    free_launch: Comparison
    worst_data: str
    worst: Comparison


def compare(binary: Path, arguments: list[str]) -> Comparison:
    poplibs, auto = (
        json.loads(subprocess.check_output([binary, *arguments, "--plan", plan, "--json"]))
        for plan in ("poplibs", "auto")
    )
    floor = auto["operations"][0]["floor_cycles"]
    return Comparison(poplibs["cycles"]["total"], auto["cycles"]["total"], floor)


def save_straddling(source: str, share: float, path: Path) -> None:
    """Normal values like those of `source`, with `share` of them moved above every level."""
    _, dtype, shape = source.split(":")
    rng = np.random.default_rng(0)
    values = rng.standard_normal([int(length) for length in shape.split("x")], dtype=np.float32)
    values[rng.random(values.shape, dtype=np.float32) < share] = 20_000
    np.save(path, values.astype({"f16": np.float16, "f32": np.float32}[dtype]))


def measure(binary: Path, line: str) -> Row:
    arguments = line.split()
    command, source, *flags = arguments
    by_data = {
        name: compare(binary, [*arguments, "--distribution", name])
        for name in ("normal", "uniform", "sorted", "constant")
    }
    if command == "histogram":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "input.npy"
            for name, share in STRADDLING.items():
                save_straddling(source, share, path)
                by_data[name] = compare(binary, [command, str(path), *flags])
    worst = min(by_data, key=lambda name: by_data[name].gain)
    return Row(by_data["normal"], compare(binary, arguments + FREE_LAUNCH), worst, by_data[worst])


def markdown(rows: dict[str, Row]) -> str:
    lines = [
        "| | `ipusim ...` | `poplibs` | `auto` | Floor | Gain | Free launch | Worst data |",
        "|---|---|--:|--:|--:|--:|--:|---|",
    ]
    for name, row in rows.items():
        normal = row.normal
        lines.append(
            f"| {name} | `{WORKLOADS[name]}` | {normal.poplibs:,} | {normal.auto:,} | {normal.floor:,} "
            f"| {normal.gain:.2f} | {row.free_launch.gain:.2f} | {row.worst.gain:.2f}, {row.worst_data} |"
        )
    lines += ["", "| Gain | Normal data | Free launch | Worst data |", "|---|--:|--:|--:|"]
    mean, everything = statistics.geometric_mean, list(rows)
    summaries: list[tuple[str, Callable[[list[float]], float], list[str]]] = [
        ("Geometric mean", mean, everything),
        ("Median", statistics.median, everything),
        ("Geometric mean without H4", mean, [name for name in rows if name != "H4"]),
    ]
    summaries += [
        (f"Geometric mean, {family}", mean, [name for name in rows if name[0] == letter])
        for letter, family in FAMILIES.items()
    ]
    for title, summarise, names in summaries:
        chosen = ((rows[name].normal, rows[name].free_launch, rows[name].worst) for name in names)
        columns = zip(*chosen, strict=True)
        figures = (f"{summarise([each.gain for each in column]):.2f}" for column in columns)
        lines.append(f"| {title} | {' | '.join(figures)} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path, help="a release build of ipusim")
    parser.add_argument("--update", action="store_true", help="also rewrite the tables in docs/planner.md")
    options = parser.parse_args()
    text = markdown({name: measure(options.binary, line) for name, line in WORKLOADS.items()})
    print(text, end="")
    if options.update:
        page = PAGE.read_text()
        PAGE.write_text(page[: page.index(START) + len(START)] + text + page[page.index(END) :])


if __name__ == "__main__":
    main()
