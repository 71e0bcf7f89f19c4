"""Arrays of any layout, and tensors of other libraries."""

import subprocess
import sys

import numpy
import pytest
from numpy.testing import assert_array_equal

import ipusim

pytestmark = pytest.mark.filterwarnings("ignore:.*which the chip")
BASE = numpy.random.default_rng(0).permutation(6 * 8 * 10).reshape(6, 8, 10).astype("f4")


def unchanged(x):
    """What the simulator read. A median over no axes gives its input."""
    return ipusim.median(x, axes=[], tiles=4).outputs["values"]


def field_of_records():
    records = numpy.zeros(BASE.shape, [("pad", "u1"), ("value", "f4")])
    records["value"] = BASE
    return records["value"]


LAYOUTS = {
    "row-major": BASE,
    "fortran": numpy.asfortranarray(BASE),
    "permuted": BASE.transpose(1, 2, 0),
    "strided": BASE[::2, 1:, ::3],
    "reversed": BASE[::-1, :, ::-2],
    "broadcast": numpy.broadcast_to(BASE[0, 0], (3, 4, 10)),
    "big-endian": BASE.astype(">f4")[:, ::2],
    "misaligned": numpy.frombuffer(b"\0" + BASE.tobytes(), "f4", offset=1),
    "field": field_of_records(),
    "odd halves": BASE.astype("f2").ravel()[1:],
    "scalar": numpy.float32(3),
    "empty": BASE[:0],
    "boolean": BASE > 200,
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_any_layout(name):
    x = LAYOUTS[name]
    assert_array_equal(unchanged(x), numpy.asarray(x, x.dtype.newbyteorder("=")), strict=True)


def test_anything_with_dlpack():
    class Foreign:
        def __dlpack__(self, **options):
            return BASE.T.__dlpack__(**options)

        def __dlpack_device__(self):
            return BASE.__dlpack_device__()

    assert_array_equal(unchanged(Foreign()), BASE.T)


def test_lists_and_pairs_of_rows_are_data():
    assert unchanged(((1, 2), (3, 4))).tolist() == unchanged([[1, 2], [3, 4]]).tolist() == [[1, 2], [3, 4]]


def test_outputs_are_the_callers_own():
    x = BASE.copy()
    values = unchanged(x)
    values += 1
    assert_array_equal(x, BASE)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's figure for peak memory")
@pytest.mark.parametrize("array", ["numpy.ones((4096, 8192), 'f4')", "torch.ones(4096, 8192)"])
def test_a_row_major_array_is_not_copied(array):
    library = pytest.importorskip(array.split(".")[0]).__name__
    program = f"""
import ipusim, {library}
def peak(): return next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line) * 1024
x = {array}
ipusim.argmax(x[:4], axis=1)
before = peak()
ipusim.argmax(x, axis=1, threads=1)
print((peak() - before) / x.nbytes)"""
    assert float(subprocess.check_output([sys.executable, "-c", program])) < 0.25


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (numpy.ones(3, "c8"), "complex64"),
        (numpy.array(["a"]), "str32"),
        (None, "object"),
        ([[1], [2, 3]], "list cannot be read"),
        (numpy.ma.masked_less(BASE, 5), "masked"),
        ([numpy.ma.masked_less(BASE, 5)] * 2, "masked"),
        (numpy.broadcast_to(numpy.float32(1), (1 << 30, 1 << 30)), "limit"),
        (ipusim.Spec((-1, 4), "f16"), "not a shape"),
        ("absent.npy", "absent.npy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_an_error(x, message):
    with pytest.raises(ipusim.Error, match=message):
        ipusim.argmax(x)
