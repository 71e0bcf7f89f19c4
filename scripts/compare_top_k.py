"""Prints the estimated cycles of top-k under the default plan, and their share of PopLibs' plan's, as Markdown."""

import argparse
import json
import statistics
import subprocess
from itertools import product
from pathlib import Path

KS = [5, 50, 1000]


def cycles(binary: Path, line: str) -> int:
    # PopLibs' plan does not fit at the largest sizes.
    flags = ["--estimate", "--json"] + ["--allow-oversize"] * ("poplibs" in line)
    return int(json.loads(subprocess.check_output([binary, *line.split(), *flags]))["cycles"]["total"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the ipusim command")
    parser.add_argument("--dtype", default="f32")
    args = parser.parse_args()
    print(f"| Input | Argmax | K = 1 | {' | '.join(f'K = {k:,}' for k in KS)} |\n|---|" + "--:|" * (2 + len(KS)))
    shares = []
    for batch, words in product([1, 8, 64], [32_000, 128_000, 256_000]):
        source = f"random:{args.dtype}:{batch}x{words}"
        cells = [f"{cycles(args.binary, line):,}" for line in [f"argmax {source} --axis 1", f"topk {source} --k 1"]]
        for k in KS:
            ours, theirs = (cycles(args.binary, f"topk {source} --k {k} --plan {plan}") for plan in ["auto", "poplibs"])
            shares.append(ours / theirs)
            cells.append(f"{ours:,} ({shares[-1]:.2f})")
        print(f"| {batch} x {words:,} | {' | '.join(cells)} |", flush=True)
    print(f"\nGeometric mean of the shares: {statistics.geometric_mean(shares):.3f}. Largest: {max(shares):.2f}.")


if __name__ == "__main__":
    main()
