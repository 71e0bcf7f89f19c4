"""Streams between the host and the device."""

from collections.abc import Iterable

from .._data import shape_of
from . import dtypes
from .context import gcg
from .tensor import TensorSpec


class Stream:
    """Carries tensors of one shape and type. `h2d_stream` and `d2h_stream` make them."""

    def __init__(self, shape: Iterable[int], dtype: dtypes.dtype, name: str) -> None:
        self.shape, self.dtype = tuple(shape_of(shape)), dtypes.dtype.as_dtype(dtype)
        self._graph = gcg()
        self.tensor_id = self._graph._new_id(name)

    @property
    def spec(self) -> TensorSpec:
        """Its shape and type."""
        return TensorSpec(self.shape, self.dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}[{self.tensor_id} {self.dtype} {self.shape}]"


class HostToDeviceStream(Stream):
    """A stream for `ops.host_load`."""


class DeviceToHostStream(Stream):
    """A stream for `ops.host_store`."""


def h2d_stream(shape: Iterable[int], dtype: dtypes.dtype, name: str | None = None) -> HostToDeviceStream:
    """A new stream from the host to the device."""
    return HostToDeviceStream(shape, dtype, name or "h2d_stream")


def d2h_stream(shape: Iterable[int], dtype: dtypes.dtype, name: str | None = None) -> DeviceToHostStream:
    """A new stream from the device to the host."""
    return DeviceToHostStream(shape, dtype, name or "d2h_stream")
