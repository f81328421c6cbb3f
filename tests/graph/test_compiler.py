"""Fusion, layout and memory planning, against ONNX Runtime with its optimisations off."""

import os
import re

import numpy as np
import pytest

import acl
from hostcann import backend
from support.harness import OPTIMIZATIONS, Net, assert_agree, atc, convert, ok, reference, run_om


def check(net, outputs, folder, nodes=None):
    model = net.model(*outputs)
    single = run_om(convert(model, folder), net.inputs)
    assert_agree(single, reference(model, net.inputs))
    if nodes is not None:
        log = atc(folder / "model.onnx", folder / "model", "--log=info").stderr
        assert int(re.search(r"(\d+) after fusion", log)[1]) == nodes
    spread = run_om(convert(model, folder, "--enable_single_stream=false"), net.inputs)
    for a, b in zip(single, spread):
        np.testing.assert_array_equal(a, b)


def batch_norm(net, x, channels):
    scale, bias, mean, spread = (net.normal(channels) for _ in range(4))
    return net.BatchNormalization(x, scale, bias, mean, np.abs(spread) + np.float32(0.5))


def spelled_layer_norm(net, x, width):
    centred = net.Sub(x, net.ReduceMean(x, axes=[-1]))
    variance = net.ReduceMean(net.Pow(centred, 2.0), axes=[-1])
    normal = net.Div(centred, net.Sqrt(net.Add(variance, 1e-5)))
    return net.Add(net.Mul(normal, net.normal(width)), net.normal(width))


def spelled_gelu(net, x, root=2**0.5):
    return net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, root)), 1.0)), 0.5)


def test_a_residual_block_is_two_nodes(tmp_path):
    net = Net()
    x = net.input(2, 8, 9, 9)
    y = net.Relu(batch_norm(net, net.Conv(x, net.normal(8, 8, 3, 3), pads=[1] * 4), 8))
    y = batch_norm(net, net.Conv(y, net.normal(8, 4, 1, 1), net.normal(8), group=2), 8)
    check(net, [net.Clip(net.Add(x, y), 0.0, 6.0)], tmp_path, nodes=2)


def test_a_feed_forward_block_is_three_nodes(tmp_path):
    net = Net()
    x = net.input(2, 5, 12)
    y = spelled_gelu(net, net.Add(net.normal(20), net.MatMul(x, net.normal(12, 20))))
    y = net.Add(net.Add(net.MatMul(y, net.normal(20, 12)), net.normal(12)), x)
    check(net, [spelled_layer_norm(net, y, 12)], tmp_path, nodes=3)


def test_a_near_miss_is_not_fused(tmp_path):
    net = Net()
    check(net, [spelled_gelu(net, net.input(50), root=1.4)], tmp_path, nodes=5)


def test_a_result_with_two_users_survives_fusion(tmp_path):
    net = Net()
    y = net.Conv(net.input(1, 3, 6, 6), net.normal(4, 3, 3, 3))
    check(net, [net.Relu(y), y, net.Add(y, y)], tmp_path, nodes=3)


def test_outputs_can_be_inputs_constants_and_views(tmp_path):
    net = Net()
    x = net.input(2, 3)
    y = net.Neg(x)
    same = [net.Identity(x), y, net.Identity(y), net.Transpose(y), net.Neg(net.normal(4))]
    check(net, same, tmp_path)


def test_shape_arithmetic_folds_away(tmp_path):
    net = Net()
    x = net.input(2, 6, 4)
    batch = net.Unsqueeze(net.Gather(net.Shape(x), 0), [0])
    check(net, [net.Reshape(x, net.Concat(batch, [-1], axis=0))], tmp_path, nodes=1)


def test_work_memory_is_reused(tmp_path):
    net = Net()
    x = net.input(64, 64)
    for _ in range(30):
        x = net.MatMul(x, net.normal(64, 64) / 8)
    work, weights = ok(acl.mdl.query_size(convert(net.model(x), tmp_path)))
    assert weights >= 30 * 64 * 64 * 4 > 5 * work


CONVOLUTIONS = [
    ((2, 4, 11), (6, 4, 3), {"strides": [2], "pads": [2, 0]}),
    ((1, 6, 9, 8), (6, 1, 3, 3), {"group": 6, "pads": [1, 1, 1, 1]}),
    ((1, 3, 9, 8), (5, 3, 3, 2), {"dilations": [2, 3]}),
    ((1, 3, 9, 8), (5, 3, 4, 4), {"auto_pad": "SAME_LOWER", "strides": [2, 3]}),
    ((1, 2, 5, 5, 6), (4, 2, 2, 3, 2), {"pads": [1, 0, 1, 0, 1, 1]}),
]


@pytest.mark.parametrize(("shape", "weights", "attributes"), CONVOLUTIONS)
def test_convolutions(shape, weights, attributes, tmp_path):
    net = Net()
    x = net.input(*shape)
    fixed = net.Conv(x, net.normal(*weights), net.normal(weights[0]), **attributes)
    back = net.ConvTranspose(fixed, net.normal(*weights), **attributes)
    check(net, [fixed, net.Conv(x, net.input(*weights), **attributes), back], tmp_path)


PRODUCTS = [(5,), (3, 5), (1, 5), (2, 3, 5), (4, 1, 3, 5)], [(5,), (5, 7), (5, 1), (2, 5, 7)]


def test_products(tmp_path):
    net = Net()
    outputs = []
    for left in PRODUCTS[0]:
        for right in PRODUCTS[1]:
            a = net.input(*left)
            outputs += [net.MatMul(a, net.normal(*right)), net.MatMul(a, net.input(*right))]
    for bias in [(), (7,), (3, 1), (3, 7)]:
        for options in [{}, {"alpha": 0.5}, {"beta": -2.0}]:
            y = net.Gemm(net.input(3, 5), net.normal(7, 5), net.normal(*bias), transB=1, **options)
            outputs.append(net.Relu(net.Add(y, net.input(3, 7))))
    check(net, outputs, tmp_path)


def random_layer(net, pick):
    """Every value is [2, 6, 6, 6], so that any can feed any."""
    x, other = pick(), pick()
    per_channel = net.normal(6, 1, 1)
    layers = [
        lambda: net.Conv(x, net.normal(6, 6, 3, 3) / 7, net.normal(6), pads=[1] * 4),
        lambda: net.Conv(x, net.normal(6, 6, 1, 1) / 2),
        lambda: batch_norm(net, x, 6),
        lambda: net.Add(x, other),
        lambda: net.Add(other, x),
        lambda: net.Mul(x, net.Tanh(other)),
        lambda: net.Mul(per_channel, x),
        lambda: net.Add(x, per_channel),
        lambda: net.Add(x, net.normal(6)),
        lambda: net.Div(x, 1.5),
        lambda: net.Relu(x),
        lambda: net.LeakyRelu(x, alpha=0.2),
        lambda: net.Sigmoid(x),
        lambda: spelled_gelu(net, x),
        lambda: spelled_layer_norm(net, net.Add(x, net.normal(6) * 3), 6),
        lambda: net.Softmax(x, axis=int(net.random.integers(4))),
        lambda: net.MatMul(x, net.normal(6, 6) / 2),
        lambda: net.MatMul(x, net.Sigmoid(other)),
        lambda: net.Transpose(x, perm=[0, *(1 + net.random.permutation(3)).tolist()]),
        lambda: net.Reshape(net.Neg(net.Reshape(x, [12, 36])), [2, 6, 6, 6]),
        lambda: net.Slice(x, [5], [-7], [int(net.random.integers(1, 4))], [-1]),
        lambda: net.Slice(net.Concat(x, other, axis=1), [1], [12], [1], [2]),
        lambda: net.Expand(net.GlobalAveragePool(x), [2, 6, 6, 6]),
        lambda: net.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4),
        lambda: net.Gather(x, net.random.integers(-6, 6, 6), axis=2),
        lambda: net.Reshape(net.Flatten(x), net.Shape(other)),
        lambda: net.Einsum(x, net.Tanh(other), equation="nchw,ndwk->nchk"),
        lambda: net.InstanceNormalization(net.Add(x, net.normal(6)), net.normal(6), net.normal(6)),
        lambda: net.Resize(net.Slice(x, [1], [4], [3]), "", "", [2, 6, 6, 6], mode="linear"),
        lambda: net.Concat(*net.Split(x, [2, 4], axis=2, outputs=2)[::-1], axis=2),
        lambda: net.Pad(x, [0, 0, 1, -1, 0, 0, -1, 1], mode="edge"),
    ]
    return layers[net.random.integers(len(layers))]()


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs(seed, tmp_path):
    net = Net(seed)
    values = [net.input(2, 6, 6, 6), net.input(2, 6, 6, 6)]
    for _ in range(24):
        values.append(
            random_layer(net, lambda: values[-min(net.random.geometric(0.5), len(values))])
        )
    check(net, values[::-5], tmp_path)

    model = net.model(*values[::-5])
    optimised = backend.prepare(model).run(net.inputs)
    for off in "all", OPTIMIZATIONS[seed % len(OPTIMIZATIONS)]:
        assert_agree(backend.prepare(model, disable_optimizations=off).run(net.inputs), optimised)
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    assert_agree(backend.prepare(model).run(net.inputs), optimised)


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_of_which_parts_are_read(seed, tmp_path):
    net = Net(seed)

    def choose(*options):
        return options[net.random.integers(len(options))]

    def rowwise(x, other):
        return choose(
            lambda: net.Add(net.MatMul(x, net.normal(6, 6) / 2), other),
            lambda: net.Mul(
                net.Tanh(x), net.normal(*choose((6,), (6, 1), (6, 1, 6), (2, 6, 6, 6)))
            ),
            lambda: net.LayerNormalization(x, net.normal(6, 6), axis=-2),
            lambda: net.Where(net.Less(x, 0.0), other, x),
            lambda: random_layer(net, lambda: choose(x, other)),
        )()

    def read_part(x):
        axis, first = choose(1, 2, 3, -3), choose(0, 2, -1)
        return choose(
            lambda: net.Gather(x, choose(first, [first], [[first]]), axis=axis),
            lambda: net.Slice(x, [first], [choose(5, 9)], [axis], [choose(1, 1, 2)]),
            lambda: net.Slice(x, [1, first], [2, 6], [0, axis]),
        )()

    values, outputs = [net.input(2, 6, 6, 6)], []
    for _ in range(6):
        for _ in range(4):
            values.append(rowwise(values[-1], choose(*values[-3:])))
        outputs += [read_part(values[-1]) for _ in range(choose(1, 1, 2))]
        values = values[: choose(1, 1, -2)]
    check(net, outputs, tmp_path)


def test_a_classifier_computes_its_last_block_for_one_token(tmp_path):
    net = Net()
    x = net.input(1, 500, 16)
    y = net.Relu(net.MatMul(spelled_layer_norm(net, x, 16), net.normal(16, 1000)))
    check(net, [net.Gather(net.Add(net.MatMul(y, net.normal(1000, 16)), x), 0, axis=1)], tmp_path)
    work, _ = ok(acl.mdl.query_size(tmp_path / "model.om"))
    assert work < 10 * 1000 * 4


def requantized(net, x, scale=0.25):
    levels = scale, np.int8(3)
    return net.DequantizeLinear(net.QuantizeLinear(x, *levels), *levels)


def quantized_conv(net, x, channels=5):
    weights = net.random.integers(-128, 128, (channels, channels, 1, 1), np.int8)
    return net.Conv(x, net.DequantizeLinear(weights, np.full(channels, 2**-7, "f"), axis=0))


@pytest.mark.parametrize("free_shapes", ["false", "true"])
def test_a_quantised_network_stays_in_8_bits(free_shapes, tmp_path):
    net = Net()
    x = requantized(net, net.input(1, 5, 9, 9))
    y = requantized(net, net.Relu(quantized_conv(net, x)), 0.5)
    y = requantized(net, net.MaxPool(y, kernel_shape=[3, 3], pads=[1] * 4), 0.5)
    y = requantized(net, net.Add(requantized(net, quantized_conv(net, y)), x))
    model = net.model(y)
    actual = backend.prepare(model, free_shapes=free_shapes).run(net.inputs)
    np.testing.assert_array_equal(actual[0], reference(model, net.inputs)[0])

    listing = atc(None, None, "--mode=6", f"--om={convert(model, tmp_path)}").stdout
    operators = dict(re.findall(r"^  (\w+): (\d+)$", listing, re.MULTILINE))
    assert operators == {"Quantize": "1", "IntegerConv": "2", "MaxPool": "1", "Formula": "1"}


def test_a_layer_that_cannot_use_integers_has_constant_weights(tmp_path):
    net = Net()
    levels = np.float32([1, 2, 3, 4, 5]) / 16, np.zeros(5, np.int8)
    x = net.given(net.random.integers(-128, 128, (1, 5, 9, 9), np.int8))
    check(net, [quantized_conv(net, net.DequantizeLinear(x, *levels, axis=1))], tmp_path, nodes=3)


def test_a_quantised_layer_follows_a_shape_that_the_data_decides():
    net = Net()
    kept = net.Compress(net.input(4, 5, 3, 3), net.given([True, False, True, True]), axis=0)
    model = net.model(quantized_conv(net, requantized(net, kept)), typed=True)
    actual = backend.prepare(model).run(net.inputs)
    np.testing.assert_array_equal(actual[0], reference(model, net.inputs)[0])


def test_dynamic_quantisation_leaves_one_node_for_a_layer(tmp_path):
    net = Net()
    levels, scale, zero = net.DynamicQuantizeLinear(net.input(3, 40), outputs=3)
    sums = net.MatMulInteger(levels, net.random.integers(0, 256, (40, 7), np.uint8), zero)
    y = net.Mul(net.Cast(sums, to=1), net.Mul(scale, net.normal(7) / 500))
    check(net, [spelled_gelu(net, net.Add(net.normal(7), y))], tmp_path, nodes=3)


@pytest.mark.parametrize(("level", "weight"), [(255, 127), (255, -128), (0, -128)])
def test_integer_sums_do_not_saturate(level, weight):
    net = Net()
    x, w = np.full((7, 4099), level, np.uint8), np.full((4099, 70), weight, np.int8)
    model = net.model(net.MatMulInteger(net.given(x), w, np.uint8(3)))
    actual = backend.prepare(model).run(net.inputs)[0]
    np.testing.assert_array_equal(actual, (x.astype(int) - 3) @ w.astype(int))


def test_elementwise_steps_become_an_epilogue_or_one_node(tmp_path):
    net = Net()
    x = net.input(1, 5, 70, 70)
    y = net.Conv(x, net.normal(5, 5, 1, 1))
    y = net.Div(net.Mul(y, net.Clip(net.Add(y, 3.0), 0.0, 6.0)), 6.0)
    z = net.Sub(net.Mul(net.Tanh(x), net.normal(5, 1, 1)), net.Pow(y, 2.0))
    check(net, [y, net.Mul(z, net.Sigmoid(z))], tmp_path, nodes=2)


def two_large_layers(net):
    """Each thread's share of the image between them is too large for its cache."""
    wide = net.Conv(net.input(os.cpu_count(), 4, 120, 120), net.normal(32, 4, 1, 1))
    return net.Conv(net.Relu(wide), net.normal(32, 1, 3, 3), group=32)


SHOWCASES = {
    "folding": lambda net, x: net.Mul(x, net.Neg(net.normal(9))),
    "patterns": spelled_gelu,
    "fusion": lambda net, x: net.Relu(net.MatMul(x, net.normal(9, 9))),
    "views": lambda net, x: net.Neg(net.Transpose(x)),
    "layouts": lambda net, x: net.Softmax(net.MaxPool(x, kernel_shape=[2, 2])),
    "packing": lambda net, x: net.Conv(x, net.normal(5, 5, 3, 3)),
    "in_place": lambda net, x: net.Exp(net.Exp(net.Exp(x))),
    "reuse": lambda net, x: net.Concat(net.Concat(net.Concat(net.Neg(x), axis=0), axis=0), axis=0),
    "kernels": lambda net, x: net.Conv(x, net.normal(5, 1, 3, 3), group=5),
    "winograd": lambda net, x: net.Conv(net.input(1, 16, 18, 18), net.normal(16, 16, 3, 3)),
    "attention": lambda net, x: net.MatMul(net.Softmax(net.MatMul(x, x)), x),
    "narrowing": lambda net, x: net.Gather(net.Exp(net.Neg(x)), 0, axis=1),
    "integers": lambda net, x: quantized_conv(net, requantized(net, x)),
    "chains": lambda net, x: two_large_layers(net),
}


@pytest.mark.parametrize("off", OPTIMIZATIONS)
def test_each_switch_changes_the_plan(off, tmp_path):
    net = Net()
    model = net.model(SHOWCASES[off](net, net.input(1, 5, 9, 9)))

    def plan(*flags):
        path = convert(model, tmp_path, *flags)
        return acl.mdl.query_size(path), atc(None, None, "--mode=6", f"--om={path}").stdout

    assert plan(f"--disable_optimizations={off}") != plan()
