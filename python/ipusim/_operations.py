"""One call for each operation, and `run` for files."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Unpack

from . import _native
from ._data import Data, FilePath, array_of, given, is_spec, type_name
from ._options import Options, spelled
from ._progress import Progress
from ._results import Run

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Parameters = ParamSpec("Parameters")


class Request:
    """A job and the keywords to run it with. A call runs it once, and a study runs it at every point."""

    def __init__(self, job: _native.Job, data: Iterable[object], options: Options) -> None:
        self.job, self.options = job, spelled(options)
        for name, tensor in by_input(self.options.pop("tensor", None)):
            job.set_tensor(name, tensor)
        for name, dtype in by_input(self.options.pop("dtype", None)):
            job.set_dtype(name, type_name(dtype))
        if any(map(is_spec, data)):
            self.options["estimate"] = True


def by_input(choice: Any) -> Iterable[tuple[str | None, Any]]:
    return choice.items() if isinstance(choice, Mapping) else [] if choice is None else [(None, choice)]


def runs(describe: Callable[Parameters, Request]) -> Callable[Parameters, Run]:
    """Makes a call that runs what `describe` gives. A study finds `describe` as its `__wrapped__`."""

    @functools.wraps(describe)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Run:
        request = describe(*args, **kwargs)
        with Progress(request.options.pop("progress", None), "steps") as show:
            return Run(request.job.run(request.options, show))

    # `help` reads the signature of `describe`.
    describe.__annotations__["return"] = "Run"
    return call


def single(name: str, x: Data, options: Options, **flags: object) -> Request:
    """One operation. Its other tensors, `update` and `grad`, are among the flags."""
    others = {flag: flags[flag] for flag in ["update", "grad"] if flags.get(flag) is not None}
    job = _native.Job.single(name, given(x), flags | {flag: given(data) for flag, data in others.items()})
    return Request(job, [x, *others.values()], options)


def axes_text(axes: int | Iterable[int] | str | None) -> str:
    """Axes as the command spells them."""
    if axes is None or isinstance(axes, str):
        return "all" if axes is None else axes
    listed = axes if isinstance(axes, Iterable) else [axes]
    return ",".join(str(operator.index(axis)) for axis in listed) or "none"


def numbers_of(values: Any) -> list[float]:
    """One number or several, as Python's own. Integers stay exact."""
    if isinstance(values, list | tuple | range):
        return [value.item() if hasattr(value, "item") else value for value in values]
    # A tensor's own list gives the values of a narrow float, which NumPy would hold as bits.
    listed = (values if hasattr(values, "tolist") else array_of(values)[0]).tolist()
    return listed if isinstance(listed, list) else [listed]


@runs
def histogram(
    x: Data,
    levels: ArrayLike | FilePath,
    *,
    absolute: bool = False,
    bins: Literal["open", "closed"] = "open",
    counts: Any = None,
    update: Data | None = None,
    **options: Unpack[Options],
) -> Request:
    """Counts the values of `x` between levels, and gives `counts`.

    Args:
        x: The values.
        levels: Ascending numbers, `"even:LOW:HIGH:COUNT"`, `"pow2:FIRST:LAST"` or a file.
        absolute: Whether to compare magnitudes.
        bins: With `open`, L levels give L + 1 bins that take every value. With `closed` they give NumPy's L - 1.
        counts: The type of the counts: `u32`, which is the default, or `f32`.
        update: Counts to add to. They are only read.
        options: The machine, the plan and the rest of `Options`.
    """
    return single(
        "histogram",
        x,
        options,
        levels=levels if isinstance(levels, str | os.PathLike) else numbers_of(levels),
        absolute=absolute,
        bins=bins,
        counts=None if counts is None else type_name(counts),
        update=update,
    )


@runs
def argmax(
    x: Data,
    axis: int | Literal["all"] | None = 0,
    *,
    keepdims: bool = False,
    last_index: bool = False,
    **options: Unpack[Options],
) -> Request:
    """Finds where the largest values of `x` are, and gives `indices`.

    Args:
        x: The values. NaN wins over any number.
        axis: The axis to reduce. `None` flattens `x`. The default is 0, as in PopXL and unlike NumPy.
        keepdims: Whether to keep the reduced axis, with length 1.
        last_index: Whether to take the last of equal values, and not the first.
        options: The machine, the plan and the rest of `Options`.
    """
    return single("argmax", x, options, axis=axes_text(axis), keepdims=keepdims, last_index=last_index)


@runs
def argmin(
    x: Data,
    axis: int | Literal["all"] | None = 0,
    *,
    keepdims: bool = False,
    last_index: bool = False,
    **options: Unpack[Options],
) -> Request:
    """Finds where the smallest values of `x` are, and gives `indices`. The arguments are those of `argmax`."""
    return single("argmin", x, options, axis=axes_text(axis), keepdims=keepdims, last_index=last_index)


@runs
def median(
    x: Data,
    axes: int | Sequence[int] | Literal["all", "none"] | None = None,
    *,
    keepdims: bool = False,
    grad: Data | None = None,
    **options: Unpack[Options],
) -> Request:
    """Finds the medians of `x`, and gives `values` and `indices`. Of two middle values it takes the lower.

    Args:
        x: The values.
        axes: The axes to reduce. `None` reduces them all.
        keepdims: Whether to keep the reduced axes, with length 1.
        grad: The gradient of the medians. With it, the outputs include `grad`, the gradient of `x`.
        options: The machine, the plan and the rest of `Options`.
    """
    return single("median", x, options, axes=axes_text(axes), keepdims=keepdims, grad=grad)


@runs
def quantile(
    x: Data,
    q: ArrayLike,
    axes: int | Sequence[int] | Literal["all", "none"] | None = None,
    *,
    keepdims: bool = False,
    **options: Unpack[Options],
) -> Request:
    """Finds quantiles of `x` by NumPy's method `lower`, and gives `values` and `indices`.

    Args:
        x: The values.
        q: A fraction from 0 to 1. Two or more add a leading axis to the outputs.
        axes: The axes to reduce. `None` reduces them all.
        keepdims: Whether to keep the reduced axes, with length 1.
        options: The machine, the plan and the rest of `Options`.
    """
    return single("quantile", x, options, q=numbers_of(q), axes=axes_text(axes), keepdims=keepdims)


@runs
def topk(x: Data, k: int, axis: int = -1, *, smallest: bool = False, **options: Unpack[Options]) -> Request:
    """Finds the `k` largest values of `x`, best first, and gives `values` and `indices`.

    Args:
        x: The values. NaN is larger than any number, and equal values come in the order of their indices.
        k: How many to keep, from 0 to the whole axis.
        axis: The axis to select along.
        smallest: Whether to keep the smallest.
        options: The machine, the plan and the rest of `Options`.
    """
    return single("topk", x, options, k=k, axis=axis, smallest=smallest)


@runs
def run(
    path: FilePath,
    inputs: Mapping[str, Data] | None = None,
    outputs: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> Request:
    """Runs a workload or an ONNX model, or runs a profile's workload again.

    Args:
        path: The file.
        inputs: Data for the named inputs. A model is cut at any tensor that this names.
        outputs: The tensors to give, in place of the file's own outputs.
        options: The machine, the plan and the rest of `Options`.
    """
    inputs = inputs or {}
    bound = [(name, given(data)) for name, data in inputs.items()]
    job = _native.Job.read(path, bound, [outputs] if isinstance(outputs, str) else list(outputs))
    return Request(job, inputs.values(), options)
