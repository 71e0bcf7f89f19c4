"""The ways in which NumPy and PyTorch can compute each operation's answer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from cases import Case

Array = np.ndarray[Any, Any]
Way = Callable[[Array], Any]
NUMPY_TYPES = {"f16": np.float16, "f32": np.float32, "i32": np.int32}


def answer_name(case: Case) -> str:
    """The result of ipusim's that the ways give."""
    return {"histogram": "counts", "topk": "values", "quantile": "values"}.get(case.operation, "indices")


def level_values(case: Case) -> Array:
    match case.levels.split(":"):
        case ["pow2", least, most]:
            levels: Array = 2.0 ** np.arange(int(least), int(most) + 1)
        case ["even", least, most, count]:
            levels = np.linspace(float(least), float(most), int(count))
        case _:
            levels = np.array([float(level) for level in case.levels.split(",")])
    return levels.astype(NUMPY_TYPES[case.dtype])


def histogram(case: Case) -> dict[str, Way]:
    edges = level_values(case)
    bins = len(edges) + 1

    def numpy_values(x: Array) -> Array:
        return np.abs(x.ravel()) if case.absolute else x.ravel()

    def torch_values(x: Array) -> torch.Tensor:
        flat = torch.from_numpy(x).ravel()
        return flat.abs_() if case.absolute else flat

    def by_search(x: Array) -> Array:
        return np.bincount(np.searchsorted(edges, numpy_values(x), side="right"), minlength=bins)

    def by_sort(x: Array) -> Array:
        ends = np.searchsorted(np.sort(numpy_values(x)), edges, side="left")
        return np.diff(ends, prepend=0, append=x.size)

    def by_buckets(x: Array) -> torch.Tensor:
        found = torch.bucketize(torch_values(x), torch.from_numpy(edges), right=True, out_int32=True)
        return torch.bincount(found, minlength=bins)

    def by_comparing(values: Callable[[Array], Any], count: Callable[[Any], Any]) -> Way:
        def way(x: Array) -> Array:
            flat = values(x)
            return np.diff([int(count(flat < float(edge))) for edge in edges], prepend=0, append=x.size)

        return way

    ways: dict[str, Way] = {"numpy search": by_search, "numpy sort": by_sort, "torch bucketize": by_buckets}
    if len(edges) <= 24:
        ways["numpy compare"] = by_comparing(numpy_values, np.count_nonzero)
        ways["torch compare"] = by_comparing(torch_values, torch.count_nonzero)
    return ways


def extreme(case: Case) -> dict[str, Way]:
    name = case.operation
    return {
        "numpy": lambda x: getattr(x, name)(case.axis),
        "torch": lambda x: getattr(torch.from_numpy(x), name)(case.axis),
        "torch with values": lambda x: getattr(torch.from_numpy(rows(case, x)), name[3:])(-1).indices,
    }


def rows(case: Case, x: Array) -> Array:
    """A view whose last axis is the one to reduce."""
    return x.reshape(1, -1) if case.axis is None else np.moveaxis(x, case.axis, -1)


def median(case: Case) -> dict[str, Way]:
    def by_partition(x: Array) -> Array:
        matrix = rows(case, x)
        matrix = matrix.reshape(-1, matrix.shape[-1])
        rank = (matrix.shape[1] - 1) // 2
        value = np.partition(matrix, rank, axis=1)[:, rank : rank + 1]
        skip = rank - np.count_nonzero(matrix < value, axis=1)
        row, column = np.nonzero(matrix == value)
        index: Array = column[np.searchsorted(row, np.arange(len(matrix))) + skip]
        return index

    return {"numpy partition": by_partition, "torch": lambda x: torch.from_numpy(rows(case, x)).median(-1).indices}


def top_k(case: Case) -> dict[str, Way]:
    axis = case.axis or 0

    def by_partition(x: Array) -> Array:
        matrix = rows(case, x)
        values = np.take_along_axis(matrix, np.argpartition(matrix, -case.k)[..., -case.k :], -1)
        return np.moveaxis(np.take_along_axis(values, np.argsort(values)[..., ::-1], -1), -1, axis)

    return {"numpy partition": by_partition, "torch": lambda x: torch.from_numpy(x).topk(case.k, axis).values}


def quantile(case: Case) -> dict[str, Way]:
    rank = int(case.q * ((case.elements if case.axis is None else case.shape[case.axis]) - 1))
    return {
        "numpy partition": lambda x: np.partition(rows(case, x), rank)[..., rank],
        "torch": lambda x: torch.from_numpy(rows(case, x)).kthvalue(rank + 1).values,
    }


def ways(case: Case) -> dict[str, Way]:
    families = {"histogram": histogram, "median": median, "topk": top_k, "quantile": quantile}
    return families.get(case.operation, extreme)(case)
