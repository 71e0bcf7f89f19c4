"""Tensors, variables and constants."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy
from numpy.typing import NDArray

from .._data import NARROW_FLOATS, array_of
from . import dtypes
from .context import gcg
from .errors import Unsupported, missing, only_defaults, refused


class TensorSpec(Mapping[str, Any]):
    """A shape and a type. As a mapping, it has the keys `shape`, `dtype` and `meta_shape`."""

    def __init__(self, shape: tuple[int, ...], dtype: dtypes.dtype, meta_shape: tuple[int, ...] = ()) -> None:
        self.shape, self.dtype, self.meta_shape = shape, dtype, meta_shape

    def to_dict(self) -> dict[str, Any]:
        """Its fields by name."""
        return dict(vars(self))

    def to_tuple(self) -> tuple[Any, ...]:
        """Its fields in order."""
        return tuple(self.values())

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __hash__(self) -> int:
        return hash(self.to_tuple())

    def __repr__(self) -> str:
        return f"TensorSpec({', '.join(f'{name}={value}' for name, value in self.items())})"


class Tensor:
    """A value in a graph. Operations make them, as do `variable` and `constant`."""

    meta_shape: tuple[int, ...] = ()
    scope, ipu, tile_set = "", 0, "compute"

    def __init__(self, id: str, shape: Iterable[int], dtype: dtypes.dtype) -> None:
        self.id = self.name = id
        self.shape, self.dtype, self.ir = tuple(shape), dtype, gcg().ir
        self._declared = (self.shape, dtype._stored)
        gcg()._tensors[id] = self

    @property
    def spec(self) -> TensorSpec:
        """Its shape and type."""
        return TensorSpec(self.shape, self.dtype)

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def nelms(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
        return self.transpose()

    def transpose(self, permutation: Iterable[int] | None = None) -> Tensor:
        """`ops.transpose` of this tensor."""
        return ops.transpose(self, permutation)

    def reshape(self, shape: Iterable[int]) -> Tensor:
        """`ops.reshape` of this tensor."""
        return ops.reshape(self, shape)

    def flatten(self) -> Tensor:
        """`ops.flatten` of this tensor."""
        return ops.flatten(self)

    def detach(self) -> Tensor:
        """`ops.detach` of this tensor."""
        return ops.detach(self)

    def diag(self) -> Tensor:
        """A view of a matrix's diagonal."""
        if self.rank != 2:
            raise ValueError(f"diag needs a matrix, and this tensor has rank {self.rank}")
        rows, columns = self.shape
        return self.flatten()[: min(rows, columns) * columns : columns + 1]

    # Nothing changes a tensor in place, so a view that shares memory cannot be told from a copy.
    T_, transpose_, reshape_, flatten_, detach_ = T, transpose, reshape, flatten, detach

    def __getitem__(self, key: int | slice | tuple[int | slice, ...]) -> Tensor:
        """A view by integers and slices, as in NumPy."""
        keys = key if isinstance(key, tuple) else (key,)
        if isinstance(key, Tensor | list) or getattr(key, "ndim", 0) > 0:
            raise Unsupported("ipusim does not have popxl.ops.gather, which indexing by a tensor needs")
        if not all(isinstance(part, slice | int | numpy.integer) and not isinstance(part, bool) for part in keys):
            raise TypeError(f"a tensor is indexed by integers and slices, not by {key!r}")
        view = self
        for axis, part in reversed(list(enumerate(keys))):
            if isinstance(part, slice):
                view = ops._slice(view, axis, part)
            else:
                view = ops._add("Index", view, axis=axis, index=int(part))
        return view

    def __len__(self) -> int:
        if not self.shape:
            raise ValueError("a scalar has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}[{self.id} {self.dtype} {self.shape}]"

    __iter__ = __contains__ = __array_ufunc__ = None
    __add__ = __radd__ = refused("add")
    __sub__ = __rsub__ = refused("sub")
    __mul__ = __rmul__ = refused("mul")
    __truediv__ = __rtruediv__ = refused("div")
    __mod__ = __rmod__ = refused("fmod")
    __pow__ = __rpow__ = refused("pow")
    __matmul__ = __rmatmul__ = refused("matmul")
    __and__ = __rand__ = refused("logical_and")
    __or__ = __ror__ = refused("logical_or")
    __neg__, __invert__ = refused("negate"), refused("logical_not")

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            missing("popxl.Tensor", name)


class _Held(Tensor):
    """A tensor whose data the host keeps."""

    def __init__(self, data: Any, dtype: dtypes.dtype | None, name: str | None, downcast: bool) -> None:
        array = host_array(data)
        own = dtypes.dtype.as_dtype(array)
        wanted = dtypes.dtype.as_dtype(dtype) if dtype else dtypes._DOWNCAST.get(own, own) if downcast else own
        self._data = array.astype(wanted.as_numpy(), order="C")
        if own.is_int and wanted.is_int and not numpy.array_equal(self._data, array):
            advice = "give a wider dtype" if dtype else f"pass downcast=False to keep {own}"
            raise ValueError(f"{wanted} cannot hold the values of {name or 'this tensor'}; {advice}")
        # This adds it to the graph, so it comes after the check.
        super().__init__(gcg()._new_id(name or "t"), array.shape, wanted)


class Variable(_Held):
    """A tensor whose data a `Session` can change between runs."""


class Constant(_Held):
    """A tensor whose data is fixed."""


def host_array(data: Any) -> NDArray[Any]:
    """`data` as an array of one of PopXL's types."""
    array, stored = array_of(data)
    if stored in NARROW_FLOATS.values():
        raise TypeError(f"PopXL has no type for {stored} data; convert it to float32")
    return array


def variable(
    data: Any,
    dtype: dtypes.dtype | None = None,
    name: str | None = None,
    downcast: bool = True,
    replica_grouping: None = None,
    retrieval_mode: str | None = None,
    log2_scale: None = None,
    nan_on_overflow: None = None,
) -> Variable:
    """A variable that holds a copy of `data`. With `downcast` and no `dtype`, 64-bit data becomes 32-bit."""
    only_defaults("variable", replica_grouping=replica_grouping, log2_scale=log2_scale, nan_on_overflow=nan_on_overflow)
    return Variable(data, dtype, name, downcast)


def constant(
    data: Any,
    dtype: dtypes.dtype | None = None,
    name: str | None = None,
    downcast: bool = True,
    log2_scale: None = None,
    nan_on_overflow: None = None,
) -> Constant:
    """A constant that holds a copy of `data`. With `downcast` and no `dtype`, 64-bit data becomes 32-bit."""
    only_defaults("constant", log2_scale=log2_scale, nan_on_overflow=nan_on_overflow)
    return Constant(data, dtype, name, downcast)


# Operations make tensors, and a tensor's methods are operations.
from . import ops  # noqa: E402
