"""Times ipusim, as a whole process, against NumPy and PyTorch on the same .npy files.

The peers are timed inside this process, with their imports done: they only load the file and compute
the answer. Each has several ways to try, and the quickest one that gives ipusim's answer counts.

With --session, a compiled `Session` of the Python package is timed instead, and both sides start from an array.
"""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from cases import LISTED, Case, draw
from peers import NUMPY_TYPES, Array, Way, answer_name, level_values, ways

# The best seconds of ipusim and of the quickest peer, and that peer's name.
Times = tuple[float, float, str]
ROUNDS = 9
LARGE_BYTES = 8_000_000
OPERATIONS = ["histogram", "argmax", "median", "topk", "argmin", "histogram", "quantile", "median"]

OTHERS = {
    "even-f32": Case("histogram", "f32", (3000, 3000), levels="even:-4:4:255"),
    "search-f32": Case("histogram", "f32", (6_000_000,), levels="-2,-1,0.1,0.5,3"),
    "one-level-f32": Case("histogram", "f32", (1500, 2000), levels="0"),
    "argmax-f32": Case("argmax", "f32", (512, 32000), 1),
    "argmax-f32-small": Case("argmax", "f32", (4096, 1000), 1),
    "argmax-f16": Case("argmax", "f16", (128, 50257), 1),
    "argmax-i32": Case("argmax", "i32", (4000, 2000), 1),
    "argmax-short": Case("argmax", "f32", (400_000, 10), 1),
    "argmax-channels": Case("argmax", "f32", (4, 21, 256, 256), 1),
    "median-f32": Case("median", "f32", (8192, 768), 1),
    "median-5x5": Case("median", "f16", (300_000, 25), 1),
    "median-whole": Case("median", "f32", (6_000_000,)),
    "median-whole-small": Case("median", "f32", (16, 3, 224, 224)),
}
SELECTIONS = {
    "top-5": Case("topk", "f32", (64, 128_000), 1, k=5),
    "top-50": Case("topk", "f32", (64, 128_000), 1, k=50),
    "top-1000": Case("topk", "f32", (64, 128_000), 1, k=1000),
    "top-50-f16": Case("topk", "f16", (64, 256_000), 1, k=50),
    "top-5-short": Case("topk", "f32", (50_257, 768), 1, k=5),
    "quantile-whole": Case("quantile", "f32", (8_000_000,), q=0.999),
    "quantile-whole-f16": Case("quantile", "f16", (16_000_000,), q=0.999),
    "quantile-rows": Case("quantile", "f32", (4096, 1024), 1, q=0.99),
}


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def race(ours: Callable[[], Any], answer: Array, peers: dict[str, Way], given: Callable[[], Array]) -> Times:
    """Times ipusim and each peer that gives `answer`, in turn."""

    def peer(way: Way) -> Any:
        return way(given())

    right = {name: way for name, way in peers.items() if np.array_equal(np.ravel(peer(way)), answer.ravel())}
    if not right:
        sys.exit("no peer gives ipusim's answer")
    best, theirs = math.inf, dict.fromkeys(right, math.inf)
    for _ in range(ROUNDS):
        # PyTorch's idle threads spin for a while, which would take a core from ipusim.
        time.sleep(0.05)
        best = min(best, seconds(ours), seconds(ours))
        for name, way in right.items():
            theirs[name] = min(theirs[name], seconds(peer, way), seconds(peer, way))
        # A way that is far behind cannot come to lead, and would take most of the benchmark's time.
        right = {name: way for name, way in right.items() if theirs[name] < 2 * min(theirs.values())}
    name = min(theirs, key=theirs.__getitem__)
    return best, theirs[name], name


def race_command(binary: Path, case: Case, data: Array) -> Times:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "input.npy"
        np.save(path, data)

        def run(*more: str) -> None:
            subprocess.run([binary, *case.arguments(str(path)), *more], check=True, stdout=subprocess.DEVNULL)

        run("--out", folder)
        return race(run, np.load(Path(folder) / f"{answer_name(case)}.npy"), ways(case), lambda: np.load(path))


def race_session(case: Case, data: Array) -> Times:
    from ipusim import popxl
    from ipusim.popxl import ops

    ir = popxl.Ir()
    with ir.main_graph:
        given = popxl.h2d_stream(data.shape, popxl.dtype.as_dtype(data.dtype))
        x = ops.host_load(given)
        match case.operation:
            case "histogram":
                result = ops.histogram(x, level_values(case).tolist(), case.absolute)
            case "median":
                result = ops.median(x, case.axis)
            case "topk":
                result = ops.topk(x, case.k, case.axis or 0, largest=True, sorted=True)[0]
            case _:
                result = getattr(ops, case.operation)(x, case.axis)
        taken = popxl.d2h_stream(result.shape, result.dtype)
        ops.host_store(taken, result)
    # PopXL's median gives no indices, so the peers need not find them either.
    peers = ways(replace(case, operation="quantile", q=0.5) if case.operation == "median" else case)
    with popxl.Session(ir, "ipu_model") as session:
        return race(lambda: session.run({given: data}), session.run({given: data})[taken], peers, lambda: data)


def draw_data(case: Case) -> Array:
    random = np.random.default_rng(0)
    if case.dtype == "i32":
        return random.integers(-(2**31), 2**31, case.shape, dtype=np.int32)
    return random.standard_normal(case.shape, dtype=np.float32).astype(NUMPY_TYPES[case.dtype])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path, help="a release build of ipusim")
    parser.add_argument("cases", nargs="?", default="drawn", choices=["drawn", "listed", "others", "selections"])
    parser.add_argument("--seed", type=int, default=1, help="draws the 40 operations, of 8 to 64 MB")
    parser.add_argument("--session", action="store_true")
    options = parser.parse_args()
    drawn = {f"`{case}`": case for case in draw(options.seed, 40, OPERATIONS, LARGE_BYTES, 8 * LARGE_BYTES)}
    cases = {"drawn": drawn, "listed": LISTED, "others": OTHERS, "selections": SELECTIONS}[options.cases]
    print("| Workload | MB | ipusim, ms | Quickest peer, ms | Which | Times as fast |\n|---|--:|--:|--:|---|--:|")
    large: dict[str, list[float]] = {"all": []}
    for name, case in cases.items():
        if options.session and case.operation == "quantile":
            continue  # PopXL has no such operation.
        data = draw_data(case)
        ours, theirs, peer = race_session(case, data) if options.session else race_command(options.binary, case, data)
        figures = f"{data.nbytes / 1e6:.1f} | {ours * 1e3:.1f} | {theirs * 1e3:.1f} | {peer} | {theirs / ours:.2f}"
        print(f"| {name} | {figures} |", flush=True)
        if data.nbytes >= LARGE_BYTES:
            for group in ("all", case.operation.replace("argmin", "argmax")):
                large.setdefault(group, []).append(theirs / ours)
    print("\n| Of 8 MB or more | Cases | Geometric mean | Least | Most |\n|---|--:|--:|--:|--:|")
    for group, ratios in large.items():
        mean = statistics.geometric_mean(ratios)
        print(f"| {group} | {len(ratios)} | {mean:.2f} | {min(ratios):.2f} | {max(ratios):.2f} |")


if __name__ == "__main__":
    main()
