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
from cases import LISTED, Case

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
    added_share: float


def compare(binary: Path, arguments: list[str]) -> Comparison:
    poplibs, auto = (
        json.loads(subprocess.check_output([binary, *arguments, "--plan", plan, "--json"]))
        for plan in ("poplibs", "auto")
    )
    floor = auto["operations"][0]["floor_cycles"]
    return Comparison(poplibs["cycles"]["total"], auto["cycles"]["total"], floor)


def added_share(binary: Path, case: Case) -> float:
    """The share of the default plan's cycles that its slowest workers spend in added slots."""
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder) / "profile.ron"
        subprocess.check_output([binary, *case.arguments(), "--profile", profile])
        report = json.loads(subprocess.check_output([binary, "report", profile, "--steps", "--json"]))
    cycles = 0.0
    for step in report["steps"]:
        for vertex in (step.get("slowest") or {}).get("vertices", []):
            listing = vertex["listing"]
            added = sum(slots["critical"] for _, slots in listing["added"])
            cycles += step["runs"] * vertex["count"] * vertex["cycles"] * added / max(listing["worker_slots"])
    return float(cycles / report["cycles"]["total"])


def save_straddling(case: Case, share: float, path: Path) -> None:
    """Normal values of the case's type and shape, with `share` of them moved above every level."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal(case.shape, dtype=np.float32)
    values[rng.random(values.shape, dtype=np.float32) < share] = 20_000
    np.save(path, values.astype({"f16": np.float16, "f32": np.float32}[case.dtype]))


def measure(binary: Path, case: Case) -> Row:
    arguments = case.arguments()
    by_data = {
        name: compare(binary, [*arguments, "--distribution", name])
        for name in ("normal", "uniform", "sorted", "constant")
    }
    if case.operation == "histogram":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "input.npy"
            for name, share in STRADDLING.items():
                save_straddling(case, share, path)
                by_data[name] = compare(binary, case.arguments(str(path)))
    worst = min(by_data, key=lambda name: by_data[name].gain)
    free_launch = compare(binary, arguments + FREE_LAUNCH)
    return Row(by_data["normal"], free_launch, worst, by_data[worst], added_share(binary, case))


def markdown(rows: dict[str, Row]) -> str:
    lines = [
        "| | `ipusim ...` | `poplibs` | `auto` | Floor | Gain | Free launch | Worst data | Added |",
        "|---|---|--:|--:|--:|--:|--:|---|--:|",
    ]
    for name, row in rows.items():
        normal = row.normal
        lines.append(
            f"| {name} | `{LISTED[name]}` | {normal.poplibs:,} | {normal.auto:,} | {normal.floor:,} "
            f"| {normal.gain:.2f} | {row.free_launch.gain:.2f} | {row.worst.gain:.2f}, {row.worst_data} "
            f"| {row.added_share:.1%} |"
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
    added = statistics.mean(row.added_share for row in rows.values())
    lines += ["", f"Added slots are {added:.0%} of the default plans' cycles, as the mean of the fourteen."]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path, help="a release build of ipusim")
    parser.add_argument("--update", action="store_true", help="also rewrite the tables in docs/planner.md")
    options = parser.parse_args()
    text = markdown({name: measure(options.binary, case) for name, case in LISTED.items()})
    print(text, end="")
    if options.update:
        page = PAGE.read_text()
        PAGE.write_text(page[: page.index(START) + len(START)] + text + page[page.index(END) :])


if __name__ == "__main__":
    main()
