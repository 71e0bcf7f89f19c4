"""Checks `ipusim run` on models made by the onnx package and exported by PyTorch."""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from checking import Array, Check, Command, require, run_checks, same
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

GRAPHCORE = "ai.graphcore"
TYPES = ["float16", "float32", "int32", "uint32", "int64", "uint64"]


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


class Greedy(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return x.argmax(dim=-1), x.abs().transpose(0, 1).argmin()


def pytorch_export(command: Command) -> None:
    x, path = shuffled(3, 40), command.folder / "model.onnx"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Greedy(),
            (torch.tensor(x),),
            path,
            input_names=["x"],
            output_names=["best", "least"],
            dynamo=False,
        )
    results = command.results(f"run model.onnx --input x={command.save('x', x)}")
    for name, expected in zip(["best", "least"], Greedy()(torch.tensor(x)), strict=True):
        same(results[name], expected.numpy())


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


def glue(command: Command) -> None:
    x = shuffled(2, 3, 8)
    lists = {"shape": [0, -1, 4], "axes": [-1, 1], "axis": [1]}
    constants = [numpy_helper.from_array(np.array(v), name) for name, v in lists.items()]
    nodes = [
        helper.make_node("Reshape", ["x", "shape"], ["a"]),
        helper.make_node("Transpose", ["a"], ["b"], perm=[2, 0, 1]),
        helper.make_node("Unsqueeze", ["b", "axes"], ["c"]),
        helper.make_node("Squeeze", ["c", "axis"], ["d"]),
        helper.make_node("Flatten", ["d"], ["e"], axis=-2),
        helper.make_node("Abs", ["e"], ["y"]),
    ]
    made = model(nodes, x, constants)
    (expected,) = ReferenceEvaluator(made).run(None, {"x": x})
    same(run(command, made, x)["y"], np.asarray(expected))


def cast(source: str, to: str, command: Command) -> None:
    x = (np.abs(shuffled(7, 9)) * 33.3).astype(source)
    node = helper.make_node("Cast", ["x"], ["y"], to=helper.np_dtype_to_tensor_dtype(np.dtype(to)))
    same(run(command, model([node], x), x)["y"], x.astype(to))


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


def checks() -> Iterator[tuple[str, Check]]:
    for dtype in TYPES[:2]:
        for absolute in [0, 1]:
            yield f"histogram of {dtype}", partial(popart_histogram, dtype, absolute)
    for axes in [None, [], [-1], [2, 0], [-1, 0, 1], [1]]:
        for keepdims in [None, 0]:
            yield f"median over {axes}", partial(reduce_median, axes, keepdims)
    for source in TYPES:
        for to in TYPES:
            yield f"cast of {source} to {to}", partial(cast, source, to)
    for check in [
        pytorch_export,
        halves_in_int32_data,
        external_data,
        glue,
        names_and_refusals,
    ]:
        yield check.__name__, check


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the ipusim command")
    run_checks(parser.parse_args().binary, checks())


if __name__ == "__main__":
    main()
