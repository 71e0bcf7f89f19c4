"""A test bench, which runs one vertex on one tile with every check on.

>>> import numpy
>>> description = '(entry: "double", workers: one, state: [InOut(name: "x", dtype: f32, len: 1)])'
>>> source = '''
... double: ld32   $m0, $mvertex_base, 0
...         ld32   $a0, $m0, 0
...         f32add $a0, $a0, $a0
...         st32   $a0, $m0, 0
...         exitz  $mzero
... '''
>>> run = Assembly.from_text(description, source).run({"x": numpy.float32([1.5])})
>>> run.outputs["x"].tolist(), run.cycles
([3.0], 30)
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, Unpack

from . import _native
from ._data import Data, FilePath, given, type_name
from ._operations import numbers_of
from ._options import MachineOptions, spelled
from ._results import warn

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["Assembly", "VertexRun", "built_in", "names"]


class VertexRun(NamedTuple):
    """What a vertex did."""

    outputs: dict[str, NDArray[Any]]
    """Each field that it can write, by name."""
    cycles: int
    """The tile's cycles, without the launch."""
    worker_slots: list[int]
    """The slots that each worker took."""
    instructions: dict[str, int]
    """The instructions of all workers, by kind."""
    listing: str
    """Its loops or its lines with their slots, as `ipusim vertex show` prints them."""


def finished(fields: dict[str, Any]) -> VertexRun:
    warn(fields.pop("warnings"))
    return VertexRun(**fields)


class Assembly:
    """A vertex in the chip's own assembly, which is assembled once from the RON file that describes it.

    An error in its text, or a fault while it runs, is an `ipusim.Error` that names the file and the line.
    """

    def __init__(self, description: FilePath) -> None:
        self._native = _native.Assembly.load(description)

    @classmethod
    def from_text(cls, description: str, source: str) -> Self:
        """Assembles `source`, which is not preprocessed, under the text of a description."""
        vertex = cls.__new__(cls)
        vertex._native = _native.Assembly.from_text(description, source)
        return vertex

    def run(
        self,
        inputs: Mapping[str, Data] | None = None,
        values: Mapping[str, Any] | None = None,
        *,
        lengths: Mapping[str, int] | None = None,
        regions: Mapping[str, Sequence[int]] | None = None,
        offsets: Mapping[str, int | Sequence[int]] | None = None,
    ) -> VertexRun:
        """Runs the vertex. Each argument is a mapping by the names in the description.

        Args:
            inputs: The data of each `Input` and `InOut`. It is only read, and the field's type must hold it exactly.
            values: The number of each `Value` that has no default, or is to differ from it.
            lengths: The length of each `Output` whose description gives none.
            regions: The lengths of a list's regions. Without them, each row is one.
            offsets: How many elements past an 8-byte boundary a field starts, or each of a list's regions.
        """
        arguments = {
            "values": {name: numbers_of([value])[0] for name, value in (values or {}).items()},
            "lengths": dict(lengths or {}),
            "regions": {name: list(lens) for name, lens in (regions or {}).items()},
            "offsets": {name: list(at) if isinstance(at, Iterable) else [at] for name, at in (offsets or {}).items()},
        }
        return finished(self._native.run([(name, given(data)) for name, data in (inputs or {}).items()], arguments))


def names() -> list[str]:
    """The name of every built-in vertex."""
    return _native.vertex_names()


def built_in(
    name: str,
    *,
    dtype: Any = None,
    elements: int | None = None,
    levels: int | None = None,
    regions: int | None = None,
    absolute: bool = False,
    distance: int | None = None,
    offset: int | None = None,
    arithmetic: Literal["exact", "float", "uint"] = "exact",
    seed: int | None = None,
    **machine: Unpack[MachineOptions],
) -> VertexRun:
    """Runs a built-in vertex on seeded data. It is an `ipusim.Error` if a plain host model gives another result.

    Args:
        name: One of `names()`.
        dtype: The type of the data. The default is f32 if the vertex takes it.
        elements: Elements of data in all. The default is 1,440.
        levels: A histogram's levels, or the columns of a matrix.
        regions: How many regions or rows the data is cut into.
        absolute: Whether to compare magnitudes.
        distance: How far apart the elements of a compare-and-swap are.
        offset: How many elements past a vector boundary the data starts.
        arithmetic: `uint` runs the vertex's integer form.
        seed: The seed of the data.
        machine: The machine whose tile it runs on.
    """
    flags = {"dtype": None if dtype is None else type_name(dtype), "absolute": absolute, "arithmetic": arithmetic}
    counts = {"elements": elements, "levels": levels, "regions": regions, "distance": distance, "offset": offset}
    return finished(_native.built_in(name, flags | counts | {"seed": seed} | spelled(machine)))
