"""From arrays, tensors, files and shapes to what the extension module takes."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from . import _native
from ._native import Error

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

FilePath: TypeAlias = str | os.PathLike[str]

# The floats that NumPy lacks, by their names in PyTorch and ml_dtypes.
NARROW_FLOATS = {
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e4m3fnuz": "f8e4m3fnuz",
    "float8_e5m2": "f8e5m2",
    "float8_e5m2fnuz": "f8e5m2fnuz",
    "float8_e8m0fnu": "f8e8m0",
}


class Spec(NamedTuple):
    """A shape and a type with no data. In place of an array, it gives an estimate."""

    shape: Sequence[int]
    dtype: Any


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


Data: TypeAlias = "ArrayLike | SupportsDLPack | FilePath | Spec | tuple[Sequence[int], Any]"
"""An array, anything with DLPack, a tensor file, `"random:TYPE:SHAPE"`, or a shape and a type."""


def type_name(dtype: Any) -> str:
    """The command's name for a type. A string is read as the command reads it, or failing that as NumPy does."""
    name = str(dtype).removeprefix("torch.")
    if known := NARROW_FLOATS.get(name) or _native.type_name(name):
        return known
    import numpy

    try:
        name = numpy.dtype(dtype).name
    except TypeError:
        raise Error(f"{dtype!r} is not an element type") from None
    if known := NARROW_FLOATS.get(name) or _native.type_name(name):
        return known
    raise Error(f"elements of type {name} are not supported; use floats, integers or booleans")


def _hides_elements(data: object, masked: Any) -> bool:
    """Whether `data`, or a row nested in it, is an array of the module `masked` with an element hidden."""
    if isinstance(data, (list, tuple)):
        return any(_hides_elements(row, masked) for row in data)
    return isinstance(data, masked.MaskedArray) and bool(masked.is_masked(data))


def array_of(data: Any) -> tuple[NDArray[Any], str]:
    """An array that shares the elements of `data`, and their type, which NumPy may hold only as bits."""
    import numpy

    torch, masked = sys.modules.get("torch"), sys.modules.get("numpy.ma")
    declared = None
    try:
        if torch and isinstance(data, torch.Tensor):
            declared, data = type_name(data.dtype), data.detach().resolve_neg()
            if declared in NARROW_FLOATS.values():
                data = data.view(torch.int16 if declared == "bf16" else torch.uint8)
        # NumPy imports no narrow float through DLPack, and exports no swapped bytes.
        is_narrow = str(getattr(data, "dtype", "")) in NARROW_FLOATS
        by_dlpack = hasattr(data, "__dlpack__") and not isinstance(data, numpy.ndarray) and not is_narrow
        array = numpy.from_dlpack(data) if by_dlpack else numpy.asarray(data)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise Error(f"this {type(data).__name__} cannot be read as an array in the host's memory: {cause}") from cause
    if masked and _hides_elements(data, masked):
        raise Error("a masked array's hidden elements would be counted; give its compressed() or filled() values")
    return array, declared or type_name(array.dtype)


def is_spec(data: object) -> bool:
    """Whether `data` is a `Spec`, or a plain pair that cannot be two rows of numbers."""
    if not isinstance(data, tuple) or len(data) != 2:
        return False
    shape, dtype = data
    is_type = isinstance(dtype, str | type) or type(dtype).__name__.lower().endswith("dtype")
    return isinstance(data, Spec) or (isinstance(shape, Sequence) and is_type)


def shape_of(lengths: Any) -> list[int]:
    """A shape as Python's own integers."""
    shape = [operator.index(length) for length in (lengths if hasattr(lengths, "__iter__") else [lengths])]
    if not all(0 <= length <= sys.maxsize for length in shape):
        raise Error(f"{tuple(shape)} is not a shape")
    return shape


def given(data: Any) -> _native._Given:
    """`data` as the extension module takes it."""
    if isinstance(data, str | os.PathLike):
        return data
    if is_spec(data):
        return shape_of(data[0]), type_name(data[1])
    return array_of(data)
