"""What the scripts that check the command against other libraries share."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Mismatch(Exception):
    """The command did not do what was expected."""


class Command:
    """Runs ipusim in a scratch folder."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.folder = folder
        self.line = ""

    def save(self, name: str, array: Array) -> str:
        np.save(self.folder / name, array)
        return f"{name}.npy"

    def attempt(self, line: str) -> subprocess.CompletedProcess[str]:
        self.line = line
        return subprocess.run(
            [self.binary, *line.split()],
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
        )

    def results(self, line: str) -> dict[str, Array]:
        done = self.attempt(f"{line} --out out")
        require(done.returncode == 0, done.stderr.strip())
        return {path.stem: np.load(path) for path in (self.folder / "out").iterdir()}

    def refuses(self, line: str, cause: str) -> None:
        done = self.attempt(line)
        refused = done.returncode == 2 and cause in done.stderr
        require(refused, f"status {done.returncode}: {done.stderr.strip()}")


Check = Callable[[Command], None]


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise Mismatch(problem)


def same(found: Array, expected: Array) -> None:
    """Requires equal types, shapes and values. NaN equals NaN."""
    require(
        found.dtype == expected.dtype and np.array_equal(found, expected, equal_nan=True),
        f"found {found!r}, expected {expected!r}",
    )


def run_checks(binary: Path, checks: Iterable[tuple[str, Check]]) -> None:
    """Prints each failure and the totals, and exits with 1 if any failed."""
    passed = failed = 0
    for name, check in checks:
        with tempfile.TemporaryDirectory() as folder:
            command = Command(binary.resolve(), Path(folder))
            try:
                check(command)
                passed += 1
            except Mismatch as problem:
                print(f"FAILED {name}: ipusim {command.line}\n{problem}")
                failed += 1
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed else 0)
