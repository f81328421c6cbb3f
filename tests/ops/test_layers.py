"""Our own packed kernels and fused attention, on seeded shapes, against ONNX Runtime."""

from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

from support.harness import DTYPES, Net, assert_agree, atc, convert, output_of, reference, run_om


def spelled_tanh_gelu(net, x):
    inner = net.Mul(net.Add(x, net.Mul(net.Pow(x, 3.0), 0.044715)), float(np.sqrt(2 / np.pi)))
    return net.Mul(net.Mul(x, 0.5), net.Add(net.Tanh(inner), 1.0))


ACTIVATIONS = [
    spelled_tanh_gelu,
    lambda net, y: net.Mul(y, net.Sigmoid(y)),
    lambda net, y: y,
    lambda net, y: net.Relu(y),
    lambda net, y: net.Clip(y, -0.5, 1.0),
    lambda net, y: net.LeakyRelu(y, alpha=0.1),
    lambda net, y: net.Sigmoid(y),
    lambda net, y: net.Tanh(y),
    lambda net, y: net.Gelu(y),
    lambda net, y: net.Gelu(y, approximate="tanh"),
]


def choose(net, *values):
    return values[net.random.integers(len(values))]


def finish(net, y, shape):
    residual = choose(net, None, lambda: net.input(*shape), lambda: net.Neg(net.input(*shape)))
    return choose(net, *ACTIVATIONS)(net, net.Add(y, residual()) if residual else y)


def product(net):
    rows, depth = choose(net, 1, 2, 7, 13, 50, 300), choose(net, 1, 5, 64, 385, 1000)
    columns, transposes = choose(net, 1, 15, 16, 24, 33, 64, 200), choose(net, 0, 1)
    weights = net.normal(*(depth, columns)[:: -1 if transposes else 1]) / np.float32(depth**0.5)
    bias = choose(net, [], [net.normal(columns)])
    return finish(
        net, net.Gemm(net.input(rows, depth), weights, *bias, transB=transposes), (rows, columns)
    )


def convolution(net):
    is_winograd = choose(net, False, True)
    channels = (16, 32, 48) if is_winograd else (1, 3, 17, 160)
    inputs, outputs, batch = choose(net, *channels), choose(net, *channels), choose(net, 1, 2)
    size, strides, dilations = (
        [choose(net, *options) for _ in "yx"] for options in ((1, 2, 3, 5), (1, 2, 3), (1, 1, 2))
    )
    if is_winograd:
        size, strides, dilations = [3, 3], [1, 1], [1, 1]
    pads, image = (
        net.random.integers(3, size=4),
        net.random.integers(9, 40 if is_winograd else 16, 2),
    )
    shape = (image + pads[:2] + pads[2:] - (np.array(size) - 1) * dilations - 1) // strides + 1
    weights = net.normal(outputs, inputs, *size) / np.float32((inputs * size[0] * size[1]) ** 0.5)
    x, bias = net.input(batch, inputs, *image.tolist()), choose(net, [], [net.normal(outputs)])
    y = net.Conv(x, weights, *bias, strides=strides, dilations=dilations, pads=pads.tolist())
    return finish(net, y, (batch, outputs, *shape.tolist()))


def depthwise(net):
    channels, batch = choose(net, 8, 16, 20, 96), choose(net, 1, 2)
    size, strides, dilations = (
        [choose(net, *options) for _ in "yx"] for options in ((1, 2, 3, 7), (1, 2, 3), (1, 1, 2))
    )
    reach = (np.array(size) - 1) * dilations + 1
    pads = net.random.integers(6, size=4)
    image = np.maximum(net.random.integers(1, 30, 2), reach - pads[:2] - pads[2:])
    shape = (image + pads[:2] + pads[2:] - reach) // strides + 1
    x, bias = net.input(batch, channels, *image.tolist()), choose(net, [], [net.normal(channels)])
    window = {"strides": strides, "dilations": dilations, "pads": pads.tolist()}
    y = net.Conv(x, net.normal(channels, 1, *size), *bias, group=channels, **window)
    return finish(net, y, (batch, channels, *shape.tolist()))


def attention(net):
    queries, keys, width = choose(net, 1, 9, 200), choose(net, 1, 20, 300), choose(net, 8, 32, 70)
    q, k, v = (net.input(2, length, 3, width) for length in (queries, keys, keys))
    q, v = (net.Transpose(x, perm=[0, 2, 1, 3]) for x in (q, v))
    k = net.Transpose(k, perm=[0, 2, 3, 1])
    if choose(net, False, True):
        scores = net.Div(net.MatMul(q, k), float(width**0.5))
    else:
        scores = net.MatMul(net.Mul(q, float(width**-0.25)), net.Mul(float(width**-0.25), k))
    if mask := choose(net, None, (2, 1, 1, keys), (queries, keys)):
        scores = net.Add(net.input(*mask), scores)
    weights = net.Softmax(scores, axis=choose(net, -1, 3))
    if choose(net, False, True):
        weights = net.Where(net.IsNaN(weights), 0.0, weights)
    return net.Reshape(net.Transpose(net.MatMul(weights, v), perm=[0, 2, 1, 3]), [2, queries, -1])


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("layer", [product, convolution, depthwise, attention])
def test_layers(layer, seed, tmp_path):
    """Every fourth seed runs the same layers on the general kernel."""
    net = Net(seed, opset=20)
    model = net.model(*(layer(net) for _ in range(16)))
    path = convert(model, tmp_path, *["--disable_optimizations=kernels"] * (seed % 4 == 3))
    assert_agree(run_om(path, net.inputs), reference(model, net.inputs))
    operators = atc(None, None, "--mode=6", f"--om={path}").stdout
    assert not any(f" {fused}: " in operators for fused in ("Softmax", "Pow", "Sigmoid"))


def run_apart(path, inputs, folder, **settings):
    np.savez(arrays := folder / "arrays.npz", *inputs)
    source = """
        import sys, acl, numpy as np
        from support import harness
        acl.rt.set_device(0)
        np.savez(sys.argv[2], *harness.run_om(sys.argv[1], list(np.load(sys.argv[2]).values())))
    """
    output_of(source, path, arrays, **settings)
    return list(np.load(arrays).values())


def to_bfloat16(x):
    return x.astype(DTYPES[27]).astype(np.float32)


@pytest.mark.parametrize("layer", [product, convolution])
@pytest.mark.parametrize("isa", ["portable", "amx", "amx-twin"])
def test_bfloat16_rounds_the_factors_alone(layer, isa, tmp_path):
    net = Net(10, opset=20)
    model = net.model(*(layer(net) for _ in range(12)))
    path = convert(model, tmp_path, "--precision_mode=allow_fp32_to_bf16")
    results = run_apart(path, net.inputs, tmp_path, HOSTCANN_ISA=isa)
    if isa != "amx" or "amx_bf16" in Path("/proc/cpuinfo").read_text():
        factors = {
            x for node in net.nodes if node.op_type in ("Conv", "Gemm") for x in node.input[:2]
        }
        for tensor in model.graph.initializer:
            if tensor.name in factors:
                tensor.raw_data = to_bfloat16(numpy_helper.to_array(tensor)).tobytes()
        for i, port in enumerate(net.ports):
            net.inputs[i] = to_bfloat16(net.inputs[i]) if port.name in factors else net.inputs[i]
    assert_agree(results, reference(model, net.inputs))
