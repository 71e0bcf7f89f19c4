"""Studies: one job, run at every combination of some settings."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from . import _native
from ._data import FilePath, shape_of, type_name
from ._operations import Request, histogram, numbers_of, run
from ._options import spelled
from ._progress import Progress
from ._results import Rows, Run, framed, warn

Axis: TypeAlias = dict[str, Any]


def levels_text(levels: Any) -> str:
    return os.fspath(levels) if isinstance(levels, str | os.PathLike) else ",".join(map(repr, numbers_of(levels)))


# For each keyword that can be swept, its axis in a study's file, and how a value is spelled there.
AXES: dict[str, tuple[str, Callable[[Any], object]]] = {
    "shape": ("Shape", shape_of),
    "dtype": ("Dtype", type_name),
    "distribution": ("Distribution", str),
    "tensor": ("Tensors", str),
    "mapping": ("Mapping", os.fspath),
    "levels": ("Levels", levels_text),
    "plan": ("Plan", os.fspath),
    "arithmetic": ("Arithmetic", str),
    "target": ("Target", os.fspath),
    "tiles": ("Tiles", operator.index),
    "chips": ("Chips", operator.index),
}


class Study:
    """A study's results. They print as `ipusim study` does, and a notebook shows their plots."""

    def __init__(self, native: _native.Results) -> None:
        self._native = native

    @staticmethod
    def load(path: FilePath) -> Study:
        """Reads the `results.ron` that a study wrote."""
        return Study(_native.Results.read(path))

    @property
    def points(self) -> Rows:
        """A row for each point, with the columns of `results.csv`. `pandas.DataFrame` takes them."""
        return self._rows(totals=False)

    @property
    def totals(self) -> Rows:
        """If `tensor` was swept, the sums over the tensors, for each combination of the other axes."""
        return self._rows(totals=True)

    def _rows(self, *, totals: bool) -> Rows:
        axes = [(axis["name"], numbers_by_label(axis)) for axis in self._native.axes()]
        return [
            {name: known.get(label, label) for (name, known), label in zip(axes, labels, strict=True)} | dict(columns)
            for labels, columns in self._native.rows(totals)
        ]

    def html(self) -> str:
        """The plots and tables, as a page that works offline."""
        return self._native.page()

    def __repr__(self) -> str:
        return self._native.text().strip("\n")

    def _repr_html_(self) -> str:
        return framed(self.html())


def numbers_by_label(axis: Mapping[str, Any]) -> dict[str, float]:
    """The values of an axis of numbers. Shapes and levels have sizes too, but are not those sizes."""
    if not axis.get("sizes") or axis["name"] in ("shape", "levels"):
        return {}
    return {
        label: int(size) if size.is_integer() else size
        for label, size in zip(axis["values"], axis["sizes"], strict=True)
    }


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def is_axis(name: str, value: Any) -> bool:
    if name == "levels" and is_list(value):
        return any(isinstance(item, str | os.PathLike) or is_list(item) for item in value)
    return name in AXES and is_list(value)


def split(keywords: Mapping[str, Any]) -> tuple[dict[str, Axis], dict[str, Any]]:
    """The axes by name, in the order that they were given, and the other keywords."""
    axes: dict[str, Axis] = {}
    fixed = {}
    for name, value in keywords.items():
        if is_axis(name, value):
            axis, spell = AXES[name]
            axes[name] = {axis: [spell(item) for item in value]}
        elif name == "set" and isinstance(value, Mapping):
            for field in [field for field in value if is_list(value[field])]:
                if field in keywords:
                    raise _native.Error(f"{field} is given both as a keyword and in set")
                axes[field] = {"Set": {"field": field, "values": numbers_of(value[field])}}
            fixed[name] = {field: new for field, new in value.items() if not is_list(new)}
        else:
            fixed[name] = value
    return axes, fixed


def joined(axes: Mapping[str, Axis], paired: Sequence[str]) -> list[Axis]:
    """The axes, with those that are `paired` made one, in the place of the first of them."""
    if unknown := [name for name in paired if name not in axes]:
        raise _native.Error(f"paired names {unknown[0]!r}, which was not given as a list")
    pair: Axis = {"Paired": [axes[name] for name in paired]}
    return [pair if name in paired else axis for name, axis in axes.items() if name not in paired[1:]]


def study(
    what: Callable[..., Run] | FilePath,
    /,
    *args: Any,
    paired: Sequence[str] = (),
    title: str = "",
    input: str | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    **keywords: Any,
) -> Study:
    """Makes a call at every combination of the keywords that are given as lists.

    >>> swept = study(histogram, "random:f16:4096", "pow2:-4:4", tiles=[4, 16], arithmetic=["float", "uint"])
    >>> [(point["tiles"], point["arithmetic"]) for point in swept.points]
    [(4, 'float'), (4, 'uint'), (16, 'float'), (16, 'uint')]

    A point that fails is a row that says why, and a warning.

    Args:
        what: An operation such as `ipusim.argmax`, a workload or a model. With no lists, it is a study's file.
        args: The call's own arguments.
        paired: The names of axes that move together: first values with first, second with second, and so on.
        title: The heading of the plots.
        input: The input that the axes change. The default is the first.
        out: A folder for the results and a journal, from which an interrupted study resumes.
        overwrite: Whether to start afresh, whatever `out` holds.
        keywords: The call's own keywords. `shape`, `dtype`, `distribution`, `tensor`, `mapping`, `levels`, `plan`,
            `arithmetic`, `target`, `tiles`, `chips` and the values in `set` can be lists. The first list runs along
            the plots.
    """
    axes, fixed = split(keywords)
    files = {"out": out, "overwrite": overwrite}
    with Progress(fixed.pop("progress", None), "points") as show:
        if not axes and not args and not callable(what):
            results = Study(_native.Results.of_file(what, spelled(fixed) | files, show))
        else:
            # The axis replaces these levels at every point.
            if what is histogram and len(args) < 2 and "levels" in axes:
                fixed["levels"] = [0]
            request = described(what, *args, **fixed) if callable(what) else described(run, what, *args, **fixed)
            fields = {"title": title, "workload": "", "input": input, "axes": joined(axes, paired)}
            results = Study(_native.Results.of_job(request.job, fields, request.options | files, show))
    points = results.points
    failures = [point["remark"] for point in points if point["status"] == "failed"]
    warn(f"{len(failures)} of {len(points)} points failed, the first because {first}" for first in failures[:1])
    return results


def described(operation: Any, /, *args: Any, **keywords: Any) -> Request:
    if getattr(operation, "__module__", None) != run.__module__:
        raise _native.Error(f"{operation!r} cannot be studied; give an operation such as ipusim.argmax, or a file")
    request: Request = operation.__wrapped__(*args, **keywords)
    return request
