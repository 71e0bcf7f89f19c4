"""A program and its graph, which are recorded as a workload's inputs and steps."""

from __future__ import annotations

import itertools
import operator
from typing import TYPE_CHECKING, Any

from .context import _CONTEXT
from .errors import Unsupported, missing
from .streams import DeviceToHostStream, HostToDeviceStream
from .tensor import Constant, Tensor, Variable

_IDS = itertools.count()


class Graph:
    """An `Ir`'s main graph. Operations that are made inside `with graph:` are added to it."""

    def __init__(self, ir: Ir) -> None:
        self.ir, self.name, self.id = ir, "", ""
        self._ids: set[str] = set()
        self._tensors: dict[str, Tensor] = {}
        self._steps: list[dict[str, Any]] = []
        # The tensor of each transfer, in order.
        self._loads: dict[HostToDeviceStream, list[Tensor]] = {}
        self._stores: dict[DeviceToHostStream, list[Tensor]] = {}

    @property
    def main_graph(self) -> Graph:
        """This graph, since there are no others."""
        return self

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """Every tensor, in the order that they were made."""
        return tuple(self._tensors.values())

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The tensors that are variables."""
        return tuple(tensor for tensor in self.tensors if isinstance(tensor, Variable))

    @property
    def constants(self) -> tuple[Constant, ...]:
        """The tensors that are constants."""
        return tuple(tensor for tensor in self.tensors if isinstance(tensor, Constant))

    def get_tensor(self, tensor_id: str) -> Tensor:
        """The tensor that has this `id`."""
        return self._tensors[tensor_id]

    def _scoped(self, name: str) -> str:
        return "/".join([*_CONTEXT.scopes, name])

    def _new_id(self, name: str) -> str:
        new = self._scoped(name)
        while new in self._ids:
            new += f"__t{len(self._ids)}"
        self._ids.add(new)
        return new

    def __contains__(self, value: Tensor) -> bool:
        if not isinstance(value, Tensor):
            raise TypeError(
                f"expected a popxl.Tensor, not {type(value).__name__}; popxl.constant makes one of an array"
            )
        return value.ir is self.ir

    def __enter__(self) -> Graph:
        if _CONTEXT.graphs and _CONTEXT.graphs[-1] is not self:
            raise RuntimeError("a graph cannot be entered inside a graph of another Ir")
        _CONTEXT.graphs.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _CONTEXT.graphs.pop()

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            missing("popxl.Graph", name)


class Ir:
    """A program. Build it inside `with ir.main_graph:`, and run it with a `Session`."""

    def __init__(self, replication: int | str = 1) -> None:
        self.id = next(_IDS)
        self.main_graph = Graph(self)
        self.replication_factor = replication
        self._transfers = 1

    @property
    def replication_factor(self) -> int:
        """How many copies of the program run, which must be 1."""
        return 1

    @replication_factor.setter
    def replication_factor(self, value: int | str) -> None:
        if value != 1:
            raise Unsupported(f"ipusim does not support replication, so replication_factor cannot be {value!r}")

    @property
    def instance_replication_factor(self) -> int:
        """How many copies this process runs."""
        return 1

    @property
    def num_host_transfers(self) -> int:
        """How many tensors each stream carries in a run. If it is over 1, host arrays have a leading axis for them."""
        return self._transfers

    @num_host_transfers.setter
    def num_host_transfers(self, value: int) -> None:
        if operator.index(value) < 1:
            raise ValueError(f"num_host_transfers must be at least 1, not {value}")
        self._transfers = operator.index(value)

    def get_all_h2d_streams(self) -> set[HostToDeviceStream]:
        """The streams that the program loads from."""
        return set(self.main_graph._loads)

    def get_all_d2h_streams(self) -> set[DeviceToHostStream]:
        """The streams that the program stores to."""
        return set(self.main_graph._stores)

    def __repr__(self) -> str:
        return f"Ir[id={self.id}]"

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            missing("popxl.Ir", name)
