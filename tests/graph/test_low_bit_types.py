"""Types of 8 bits or fewer. Expected values come from ml_dtypes and ONNX's reference."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from hostcann import UnsupportedError, backend
from support.harness import Net

FLOATS = "FLOAT8E4M3FN FLOAT8E4M3FNUZ FLOAT8E5M2 FLOAT8E5M2FNUZ FLOAT6E2M3 FLOAT6E3M2 FLOAT4E2M1"
INTEGERS = "INT4 UINT4 INT2 UINT2"
TYPES = f"{FLOATS} {INTEGERS}".split()
HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


def kind_of(name):
    number = getattr(onnx.TensorProto, name)
    return number, helper.tensor_dtype_to_np_dtype(number)


def every_number(name):
    bits = int(name.lstrip("FLOATUIN")[0])
    return np.arange(1 << bits, dtype=np.uint8).view(kind_of(name)[1])


def check(net, *outputs):
    model = net.model(*outputs)
    feed = {port.name: x for port, x in zip(net.ports, net.inputs)}
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(model).run(None, feed)
    for found, wanted in zip(backend.prepare(model).run(net.inputs), expected, strict=True):
        assert found.dtype == wanted.dtype
        np.testing.assert_array_equal(found.astype(float), wanted.astype(float))


@pytest.mark.parametrize("name", [*TYPES, "FLOAT8E8M0"])
def test_every_number_is_read_however_it_is_stored(name):
    numbers, net = every_number(name), Net(opset=28)
    odd = numbers[1:]
    sources = [net.given(numbers), net.Identity(odd), net.Transpose(net.given(odd.reshape(1, -1)))]
    if name != "FLOAT8E8M0":
        finite = odd[np.isfinite(odd.astype(float))]
        net.weights.append(helper.make_tensor("listed", kind_of(name)[0], finite.shape, finite))
        sources.append("listed")
    check(net, *(net.Cast(x, to=onnx.TensorProto.FLOAT) for x in sources))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", FLOATS.split())
def test_every_half_is_rounded(name, saturate):
    net = Net(opset=28)
    numbers = HALVES[~np.isnan(HALVES)] if name[5] != "8" else HALVES  # the rest have no NaN
    x = net.given(numbers.astype(np.float32))
    like = net.given(every_number(name))
    y = net.Cast(x, to=kind_of(name)[0], saturate=saturate)
    check(net, y, net.CastLike(x, like, saturate=saturate))


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_powers_of_two_are_rounded(mode):
    net = Net(opset=28)
    x = net.given(HALVES[(HALVES >= 0) & np.isfinite(HALVES)].astype(np.float32))
    check(net, net.Cast(x, to=onnx.TensorProto.FLOAT8E8M0, round_mode=mode))


@pytest.mark.parametrize("name", INTEGERS.split())
def test_integers_wrap(name):
    net = Net(opset=28)
    check(net, net.Cast(net.given(np.arange(-20, 20)), to=kind_of(name)[0]))


@pytest.mark.parametrize("length", [32, 21])
@pytest.mark.parametrize("name", TYPES)
def test_blocks_are_quantised_and_dequantised(name, length):
    net, blocks = Net(opset=28), (3, -(-length // 8))
    scale = np.abs(net.normal(*blocks)) + np.float32(0.1)
    zero_point = net.random.integers(0, 2 if "INT" in name else 1, blocks).astype(kind_of(name)[1])
    levels = net.QuantizeLinear(net.input(3, length), scale, zero_point, axis=1, block_size=8)
    check(net, levels, net.DequantizeLinear(levels, scale, zero_point, axis=1, block_size=8))


def test_what_does_not_fit_is_refused():
    def refusal(build):
        net = Net(opset=28)
        with pytest.raises(UnsupportedError) as error:
            backend.prepare(net.model(build(net, every_number("INT4"))))
        return str(error.value)

    def truncated(net, numbers):
        tensor = numpy_helper.from_array(numbers, "short")
        tensor.raw_data = tensor.raw_data[:-1]
        net.weights.append(tensor)
        return net.Identity("short")

    assert "int4 [16]: its shape [8] needs 8 bytes, and it has 7" in refusal(truncated)
    assert "cannot be int4" in refusal(lambda net, x: net.Add(net.given(x), x))
    assert "differ in width" in refusal(lambda net, x: net.BitCast(x, to=onnx.TensorProto.INT8))
    assert "does not fit [16] in blocks of 4" in refusal(
        lambda net, x: net.DequantizeLinear(x, net.normal(5), axis=0, block_size=4)
    )
