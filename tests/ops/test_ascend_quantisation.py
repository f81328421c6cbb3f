"""Models as Ascend's quantising tools write them. ONNX Runtime runs the float model that each
stands for: the input rounded to its levels, and the weights and bias times their scales."""

import numpy as np
import pytest

from hostcann import UnsupportedError, backend
from support.harness import Net, assert_agree, reference

STEP, OFFSET = 1 / 32, -19.0
CHANNELS = 4


def with_bias_after(net, x, weights, bias):
    return net.Add(net.MatMul(net.Reshape(x, [2, -1, 4]), weights), bias)


# The shape of the weights, their axis of channels, and the layer.
LAYERS = {
    "Conv": ((4, 3, 3, 3), 0, lambda net, *x: net.Conv(*x, pads=[1, 1, 1, 1])),
    "ConvTranspose": ((3, 4, 2, 2), 1, lambda net, *x: net.ConvTranspose(*x, strides=[2, 2])),
    "Gemm": ((4, 48), 0, lambda net, x, *rest: net.Gemm(net.Flatten(x), *rest, transB=1)),
    "MatMul": ((4, 4), 1, with_bias_after),
}


def packed(scales):
    return np.float32(scales).view(np.uint32).astype(np.uint64)


@pytest.mark.parametrize("count", [1, CHANNELS])
@pytest.mark.parametrize("kind", LAYERS)
def test_a_quantised_layer(kind, count):
    shape, axis, layer = LAYERS[kind]
    net, plain = Net(opset=11), Net(opset=11)
    x = net.input(2, 3, 4, 4)
    weights = net.random.integers(-128, 128, shape, np.int8)
    bias = net.random.integers(-9000, 9000, CHANNELS, np.int32)
    scales = np.abs(net.normal(count)) / 100
    levels = net.AscendQuant(x, scale=1 / STEP, offset=OFFSET, quant_bit=8)
    y = net.AscendDequant(layer(net, levels, weights, bias), packed(scales * STEP))

    expected_levels = np.clip(np.rint(net.inputs[0] / STEP + OFFSET), -128, 127)
    rounded = plain.given(np.float32((expected_levels - OFFSET) * STEP))
    along = scales.reshape([-1 if d == axis else 1 for d in range(len(shape))])
    z = layer(plain, rounded, weights * along, np.float32(bias * scales * STEP))
    expected = [np.int8(expected_levels), *reference(plain.model(z), plain.inputs)]
    assert_agree(backend.prepare(net.model(levels, y)).run(net.inputs), expected)


def test_sums_that_no_quantiser_explains_are_refused():
    net = Net(opset=11)
    levels = net.Abs(net.AscendQuant(net.input(2, 4), scale=1.0, offset=3.0))
    y = net.AscendDequant(net.MatMul(levels, np.ones((4, 4), np.int8)), packed([1]))
    with pytest.raises(UnsupportedError, match="cannot be int8"):
        backend.prepare(net.model(y))
