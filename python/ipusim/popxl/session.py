"""Compiles an `Ir` once, and runs it many times."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import numpy
from numpy.typing import NDArray

from .. import _native
from .._data import array_of
from .._options import ProgramOptions, spelled
from .._progress import Progress
from .._results import Profile, Run
from . import dtypes
from .errors import missing
from .ir import Ir
from .streams import DeviceToHostStream, HostToDeviceStream, Stream
from .tensor import Constant, Tensor, Variable, _Held, host_array

Inputs = Mapping[HostToDeviceStream, Any]


class Session:
    """A compiled `Ir`. Run it inside `with session:`.

    Args:
        ir: The program. Later changes to it do not reach the session.
        device_desc: Each of PopXL's devices is the simulator.
        weights_to_host_on_exit: It has no effect, since no operation changes a variable.
        options: ipusim's own keywords, such as `target`, `tiles`, `plan` and `arithmetic`.
    """

    def __init__(
        self,
        ir: Ir,
        device_desc: Literal["ipu_hw", "ipu_model", "cpu"] = "cpu",
        weights_to_host_on_exit: bool = True,
        **options: Unpack[ProgramOptions],
    ) -> None:
        if device_desc not in ("ipu_hw", "ipu_model", "cpu"):
            raise ValueError(f"device_desc must be 'ipu_hw', 'ipu_model' or 'cpu', not {device_desc!r}")
        graph, flags = ir.main_graph, spelled(options)
        self.ir, self._transfers, self._progress = ir, ir.num_host_transfers, flags.pop("progress", None)
        self._loads = {stream: tuple(loads) for stream, loads in graph._loads.items()}
        self._stores = {stream: tuple(stores) for stream, stores in graph._stores.items()}
        self._held = [tensor for tensor in graph.tensors if isinstance(tensor, _Held)]
        self._depth = 0
        self._last: Run | None = None
        inputs: list[Tensor] = [*self._held, *(tensor for loads in self._loads.values() for tensor in loads)]
        if not inputs:
            raise RuntimeError(f"{ir!r} is empty, so there is nothing to run")
        # A workload must return something, even for a program that is run only for its profile.
        outputs = [tensor for stores in self._stores.values() for tensor in stores] or [graph.tensors[-1]]
        workload = {
            "inputs": [{"name": tensor.id, "shape": tensor.shape, "dtype": tensor.dtype._stored} for tensor in inputs],
            "steps": graph._steps,
            "outputs": [tensor.id for tensor in outputs],
        }
        with Progress(self._progress, "steps") as show:
            self._native = _native.Session(workload, flags, show)

    @property
    def profile(self) -> Profile:
        """Where the last run's cycles and memory went. PopXL has no such property."""
        if self._last is None:
            raise ValueError("the session has no profile until it has run")
        return self._last.profile

    @property
    def is_attached(self) -> bool:
        """Whether this is inside `with session:`."""
        return self._depth > 0

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1

    def _check_attached(self) -> None:
        if not self.is_attached:
            raise ValueError("the session is not attached to a device; put this call inside `with session:`")

    def expected_inputs(self) -> list[HostToDeviceStream]:
        """The streams that a run needs data for."""
        return list(self._loads)

    def create_host_outputs(self) -> dict[DeviceToHostStream, NDArray[Any]]:
        """Arrays for `run_with_outputs` to fill."""
        return {stream: numpy.zeros(self._host_shape(stream), stream.dtype.as_numpy()) for stream in self._stores}

    def run(self, inputs: Inputs | None = None, downcast_inputs: bool = True) -> dict[DeviceToHostStream, NDArray[Any]]:
        """Runs the program, and gives what it stored. With `downcast_inputs`, 32-bit streams take 64-bit data."""
        outputs = self.create_host_outputs()
        self.run_with_outputs(inputs, outputs, downcast_inputs)
        return outputs

    def run_with_outputs(
        self,
        inputs: Inputs | None = None,
        outputs: Mapping[DeviceToHostStream, NDArray[Any]] | None = None,
        downcast_inputs: bool = True,
    ) -> None:
        """`run`, into the caller's arrays."""
        self._check_attached()
        inputs, outputs = inputs or {}, outputs or {}
        check_streams("input", inputs, self._loads)
        check_streams("output", outputs, self._stores)
        sources = {
            stream: self._by_transfer(stream, host_array(data), downcast_inputs) for stream, data in inputs.items()
        }
        targets = {stream: self._by_transfer(stream, array, False) for stream, array in outputs.items()}
        arrays = {tensor.id: array_of(tensor._data) for tensor in self._held}
        for stream, loads in self._loads.items():
            arrays |= {tensor.id: array_of(sources[stream][at % self._transfers]) for at, tensor in enumerate(loads)}
        with Progress(self._progress, "steps") as show:
            self._last = run = Run(self._native.run(arrays, show))
        for sink, stores in self._stores.items():
            for at, stored in enumerate(stores):
                targets[sink][at % self._transfers] = run.outputs[stored.id]

    def _host_shape(self, stream: Stream) -> tuple[int, ...]:
        return (self._transfers, *stream.shape) if self._transfers > 1 else stream.shape

    def _by_transfer(self, stream: Stream, array: NDArray[Any], downcast: bool) -> NDArray[Any]:
        """A view of `array` whose first axis is the transfer, if it suits `stream`."""
        found = dtypes.dtype.as_dtype(array)
        if stream.dtype not in (found, dtypes._DOWNCAST.get(found) if downcast else None):
            raise TypeError(f"{stream!r} was given an array of {array.dtype}")
        view = array[: self._transfers] if self._transfers > 1 and array.ndim else array[numpy.newaxis]
        shape = (self._transfers, *stream.shape)
        is_one_each = view.size == len(view) == self._transfers and set(stream.shape) <= {1}
        if view.shape != shape and not is_one_each:
            raise ValueError(
                f"Shape mismatch: {stream!r} needs an array of {self._host_shape(stream)}, not {array.shape}"
            )
        return view.reshape(shape)

    def get_tensor_data(self, tensor: Variable | Constant) -> NDArray[Any]:
        """A copy of a variable's or a constant's data."""
        if not isinstance(tensor, _Held):
            raise TypeError(f"{tensor!r} is not a Constant or a Variable")
        return tensor._data.copy()

    def get_tensors_data(self, tensors: Iterable[Variable | Constant]) -> dict[Variable | Constant, NDArray[Any]]:
        """`get_tensor_data` of each."""
        return {tensor: self.get_tensor_data(tensor) for tensor in tensors}

    def write_variable_data(self, tensor: Variable, data: Any) -> None:
        """Gives a variable a copy of `data`, for later runs."""
        if not isinstance(tensor, Variable):
            raise TypeError(f"{tensor!r} is not a Variable")
        array = numpy.array(data, tensor.dtype.as_numpy()) if isinstance(data, int | float) else host_array(data)
        if dtypes.dtype.as_dtype(array) is not tensor.dtype:
            raise TypeError(f"{tensor!r} cannot take data of dtype {array.dtype}")
        if array.shape != tensor.shape:
            raise ValueError(f"{tensor!r} cannot take data of shape {array.shape}")
        tensor._data = array.copy()

    def write_variables_data(self, tensors: Mapping[Variable, Any]) -> None:
        """`write_variable_data` for each."""
        for tensor, data in tensors.items():
            self.write_variable_data(tensor, data)

    def weights_from_host(self) -> None:
        """Checks that the session is attached. Every run sends the variables to the device."""
        self._check_attached()

    def weights_to_host(self) -> None:
        """Checks that the session is attached. No operation changes a variable, so the host's are always current."""
        self._check_attached()

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            missing("popxl.Session", name)


def check_streams(role: str, given: Mapping[Any, object], expected: Mapping[Any, object]) -> None:
    unexpected, absent = given.keys() - expected.keys(), expected.keys() - given.keys()
    if unexpected or absent:
        raise ValueError(f"Unexpected/Missing {role} streams: unexpected {list(unexpected)}, missing {list(absent)}")
