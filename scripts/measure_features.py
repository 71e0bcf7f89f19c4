"""Times ipusim's reading and writing of files, its reports and its studies, on small and large inputs.

ipusim is timed as a whole process. A tensor is read by a histogram with one level, the least work that
touches every value. The peer is timed inside this process, and only makes the same row-major array or file.
"""

import argparse
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
import safetensors.torch
import torch
from checking import Array
from onnx import helper
from onnx.numpy_helper import from_array, to_array

ROUNDS = 7
SHAPES = {"small": (100, 250), "large": (3000, 4000)}
COUNT = "--levels 0"
CHIP_NAMES = {"float16": "f16", "float32": "f32"}
# A name, the type in the file, its order, and the type to compute in.
NPY_FILES = [
    ("f32", "<f4", "C", "float32"),
    ("f32, Fortran order", "<f4", "F", "float32"),
    ("f16, Fortran order", "<f2", "F", "float16"),
    ("f32, big-endian", ">f4", "C", "float32"),
    ("f64 to f32", "<f8", "C", "float32"),
    ("f64 to f32, Fortran order", "<f8", "F", "float32"),
    ("f64 to f16", "<f8", "C", "float16"),
    ("f32 to f16", "<f4", "C", "float16"),
    ("f16 to f32", "<f2", "C", "float32"),
    ("u8 to f16", "u1", "C", "float16"),
    ("u8 to f32", "u1", "C", "float32"),
    ("i16 to f32", "<i2", "C", "float32"),
    ("i64 to f32", "<i8", "C", "float32"),
]
PROFILED = {
    "small": "argmax random:f16:100x250 --axis 1",
    "large": "median random:f32:150000 --plan poplibs",
}
STUDY_POINTS = {"small": 10, "large": 1000}


@dataclass
class Case:
    name: str
    arguments: str
    # The file whose size is shown.
    file: str
    peer: Callable[[], Any] | None = None


def npy_as(path: str, dtype: str) -> Array:
    loaded: Array = np.load(path)
    return loaded.astype(dtype, order="C", copy=False)


def npy_files(x: Array) -> Iterator[Case]:
    for name, stored, order, dtype in NPY_FILES:
        values = x if "f" in stored else np.abs(x) * 40
        np.save("x.npy", np.asfortranarray(values, stored) if order == "F" else values.astype(stored))
        line = f"histogram x.npy {COUNT} --dtype {CHIP_NAMES[dtype]}"
        yield Case(f"`.npy` {name}", line, "x.npy", partial(npy_as, "x.npy", dtype))
    # Histograms take only floats.
    for name, stored, dtype in [("i32", "<i4", "int32"), ("u8 to u32", "u1", "uint32"), ("i16 to i32", "<i2", "int32")]:
        np.save("x.npy", (np.abs(x) * 40).astype(stored))
        yield Case(f"`.npy` {name}, by an argmax", "argmax x.npy --axis all", "x.npy", partial(npy_as, "x.npy", dtype))


def containers(x: Array) -> Iterator[Case]:
    for name, save in [("stored", np.savez), ("deflated", np.savez_compressed)]:
        save("x.npz", x=x)
        yield Case(f"`.npz` {name}", f"histogram x.npz {COUNT}", "x.npz", lambda: np.load("x.npz")["x"])

    file = "x.safetensors"
    safetensors.numpy.save_file({"x": x}, file)
    yield Case("`.safetensors` f32", f"histogram {file} {COUNT}", file, lambda: safetensors.numpy.load_file(file))
    safetensors.torch.save_file({"x": torch.from_numpy(x).bfloat16()}, file)
    yield Case("`.safetensors` bf16 to f32", f"histogram {file} {COUNT}", file, partial(widened, file))

    raw = from_array(x, "x")
    listed = onnx.TensorProto(name="x", data_type=raw.data_type, dims=x.shape, float_data=x.ravel().tolist())
    for name, tensor in [("raw", raw), ("listed", listed)]:
        onnx.save_tensor(tensor, "x.pb")
        yield Case(f"`.pb` {name}", f"histogram x.pb {COUNT}", "x.pb", lambda: to_array(onnx.load_tensor("x.pb")))

    node = helper.make_node("Histogram", ["x"], ["y"], domain="ai.graphcore", levels=[0.0])
    graph = helper.make_graph([node], "count", [], [helper.make_empty_tensor_value_info("y")], [raw])
    onnx.save(helper.make_model(graph), "x.onnx")
    yield Case("ONNX model", "run x.onnx", "x.onnx", lambda: to_array(onnx.load("x.onnx").graph.initializer[0]))


def widened(path: str) -> torch.Tensor:
    return safetensors.torch.load_file(path)["x"].float()


def results(x: Array) -> Iterator[Case]:
    np.save("x.npy", x)
    Path("copy.ron").write_text('(inputs: [(name: "x", source: "x.npy")], outputs: ["x"])')
    yield Case("`--out`, of an input", "run copy.ron --out out", "x.npy", lambda: np.save("y.npy", np.load("x.npy")))


def profiles(ipusim: Path, run: str) -> Iterator[Case]:
    for line in [f"{run} --profile a.ron", f"{run} --tiles 1000 --profile b.ron"]:
        execute(ipusim, line)
    yield Case("The run that is profiled", run, "a.ron")
    yield Case("The same with `--profile`", f"{run} --profile a.ron", "a.ron")
    yield Case("`report --steps`", "report a.ron --steps", "a.ron")
    yield Case("`report --steps --json`", "report a.ron --steps --json", "a.ron")
    yield Case("`report --html`", "report a.ron --html a.html", "a.html")
    yield Case("`report --trace`", "report a.ron --trace a.json", "a.json")
    yield Case("`diff --html`", "diff a.ron b.ron --html diff.html", "a.ron")


def studies(points: int) -> Iterator[Case]:
    steps = 'steps: [Histogram(input: "x", output: "y", levels: [-1, 0, 1])], outputs: ["y"]'
    Path("point.ron").write_text(f'(inputs: [(name: "x", source: "random:f16:100x1000")], {steps})')
    tiles = json.dumps([1 + 1471 * point // (points - 1) for point in range(points)])
    Path("study.ron").write_text(f'(workload: "point.ron", axes: [Tiles({tiles})])')
    for name, flags in [("", "--overwrite"), (", resumed when done", ""), (", estimated", "--overwrite --estimate")]:
        yield Case(f"A study of tiles{name}", f"study study.ron --out study {flags}", "study/results.ron")


def cases(ipusim: Path, size: str) -> Iterator[Case]:
    """Each case writes its files just before it is given."""
    x = np.random.default_rng(0).standard_normal(SHAPES[size])
    yield from npy_files(x)
    yield from containers(x.astype(np.float32))
    yield from results(x.astype(np.float32))
    yield from profiles(ipusim, PROFILED[size])
    yield from studies(STUDY_POINTS[size])


def execute(ipusim: Path, arguments: str) -> None:
    subprocess.run([ipusim, *arguments.split()], check=True, stdout=subprocess.DEVNULL)


def best_milliseconds(*works: Callable[[], Any]) -> list[float]:
    best = [math.inf] * len(works)
    for _ in range(ROUNDS):
        for at, work in enumerate(works):
            start = time.perf_counter()
            work()
            best[at] = min(best[at], 1e3 * (time.perf_counter() - start))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of ipusim")
    parser.add_argument("words", nargs="*", help="time only the features whose names hold one of these")
    args = parser.parse_args()
    ipusim = args.binary.resolve()
    # PyTorch's idle threads would spin, and take a core from the next process.
    torch.set_num_threads(1)
    rows: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size in SHAPES:
            for case in cases(ipusim, size):
                if args.words and not any(word in case.name for word in args.words):
                    continue
                ours, *theirs = best_milliseconds(partial(execute, ipusim, case.arguments), *filter(None, [case.peer]))
                cells = rows.setdefault(case.name, [])
                if size == "large":
                    cells.append(f"{Path(case.file).stat().st_size / 1e6:.1f}")
                cells.append(f"{ours:.1f}")
                if size == "large":
                    cells += [f"{theirs[0]:.1f}", f"{theirs[0] / ours:.2f}"] if theirs else ["", ""]
    print("| Feature | Small, ms | Large file, MB | Large, ms | Peer, ms | Times as fast |\n|---|--:|--:|--:|--:|--:|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
