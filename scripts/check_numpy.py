"""Checks the operations against NumPy and PyTorch on seeded random cases."""

import argparse
import math
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from checking import Array, Command, require, run_checks, same

FLOATS = ["float16", "float32", "float64"]
TYPES = [*FLOATS, *FLOATS, "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


def tensor(pick: Random, dtype: str) -> Array:
    """Values that are spread out, tied, or salted with NaN, infinities and zeros."""
    rank = pick.choice([1, 1, 2, 2, 3, 4])
    longest = pick.choice([20, 2000, 30000]) ** (1 / rank)
    shape = [pick.randint(1, round(1.5 * longest)) for _ in range(rank)]
    rng = np.random.default_rng(pick.getrandbits(32))
    style = pick.choice(["spread", "tied", "salted"])
    x: Array
    if style == "tied":
        x = rng.integers(0, 5, shape)
    elif dtype in FLOATS:
        x = rng.standard_normal(shape) * pick.choice([1e-5, 1, 100])
        if dtype == "float64":
            # Values that f32 would flush to zero, or could not tell apart.
            x = pick.choice([x, x * 1e-60, 1 + x * 1e-12])
        for special in [np.nan, np.inf, -np.inf, 0.0, -0.0] * (style == "salted"):
            x[rng.random(shape) < pick.choice([0, 0.002, 0.1])] = special
    else:
        limits = np.iinfo(dtype)
        x = rng.integers(limits.min, limits.max, shape, np.dtype(dtype), endpoint=True)
    return x.astype(dtype, order=pick.choice(["C", "C", "F"]))


def settings(pick: Random, x: Array, plan: str) -> str:
    modes = ["exact", "uint", "float"] if x.dtype.name in FLOATS[:2] else ["exact", "uint"]
    mappings = ["linear", "linear", "transposed", "cyclic:3", "tile:0", "best"]
    machines = ["--tiles 1", "--tiles 7", "--tiles 64", "", "--tiles 6 --chips 2"]
    return (
        f"--plan {plan} --arithmetic {pick.choice(modes)} "
        f"--mapping {pick.choice(mappings)} {pick.choice(machines)} --allow-oversize"
    )


def histogram(seed: int, plan: str, command: Command) -> None:
    pick = Random(seed)
    x = tensor(pick, pick.choice(TYPES))
    # Levels taken from the data put values exactly on the edges.
    some = pick.choices(x.ravel().tolist(), k=pick.choice([1, 5, 40, 300]))
    levels = np.unique(np.array([0, 1, *filter(math.isfinite, some)], x.dtype))
    absolute, closed = pick.random() < 0.5, pick.random() < 0.3
    # Python's integers are exact, and the magnitude of the most negative one does not wrap.
    exact = np.float64 if x.dtype.kind == "f" else object
    data = (np.abs(x.astype(exact)) if absolute else x.astype(exact)).ravel()
    if closed:
        counts = np.histogram(data[data == data], levels.astype(exact))[0]
    else:
        counts = np.bincount(np.searchsorted(levels.astype(exact), data, side="right"), minlength=len(levels) + 1)
    flags = " --absolute" * absolute + " --bins closed" * closed
    if pick.random() < 0.3:
        before = np.arange(len(counts))
        flags += f" --update {command.save('before', before)}"
        counts = counts + before
    results = command.results(
        f"histogram {command.save('x', x)} --levels {command.save('levels', levels)}{flags} {settings(pick, x, plan)}"
    )
    same(results["counts"], counts.astype(np.uint32))


def extreme(seed: int, plan: str, command: Command) -> None:
    pick = Random(seed)
    x = tensor(pick, pick.choice(TYPES))
    name, axis = pick.choice(["argmax", "argmin"]), pick.randrange(-x.ndim, x.ndim + 1)
    along = None if axis == x.ndim else axis
    keepdims, last = pick.random() < 0.5, pick.random() < 0.5
    found = getattr(np, name)(np.flip(x, along) if last else x, along, keepdims=keepdims)
    expected = np.size(x, along) - 1 - found if last else found
    results = command.results(
        f"{name} {command.save('x', x)} --axis {'all' if along is None else axis}"
        f"{' --keepdims' * keepdims}{' --last-index' * last} {settings(pick, x, plan)}"
    )
    same(results["indices"], np.asarray(expected, np.int32))


def median(seed: int, plan: str, command: Command) -> None:
    pick = Random(seed)
    x = tensor(pick, pick.choice(TYPES))
    axes = pick.sample(range(x.ndim), pick.choice([0, *[*range(1, x.ndim + 1)] * 4]))
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    order, keepdims = kept + sorted(axes), pick.random() < 0.5
    rows = x.transpose(order).reshape(math.prod(x.shape[axis] for axis in kept), -1)
    shape = [x.shape[a] if a in kept else 1 for a in (range(x.ndim) if keepdims else kept)]
    upstream = np.arange(1, len(rows) + 1, dtype=np.float32)
    spelled = ",".join(str(axis - pick.choice([0, x.ndim])) for axis in axes) or "none"
    results = command.results(
        f"median {command.save('x', x)} --axes {spelled}{' --keepdims' * keepdims} "
        f"--grad {command.save('up', upstream.reshape(shape))} {settings(pick, x, plan)}"
    )

    every = np.arange(len(rows))
    middle = np.argsort(rows, axis=1, kind="stable")[:, (rows.shape[1] - 1) // 2]
    nans = np.isnan(rows)
    indices = np.where(nans.any(axis=1), nans.argmax(axis=1), middle)
    same(results["values"], rows[every, indices].reshape(shape))
    if plan == "poplibs":
        # Its sort is unstable, so any element equal to the median will do.
        indices = results["indices"].ravel()
        require(0 <= indices.min() <= indices.max() < rows.shape[1], "a bad index")
        same(results["values"], rows[every, indices].reshape(shape))
    same(results["indices"], indices.astype(np.int32).reshape(shape))
    grad = np.zeros(rows.shape, np.float32)
    grad[every, indices] = upstream
    same(results["grad"].transpose(order).reshape(rows.shape), grad)

    if x.dtype.kind == "f":
        leaf = torch.tensor(rows.astype(np.float64), requires_grad=True)
        values = leaf.median(dim=1).values
        same(results["values"].ravel(), values.detach().numpy().astype(x.dtype))
        (theirs,) = torch.autograd.grad(values, leaf, torch.from_numpy(upstream).double())
        # PyTorch leaves open which of several equal elements it takes.
        untied = (rows == results["values"].reshape(-1, 1)).sum(axis=1) == 1
        same(grad[untied], theirs.float().numpy()[untied])


def quantile(seed: int, plan: str, command: Command) -> None:
    pick = Random(seed)
    x = tensor(pick, pick.choice(TYPES))
    q = [pick.choice([0, 1, 0.999, 0.29, pick.random()]) for _ in range(pick.choice([1, 1, 3, 20]))]
    axes = pick.sample(range(x.ndim), pick.randint(1, x.ndim))
    results = command.results(
        f"quantile {command.save('x', x)} --q {','.join(map(str, q))} --axes {','.join(map(str, axes))} "
        f"{settings(pick, x, plan)}"
    )
    expected = np.quantile(x, np.array(q, np.float64).squeeze(), tuple(axes), method="lower")
    same(results["values"], np.asarray(expected, x.dtype))


def top_k(seed: int, plan: str, command: Command) -> None:
    pick = Random(seed)
    x = tensor(pick, pick.choice(TYPES))
    axis, smallest = pick.randrange(-x.ndim, x.ndim), pick.random() < 0.5
    n = x.shape[axis]
    k = min(n, pick.choice([0, 1, 5, 50, pick.randint(1, n), n]))
    results = command.results(
        f"topk {command.save('x', x)} --k {k} --axis {axis}{' --smallest' * smallest} {settings(pick, x, plan)}"
    )
    # A stable descending sort is the mirror image of an ascending one of the mirrored row.
    descending = n - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)
    indices = (np.argsort(x, axis, kind="stable") if smallest else descending).take(range(k), axis)
    same(results["indices"], indices.astype(np.int32))
    same(results["values"], np.take_along_axis(x, indices, axis))


def median_filter(seed: int, plan: str, command: Command) -> None:
    pick = Random(seed)
    x = tensor(pick, pick.choice(TYPES))
    axes = pick.sample(range(x.ndim), min(x.ndim, pick.choice([1, 2])))
    shape, last = [min(x.shape[axis], pick.choice([2, 3, 5])) for axis in axes], [-1, -2][: len(axes)]
    (command.folder / "filter.ron").write_text(
        f'(inputs: [(name: "x")], steps: [Windows(input: "x", output: "w", shape: {shape}, axes: {axes}), '
        f'Median(input: "w", values: "y", axes: {last})], outputs: ["y"])'
    )
    results = command.results(f"run filter.ron --input x={command.save('x', x)} {settings(pick, x, plan)}")
    windows = np.lib.stride_tricks.sliding_window_view(x, tuple(shape), tuple(axes))
    same(results["y"], np.asarray(np.quantile(windows, 0.5, tuple(last), method="lower"), x.dtype))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the ipusim command")
    parser.add_argument("--cases", type=int, default=50, help="for each operation and plan")
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    args = parser.parse_args()
    checks = [
        (f"{check.__name__}, seed {seed}", partial(check, seed, plan))
        for seed in range(args.seed, args.seed + args.cases)
        for check in [histogram, extreme, median, quantile, top_k, median_filter]
        for plan in ["auto", "poplibs"]
    ]
    run_checks(args.binary, checks)


if __name__ == "__main__":
    main()
