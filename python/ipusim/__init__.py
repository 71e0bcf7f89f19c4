"""A cycle-approximate simulator of Graphcore's IPU.

>>> import ipusim, numpy
>>> run = ipusim.argmax(numpy.eye(4, dtype="f2"), axis=1)
>>> run.outputs["indices"].tolist()
[0, 1, 2, 3]

`run.cycles` is what that would cost on the chip, and `run.profile` says where the cycles went. Keywords are the
flags of the `ipusim` command, `ipusim.popxl` runs PopXL programs, and `ipusim.vertex` tests one vertex.
"""

# NumPy is imported only where it is used, so that the command starts without it.
from . import vertex
from ._data import Data, Spec
from ._native import VERSION as __version__
from ._native import Error, InternalError
from ._operations import argmax, argmin, histogram, median, quantile, run, topk
from ._options import MachineOptions, Options
from ._results import Diff, Profile, Run, SimulationWarning
from ._study import Study, study

__all__ = [
    "Data",
    "Diff",
    "Error",
    "InternalError",
    "MachineOptions",
    "Options",
    "Profile",
    "Run",
    "SimulationWarning",
    "Spec",
    "Study",
    "__version__",
    "argmax",
    "argmin",
    "histogram",
    "median",
    "quantile",
    "run",
    "study",
    "topk",
    "vertex",
]
