"""The keywords that many calls share."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._data import FilePath


class MachineOptions(TypedDict, total=False):
    """The keywords that choose a machine."""

    target: FilePath
    """`mk1`, `mk2` (the default), `bow`, `c600` or a `.ron` file."""
    tiles: int
    """How many of each chip's tiles to use."""
    chips: int
    """How many chips to join."""
    set: Mapping[str, object] | Sequence[str]
    """New values for fields of the target, as a mapping or as `NAME=VALUE` strings."""


class ProgramOptions(MachineOptions, total=False):
    """The keywords that say how a program is planned and run."""

    mapping: FilePath
    """`linear` (the default), `transposed`, `permuted:AXES`, `tile:N`, `cyclic:GRAIN`, `best` or a `.ron` file."""
    plan: FilePath
    """`auto` (the default), `poplibs` or a `.ron` file."""
    arithmetic: Literal["exact", "float", "uint"]
    """What values are counted and compared in."""
    allow_oversize: bool
    """Whether to run a program that does not fit in tile memory."""
    explain: bool
    """Whether to price every candidate plan in full, for the profile."""
    listings: bool
    """Whether the profile keeps the listings of each step's slowest tile, as the command's `--profile` does."""
    threads: int
    """The most host threads to use. They change no result."""
    progress: bool | Callable[[int, int], object]
    """Whether long work shows a bar, or a function to call with the items done and the items in all."""


class Options(ProgramOptions, total=False):
    """The keywords of every operation, and of `run`. Each is the command's flag of the same name."""

    tensor: str | Mapping[str, str]
    """The tensor to take from a file of several, or an operation's pattern for many. A mapping goes by input."""
    dtype: Any
    """The type to convert to on loading. A mapping gives one for each named input."""
    distribution: Literal["normal", "uniform", "sorted", "constant"]
    """How random inputs are drawn."""
    seed: int
    """The seed of the first random input."""
    estimate: bool
    """Whether to predict cycles and memory with no data."""


def spelled(options: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, with paths and fields of the target as the command's strings."""
    flags = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in options.items()}
    fields = flags.get("set")
    if isinstance(fields, Mapping):
        flags["set"] = [
            f"{name}={str(value).lower() if isinstance(value, bool) else value}" for name, value in fields.items()
        ]
    elif isinstance(fields, str):
        flags["set"] = [fields]
    return flags
