"""PopXL's element types."""

from __future__ import annotations

import builtins
from typing import Any

import numpy

from .. import _native
from .errors import Unsupported


class dtype:
    """An element type. There is one object for each, such as `popxl.float32`."""

    name: str
    is_complex: builtins.bool
    is_int: builtins.bool
    is_floating_point: builtins.bool
    is_signed: builtins.bool
    _numpy: numpy.dtype[Any]

    def __init__(self) -> None:
        raise TypeError("use one of the existing types, such as popxl.float32")

    @classmethod
    def from_name(cls, name: str) -> dtype:
        """The type that has this name."""
        if name not in _BY_NAME:
            raise ValueError(f"no popxl.dtype is called {name!r}")
        return _BY_NAME[name]

    @classmethod
    def as_dtype(cls, type_value: Any) -> dtype:
        """The type that matches a name, a type of Python, NumPy or PyTorch, or an array's elements."""
        if type_value is builtins.float:
            return float32
        if not isinstance(type_value, type):
            type_value = getattr(type_value, "dtype", type_value)
        if isinstance(type_value, dtype):
            return type_value
        try:
            return _BY_NAME.get(str(type_value).removeprefix("torch.")) or _BY_NAME[numpy.dtype(type_value).name]
        except (KeyError, TypeError):
            raise ValueError(f"no popxl.dtype matches {type_value!r}") from None

    def as_numpy(self) -> numpy.dtype[Any]:
        """NumPy's type."""
        return self._numpy

    def as_torch(self) -> Any:
        """PyTorch's type."""
        found = getattr(__import__("torch"), self.name, None)
        if found is None:
            raise TypeError(f"PyTorch has no type for {self}")
        return found

    @property
    def _stored(self) -> str:
        """Its name in a workload."""
        name = _native.type_name(self.name)
        if name is None:
            raise Unsupported(f"ipusim does not run tensors of {self}")
        return name

    def __reduce__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"popxl.dtypes.{self.name}"


_BY_NAME: dict[str, dtype] = {}


def _define(name: str) -> dtype:
    new = _BY_NAME[name] = object.__new__(dtype)
    new.name, new._numpy = name, numpy.dtype([(name, "u1")] if name.startswith("float8") else name)
    new.is_complex, new.is_int, new.is_floating_point = "complex" in name, "int" in name, "float" in name
    new.is_signed = not name.startswith(("uint", "bool"))
    return new


bool = _define("bool")
int8 = _define("int8")
int16 = _define("int16")
int32 = _define("int32")
int64 = _define("int64")
uint8 = _define("uint8")
uint16 = _define("uint16")
uint32 = _define("uint32")
uint64 = _define("uint64")
float8_143 = _define("float8_143")
float8_152 = _define("float8_152")
half = float16 = _define("float16")
float = float32 = _define("float32")
double = float64 = _define("float64")
complex64 = _define("complex64")
complex128 = _define("complex128")

# What PopXL makes of 64-bit data, unless it is told not to.
_DOWNCAST = {int64: int32, uint64: uint32, float64: float32}
_BY_STORED = {_native.type_name(name): known for name, known in _BY_NAME.items()}
