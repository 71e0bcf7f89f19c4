"""The operations of `popxl.ops` that ipusim runs. Each adds a workload's step to the current graph."""

from __future__ import annotations

import builtins
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from .. import _native
from .._operations import numbers_of
from . import dtypes
from .context import gcg
from .errors import missing
from .tensor import Tensor

if TYPE_CHECKING:
    from .streams import DeviceToHostStream, HostToDeviceStream, Stream
else:

    def __getattr__(name):
        missing("popxl.ops", name)


def _check_owned(tensors: Iterable[Tensor]) -> None:
    for tensor in tensors:
        if tensor not in gcg():
            raise ValueError(f"{tensor!r} is not in the current graph")


def _step(kind: str, reads: Sequence[Tensor], writes: dict[str, str], fields: dict[str, Any]) -> list[Tensor]:
    """Adds a step. `writes` gives each field that names a result, with a name for that result."""
    _check_owned(reads)
    graph = gcg()
    ids = {field: graph._new_id(name) for field, name in writes.items()}
    inputs = {"inputs": [part.id for part in reads]} if kind == "Concat" else {"input": reads[0].id}
    step = {kind: inputs | ids | fields}
    try:
        results = _native.step_results(step, [tensor._declared for tensor in reads])
    except _native.Error as error:
        raise _BadArgument(f"{kind.lower()} of {reads[0]!r}: {error}") from None
    graph._steps.append(step)
    return [
        Tensor(id, shape, dtypes._BY_STORED[dtype]) for id, (shape, dtype) in zip(ids.values(), results, strict=True)
    ]


class _BadArgument(_native.Error, ValueError):
    """PopXL raises `ValueError` for an axis, a shape or levels that do not suit."""


def _add(kind: str, t: Tensor, **fields: Any) -> Tensor:
    """Adds a step that has one input and one output."""
    return _step(kind, [t], {"output": f"{kind.lower()}_out"}, fields)[0]


def _integers(values: Any) -> list[int]:
    return [operator.index(value) for value in (values if isinstance(values, Iterable) else [values])]


def _check_stream(stream: Stream, kind: str) -> None:
    if type(stream).__name__ != kind:
        raise TypeError(f"expected a {kind}, not {stream!r}")
    if stream._graph is not gcg():
        raise ValueError(f"{stream!r} belongs to another Ir")


def host_load(h2d_stream: HostToDeviceStream, name: str | None = None) -> Tensor:
    """The stream's next tensor from the host."""
    _check_stream(h2d_stream, "HostToDeviceStream")
    loaded = Tensor(gcg()._new_id(f"{name or h2d_stream.tensor_id}_hostload"), h2d_stream.shape, h2d_stream.dtype)
    gcg()._loads.setdefault(h2d_stream, []).append(loaded)
    return loaded


def host_store(d2h_stream: DeviceToHostStream, t: Tensor) -> None:
    """Sends `t` to the host."""
    _check_stream(d2h_stream, "DeviceToHostStream")
    _check_owned([t])
    for field in ["dtype", "shape"]:
        if getattr(d2h_stream, field) != getattr(t, field):
            raise ValueError(f"the {field} of {d2h_stream!r} does not match that of {t!r}")
    gcg()._stores.setdefault(d2h_stream, []).append(identity(t, f"{d2h_stream.tensor_id}_hoststore"))


def histogram(t: Tensor, levels: Sequence[float], absolute_of_input: bool) -> Tensor:
    """Counts the values of `t`. L ascending levels give L + 1 bins, from below the first to at or above the last."""
    levels = numbers_of(levels)
    if not all(low < high for low, high in itertools.pairwise(levels)):
        raise ValueError(f"the levels {levels} are not monotonically increasing")
    return _add("Histogram", t, name=gcg()._scoped("histogram"), levels=levels, absolute=bool(absolute_of_input))


def _extreme(kind: str, t: Tensor, dim: int | None, keepdim: bool | None) -> Tensor:
    axis = "all" if dim is None else operator.index(dim)
    return _add(kind, t, name=gcg()._scoped(kind.lower()), axis=axis, keepdims=bool(keepdim))


def argmax(t: Tensor, dim: int | None = 0, keepdim: bool | None = False) -> Tensor:
    """The int32 indices of the largest values along `dim`, or in the flattened tensor if that is `None`."""
    return _extreme("ArgMax", t, dim, keepdim)


def argmin(t: Tensor, dim: int | None = 0, keepdim: bool | None = False) -> Tensor:
    """The int32 indices of the smallest values along `dim`, or in the flattened tensor if that is `None`."""
    return _extreme("ArgMin", t, dim, keepdim)


def median(t: Tensor, axis: int | Iterable[int] | None = None, keepdims: bool = False) -> Tensor:
    """The medians over `axis`, or over every axis. Of two middle values it takes the lower."""
    axes = None if axis is None else _integers(axis)
    fields = {"name": gcg()._scoped("median"), "axes": axes, "keepdims": bool(keepdims)}
    return _step("Median", [t], {"values": "median_out"}, fields)[0]


def topk(
    t: Tensor, k: int, axis: int, largest: bool, sorted: bool, available_memory_proportion: float | None = None
) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest values along `axis`, and their int32 indices.

    They come best first even if `sorted` is false. `available_memory_proportion` has no effect.
    """
    fields = {
        "name": gcg()._scoped("topk"),
        "k": operator.index(k),
        "axis": operator.index(axis),
        "smallest": not largest,
    }
    values, indices = _step("TopK", [t], {"values": "topk_out_value", "indices": "topk_out_indices"}, fields)
    return values, indices


def cast(t: Tensor, data_type: dtypes.dtype) -> Tensor:
    """Each element as another type."""
    if data_type in (dtypes.float8_143, dtypes.float8_152):
        raise TypeError(f"cast does not take {data_type}")
    return _add("Cast", t, name=gcg()._scoped("cast"), to=dtypes.dtype.as_dtype(data_type)._stored)


def abs(t: Tensor) -> Tensor:
    """Each element's magnitude."""
    return _add("Abs", t, name=gcg()._scoped("abs"))


def identity(t: Tensor, output_name: str | None = None) -> Tensor:
    """`t` under another name."""
    return _step("Identity", [t], {"output": output_name or "identity_out"}, {})[0]


def detach(t: Tensor) -> Tensor:
    """`t` itself, since ipusim does not differentiate."""
    return identity(t, "detach_out")


def reshape(t: Tensor, shape: Iterable[int]) -> Tensor:
    """A view with another shape. One length may be -1, for the rest."""
    lengths = _integers(shape)
    if 0 in lengths:
        raise ValueError(f"each length of a shape must be above 0, or -1, unlike those of {tuple(lengths)}")
    return _add("Reshape", t, shape=lengths)


def flatten(t: Tensor) -> Tensor:
    """A view as a vector."""
    return _add("Flatten", t)


def transpose(t: Tensor, permutation: Iterable[int] | None = None) -> Tensor:
    """A view with the axes in the order `permutation`, or reversed."""
    return _add("Transpose", t, axes=None if permutation is None else _integers(permutation))


def squeeze(t: Tensor, axes: Iterable[int] | None = None) -> Tensor:
    """A view without these axes of length 1, or without any."""
    return _add("Squeeze", t, axes=None if axes is None else _integers(axes))


def concat(ts: Iterable[Tensor], axis: int = 0) -> Tensor:
    """A view of tensors of one type, joined along `axis`."""
    parts = list(ts)
    _check_owned(parts)
    if len({part.dtype for part in parts}) != 1:
        raise TypeError(f"concat needs tensors of the same type, not of {[part.dtype for part in parts]}")
    return _step("Concat", parts, {"output": "concat_out"}, {"axis": operator.index(axis)})[0]


def _length(t: Tensor, axis: int) -> int:
    if not -t.rank <= axis < t.rank:
        raise ValueError(f"axis {axis} is out of range for {t!r}")
    return t.shape[axis]


def _slice(t: Tensor, axis: int, part: builtins.slice) -> Tensor:
    kept = range(_length(t, axis))[part]
    start, end = (min(kept[0], kept[-1]), max(kept[0], kept[-1]) + 1) if kept else (0, 0)
    return _add("Slice", t, axis=axis, start=start, end=end, step=kept.step)


def slice(
    t: Tensor,
    start: int | Sequence[int | None] | None = None,
    stop: int | Sequence[int | None] | None = None,
    step: int | Sequence[int | None] | None = None,
    axis: int | Sequence[int] | None = None,
) -> Tensor:
    """A view of `start:stop:step` on `axis`. Lists slice several axes, which by default are the first."""
    lists = [given if given is None or isinstance(given, Iterable) else [given] for given in (start, stop, step, axis)]
    counts = {len(given) for given in lists if given is not None}
    if len(counts) > 1:
        raise ValueError("start, stop, step and axis must all have the same length")
    for at in range(max(counts, default=0)):
        *bounds, along = (None if given is None else given[at] for given in lists)
        t = _slice(t, at if along is None else operator.index(along), builtins.slice(*bounds))
    return t


def subsample(t: Tensor, strides: int | Iterable[int]) -> Tensor:
    """A view of every nth element, with a stride n for each of the first axes."""
    return slice(t, step=_integers(strides))


def split(t: Tensor, splits: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    """Views that divide `axis` into this many equal parts, or into parts of these lengths."""
    length = _length(t, axis)
    lengths = _integers(splits) if isinstance(splits, Iterable) else [length // splits for _ in range(splits)]
    if sum(lengths) != length or min(lengths, default=0) < 0:
        raise ValueError(f"splits of {splits} do not divide axis {axis}, which has length {length}")
    ends = itertools.accumulate(lengths, initial=0)
    return [slice(t, start, stop, axis=axis) for start, stop in itertools.pairwise(ends)]


# Nothing changes a tensor in place, so a view that shares memory cannot be told from a copy.
concat_, detach_, flatten_, reshape_, slice_, transpose_ = concat, detach, flatten, reshape, slice, transpose
rename = identity
