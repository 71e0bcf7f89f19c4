"""Measures the default plans on operations that are drawn from a seed.

gain      the cycles of the `poplibs` plan over those of the default
hardware  the cycles on a better machine over those on a Mk2
sizes     the change in cycles an element when one axis grows by up to a fifth
rivals    the cycles of the chosen plan over those of the best that --explain lists
untidy    the cycles with a few outliers, masked values or one NaN over those of clean data
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case, draw

OPERATIONS = ["histogram", "argmax", "median", "argmin", "histogram", "median"]
BETTER_MACHINES = [
    "data_path_bytes=16",
    "aux_registers=16",
    "main_registers=16",
    "exchange_bytes_per_cycle=8",
    "tile_bytes=917504",
    "sync_cycles=50",
]
# What is measured, on which case, and the ratio found.
Finding = tuple[str, str, float]


@dataclass
class Simulator:
    binary: Path
    chips: int

    def run(self, arguments: list[str], *more: str) -> Any:
        flags = [*more, "--chips", str(self.chips), "--json"]
        return json.loads(subprocess.check_output([self.binary, *arguments, *flags]))

    def cycles(self, arguments: list[str], *more: str) -> int:
        return int(self.run(arguments, *more)["cycles"]["total"])

    def estimate(self, case: Case, *more: str) -> int:
        return self.cycles(case.arguments(), "--estimate", *more)


def gain(ipusim: Simulator, case: Case) -> Iterator[Finding]:
    # PopLibs' plan is not held to the tiles' memory, so that every case has a baseline.
    ratio = ipusim.estimate(case, "--plan", "poplibs", "--allow-oversize") / ipusim.estimate(case)
    yield "all", str(case), ratio
    yield case.operation.replace("argmin", "argmax"), str(case), ratio


def hardware(ipusim: Simulator, case: Case) -> Iterator[Finding]:
    usual = ipusim.estimate(case)
    for setting in BETTER_MACHINES:
        yield setting, str(case), ipusim.estimate(case, "--set", setting) / usual


def sizes(ipusim: Simulator, case: Case) -> Iterator[Finding]:
    each = ipusim.estimate(case) / case.elements
    rng = random.Random(case.elements)
    for axis in range(len(case.shape)):
        larger = case.grown(axis, rng.uniform(1, 1.2))
        ratio = ipusim.estimate(larger) / larger.elements / each
        yield case.operation, f"{case}, then {larger.shape}", max(ratio, 1 / ratio)


def rivals(ipusim: Simulator, case: Case) -> Iterator[Finding]:
    run = ipusim.run(case.arguments(), "--estimate", "--explain")
    listed, room = run["operations"][0]["candidates"], run["memory"]["tile_bytes"]
    chosen = next(plan["cycles"] for plan in listed if plan["verdict"].startswith("chosen"))
    fitting = [plan["cycles"] for plan in listed if plan["cycles"] and plan["peak_tile_bytes"] <= room]
    yield case.operation, str(case), chosen / min(fitting)


def untidy(ipusim: Simulator, case: Case) -> Iterator[Finding]:
    if case.dtype == "i32":
        return
    rng = np.random.default_rng(case.elements)
    clean = rng.standard_normal(case.shape, dtype=np.float32).astype({"f16": np.float16, "f32": np.float32}[case.dtype])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "input.npy"

        def cycles(value: float, count: int) -> int:
            data = clean.copy()
            data.flat[rng.integers(case.elements, size=count)] = value
            np.save(path, data)
            return ipusim.cycles(case.arguments(str(path)))

        usual = cycles(0, 0)
        yield "ten outliers", str(case), cycles(20_000, 10) / usual
        yield "one in 10,000 masked", str(case), cycles(-np.inf, case.elements // 10_000) / usual
        yield "one NaN", str(case), cycles(np.nan, 1) / usual


SWEEPS: dict[str, Callable[[Simulator, Case], Iterator[Finding]]] = {
    sweep.__name__: sweep for sweep in (gain, hardware, sizes, rivals, untidy)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path, help="a release build of ipusim")
    parser.add_argument("sweep", choices=SWEEPS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=100, help="how many operations to draw, of 1 to 64 MB")
    parser.add_argument("--chips", type=int, default=1)
    parser.add_argument("--each", action="store_true", help="also print each ratio as it is found")
    options = parser.parse_args()
    groups: dict[str, list[tuple[float, str]]] = {}
    for case in draw(options.seed, options.count, OPERATIONS, 10**6, 64 * 10**6):
        for group, what, ratio in SWEEPS[options.sweep](Simulator(options.binary, options.chips), case):
            groups.setdefault(group, []).append((ratio, what))
            if options.each:
                print(f"{ratio:8.2f}  {group}: {what}", flush=True)
    worst = min if options.sweep == "gain" else max
    print("| | Cases | Geometric mean | Worst | Where |\n|---|--:|--:|--:|---|")
    for group, found in groups.items():
        mean, (ratio, what) = statistics.geometric_mean(ratio for ratio, _ in found), worst(found)
        print(f"| {group} | {len(found)} | {mean:.2f} | {ratio:.2f} | `{what}` |")


if __name__ == "__main__":
    main()
