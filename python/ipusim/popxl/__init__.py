"""The part of Graphcore's PopXL that ipusim runs, under PopXL's own names.

>>> import numpy, ipusim.popxl as popxl, ipusim.popxl.ops as ops
>>> ir = popxl.Ir()
>>> with ir.main_graph:
...     logits = popxl.h2d_stream([2, 3], popxl.float32)
...     best = ops.argmax(ops.host_load(logits), dim=1)
...     tokens = popxl.d2h_stream(best.shape, best.dtype)
...     ops.host_store(tokens, best)
>>> with popxl.Session(ir, "ipu_model") as session:
...     session.run({logits: numpy.float32([[1, 9, 2], [4, 3, 8]])})[tokens].tolist()
[1, 2]

`session.profile` then says what the run cost. Any other name of PopXL raises `errors.Unsupported`.
"""

import typing

from . import dtypes, errors
from .context import gcg, get_current_graph, get_ir, get_main_graph, gir, gmg, in_sequence, ipu, name_scope
from .dtypes import (
    bool,
    complex64,
    complex128,
    double,
    dtype,
    float,
    float8_143,
    float8_152,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from .ir import Graph, Ir
from .session import Session
from .streams import DeviceToHostStream, HostToDeviceStream, d2h_stream, h2d_stream
from .tensor import Tensor, TensorSpec, constant, variable

__all__ = [
    "DeviceToHostStream",
    "Graph",
    "HostToDeviceStream",
    "Ir",
    "Session",
    "Tensor",
    "TensorSpec",
    "bool",
    "complex64",
    "complex128",
    "constant",
    "d2h_stream",
    "double",
    "dtype",
    "dtypes",
    "errors",
    "float",
    "float8_143",
    "float8_152",
    "float16",
    "float32",
    "float64",
    "gcg",
    "get_current_graph",
    "get_ir",
    "get_main_graph",
    "gir",
    "gmg",
    "h2d_stream",
    "half",
    "in_sequence",
    "int8",
    "int16",
    "int32",
    "int64",
    "ipu",
    "name_scope",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "variable",
]

if not typing.TYPE_CHECKING:

    def __getattr__(name):
        errors.missing("popxl", name)
