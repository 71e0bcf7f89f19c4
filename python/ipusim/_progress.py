"""A progress bar for terminals and notebooks."""

import sys
import time
from collections.abc import Callable
from typing import TypeAlias

Show: TypeAlias = Callable[[int, int], object]

QUIET_SECONDS = 0.5
BAR_WIDTH = 30


class Progress:
    """Gives the function that the `progress` keyword asks for, and afterwards clears whatever it drew."""

    def __init__(self, wanted: bool | Show | None, items: str) -> None:
        self.wanted, self.items, self.start, self.width = wanted, items, time.monotonic(), 0

    def __enter__(self) -> Show | None:
        if self.wanted is None:
            return self.draw_if_seen
        return self.wanted if callable(self.wanted) else self.draw if self.wanted else None

    def __exit__(self, *_: object) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=sys.stderr, flush=True)

    def draw_if_seen(self, done: int, total: int) -> None:
        if "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()):
            self.draw(done, total)

    def draw(self, done: int, total: int) -> None:
        seconds = time.monotonic() - self.start
        if seconds < QUIET_SECONDS:
            return
        state = (
            f"{'#' * (BAR_WIDTH * done // total):-<{BAR_WIDTH}} {done:,}/{total:,} {self.items}" if total else "working"
        )
        line = f"{state}, {seconds:.0f} s"
        self.width = max(self.width, len(line))
        print(f"\r{line:{self.width}}", end="", file=sys.stderr, flush=True)
