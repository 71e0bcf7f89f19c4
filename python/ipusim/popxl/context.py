"""The graph and the names that new operations go under. Each thread has its own."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from .errors import Unsupported

if TYPE_CHECKING:
    from .ir import Graph, Ir


class _Context(threading.local):
    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.scopes: list[str] = []


_CONTEXT = _Context()


def get_current_graph() -> Graph:
    """The graph of the innermost `with graph:`."""
    if not _CONTEXT.graphs:
        raise RuntimeError("there is no current graph; put this inside `with ir.main_graph:`")
    return _CONTEXT.graphs[-1]


def get_main_graph() -> Graph:
    """The main graph of the current `Ir`."""
    return get_current_graph().main_graph


def get_ir() -> Ir:
    """The `Ir` of the current graph."""
    return get_current_graph().ir


gcg, gmg, gir = get_current_graph, get_main_graph, get_ir


@contextmanager
def name_scope(name: str) -> Iterator[None]:
    """Starts the names of new tensors, and of operations in the profile, with `name/`."""
    _CONTEXT.scopes.append(name)
    try:
        yield
    finally:
        _CONTEXT.scopes.pop()


@contextmanager
def in_sequence(mode: bool | Literal["pass"] = True) -> Iterator[None]:
    """Keeps operations in the order that they were made, which ipusim always does."""
    yield


@contextmanager
def ipu(ipu: int) -> Iterator[None]:
    """Puts operations on an IPU, which must be the first."""
    if ipu != 0:
        raise Unsupported(f"ipusim does not support popxl.ipu({ipu}); a Session's `chips` spreads every operation")
    yield
