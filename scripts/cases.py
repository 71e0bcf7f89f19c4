"""The operations that benchmarks measure: fourteen from real models, and any number drawn from a seed."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

ITEM_BYTES = {"f16": 2, "f32": 4, "i32": 4}


@dataclass(frozen=True)
class Case:
    operation: str
    dtype: str
    shape: tuple[int, ...]
    # The axis to reduce, or None for all of them.
    axis: int | None = None
    levels: str = ""
    absolute: bool = False
    k: int = 0
    q: float = 0.5

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def flags(self) -> list[str]:
        axes = [] if self.axis is None else ["--axes", str(self.axis)]
        match self.operation:
            case "histogram":
                return ["--levels", self.levels] + ["--absolute"] * self.absolute
            case "median":
                return axes
            case "quantile":
                return ["--q", str(self.q), *axes]
            case "topk":
                return ["--k", str(self.k), "--axis", str(self.axis)]
            case _:
                return ["--axis", "all" if self.axis is None else str(self.axis)]

    def arguments(self, source: str | None = None) -> list[str]:
        """The command line, on a file or else on random data."""
        return [self.operation, source or f"random:{self.dtype}:{'x'.join(map(str, self.shape))}", *self.flags]

    def grown(self, axis: int, factor: float) -> "Case":
        shape = list(self.shape)
        shape[axis] = math.floor(shape[axis] * factor)
        return replace(self, shape=tuple(shape))

    def __str__(self) -> str:
        return " ".join(self.arguments())


LISTED = {
    "H1": Case("histogram", "f16", (8, 128, 1024), levels="8188", absolute=True),
    "H2": Case("histogram", "f16", (1024, 50272), levels="8188", absolute=True),
    "H3": Case("histogram", "f16", (1024, 4096), levels="pow2:-24:14", absolute=True),
    "H4": Case("histogram", "f32", (18, 64, 56, 56), levels="even:-6:6:2047"),
    "A1": Case("argmax", "f16", (16, 50400), 1),
    "A2": Case("argmax", "f32", (1, 250880), -1),
    "A3": Case("argmax", "f16", (32, 20, 30522), -1),
    "A4": Case("argmax", "f16", (8, 1000), -1),
    "A5": Case("argmax", "f16", (1, 49104, 90), -1),
    "A6": Case("argmax", "i32", (46, 77), -1),
    "A7": Case("argmin", "f32", (512, 4096), 0),
    "M1": Case("median", "f16", (3, 224, 224, 9), -1),
    "M2": Case("median", "f16", (1024, 4096), 1),
    "M3": Case("median", "f32", (8, 3, 224, 224)),
}


def between(rng: random.Random, least: float, most: float) -> int:
    """A number whose logarithm is uniform, so that each size is as likely as ten times that size."""
    return round(math.exp(rng.uniform(math.log(least), math.log(most))))


def draw_levels(rng: random.Random, dtype: str) -> tuple[str, bool]:
    match rng.choice(["one", "listed", "pow2", "even"]):
        case "one":
            return rng.choice([("8188", True), ("0", False), ("2.5", True)])
        case "listed":
            return ",".join(str(n / 8) for n in sorted(rng.sample(range(-24, 25), between(rng, 2, 24)))), False
        case "pow2":
            return f"pow2:{rng.randint(-24, -4)}:{rng.randint(0, 14)}", True
        case _:
            return f"even:-4:4:{between(rng, 15, 511 if dtype == 'f16' else 2047)}", False


def draw_case(rng: random.Random, operation: str, least_bytes: int, most_bytes: int) -> Case:
    dtype = rng.choice(["f16", "f32"] if operation == "histogram" else ["f16", "f16", "f32", "f32", "i32"])
    elements = math.ceil(between(rng, least_bytes, most_bytes) / ITEM_BYTES[dtype])
    if operation == "histogram":
        levels, absolute = draw_levels(rng, dtype)
        return Case(operation, dtype, (elements,), levels=levels, absolute=absolute)
    q = rng.choice([0.01, 0.25, 0.9, 0.999])
    if operation != "topk" and rng.random() < 1 / 8:
        return Case(operation, dtype, (elements,), q=q)
    length = between(rng, 8 if operation == "topk" else 3, min(elements, 256_000))
    rows = math.ceil(elements / length)
    shape, axis = ((length, rows), 0) if rng.random() < 1 / 4 else ((rows, length), 1)
    return Case(operation, dtype, shape, axis, k=between(rng, 2, min(length // 2, 1000) + 1), q=q)


def draw(seed: int, count: int, operations: Sequence[str], least_bytes: int, most_bytes: int) -> Iterator[Case]:
    """`count` cases that take the operations in turn."""
    rng = random.Random(seed)
    for operation in itertools.islice(itertools.cycle(operations), count):
        yield draw_case(rng, operation, least_bytes, most_bytes)
