"""The bench."""

from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_array_equal

import ipusim
from ipusim.vertex import Assembly, built_in, names

SCALE = Path(__file__).parents[2] / "examples/scale/scale.ron"


@pytest.mark.parametrize("length", [0, 1, 5, 6, 7, 100])
@pytest.mark.parametrize("offset", [0, 1])
def test_assembly_agrees_with_numpy(length, offset):
    x = numpy.random.default_rng(length).normal(size=2 * length).astype("f4")[::2]
    run = Assembly(SCALE).run({"x": x}, {"scale": numpy.float32(0.3)}, offsets={"x": offset})
    assert_array_equal(run.outputs["y"], x * numpy.float32(0.3), strict=True)


def test_assembly_costs_what_the_command_says(command):
    numpy.save("x.npy", numpy.ones(100, "f4"))
    run, printed = Assembly(SCALE).run({"x": "x.npy"}), command("vertex", "run", SCALE, "--input=x=x.npy")
    assert run.cycles == printed["cycles"]["total"]
    assert (run.worker_slots, run.instructions) == (printed["worker_slots"], printed["instructions"])
    assert "f32mul" in run.listing


def test_a_fault_names_its_line():
    description = '(entry: "f", workers: one, state: [Output(name: "y", dtype: u8)])'
    vertex = Assembly.from_text(description, "f: ld32 $m0, $mvertex_base, 0\nst32 $m0, $m0, 2\nexitz $mzero")
    with pytest.raises(ipusim.Error, match="source:2"):
        vertex.run(lengths={"y": 4})
    with pytest.raises(ipusim.Error, match="source:2"):
        Assembly.from_text(description, "f:\nfly $m0")


@pytest.mark.parametrize(
    ("inputs", "values", "message"),
    [
        ({}, {}, "`x`"),
        ({"z": [1]}, {}, "`z`"),
        ({"x": ipusim.Spec([4], "f32")}, {}, "no data"),
        ({"x": numpy.ones(1, "f4")}, {"scale": 1e300}, "`scale`"),
        ({"x": numpy.ones(1, "f4")}, {"scale": "two"}, "a number"),
    ],
)
def test_bad_arguments_are_errors(inputs, values, message):
    with pytest.raises(ipusim.Error, match=message):
        Assembly(SCALE).run(inputs, values)


def test_a_conversion_is_a_warning_unless_it_would_round():
    with pytest.warns(ipusim.SimulationWarning, match="converted f64 to f32"):
        Assembly(SCALE).run({"x": [0.5, 1]})
    with pytest.raises(ipusim.Error, match="would round 1 of its 2"):
        Assembly(SCALE).run({"x": [0.1, 1]})


def test_built_in_vertices_are_the_commands(command):
    assert names() == [vertex["name"] for vertex in command("vertex", "list")["vertices"]]
    options = {"elements": 999, "levels": 3, "offset": 1, "arithmetic": "uint", "seed": 4, "target": "mk1"}
    run = built_in("histogram_by_data", dtype=numpy.half, absolute=True, **options)
    flags = [f"--{name}={value}" for name, value in options.items()]
    printed = command("vertex", "run", "histogram_by_data", "--dtype=f16", "--absolute", *flags)
    assert (run.cycles, run.worker_slots) == (printed["cycles"]["total"], printed["worker_slots"])
    assert [counts.sum() for counts in run.outputs.values()] == [999]
    for name, bad, message in [("fly", {}, "no vertex"), ("add", {"levels": 0}, "levels must be")]:
        with pytest.raises(ipusim.Error, match=message):
            built_in(name, **bad)
