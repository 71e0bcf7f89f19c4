"""Measures how ipusim's host time and memory grow: with size, threads and mapping, and for a tiny run.

Usage: measure_scaling.py IPUSIM
"""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROUNDS = 9
OPERATIONS = {
    "histogram": ["histogram", "--levels", "pow2:-24:14", "--absolute"],
    "argmax": ["argmax", "--axis", "1"],
    "median of rows": ["median", "--axes", "1"],
    "median of all": ["median"],
}


def measure(*commands: list[str]) -> list[tuple[float, float]]:
    """Each command's best time in ms, taken in turn, and its peak memory in MB."""
    best = [math.inf] * len(commands)
    for _ in range(ROUNDS):
        for at, command in enumerate(commands):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            best[at] = min(best[at], 1e3 * (time.perf_counter() - start))
    return [(ms, peak_megabytes(command)) for ms, command in zip(best, commands, strict=True)]


def peak_megabytes(command: list[str]) -> float:
    """A child inherits its parent's peak, so GNU time starts it."""
    timed = subprocess.run(["/usr/bin/time", "-f", "%M", *command], check=True, capture_output=True, text=True)
    return int(timed.stderr.split()[-1]) * 1024 / 1e6


def save(path: Path, shape: tuple[int, ...]) -> str:
    np.save(path, np.random.default_rng(0).standard_normal(shape, dtype=np.float32))
    return str(path)


def main() -> None:
    ipusim = sys.argv[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tiny = save(folder / "tiny.npy", (8, 100))
        small, large = save(folder / "small.npy", (4096, 4096)), save(folder / "large.npy", (40960, 4096))
        print("| Operation | Tiny run over `--version` | 67 MB, ms | 671 MB, ms | Ratio | Peak MB ", end="")
        print("| One thread over two, 67 MB | 671 MB |\n|---|--:|--:|--:|--:|--:|--:|--:|")
        for operation, (verb, *flags) in OPERATIONS.items():
            version, least = measure([ipusim, "--version"], [ipusim, verb, tiny, *flags])
            # Ten times the input nearly fills the chip, which leaves a median no room to regroup it.
            short, long = ([ipusim, verb, path, *flags, "--allow-oversize"] for path in (small, large))
            once, ten, *alone = measure(short, long, [*short, "--threads", "1"], [*long, "--threads", "1"])
            figures = [least[0] / version[0], once[0], ten[0], ten[0] / once[0], ten[1]]
            figures += [alone[0][0] / once[0], alone[1][0] / ten[0]]
            print(f"| {operation} | " + " | ".join(f"{figure:.1f}" for figure in figures) + " |")

        print("\n| Plan | Linear, ms | Transposed, ms | Linear, MB | Transposed, MB |\n|---|--:|--:|--:|--:|")
        for plan in ["auto", "poplibs"]:
            command = [ipusim, "histogram", small, "--levels", "-3,-2,-1,0,1,2,3", "--plan", plan]
            linear, transposed = measure(command, [*command, "--mapping", "transposed"])
            print(f"| {plan} | {linear[0]:.1f} | {transposed[0]:.1f} | {linear[1]:.0f} | {transposed[1]:.0f} |")


if __name__ == "__main__":
    main()
