"""What a run gives: its outputs and its profile."""

from __future__ import annotations

import html
import sys
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._data import FilePath

if TYPE_CHECKING:
    from numpy.typing import NDArray

Rows: TypeAlias = list[dict[str, Any]]


class SimulationWarning(UserWarning):
    """Something to know about a result, such as a conversion that rounded values."""


def warn(messages: Iterable[str]) -> None:
    """Issues each as a warning about the line that called this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("ipusim."):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, SimulationWarning, stacklevel=level)


def framed(page: str) -> str:
    """A whole page, inside a notebook's own. The frame keeps their styles and scripts apart."""
    style = "width:100%;height:56rem;border:0;resize:vertical"
    return f'<iframe title="ipusim" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


class Diff:
    """The difference between two profiles, as `ipusim diff` gives it."""

    def __init__(self, native: _native.Diff) -> None:
        self._text, self._page = native.text, native.page
        self.failed: bool = native.failed
        """Whether the second profile is worse than the limits allow."""

    def html(self) -> str:
        """The comparison as a page that works offline."""
        return self._page

    def __repr__(self) -> str:
        return self._text.strip("\n")

    def _repr_html_(self) -> str:
        return framed(self._page)


class Profile:
    """Where a run's cycles and memory went. It prints as `ipusim report` does, and a notebook shows its page."""

    def __init__(self, native: _native.Profile) -> None:
        self._native = native

    @staticmethod
    def load(path: FilePath) -> Profile:
        """Reads a file that `save` or the command's `--profile` wrote."""
        return Profile(_native.Profile.read(path))

    def save(self, path: FilePath) -> None:
        """Writes the profile as RON, for `load`, `ipusim report` and `ipusim diff`."""
        self._native.save(path)

    def save_html(self, path: FilePath) -> None:
        """Writes the report as a page that works offline."""
        self._native.save_page(path)

    def save_trace(self, path: FilePath) -> None:
        """Writes a trace for Perfetto."""
        self._native.save_trace(path)

    def html(self) -> str:
        """The report as a page that works offline."""
        return self._native.page()

    @property
    def summary(self) -> dict[str, Any]:
        """The headline figures, as `ipusim report --json` gives them."""
        return self._native.summary()

    @property
    def cycles(self) -> int:
        """The cycles on the device, without transfers to and from the host."""
        return int(self.summary["cycles"]["total"])

    @property
    def microseconds(self) -> float:
        """Those cycles at the target's clock."""
        return float(self.summary["microseconds"])

    @property
    def peak_tile_bytes(self) -> int:
        """The most bytes in use on one tile."""
        return int(self.summary["memory"]["peak_tile_bytes"])

    @property
    def findings(self) -> list[str]:
        """What the report says of where the time went."""
        return self._native.findings()

    @property
    def operations(self) -> Rows:
        """A row for each operation, with the plan that ran and the candidates that were priced."""
        return self._native.operations()

    @property
    def steps(self) -> Rows:
        """A row for each step, in program order. `pandas.DataFrame` takes them."""
        return self._native.steps()

    @property
    def vertices(self) -> Rows:
        """A row for each kind of vertex in each step. Its `step` is a position in `steps`."""
        return self._native.vertices()

    def describe(self, step: str) -> str:
        """The vertices, listings and ports of the steps of this name, in which `*` and `?` are wild."""
        return self._native.steps_text(step)

    def diff(
        self,
        after: Profile | Run,
        *,
        fail_above: float | None = None,
        fail_time_above: float | None = None,
        fail_memory_above: float | None = None,
    ) -> Diff:
        """Compares this with a later profile.

        Args:
            after: The later profile.
            fail_above: The result has `failed` if time or peak tile memory rises by more than this percentage.
            fail_time_above: The limit for time alone.
            fail_memory_above: The limit for memory alone.
        """
        time, memory = (fail_above if own is None else own for own in (fail_time_above, fail_memory_above))
        if not all(limit is None or limit >= 0 for limit in (time, memory)):
            raise _native.Error("a limit on a rise must be 0 or more")
        after = after.profile if isinstance(after, Run) else after
        return Diff(self._native.diff(after._native, time, memory))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Profile) and self._native == other._native

    def __repr__(self) -> str:
        return self._native.text().strip("\n")

    def _repr_html_(self) -> str:
        return framed(self.html())


class Run:
    """What a run computed, and what that cost. It prints as the command does, and a notebook adds the charts."""

    def __init__(self, native: _native.Finished) -> None:
        self._native = native
        self.outputs: dict[str, NDArray[Any]] = native.outputs()
        """Each result by name, as a new array. An estimate has none."""
        self.cycles: int = native.cycles
        """The cycles on the device, without transfers to and from the host."""
        warn(native.warnings)

    @cached_property
    def levels(self) -> dict[str, NDArray[Any]]:
        """For each output that is a histogram's counts, its levels as they were compared."""
        return self._native.levels()

    @cached_property
    def profile(self) -> Profile:
        """Where the cycles and memory went."""
        return Profile(self._native.profile())

    @cached_property
    def _text(self) -> str:
        return self._native.text().strip("\n")

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ["outputs", "cycles", "levels", "profile", "_text"]}

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>{framed(self.profile.html())}"
