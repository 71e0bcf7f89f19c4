"""Profiles, studies, and how they show themselves."""

import html
import pickle
from pathlib import Path

import numpy
import pandas
import pytest

import ipusim

X = "random:f16:16x500"
WORKLOAD = f'(inputs: [(name: "x", source: "{X}")], steps: [ArgMax(input: "x", output: "y", axis: 1)], outputs: ["y"])'


def test_a_profile_is_saved_as_the_command_saves_it(command):
    run = ipusim.argmax(X, axis=1, tiles=8, listings=True)
    run.profile.save("ours.ron")
    command("argmax", X, "--axis=1", "--tiles=8", "--profile=theirs.ron")
    assert Path("ours.ron").read_text() == Path("theirs.ron").read_text()
    assert ipusim.Profile.load("theirs.ron") == run.profile != ipusim.argmax(X, axis=1, tiles=4).profile


def test_pages_and_traces_are_the_commands(command):
    profile = ipusim.median(numpy.eye(20, dtype="f4"), 1, tiles=4).profile
    profile.save("p.ron")
    profile.save_html("ours.html")
    profile.save_trace("ours.json")
    printed = command("report", "p.ron", "--html=theirs.html", "--trace=theirs.json")
    assert printed["findings"] == profile.findings
    for ending in ["html", "json"]:
        assert Path(f"ours.{ending}").read_bytes() == Path(f"theirs.{ending}").read_bytes()


def test_saving_never_replaces_an_input():
    Path("w.ron").write_text(WORKLOAD)
    with pytest.raises(ipusim.Error, match="cannot write w.ron"):
        ipusim.run("w.ron").profile.save("w.ron")
    assert Path("w.ron").read_text() == WORKLOAD


def test_steps_and_vertices_are_rows():
    profile = ipusim.histogram(X, "pow2:-2:2", tiles=8).profile
    steps, vertices = pandas.DataFrame(profile.steps), pandas.DataFrame(profile.vertices)
    assert steps[steps.kind != "Host"].cycles.sum() == profile.cycles
    assert set(vertices.step) == set(steps[steps.kind == "Compute"].index)
    assert vertices["count"].max() == 8 and vertices.float.sum() > 0


def test_a_step_is_described():
    profile = ipusim.histogram(X, "pow2:-2:2", tiles=8).profile
    assert profile.vertices[0]["name"] in profile.describe("*") and "listings=True" in profile.describe("*")
    assert "slots a trip" in ipusim.histogram(X, "pow2:-2:2", tiles=8, listings=True).profile.describe("*")
    with pytest.raises(ipusim.Error, match="absent"):
        profile.describe("absent")


def test_a_saved_profile_runs_again_on_its_array():
    x = numpy.eye(20, dtype="f4")
    first = ipusim.median(x, 1, tiles=4)
    first.profile.save("p.ron")
    assert ipusim.run("p.ron", {"input": x}).profile == first.profile


def test_a_diff_gates_on_a_rise():
    fast, slow = (ipusim.argmax(X, axis=1, tiles=tiles).profile for tiles in [16, 1])
    assert fast.diff(slow, fail_above=5).failed and not slow.diff(fast, fail_above=5).failed
    assert not fast.diff(slow, fail_above=5, fail_time_above=1e6, fail_memory_above=1e6).failed
    assert f"{slow.cycles:,}" in repr(fast.diff(slow))
    with pytest.raises(ipusim.Error):
        fast.diff(slow, fail_above=float("nan"))


def test_a_notebook_gets_the_page_and_names_stay_text():
    Path("w.ron").write_text(WORKLOAD.replace('"y"', '"<img src=x>"'))
    run = ipusim.run("w.ron", tiles=4)
    shown = run._repr_html_()
    assert html.escape(run.profile.html()) in shown and "&lt;img src=x&gt;" in shown and "<img" not in shown
    assert f"{run.cycles:,}" in repr(run)


def test_results_survive_pickling():
    run, swept = ipusim.histogram(X, [0], tiles=4), ipusim.study(ipusim.argmax, X, tiles=[1, 2])
    copy = pickle.loads(pickle.dumps(run))
    assert (copy.cycles, copy.profile, repr(copy)) == (run.cycles, run.profile, repr(run))
    assert copy.outputs["counts"].tolist() == run.outputs["counts"].tolist()
    assert pickle.loads(pickle.dumps(swept)).points == swept.points


def test_each_point_of_a_study_is_the_call():
    x = numpy.random.default_rng(0).normal(size=(8, 200)).astype("f2")
    swept = ipusim.study(
        ipusim.histogram,
        x,
        absolute=True,
        tiles=numpy.array([2, 8]),
        levels=["pow2:-2:2", [0.5, 1]],
        set={"workers": [4, 6]},
    )
    table = pandas.DataFrame(swept.points)
    assert table.tiles.tolist() == [2] * 4 + [8] * 4 and set(table.status) == {"ok"}
    for point in swept.points:
        run = ipusim.histogram(
            x, point["levels"], absolute=True, tiles=point["tiles"], set={"workers": point["workers"]}
        )
        assert (point["cycles"], point["peak_tile_bytes"]) == (run.cycles, run.profile.peak_tile_bytes)
    assert "&lt;svg" in swept._repr_html_()


def test_paired_axes_move_together():
    swept = ipusim.study(
        ipusim.argmax, X, tiles=[2, 4], plan=["auto"], set={"workers": [6, 3]}, paired=["tiles", "workers"]
    )
    assert [(point["tiles"], point["workers"]) for point in swept.points] == [(2, 6), (4, 3)]


def test_a_study_of_shapes_needs_no_data():
    swept = ipusim.study(
        ipusim.median, ipusim.Spec([1], "f32"), axes=[1], shape=[(4, 50), (4, 500)], dtype=["f2", "f4"], tiles=4
    )
    assert [(point["shape"], point["dtype"]) for point in swept.points][1:3] == [("4x50", "f32"), ("4x500", "f16")]
    assert swept.points[2]["cycles"] == ipusim.median(ipusim.Spec((4, 500), "f16"), [1], tiles=4).cycles


def test_a_study_of_a_file_is_the_commands(command):
    Path("w.ron").write_text(WORKLOAD)
    Path("s.ron").write_text('(workload: "w.ron", axes: [Tiles([2, 4]), Plan(["auto", "poplibs"])])')
    command("study", "s.ron", "--out=theirs")
    by_keywords = ipusim.study("w.ron", tiles=[2, 4], plan=["auto", "poplibs"], out="ours")
    assert by_keywords.points == ipusim.study("s.ron").points == ipusim.Study.load("theirs/results.ron").points
    assert Path("ours/results.csv").read_text() == Path("theirs/results.csv").read_text()
    assert list(by_keywords.points[0]) == list(pandas.read_csv("ours/results.csv"))


def test_a_study_of_a_checkpoint_has_totals():
    numpy.savez("c.npz", w1=numpy.ones(40, "f4"), w2=numpy.ones(900, "f4"), bias=numpy.ones(3, "f4"))
    swept = ipusim.study(ipusim.argmax, "c.npz", tensor=["w*"], tiles=2)
    assert [point["tensor"] for point in swept.points] == ["w1", "w2"]
    assert swept.totals[0]["cycles"] == sum(point["cycles"] for point in swept.points)


def test_a_failed_point_is_a_row_and_a_warning():
    with pytest.warns(ipusim.SimulationWarning, match="1 of 2 points failed.*does not fit"):
        swept = ipusim.study(ipusim.argmax, "random:f32:4x50000", axis=1, tiles=[1, 4])
    assert [(point["status"], point["cycles"] is None) for point in swept.points] == [("failed", True), ("ok", False)]


@pytest.mark.parametrize(
    ("what", "keywords", "message"),
    [
        (ipusim.argmax, {}, "at least one axis"),
        (ipusim.argmax, {"tiles": []}, "no values"),
        (ipusim.argmax, {"arithmetic": ["fast"]}, "fast"),
        (ipusim.argmax, {"tiles": [1], "paired": ["tiles", "chips"]}, "chips"),
        (numpy.argmax, {"tiles": [1]}, "cannot be studied"),
    ],
)
def test_a_bad_study_is_an_error(what, keywords, message):
    with pytest.raises(ipusim.Error, match=message):
        ipusim.study(what, X, **keywords)
