"""PopXL programs."""

import numpy
import pytest
from numpy.testing import assert_array_equal

import ipusim
import ipusim.popxl as popxl
import ipusim.popxl.ops as ops

X = (numpy.random.default_rng(0).permutation(4 * 6 * 5).reshape(4, 6, 5) - 50).astype("f4")


def store(tensor):
    stream = popxl.d2h_stream(tensor.shape, tensor.dtype)
    ops.host_store(stream, tensor)
    return stream


def compiled(program, x=X, **options):
    ir = popxl.Ir()
    with ir.main_graph:
        source = popxl.h2d_stream(x.shape, popxl.dtype.as_dtype(x), name="x")
        sink = store(program(ops.host_load(source)))
    return popxl.Session(ir, "ipu_model", **options), source, sink


def result(program, x=X):
    session, source, sink = compiled(program, x, tiles=8)
    with session:
        return session.run({source: x})[sink]


PROGRAMS = {
    "argmax": (ops.argmax, X.argmax(0).astype("i4")),
    "argmin": (lambda t: ops.argmin(t, dim=-1, keepdim=True), X.argmin(-1, keepdims=True).astype("i4")),
    "flat argmax": (lambda t: ops.argmax(t, None), X.argmax().astype("i4")),
    "median": (lambda t: ops.median(t, axis=1), numpy.sort(X, 1)[:, 2]),
    "median of axes": (
        lambda t: ops.median(t, [0, 2], True),
        numpy.quantile(X, 0.5, (0, 2), method="lower", keepdims=True),
    ),
    "histogram": (lambda t: ops.histogram(t, [0, 10.5], False), numpy.uint32([50, 11, 59])),
    "absolute histogram": (lambda t: ops.histogram(t, [10], absolute_of_input=True), numpy.uint32([19, 101])),
    "largest": (lambda t: ops.topk(t, 2, -1, True, True)[0], numpy.sort(X)[..., :-3:-1]),
    "smallest": (lambda t: ops.topk(t, k=3, axis=1, largest=False, sorted=False)[1], X.argsort(1)[:, :3].astype("i4")),
    "cast": (lambda t: ops.cast(ops.abs(t), popxl.float16), abs(X).astype("f2")),
    "narrow cast": (lambda t: ops.cast(t, popxl.int8), X.astype("i1")),
    "reshape": (lambda t: t.reshape((-1, 5)).T, X.reshape(-1, 5).T),
    "transpose": (lambda t: ops.transpose_(t, (1, 2, 0)).flatten(), X.transpose(1, 2, 0).flatten()),
    "slice": (lambda t: ops.slice(t, [1, None], [99, 0], [2, -1], [0, 2]), X[1::2, :, :0:-1]),
    "one slice": (lambda t: ops.slice(t, stop=-1, axis=1), X[:, :-1]),
    "index": (lambda t: t[-1, ::-2, 1:4], X[-1, ::-2, 1:4]),
    "empty": (lambda t: t[3:1], X[3:1]),
    "diagonal": (lambda t: t[0].diag(), X[0].diagonal()),
    "squeeze": (lambda t: ops.squeeze(t[:1, 2:3], [0]), X[0, 2:3]),
    "subsample": (lambda t: ops.subsample(t, [2, 4]), X[::2, ::4]),
    "split": (lambda t: ops.concat(ops.split(t, 3, axis=1)[::-1], 2), numpy.concatenate(numpy.split(X, 3, 1)[::-1], 2)),
    "uneven split": (lambda t: ops.split(t, [1, 4], -1)[1], X[..., 1:]),
    "constant": (lambda t: ops.concat([t[0, 0], popxl.constant([0.5, 2])]), numpy.float32([*X[0, 0], 0.5, 2])),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_operations(name):
    program, expected = PROGRAMS[name]
    assert_array_equal(result(program), expected, strict=True)


def test_a_session_runs_many_times_and_costs_what_the_call_does():
    session, source, sink = compiled(lambda t: ops.argmax(t, 1), tiles=8, target="bow")
    with pytest.raises(ValueError, match="until it has run"):
        _ = session.profile
    with session:
        for x in [X, -X, X[:, ::-1]]:
            assert_array_equal(session.run({source: x})[sink], x.argmax(1))
            assert session.profile.cycles == ipusim.argmax(x, 1, tiles=8, target="bow").cycles


def test_variables_change_between_runs():
    ir, data = popxl.Ir(), numpy.array([1.0, 5.0, 2.0])
    with ir.main_graph, popxl.in_sequence(), popxl.name_scope("head"):
        weights = popxl.variable(data, name="w")
        sink = store(ops.argmax(weights))
    data[0] = 9
    assert (weights.dtype, weights.id, ir.main_graph.variables) == (popxl.float32, "head/w", (weights,))
    with popxl.Session(ir) as session:
        assert session.run()[sink] == 1
        session.write_variable_data(weights, numpy.float32([1, 5, 7]))
        assert session.run()[sink] == 2 and session.get_tensor_data(weights).tolist() == [1, 5, 7]
        with pytest.raises(TypeError, match="float64"):
            session.write_variable_data(weights, data)
    assert session.profile.operations[0]["name"] == "head/argmax"


def test_each_load_and_store_takes_the_next_transfer():
    ir = popxl.Ir()
    ir.num_host_transfers = 4
    with ir.main_graph:
        source, sink = popxl.h2d_stream([6, 5], popxl.float32), popxl.d2h_stream([5], popxl.int32)
        for _ in range(4):
            ops.host_store(sink, ops.argmax(ops.host_load(source)))
    columns = numpy.zeros((5, 4), "i4")
    with popxl.Session(ir, tiles=4) as session:
        session.run_with_outputs({source: X}, {sink: columns.T})
        with pytest.raises(ValueError, match="Shape mismatch"):
            session.run({source: X[:3]})
    assert_array_equal(columns.T, X.argmax(1))


def test_a_run_checks_its_streams():
    session, source, sink = compiled(ops.abs, tiles=4)
    with pytest.raises(ValueError, match="with session"):
        session.run({source: X})
    with session:
        for inputs, error in [({}, ValueError), ({source: X.T}, ValueError), ({source: X.astype("i4")}, TypeError)]:
            with pytest.raises(error, match="x popxl.dtypes.float32"):
                session.run(inputs)
        with pytest.raises(TypeError):
            session.run({source: X.astype("f8")}, downcast_inputs=False)
        with pytest.warns(ipusim.SimulationWarning, match="f64 to f32"):
            assert_array_equal(session.run({source: X.astype("f8")})[sink], abs(X))


@pytest.mark.parametrize(
    ("program", "error", "message"),
    [
        (lambda t: ops.histogram(t, [1, 1], False), ValueError, "increasing"),
        (lambda t: ops.argmax(t, 3), ValueError, "axis 3"),
        (lambda t: t.reshape((7, -1)), ValueError, "cannot become"),
        (lambda t: ops.split(t, 3), ValueError, "do not divide"),
        (lambda t: ops.concat([t, ops.cast(t, popxl.half)]), TypeError, "same type"),
        (lambda t: ops.host_store(popxl.d2h_stream([1], t.dtype), t), ValueError, "shape"),
        (lambda t: ops.argmax(X), TypeError, "popxl.Tensor"),
        (lambda t: popxl.constant(2**40), ValueError, "downcast=False"),
        (lambda t: popxl.variable(numpy.int64([300]), popxl.int8), ValueError, "int8 cannot hold"),
        (lambda t: ops.matmul(t, t), ipusim.Error, "popxl.ops.matmul"),
        (lambda t: t + 1, NotImplementedError, "popxl.ops.add"),
        (lambda t: t[t], ipusim.Error, "popxl.ops.gather"),
        (lambda t: t.copy_to_ipu(1), ipusim.Error, "popxl.Tensor.copy_to_ipu"),
        (lambda t: t.ir.create_graph(abs), ipusim.Error, "popxl.Ir.create_graph"),
        (lambda t: popxl.remote_buffer, ipusim.Error, "popxl.remote_buffer"),
        (lambda t: popxl.Ir(replication=2), ipusim.Error, "replication"),
        (lambda t: ops.cast(t, popxl.complex64), ipusim.Error, "complex64"),
    ],
)
def test_errors_name_their_cause(program, error, message):
    with pytest.raises(error, match=message):
        compiled(program)


def test_tensors_belong_to_one_graph():
    with pytest.raises(RuntimeError, match="main_graph"):
        popxl.constant(1)
    with popxl.Ir().main_graph:
        foreign = popxl.constant([1, 2])
    with popxl.Ir().main_graph, pytest.raises(ValueError, match="not in the current graph"):
        ops.argmax(foreign)


def test_types_convert_between_libraries():
    for other in ["float16", numpy.float16, numpy.dtype(">f2"), numpy.ones(1, "f2")]:
        assert popxl.dtype.as_dtype(other) is popxl.half
    assert (popxl.dtype.as_dtype(float), popxl.int32.as_numpy(), popxl.uint32.is_signed) == (
        popxl.float32,
        numpy.int32,
        False,
    )
