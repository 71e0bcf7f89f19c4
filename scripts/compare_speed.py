"""Times ipusim, as a whole process, against NumPy and PyTorch on the same .npy files.

The peers are timed inside this process, with their imports done: they only load the file and compute
the answer. Each has several ways to try, and the quickest one that gives ipusim's answer counts.

Usage: compare_speed.py IPUSIM [others | NAME...]
"""

import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

Array = np.ndarray[Any, Any]
Way = Callable[[Array], Any]
ROUNDS = 9
LARGE_BYTES = 8_000_000


@dataclass
class Workload:
    dtype: str
    shape: tuple[int, ...]
    arguments: list[str]
    output: str
    ways: dict[str, Way]


def histogram(dtype: str, shape: tuple[int, ...], spec: str, levels: Array, absolute: bool) -> Workload:
    edges = levels.astype(dtype)
    bins = len(edges) + 1

    def numpy_values(x: Array) -> Array:
        return np.abs(x.ravel()) if absolute else x.ravel()

    def torch_values(x: Array) -> torch.Tensor:
        flat = torch.from_numpy(x).ravel()
        return flat.abs_() if absolute else flat

    def by_search(x: Array) -> Array:
        return np.bincount(np.searchsorted(edges, numpy_values(x), side="right"), minlength=bins)

    def by_sort(x: Array) -> Array:
        ends = np.searchsorted(np.sort(numpy_values(x)), edges, side="left")
        return np.diff(ends, prepend=0, append=x.size)

    def by_buckets(x: Array) -> torch.Tensor:
        found = torch.bucketize(torch_values(x), torch.from_numpy(edges), right=True, out_int32=True)
        return torch.bincount(found, minlength=bins)

    def by_count(count: Callable[[Array], int]) -> Way:
        return lambda x: [below := count(x), x.size - below]

    ways: dict[str, Way] = {"numpy search": by_search, "numpy sort": by_sort, "torch bucketize": by_buckets}
    if len(edges) == 1:
        ways = {
            "numpy compare": by_count(lambda x: int(np.count_nonzero(numpy_values(x) < edges[0]))),
            "torch compare": by_count(lambda x: int(torch.count_nonzero(torch_values(x) < float(edges[0])))),
        }
    arguments = ["histogram", "--levels", spec] + ["--absolute"] * absolute
    return Workload(dtype, shape, arguments, "counts", ways)


def extreme(name: str, dtype: str, shape: tuple[int, ...], axis: int) -> Workload:
    ways: dict[str, Way] = {
        "numpy": lambda x: getattr(x, name)(axis),
        "torch": lambda x: getattr(torch.from_numpy(x), name)(axis),
        "torch with values": lambda x: getattr(torch.from_numpy(x), name[3:])(axis).indices,
    }
    return Workload(dtype, shape, [name, "--axis", str(axis)], "indices", ways)


def median(dtype: str, shape: tuple[int, ...], whole: bool) -> Workload:
    def rows(x: Array) -> Array:
        return x.reshape(1, -1) if whole else x.reshape(-1, shape[-1])

    def by_partition(x: Array) -> Array:
        matrix = rows(x)
        rank = (matrix.shape[1] - 1) // 2
        value = np.partition(matrix, rank, axis=1)[:, rank : rank + 1]
        skip = rank - np.count_nonzero(matrix < value, axis=1)
        row, column = np.nonzero(matrix == value)
        index: Array = column[np.searchsorted(row, np.arange(len(matrix))) + skip]
        return index

    ways: dict[str, Way] = {
        "numpy partition": by_partition,
        "torch": lambda x: torch.from_numpy(rows(x)).median(1).indices,
    }
    return Workload(dtype, shape, ["median"] + ([] if whole else ["--axes", "-1"]), "indices", ways)


def top_k(dtype: str, shape: tuple[int, ...], k: int) -> Workload:
    def by_partition(x: Array) -> Array:
        kept = np.argpartition(x, -k, axis=-1)[..., -k:]
        values = np.take_along_axis(x, kept, -1)
        return np.take_along_axis(values, np.argsort(-values, axis=-1), -1)

    ways: dict[str, Way] = {"numpy partition": by_partition, "torch": lambda x: torch.from_numpy(x).topk(k).values}
    return Workload(dtype, shape, ["topk", "--k", str(k)], "values", ways)


def quantile(dtype: str, shape: tuple[int, ...], q: float) -> Workload:
    rank = int(q * (shape[-1] - 1))
    ways: dict[str, Way] = {
        "numpy partition": lambda x: np.partition(x, rank, axis=-1)[..., rank],
        "torch": lambda x: torch.from_numpy(x).kthvalue(rank + 1).values,
    }
    return Workload(dtype, shape, ["quantile", "--q", str(q), "--axes", "-1"], "values", ways)


WORKLOADS = {
    "H1": histogram("float16", (8, 128, 1024), "8188", np.array([8188]), True),
    "H2": histogram("float16", (1024, 50272), "8188", np.array([8188]), True),
    "H3": histogram("float16", (1024, 4096), "pow2:-24:14", 2.0 ** np.arange(-24, 15), True),
    "H4": histogram("float32", (18, 64, 56, 56), "even:-6:6:2047", np.linspace(-6, 6, 2047), False),
    "A1": extreme("argmax", "float16", (16, 50400), 1),
    "A2": extreme("argmax", "float32", (1, 250880), -1),
    "A3": extreme("argmax", "float16", (32, 20, 30522), -1),
    "A4": extreme("argmax", "float16", (8, 1000), -1),
    "A5": extreme("argmax", "float16", (1, 49104, 90), -1),
    "A6": extreme("argmax", "int32", (46, 77), -1),
    "A7": extreme("argmin", "float32", (512, 4096), 0),
    "M1": median("float16", (3, 224, 224, 9), False),
    "M2": median("float16", (1024, 4096), False),
    "M3": median("float32", (8, 3, 224, 224), True),
    # Others of the same kinds, which only run when named, or as `others`.
    "even-f32": histogram("float32", (3000, 3000), "even:-4:4:255", np.linspace(-4, 4, 255), False),
    "search-f32": histogram("float32", (6_000_000,), "-2,-1,0.1,0.5,3", np.array([-2, -1, 0.1, 0.5, 3]), False),
    "one-level-f32": histogram("float32", (1500, 2000), "0", np.array([0]), False),
    "argmax-f32": extreme("argmax", "float32", (512, 32000), -1),
    "argmax-f32-small": extreme("argmax", "float32", (4096, 1000), -1),
    "argmax-f16": extreme("argmax", "float16", (128, 50257), -1),
    "argmax-i32": extreme("argmax", "int32", (4000, 2000), -1),
    "argmax-short": extreme("argmax", "float32", (400_000, 10), -1),
    "argmax-channels": extreme("argmax", "float32", (4, 21, 256, 256), 1),
    "median-f32": median("float32", (8192, 768), False),
    "median-5x5": median("float16", (300_000, 25), False),
    "median-whole": median("float32", (6_000_000,), True),
    "median-whole-small": median("float32", (16, 3, 224, 224), True),
    "top-5": top_k("float32", (64, 128_000), 5),
    "top-50": top_k("float32", (64, 128_000), 50),
    "top-1000": top_k("float32", (64, 128_000), 1000),
    "top-50-f16": top_k("float16", (64, 256_000), 50),
    "top-5-short": top_k("float32", (50_257, 768), 5),
    "quantile-whole": quantile("float32", (8_000_000,), 0.999),
    "quantile-whole-f16": quantile("float16", (16_000_000,), 0.999),
    "quantile-rows": quantile("float32", (4096, 1024), 0.99),
}


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(ipusim: str, workload: Workload, folder: Path) -> tuple[float, float, str]:
    """The best times of ipusim and of the quickest peer, taken in turn, and that peer's name."""
    random = np.random.default_rng(0)
    if workload.dtype == "int32":
        data: Array = random.integers(-(2**31), 2**31, workload.shape, dtype=np.int32)
    else:
        data = random.standard_normal(workload.shape, dtype=np.float32).astype(workload.dtype)
    path = folder / "input.npy"
    np.save(path, data)
    command = [ipusim, workload.arguments[0], str(path), *workload.arguments[1:]]

    def run(*more: str) -> None:
        subprocess.run([*command, *more], check=True, stdout=subprocess.DEVNULL)

    def peer(way: Way) -> float:
        return seconds(lambda: way(np.load(path)))

    run("--out", str(folder))
    answer = np.load(folder / f"{workload.output}.npy").ravel()
    right = {name: way for name, way in workload.ways.items() if np.array_equal(np.ravel(way(np.load(path))), answer)}
    if not right:
        sys.exit(f"no peer agrees with {' '.join(command)}")
    ours, theirs = math.inf, dict.fromkeys(right, math.inf)
    for _ in range(ROUNDS):
        # PyTorch's idle threads spin for a while, which would take a core from the next process.
        time.sleep(0.05)
        ours = min(ours, seconds(run), seconds(run))
        for name, way in right.items():
            theirs[name] = min(theirs[name], peer(way), peer(way))
    name = min(theirs, key=theirs.__getitem__)
    return ours, theirs[name], name


def main() -> None:
    ipusim, names = sys.argv[1], sys.argv[2:] or [name for name in WORKLOADS if len(name) == 2]
    if names == ["others"]:
        names = [name for name in WORKLOADS if len(name) > 2]
    print(f"NumPy {np.__version__}, PyTorch {torch.__version__}, {torch.get_num_threads()} threads\n")
    print("| Workload | MB | ipusim, ms | Quickest peer, ms | Which | Times as fast |\n|---|--:|--:|--:|---|--:|")
    large = []
    for name in names:
        workload = WORKLOADS[name]
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs, peer = compare(ipusim, workload, Path(folder))
        size = math.prod(workload.shape) * np.dtype(workload.dtype).itemsize
        print(f"| {name} | {size / 1e6:.1f} | {ours * 1e3:.1f} | {theirs * 1e3:.1f} | {peer} | {theirs / ours:.2f} |")
        if size >= LARGE_BYTES:
            large.append(theirs / ours)
    if large:
        print(f"\nGeometric mean over those of 8 MB or more: {math.prod(large) ** (1 / len(large)):.2f}")


if __name__ == "__main__":
    main()
