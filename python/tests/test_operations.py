"""Answers against NumPy, and cycles against the command."""

from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_array_equal

import ipusim

pytestmark = pytest.mark.filterwarnings("ignore:.*which the chip")
TYPES = ["float16", "float32", "float64", "int8", "uint8", "int16", "int32", "uint32", "int64"]


def case(seed):
    """A seeded array with ties, one of its axes, and keywords that must not change the answer."""
    rng = numpy.random.default_rng(seed)
    dtype, shape = TYPES[seed % len(TYPES)], rng.integers(2, 24, rng.integers(1, 4))
    x = (rng.normal(size=shape) * 8).round(1) if "float" in dtype else rng.integers(-40 * ("u" not in dtype), 40, shape)
    options = {"tiles": int(rng.choice([3, 16, 1472])), "target": str(rng.choice(["mk2", "bow"]))}
    return x.astype(dtype), int(rng.integers(-x.ndim, x.ndim)), options


def same_as_command(command, run, x, name, *flags, **options):
    numpy.save("x.npy", x)
    printed = command(name, "x.npy", *flags, *(f"--{flag}={value}" for flag, value in options.items()), "--out", "out")
    assert (run.cycles, run.profile.summary["cycles"]) == (printed["cycles"]["total"], printed["cycles"])
    assert run.profile.summary["memory"] == printed["memory"]
    assert run.outputs.keys() == printed["results"].keys()
    for output, array in run.outputs.items():
        assert_array_equal(array, numpy.load(f"out/{output}.npy"), strict=True)


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_extremes(command, name, seed):
    x, axis, options = case(seed)
    run = getattr(ipusim, name)(x, axis=axis, **options)
    assert_array_equal(run.outputs["indices"], getattr(x, name)(axis))
    same_as_command(command, run, x, name, f"--axis={axis}", **options)


@pytest.mark.parametrize("seed", range(10, 19))
def test_median(command, seed):
    x, axis, options = case(seed)
    run = ipusim.median(x, axes=[axis], keepdims=True, **options)
    assert_array_equal(run.outputs["values"], numpy.quantile(x, 0.5, axis, method="lower", keepdims=True), strict=True)
    assert_array_equal(numpy.take_along_axis(x, run.outputs["indices"], axis), run.outputs["values"])
    same_as_command(command, run, x, "median", f"--axes={axis}", "--keepdims", **options)


@pytest.mark.parametrize("seed", range(30, 39))
def test_quantile(command, seed):
    x, axis, options = case(seed)
    q = [0.3, [0, 0.75, 0.999]][seed % 2]
    run = ipusim.quantile(x, q=q, axes=axis, **options)
    assert_array_equal(run.outputs["values"], numpy.quantile(x, q, axis, method="lower"), strict=True)
    same_as_command(
        command, run, x, "quantile", f"--q={','.join(map(str, numpy.ravel(q)))}", f"--axes={axis}", **options
    )


@pytest.mark.parametrize("seed", range(40, 49))
def test_topk(command, seed):
    x, axis, options = case(seed)
    k, smallest = seed % (x.shape[axis] + 1), seed % 2 == 0
    run = ipusim.topk(x, k=k, axis=axis, smallest=smallest, **options)
    indices = numpy.argsort(x if smallest else -x.astype("f8"), axis, kind="stable").take(range(k), axis)
    assert_array_equal(run.outputs["indices"], indices)
    assert_array_equal(run.outputs["values"], numpy.take_along_axis(x, indices, axis), strict=True)
    same_as_command(command, run, x, "topk", f"--k={k}", f"--axis={axis}", *["--smallest"] * smallest, **options)


@pytest.mark.parametrize("seed", range(20, 29))
def test_histogram(command, seed):
    x, _, options = case(seed)
    levels = [-4, 0, 2, 16]
    run = ipusim.histogram(x, levels, **options)
    assert_array_equal(run.outputs["counts"], numpy.histogram(x, [-numpy.inf, *levels, numpy.inf])[0])
    same_as_command(command, run, x, "histogram", "--levels=-4,0,2,16", **options)


def test_the_flags_of_a_histogram():
    x = numpy.float32([-3, -1, 0.5, 2, 9])
    run = ipusim.histogram(x, numpy.float32([0, 1, 3]), absolute=True, bins="closed", update=numpy.float32([10, 20]))
    assert_array_equal(run.outputs["counts"], numpy.float32([11, 23]), strict=True)
    assert run.levels["counts"].tolist() == [0, 1, 3]
    assert ipusim.histogram(x, "pow2:0:1", counts=numpy.float32).outputs["counts"].dtype == "f4"
    assert ipusim.histogram(x, 0).outputs["counts"].tolist() == [2, 3]


def test_integer_levels_stay_exact():
    big = 2**53
    assert ipusim.histogram(numpy.int64([big, big + 1]), [0.5, big + 1]).outputs["counts"].tolist() == [0, 1, 1]


def test_the_flags_of_selections():
    x = numpy.float32([[5, 1, 5], [0, 7, 2]])
    assert ipusim.argmax(x, None).outputs["indices"] == 4
    assert ipusim.argmax(x, numpy.int64(1), last_index=True, keepdims=1).outputs["indices"].tolist() == [[2], [1]]
    assert ipusim.median(x, axes=[]).outputs["values"].shape == x.shape
    assert ipusim.median(x, 1, grad=numpy.float32([3, 4])).outputs["grad"].tolist() == [[3, 0, 0], [0, 0, 4]]


def test_every_option_reaches_the_run(command):
    options = {"target": "mk1", "tiles": 8, "chips": 2, "mapping": "transposed", "plan": "poplibs", "seed": 3}
    options |= {"distribution": "uniform", "arithmetic": "float", "threads": 1}
    run = ipusim.argmax("random:f32:16x64", axis=1, set={"workers": 4}, **options)
    flags = [f"--{name}={value}" for name, value in options.items()]
    printed = command("argmax", "random:f32:16x64", "--axis=1", "--set=workers=4", *flags)
    assert run.cycles == printed["cycles"]["total"] != ipusim.argmax("random:f32:16x64", axis=1, **options).cycles
    assert run.outputs["indices"].tolist() == printed["results"]["indices"]["values"]


@pytest.mark.parametrize("spec", [ipusim.Spec((64, 300), "f16"), ([64, 300], numpy.float16), ((64, 300), "f2")])
def test_a_shape_and_a_type_give_an_estimate(command, spec):
    run = ipusim.argmax(spec, axis=1)
    assert run.outputs == {} and run.profile.summary["estimated"]
    assert run.cycles == command("argmax", "random:f16:64x300", "--axis=1", "--estimate")["cycles"]["total"]


def test_a_shape_for_a_second_tensor_gives_an_estimate():
    x = numpy.ones((3, 4), "f4")
    assert ipusim.histogram(x, [1, 2], update=ipusim.Spec([3], "u32")).profile.summary["estimated"]
    assert ipusim.median(x, [1], grad=ipusim.Spec([3], "f32")).profile.summary["estimated"]


def test_a_workload_takes_arrays_files_and_shapes():
    Path("w.ron").write_text(
        """(inputs: [(name: "x")], outputs: ["best"],
        steps: [Abs(input: "x", output: "size"), ArgMax(input: "size", output: "best", axis: 1)])"""
    )
    x = numpy.float32([[1, -9, 2], [4, 3, -8]])
    numpy.savez("both.npz", a=x, b=x.T)
    run = ipusim.run("w.ron", inputs={"x": x})
    assert run.outputs["best"].tolist() == [1, 2]
    assert ipusim.run("w.ron", {"x": ipusim.Spec(x.shape, x.dtype)}).profile.summary["estimated"]
    with pytest.warns(ipusim.SimulationWarning, match="converted f32 to f16"):
        other = ipusim.run(Path("w.ron"), {"x": Path("both.npz")}, "size", tensor={"x": "b"}, dtype={"x": "f2"})
    assert_array_equal(other.outputs["size"], abs(x.T).astype("f2"), strict=True)


def test_a_pattern_takes_each_tensor_of_a_checkpoint():
    numpy.savez("c.npz", w1=numpy.float32([-1, 1, 2]), w2=numpy.float32([[-3, -4]]), bias=numpy.float32([5]))
    outputs = ipusim.histogram("c.npz", [0], tensor="w*").outputs
    assert (outputs["counts"].tolist(), outputs["counts_by_tensor"].tolist()) == ([3, 2], [[1, 2], [2, 0]])


def test_a_model_runs():
    from onnx import TensorProto, helper, save

    node = helper.make_node("ArgMax", ["x"], ["y"], axis=1, keepdims=0)
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 3])
    y = helper.make_tensor_value_info("y", TensorProto.INT64, ["batch"])
    save(helper.make_model(helper.make_graph([node], "g", [x], [y])), "m.onnx")
    run = ipusim.run("m.onnx", {"x": numpy.float32([[1, 9, 2], [4, 3, 8]])})
    assert_array_equal(run.outputs["y"], numpy.int64([1, 2]), strict=True)
    assert ipusim.run("m.onnx", {"x": ipusim.Spec((500, 3), "f32")}).profile.operations[0]["what"].count("500") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axis": 2}, "axis 2 is out of range"),
        ({"axis": [0, 1]}, "one axis"),
        ({"tiles": -1}, "tiles=-1"),
        ({"tiles": "many"}, "tiles='many'"),
        ({"threads": 0}, "threads=0"),
        ({"target": "mk9"}, "mk9"),
        ({"arithmetic": "fast"}, "arithmetic: `fast` is not one of"),
        ({"set": {"wheels": 4}}, "wheels"),
        ({"dtype": "complex64"}, "complex64"),
        ({"seed": 1}, "random"),
        ({"tiles": 1, "set": {"tile_bytes": 4096}}, "does not fit"),
    ],
)
def test_bad_keywords_are_errors_that_name_the_cause(options, message):
    with pytest.raises(ipusim.Error, match=message):
        ipusim.argmax(numpy.ones((64, 64), "f4"), **options)


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="tile'"):
        ipusim.argmax(numpy.ones(4, "f4"), tile=4)


def test_a_warning_points_at_the_caller():
    with pytest.warns(ipusim.SimulationWarning, match="rounded 1 of 2") as caught:
        ipusim.argmax(numpy.float32([0.1, 1]), dtype="f16")
    assert caught[0].filename == __file__
