"""Checks `ipusim run` on ONNX's own node tests, on generated graphs and on PyTorch's exports."""

import argparse
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import torch
from checking import Array, Check, Command, require, run_checks, same
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase
from onnx.reference import ReferenceEvaluator
from onnx_graphs import TYPES, Graph

GRAPHCORE = "ai.graphcore"
# Those that take any data. Arithmetic is only done on shapes, which the node tests do not give it.
OPERATORS = {
    *["Abs", "ArgMax", "ArgMin", "Cast", "CastLike", "Concat", "Constant", "ConstantOfShape", "Flatten", "Gather"],
    *["Identity", "Reshape", "Shape", "Size", "Slice", "Squeeze", "TopK", "Transpose", "Unsqueeze"],
}
# The types that are read but cannot be cast to, and those that results of them are written as.
WIDENED = {
    "bfloat16": "float32",
    "float8_e8m0fnu": "float32",
    **{f"float8_{name}": "float16" for name in ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"]},
}


def model(nodes: Sequence[NodeProto], x: Array | None, constants: Sequence[TensorProto] = ()) -> onnx.ModelProto:
    """A model whose input is `x` and whose outputs are those of its last node."""
    inputs = []
    if x is not None:
        dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
        inputs.append(helper.make_tensor_value_info("x", dtype, x.shape))
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output]
    graph = helper.make_graph(nodes, "check", inputs, outputs, constants)
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid(GRAPHCORE, 1)]
    return helper.make_model(graph, opset_imports=opsets)


def run(command: Command, made: onnx.ModelProto, x: Array) -> dict[str, Array]:
    onnx.save(made, command.folder / "model.onnx")
    return command.results(f"run model.onnx --input x={command.save('x', x)}")


def shuffled(*shape: int) -> Array:
    """Distinct values, so that every index is determined."""
    values = np.random.default_rng(0).permutation(int(np.prod(shape)))
    return (values - 20).reshape(shape).astype(np.float32)


def popart_histogram(dtype: str, absolute: int, command: Command) -> None:
    """The values are those of PopART's own test of the operator."""
    x = np.array([-10, -0.1, 0.01, 0.09, 1.1, 4, 6.9, 7, 8, 900], dtype)
    node = helper.make_node(
        "Histogram",
        ["x"],
        ["y"],
        domain=GRAPHCORE,
        levels=[0.1, 7.0, 3.1],
        absoluteOfInput=absolute,
    )
    expected = [2, 2, 2, 4] if absolute else [4, 1, 2, 3]
    same(run(command, model([node], x), x)["y"], np.array(expected, np.uint32))


def reduce_median(axes: list[int] | None, keepdims: int | None, command: Command) -> None:
    x = shuffled(3, 4, 5)
    node = helper.make_node(
        "ReduceMedian",
        ["x"],
        ["values", "indices"],
        domain=GRAPHCORE,
        keepdims=keepdims,
    )
    if axes is not None:
        node.attribute.append(helper.make_attribute("axes", axes, attr_type=AttributeProto.INTS))
    reduced = [0, 1, 2] if axes is None else sorted(axis % 3 for axis in axes)
    kept = [axis for axis in range(3) if axis not in reduced]
    rows = x.transpose(kept + reduced).reshape([x.shape[axis] for axis in kept] + [-1])
    values, indices = (part.numpy() for part in torch.tensor(rows).median(dim=-1))
    ones = [] if keepdims == 0 else reduced
    results = run(command, model([node], x), x)
    same(results["values"], np.expand_dims(values, ones))
    same(results["indices"], np.expand_dims(indices, ones).astype(np.int32))


EXPORTS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "last token": lambda x: x[:, -1].argmax(-1),
    "top 5 values": lambda x: x.topk(5).values,
    "top 5 indices": lambda x: x.topk(5).indices,
    "least 2 of a column": lambda x: x.topk(2, dim=1, largest=False).indices,
    "keepdim": lambda x: x.argmax(keepdim=True),
    "least magnitude": lambda x: x.flatten(2).abs().transpose(0, 1).argmin(-1),
    "merged axes": lambda x: x.view(x.size(0) * x.size(1), -1).argmax(1),
    "half, backwards": lambda x: x[:, x.size(1) - 2, : x.size(2) // 2 : 2].flip(1).argmax(-1).to(torch.uint8),
}


class Exported(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.function = EXPORTS[name]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(x)


def pytorch_export(name: str, dynamo: bool, varies: bool, command: Command) -> None:
    axes = {"x": {0: "batch", 1: "tokens", 2: "words"}}
    torch.onnx.export(
        Exported(name).eval(),
        (torch.tensor(shuffled(2, 3, 40)),),
        command.folder / "model.onnx",
        input_names=["x"],
        output_names=["y"],
        dynamo=dynamo,
        dynamic_axes=axes if varies and not dynamo else None,
        dynamic_shapes=axes if varies and dynamo else None,
        verbose=False,
    )
    x = shuffled(4, 5, 30) if varies else shuffled(2, 3, 40)
    found = command.results(f"run model.onnx --input x={command.save('x', x)}")["y"]
    (reference,) = ReferenceEvaluator(str(command.folder / "model.onnx")).run(None, {"x": x})
    same(found, np.asarray(reference))
    # With `dynamo`, the graph of `keepdim` itself has a result of one axis.
    same(found.ravel(), EXPORTS[name](torch.tensor(x)).numpy().ravel())


def node_tests() -> Iterator[tuple[str, Check]]:
    """Each of ONNX's own tests whose operators and types ipusim takes."""
    untested = set(OPERATORS)
    for case in collect_testcases():
        if case.model is None or not case.data_sets:
            continue
        operators = {node.op_type for node in case.model.graph.node}
        tensors = [tensor for pair in case.data_sets for side in pair for tensor in side]
        if operators <= OPERATORS and all(
            isinstance(tensor, np.ndarray | np.generic | TensorProto) for tensor in tensors
        ):
            types = [array(tensor).dtype.name for tensor in tensors]
            if all(name in TYPES or name in WIDENED for name in types):
                untested -= operators
                yield case.name, partial(node_test, case)
    require(not untested, f"ONNX has no test of {untested}")


def array(tensor: object) -> Array:
    return numpy_helper.to_array(tensor) if isinstance(tensor, TensorProto) else np.asarray(tensor)


def node_test(case: TestCase, command: Command) -> None:
    assert case.model is not None and case.data_sets is not None
    graph, (inputs, outputs) = case.model.graph, case.data_sets[0]
    onnx.save(case.model, command.folder / "model.onnx")
    line = "run model.onnx"
    for declared, tensor in zip(graph.input, inputs, strict=True):
        onnx.save_tensor(numpy_helper.from_array(array(tensor)), command.folder / f"{declared.name}.pb")
        line += f" --input {declared.name}={declared.name}.pb"
    if "cast" in case.name and array(outputs[0]).dtype.name in WIDENED:
        return command.refuses(line, "cast")
    for plan in ["auto", "poplibs"]:
        found = command.results(f"{line} --plan {plan}")
        for declared, expected in zip(graph.output, map(array, outputs), strict=True):
            same(found[declared.name], expected.astype(WIDENED.get(expected.dtype.name, expected.dtype)))


def generated(seed: int, command: Command) -> None:
    """Some graphs are cut at a tensor in the middle, and some are asked for one that is not their output."""
    graph = Graph(seed)
    pick, feeds = graph.pick, dict(graph.feeds)
    outputs = sorted({graph.tensors[-1], pick.choice(graph.tensors)})
    is_asked = pick.random() < 0.3
    onnx.save(graph.model(graph.tensors[:1] if is_asked else outputs), command.folder / "model.onnx")
    expected = graph.evaluate(graph.model(outputs).graph, feeds)
    if pick.random() < 0.3:
        cut = pick.choice(graph.tensors)
        feeds[cut] = graph.values[cut]
    flags = [f"--input {name}={command.save(name, value)}" for name, value in feeds.items()]
    flags += [f"--output {name}" for name in outputs if is_asked]
    flags += [f"--tiles {pick.choice([1, 5, 64])} --plan {pick.choice(['auto', 'poplibs'])}"]
    flags += [f"--mapping {pick.choice(['linear', 'linear', 'transposed', 'cyclic:3', 'best'])}"]
    found = command.results(f"run model.onnx {' '.join(flags)}")
    for name, value in zip(outputs, expected, strict=True):
        same(found[name], value)


def halves_in_int32_data(command: Command) -> None:
    halves = np.array([1.5, -2, 65504, 6e-8], np.float16)
    bits = halves.view(np.uint16).tolist()
    constant = TensorProto(name="w", data_type=TensorProto.FLOAT16, dims=[4], int32_data=bits)
    made = model([helper.make_node("Identity", ["w"], ["y"])], None, [constant])
    onnx.save(made, command.folder / "model.onnx")
    same(command.results("run model.onnx")["y"], halves)


def external_data(command: Command) -> None:
    w = shuffled(30, 40)
    node = helper.make_node("ArgMax", ["w"], ["y"], keepdims=0)
    made = model([node], None, [numpy_helper.from_array(w, "w")])
    onnx.save(
        made,
        command.folder / "model.onnx",
        save_as_external_data=True,
        location="w.bin",
    )
    same(command.results("run model.onnx")["y"], w.argmax(axis=0))
    command.refuses("run model.onnx --profile w.bin", "also the input")


def names_and_refusals(command: Command) -> None:
    x, path = shuffled(4), command.folder / "model.onnx"
    onnx.save(model([helper.make_node("ArgMax", ["x"], ["y"], "my_node")], x), path)
    command.refuses("run model.onnx", "input `x`")
    command.refuses("run model.onnx --input x=random:f32:5", "shape")
    estimate = command.attempt("run model.onnx --estimate --json")
    require('"my_node"' in estimate.stdout, "the node's name is not in the profile")
    nodes = [
        helper.make_node("Relu", ["x"], ["a"]),
        helper.make_node("Exp", ["a"], ["y"]),
    ]
    onnx.save(model(nodes, x), path)
    command.refuses("run model.onnx --estimate", "Exp, Relu")


def checks(seeds: range) -> Iterator[tuple[str, Check]]:
    for dtype in TYPES[:2]:
        for absolute in [0, 1]:
            yield f"histogram of {dtype}", partial(popart_histogram, dtype, absolute)
    for axes in [None, [], [-1], [2, 0], [-1, 0, 1], [1]]:
        for keepdims in [None, 0]:
            yield f"median over {axes}", partial(reduce_median, axes, keepdims)
    for check in [halves_in_int32_data, external_data, names_and_refusals]:
        yield check.__name__, check
    for name, dynamo, varies in product(EXPORTS, [False, True], [False, True]):
        yield f"{name}, {dynamo=}, {varies=}", partial(pytorch_export, name, dynamo, varies)
    yield from node_tests()
    for seed in seeds:
        yield f"generated graph {seed}", partial(generated, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the ipusim command")
    parser.add_argument("--graphs", type=int, default=1000, help="how many to generate")
    parser.add_argument("--seed", type=int, default=0, help="of the first graph")
    args = parser.parse_args()
    # The exporters, and the making of ONNX's tests, warn of much that is none of ipusim's.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    run_checks(args.binary, checks(range(args.seed, args.seed + args.graphs)))


if __name__ == "__main__":
    main()
