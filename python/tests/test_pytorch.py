"""PyTorch's tensors and its answers. These are skipped where it is not installed."""

import numpy
import pytest
from numpy.testing import assert_array_equal

import ipusim
import ipusim.popxl as popxl

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*which the chip")
TYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int8, torch.int64]


def tensor(seed):
    """A seeded view that has ties and is not contiguous."""
    values = torch.randn(9, 14, 21, generator=torch.Generator().manual_seed(seed)) * 8
    return values.round(decimals=1).to(TYPES[seed % len(TYPES)]).permute(2, 0, 1)[1:]


@pytest.mark.parametrize("seed", range(12))
def test_answers_are_pytorchs(seed):
    x, axis, levels = tensor(seed), seed // 4, torch.tensor([-4, 0, 2, 16], dtype=torch.bfloat16)
    assert_array_equal(ipusim.argmax(x, axis).outputs["indices"], x.argmax(axis))
    assert_array_equal(ipusim.argmin(x, axis).outputs["indices"], x.argmin(axis))
    assert_array_equal(ipusim.median(x, axis).outputs["values"], x.median(axis).values.double())
    quantiles = x.double().quantile(0.75, axis, interpolation="lower")
    assert_array_equal(ipusim.quantile(x, 0.75, axis).outputs["values"], quantiles)
    assert_array_equal(ipusim.topk(x, 3, axis).outputs["values"], x.topk(3, axis).values.double())
    bins = torch.bucketize(x.double().flatten(), levels, right=True)
    assert_array_equal(ipusim.histogram(x, levels).outputs["counts"], bins.bincount(minlength=5))


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_eight_bit_floats(dtype):
    x = tensor(2).to(dtype)
    assert_array_equal(ipusim.median(x, axes=[], tiles=4).outputs["values"], x.double())


def test_a_parameter_that_needs_its_gradient():
    assert ipusim.argmax(torch.nn.Parameter(torch.tensor([1.0, 3, 2]))).outputs["indices"] == 1


def test_tensors_that_are_not_plain_memory_are_errors():
    for x in [torch.ones(3, device="meta"), torch.eye(3).to_sparse()]:
        with pytest.raises(ipusim.Error, match="host's memory"):
            ipusim.argmax(x)


def test_its_shapes_and_types_are_understood():
    x = tensor(0)
    assert ipusim.argmax((x.shape, x.dtype)).cycles == ipusim.argmax(ipusim.Spec([20, 9, 14], numpy.half)).cycles
    assert popxl.dtype.as_dtype(x) is popxl.dtype.as_dtype(torch.half) is popxl.half
    assert popxl.int32.as_torch() is torch.int32
