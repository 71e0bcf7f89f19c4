"""Seeded ONNX graphs of the operators that ipusim takes, for comparing it with ONNX's reference evaluator."""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import numpy as np
import onnx
from checking import Array
from onnx import AttributeProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

FLOATS = ["float16", "float32", "float64"]
TYPES = [*FLOATS, "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
LARGEST = 2**63 - 1
MOST_ELEMENTS = 3000


def data(pick: Random, dtype: str, shape: Sequence[int]) -> Array:
    """Values with ties, the ends of the type's range, and neighbours that no narrower type tells apart."""
    pool: list[Any]
    if dtype == "bool":
        pool = [False, True]
    elif dtype in FLOATS:
        floats = np.finfo(dtype)
        pool = [0.0, -0.0, 1.0, 1 + float(floats.eps), floats.smallest_subnormal, -floats.tiny, floats.max, 2049.0]
        pool = pick.choice([pool, [*pool, math.nan, math.inf, -math.inf], []]) + [
            pick.uniform(0, 100) for _ in range(9)
        ]
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        pool = [0, 1, low, low + 1, high, high - 1, high // 2, high // 2 + 1, pick.randint(low, high)]
    return np.array(pick.choices(pool, k=math.prod(shape)), dtype).reshape(shape)


def untyped(names: Sequence[str]) -> list[ValueInfoProto]:
    return [helper.make_empty_tensor_value_info(name) for name in names]


class Graph:
    """A graph under construction. `values` holds what the reference evaluator gives for each tensor."""

    def __init__(self, seed: int) -> None:
        self.pick = Random(seed)
        self.opset = self.pick.choice([9, 11, 13, 18, 21])
        self.nodes: list[NodeProto] = []
        self.inputs: list[ValueInfoProto] = []
        self.initializers: list[TensorProto] = []
        self.feeds: dict[str, Array] = {}
        self.values: dict[str, Array] = {}
        shape = [self.pick.choice([1, 1, 2, 3, 5, 8]) for _ in range(self.pick.randint(1, 4))]
        self.tensors = [self.supply(data(self.pick, self.pick.choice(TYPES), shape))]
        for _ in range(self.pick.randint(1, 8)):
            made = self.pick.choice(GROWTHS)(self, self.pick.choice([self.tensors[-1], self.pick.choice(self.tensors)]))
            if made and self.values[made].size <= MOST_ELEMENTS:
                self.tensors.append(made)

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        return self.wrapped(helper.make_graph(self.nodes, "made", self.inputs, untyped(outputs), self.initializers))

    def wrapped(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])

    def evaluate(self, graph: onnx.GraphProto, feeds: dict[str, Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in ReferenceEvaluator(self.wrapped(graph)).run(None, feeds)]

    def add(self, operator: str, inputs: Sequence[str], **attributes: Any) -> str:
        name = f"t{len(self.values)}"
        node = helper.make_node(operator, inputs, [name])
        for key, value in attributes.items():
            if value is not None:
                kind = AttributeProto.INTS if isinstance(value, list) else None
                node.attribute.append(helper.make_attribute(key, value, attr_type=kind))
        feeds = {name: self.values[name] for name in inputs}
        alone = helper.make_graph([node], "one node", untyped(list(feeds)), untyped([name]))
        (result,) = self.evaluate(alone, feeds)
        self.nodes.append(node)
        self.values[name] = result
        return name

    def supply(self, value: Array) -> str:
        """A tensor that holds `value`, in one of the ways that a model has."""
        way = self.pick.choice(["node", "initializer", "input", "default", "override"])
        name, code = f"t{len(self.values)}", helper.np_dtype_to_tensor_dtype(value.dtype)
        stored = np.zeros_like(value) if way == "override" else value
        tensor = numpy_helper.from_array(stored, name)
        if self.pick.random() < 0.3:
            tensor = helper.make_tensor(name, code, stored.shape, stored.ravel())
        if way == "node":
            self.add("Constant", [], value=tensor)
        self.values[name] = value
        if way in ["initializer", "default", "override"]:
            self.initializers.append(tensor)
        if way in ["input", "default", "override"]:
            shape = [self.pick.choice([length, "?", None, f"n{length}"]) for length in value.shape]
            self.inputs.append(helper.make_tensor_value_info(name, code, shape))
        if way in ["input", "override"]:
            self.feeds[name] = value
        return self.add("Identity", [name]) if self.pick.random() < 0.2 else name

    def integers(self, values: Sequence[int]) -> str:
        return self.supply(np.array(values, np.int64))

    def axis(self, axis: int, rank: int) -> int:
        return axis - self.pick.choice([0, rank])

    def some_axis(self, x: str) -> int | None:
        """An axis of `x` that is not empty."""
        shape = self.values[x].shape
        axes = [axis for axis, length in enumerate(shape) if length]
        return self.axis(self.pick.choice(axes), len(shape)) if axes else None

    def with_axes(self, operator: str, x: str, axes: list[int] | None) -> str:
        if self.opset < 13 or axes is None:
            return self.add(operator, [x], axes=axes)
        return self.add(operator, [x, self.integers(axes)])


def extreme(g: Graph, x: str) -> str | None:
    if (axis := g.some_axis(x)) is None:
        return None
    last = g.pick.choice([None, 0, 1]) if g.opset >= 13 else None
    keepdims = g.pick.choice([None, 0, 1])
    return g.add(g.pick.choice(["ArgMax", "ArgMin"]), [x], axis=axis, keepdims=keepdims, select_last_index=last)


def cast(g: Graph, x: str) -> str | None:
    to, values = np.dtype(g.pick.choice(TYPES)), g.values[x]
    # ONNX leaves open what becomes of a float that an integer type cannot hold.
    if values.dtype.kind == "f" and to.kind in "iu" and not np.all((values >= 0) & (values < 127)):
        return None
    if g.opset >= 18 and g.pick.random() < 0.3:
        return g.add("CastLike", [x, g.supply(np.zeros(2, to))])
    return g.add("Cast", [x], to=helper.np_dtype_to_tensor_dtype(to))


def magnitude(g: Graph, x: str) -> str:
    return g.add("Abs", [x])


def reshape(g: Graph, x: str) -> str | None:
    shape = g.values[x].shape
    if 0 in shape:
        return None
    cut = g.pick.randint(0, len(shape))
    lengths = [*(g.pick.choice([0, length]) for length in shape[:cut]), -1, *[1] * g.pick.randint(0, 1)]
    return g.add("Reshape", [x, g.integers(lengths)])


def reshape_by_arithmetic(g: Graph, x: str) -> str | None:
    """Merges two axes, as an exporter does when their lengths vary."""
    shape = g.values[x].shape
    if len(shape) < 2 or 0 in shape or g.opset < 11:
        return None
    lengths = g.add("Shape", [x])
    first, second = (g.add("Gather", [lengths, g.supply(np.array(axis))]) for axis in range(2))
    merged = g.add("Mul", [first, second])
    for there, back in g.pick.sample([("Add", "Sub"), ("Mul", "Div")], g.pick.randint(0, 2)):
        merged = g.add(back, [g.add(there, [merged, first]), first])
    rest = g.add("Slice", [lengths, g.integers([2]), g.integers([LARGEST])])
    return g.add("Reshape", [x, g.add("Concat", [g.with_axes("Unsqueeze", merged, [0]), rest], axis=0)])


def flatten(g: Graph, x: str) -> str | None:
    shape = g.values[x].shape
    # The reference cannot flatten an empty tensor.
    return None if 0 in shape else g.add("Flatten", [x], axis=g.pick.randint(-len(shape), len(shape)))


def transpose(g: Graph, x: str) -> str:
    rank = g.values[x].ndim
    return g.add("Transpose", [x], perm=g.pick.choice([None, [], g.pick.sample(range(rank), rank)]))


def squeeze(g: Graph, x: str) -> str:
    shape = g.values[x].shape
    ones = [axis for axis, length in enumerate(shape) if length == 1 and g.pick.random() < 0.7]
    # Before opset 13 the reference takes the axes one at a time, which is right only in this order.
    axes = [g.axis(axis, len(shape)) for axis in ones] if g.opset >= 13 else ones
    return g.with_axes("Squeeze", x, g.pick.choice([None, axes]))


def unsqueeze(g: Graph, x: str) -> str:
    count = g.pick.randint(1, 2)
    rank = g.values[x].ndim + count
    axes = g.pick.sample(range(rank), count)
    return g.with_axes("Unsqueeze", x, [g.axis(axis, rank) for axis in axes] if g.opset >= 13 else sorted(axes))


def sliced(g: Graph, x: str) -> str | None:
    shape = g.values[x].shape
    if not shape:
        return None
    axes = g.pick.sample(range(len(shape)), g.pick.randint(1, len(shape)))
    steps = [g.pick.choice([1, 1, 2, 3, -1, -2, LARGEST]) if g.opset > 9 else 1 for _ in axes]
    # Going back from before an axis, the reference gives nothing where the standard gives the first element.
    starts = [g.pick.choice([0, -1, g.pick.randint(-shape[axis], shape[axis] + 2)]) for axis in axes]
    ends = [g.pick.choice([LARGEST if step > 0 else -LARGEST - 1] * 3 + [g.pick.randint(-9, 9)]) for step in steps]
    if g.opset == 9:
        return g.add("Slice", [x], starts=starts, ends=ends, axes=axes)
    return g.add("Slice", [x, *map(g.integers, [starts, ends, [g.axis(axis, len(shape)) for axis in axes], steps])])


def gather(g: Graph, x: str) -> str | None:
    if (axis := g.some_axis(x)) is None:
        return None
    length, shape = g.values[x].shape[axis], g.pick.choice([[], [1], [4], [2, 3], [0]])
    indices = [g.pick.randrange(-length, length) for _ in range(math.prod(shape))]
    return g.add(
        "Gather", [x, g.supply(np.array(indices, g.pick.choice(["int32", "int64"])).reshape(shape))], axis=axis
    )


def concat(g: Graph, x: str) -> str | None:
    if (axis := g.some_axis(x)) is None:
        return None
    shape = list(g.values[x].shape)
    shape[axis] = g.pick.randint(0, 3)
    parts = [x, g.supply(data(g.pick, g.values[x].dtype.name, shape)), x]
    return g.add("Concat", g.pick.sample(parts, g.pick.randint(1, 3)), axis=axis)


def measure(g: Graph, x: str) -> str:
    if g.pick.random() < 0.3:
        return g.add("Size", [x])
    lengths = g.add("Shape", [x])
    value = numpy_helper.from_array(data(g.pick, g.pick.choice(TYPES), [1]))
    return g.pick.choice([lengths, g.add("ConstantOfShape", [lengths], value=value)])


GROWTHS: list[Callable[[Graph, str], str | None]] = [
    *[extreme, cast, sliced] * 2,
    *[magnitude, reshape, reshape_by_arithmetic, flatten, transpose, squeeze, unsqueeze, gather, concat, measure],
]
