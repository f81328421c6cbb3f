"""Operators at seeded shapes and settings that the node tests lack, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper

from hostcann import UnsupportedError, backend
from support.harness import Net, assert_agree, convert, reference, run_om

FLOAT, INT64, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
seeds = pytest.mark.parametrize("seed", range(6))


def check(net, *outputs):
    model = net.model(*outputs, typed=True)
    expected = reference(model, net.inputs)
    for off in "", "all":
        assert_agree(backend.prepare(model, disable_optimizations=off).run(net.inputs), expected)


def pick(net, choices):
    return choices[net.random.integers(len(choices))]


def sizes(net, count, low=1, high=7):
    return net.random.integers(low, high, count).tolist()


@seeds
def test_resize(seed):
    net, outputs = Net(seed, 19), []
    x = net.input(2, 3, *sizes(net, 2, 3, 12))
    for mode in ["nearest", "linear", "cubic"] * 4:
        options = {
            "coordinate_transformation_mode": pick(
                net, "half_pixel pytorch_half_pixel align_corners asymmetric".split()
            ),
            "nearest_mode": pick(net, ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        }
        scales = np.float32([1, 1, pick(net, [0.5, 1.25, 2, 3]), pick(net, [0.75, 2, 4])])
        outputs.append(net.Resize(x, "", scales, mode=mode, **options))
        if mode != "nearest":
            outputs.append(
                net.Resize(x, "", "", [2, 3, *sizes(net, 2, 1, 20)], mode=mode, **options)
            )
    check(net, *outputs)


@pytest.mark.parametrize("opset", [7, 9, 10])
def test_early_resize(opset):
    net, scales = Net(0, opset), [1.0, 1.0, 2.0, 1.5]
    x, op = net.input(1, 2, 4, 6), net.Resize if opset == 10 else net.Upsample
    arguments, options = ([], {"scales": scales}) if opset == 7 else ([np.float32(scales)], {})
    check(net, *(op(x, *arguments, mode=mode, **options) for mode in ["nearest", "linear"]))


@seeds
def test_einsum(seed):
    net, outputs = Net(seed), []
    size = dict(zip("abcde", sizes(net, 5, 1, 5)))
    for _ in range(12):
        terms = [
            "".join(net.random.choice(list(size), pick(net, [1, 2, 3])))
            for _ in range(pick(net, [1, 2, 3]))
        ]
        result = [
            c for c in net.random.permutation(sorted(set("".join(terms)))) if pick(net, [0, 1])
        ]
        equation = ",".join(terms) + pick(net, ["", "->" + "".join(result)])
        inputs = [net.input(*(size[c] for c in term)) for term in terms]
        outputs.append(
            (
                net.Einsum(*inputs, equation=equation),
                np.einsum(equation, *net.inputs[-len(terms) :]),
            )
        )
    y = net.Einsum(net.input(3, 1, 2, 4), net.input(5, 4, 6), equation="...ij, ...jk")
    names, expected = zip(*outputs, (y, np.matmul(*net.inputs[-2:])))
    assert_agree(backend.prepare(net.model(*names)).run(net.inputs), expected)


@seeds
@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(seed, op, gates):
    net = Net(seed)
    steps, batch, features, width = sizes(net, 4, 2, 20)
    direction = ["forward", "reverse", "bidirectional"][seed % 3]
    n = 1 + (direction == "bidirectional")
    inputs = [net.input(steps, batch, features), net.normal(n, gates * width, features) / 4]
    inputs += [net.normal(n, gates * width, width) / 4, net.normal(n, 2 * gates * width)]
    inputs += [net.given(np.int32(sizes(net, batch, 1, steps + 1))), net.input(n, batch, width)]
    options = {"hidden_size": width, "direction": direction, "outputs": 2}
    if op == "GRU":
        options.update(linear_before_reset=seed % 2)
    if op == "LSTM":
        inputs += [net.input(n, batch, width), net.normal(n, 3 * width)]
        options.update(outputs=3, input_forget=seed % 2)
    if seed > 3:
        names = ["HardSigmoid", "Tanh", "Tanh"][: 1 + gates // 2] * n
        options.update(activations=names, activation_alpha=[0.3] * n, activation_beta=[0.4] * n)
    check(net, *getattr(net, op)(*inputs, **options))


@seeds
def test_windows(seed):
    net, rank = Net(seed, 19), 1 + seed % 3
    x = net.input(2, 4, *sizes(net, rank, 5, 9))
    window = {"kernel_shape": sizes(net, rank, 2, 4), "strides": sizes(net, rank, 2, 4)}
    padded = {**window, "pads": sizes(net, 2 * rank, 0, 2)}
    weights = net.normal(4, 3, *window["kernel_shape"])
    natural = (np.array(net.inputs[0].shape[2:]) - 1) * window["strides"] + window["kernel_shape"]
    values, places = net.MaxPool(net.input(2, 3, *natural.tolist()), **window, outputs=2)
    check(
        net,
        net.ConvTranspose(x, weights, net.normal(6), **padded, group=2, output_padding=[1] * rank),
        net.ConvTranspose(x, weights, net.normal(3), **window, output_shape=natural - seed % 4),
        *net.MaxPool(x, **padded, dilations=[2] * rank, ceil_mode=seed % 2, outputs=2),
        net.MaxUnpool(values, places, **window),
        net.LpPool(x, **padded, p=3),
        net.Pad(
            x,
            sizes(net, 2 * rank, 0, 4),
            "",
            list(range(-rank, 0)),
            mode=pick(net, ["wrap", "reflect"]),
        ),
    )


@seeds
def test_sampling(seed):
    net = Net(seed, 16)
    x, grid = net.input(2, 3, 7, 9), net.input(2, 5, 4, 2)
    corners = np.sort(net.normal(6, 2, 2) * 6 + 5, axis=1).reshape(6, 4)
    options = {
        "padding_mode": ["zeros", "border", "reflection"][seed % 3],
        "align_corners": seed % 2,
    }
    check(
        net,
        *(net.GridSample(x, grid, mode=mode, **options) for mode in ["bilinear", "nearest"]),
        net.RoiAlign(
            x,
            net.given(corners),
            sizes(net, 6, 0, 2),
            output_height=3,
            output_width=2,
            sampling_ratio=seed % 3,
            spatial_scale=0.8,
        ),
    )


@seeds
def test_outputs_sized_by_the_data(seed):
    net = Net(seed)
    boxes, scores = net.given(np.abs(net.normal(2, 60, 4))), net.input(2, 3, 60)
    chosen = net.NonMaxSuppression(
        boxes, scores, [9], np.float32([0.3]), np.float32([seed * 0.8]), center_point_box=seed % 2
    )
    found = net.Transpose(net.NonZero(net.Greater(scores, seed * 0.8)))
    labels = net.given(net.random.integers(0, 3, (12, 2)))
    check(
        net,
        chosen,
        net.GatherND(scores, chosen),
        net.ScatterND(scores, found, net.Neg(net.GatherND(scores, found))),
        *net.TopK(scores, net.given([seed + 1]), outputs=2),
        *net.Unique(labels, axis=0, sorted=seed % 2, outputs=4),
        net.Range(0, net.ReduceSum(labels, keepdims=0), 1),
    )


@seeds
def test_integer_products_are_exact(seed):
    net = Net(seed)

    def numbers(*shape):
        return net.random.integers(180 * (seed % 2), 256, shape, np.uint8)

    a, b, image, filters = (
        numbers(2, 3, 900),
        numbers(900, 5),
        numbers(1, 128, 5, 5),
        numbers(4, 64, 3, 3),
    )
    outputs = (
        net.MatMulInteger(net.given(a), b, np.uint8(seed), numbers(5) // 64),
        net.ConvInteger(net.given(image), filters, np.uint8(3), group=2, pads=[1] * 4),
    )
    model = net.model(*outputs)
    for actual, expected in zip(
        backend.prepare(model).run(net.inputs), reference(model, net.inputs)
    ):
        np.testing.assert_array_equal(actual, expected)


def test_a_float16_model():
    net = Net()
    x, w = (
        net.given(net.normal(2, 4, 6, 6).astype(np.float16)),
        net.normal(4, 4, 3, 3).astype(np.float16),
    )
    y = net.InstanceNormalization(net.Relu(net.Conv(x, w)), w[0, :, 0, 0], w[1, :, 0, 0])
    model = net.model(net.Softmax(net.Resize(y, "", np.float32([1, 1, 2, 2]), mode="linear")))
    ((actual,), (expected,)) = backend.prepare(model).run(net.inputs), reference(model, net.inputs)
    assert actual.dtype == np.float16
    np.testing.assert_allclose(actual, expected, atol=2**-9)  # four roundings of results below 1


def test_sequences_in_plain_sight():
    net = Net()
    x = net.input("n", 7)
    parts, rows = net.SplitToSequence(x, 3, axis=1), net.SplitToSequence(x, keepdims=0)
    listed = net.SequenceInsert(
        net.SequenceConstruct(net.SequenceAt(rows, -1)), net.SequenceAt(rows, 0)
    )
    check(
        net,
        net.SequenceAt(parts, 2),
        net.SequenceAt(listed, 1),
        net.ConcatFromSequence(listed, axis=1, new_axis=1),
    )
    with pytest.raises(UnsupportedError, match="SequenceErase"):
        backend.prepare(net.model(net.SequenceAt(net.SequenceErase(parts), 0)))


def test_noise_is_normal_and_fresh_unless_seeded():
    net = Net()
    x = net.input(40000)
    model = backend.prepare(
        net.model(
            net.RandomNormalLike(x, mean=2.0, scale=3.0), net.RandomNormal(shape=[9], seed=1.0)
        )
    )
    (first, seeded), (second, again) = model.run(net.inputs), model.run(net.inputs)
    assert abs(first.mean() - 2) < 0.1 and abs(first.std() - 3) < 0.1
    assert abs(np.mean(abs(first - 2) < 3) - 0.6827) < 0.02
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03 and (seeded == again).all()


@pytest.mark.parametrize("limit", [1, 4, 100])
def test_a_loop_with_a_branch_and_a_growing_value(limit):
    net = Net()
    x, weights = net.input(1, 3), net.normal(3, 3)

    def trip(count, _, rows):
        last = net.Slice(rows, [-1], [2**62], [0])
        branches = {
            "then_branch": net.body(lambda: [net.MatMul(last, weights)]),
            "else_branch": net.body(lambda: [net.Add(last, x)]),
        }
        row = net.If(net.Equal(net.Mod(count, 2), 0), **branches)
        return net.Less(count, 6), net.Concat(rows, row, axis=0), net.Tanh(row)

    body = net.body(trip, (INT64, []), (BOOL, []), (FLOAT, ["n", 3]))
    rows, stack = net.Loop(net.given(limit), np.array(True), x, body=body, outputs=2)
    check(net, net.Relu(rows), stack)


def test_a_loop_with_no_trips():
    net = Net()
    body = net.body(
        lambda _, c, x: [net.Not(c), net.Neg(x), net.Tile(x, [2])],
        (INT64, []),
        (BOOL, []),
        (FLOAT, [3]),
    )
    model = net.model(*net.Loop(9, net.given(False), net.input(3), body=body, outputs=2))
    assert_agree(
        backend.prepare(model).run(net.inputs), [net.inputs[1], np.zeros((0, 6), np.float32)]
    )


def test_nested_loops():
    net = Net()
    x, formals = net.input(4), [(INT64, []), (BOOL, []), (FLOAT, [4])]

    def outer(i, condition, total):
        inner = net.body(
            lambda j, c, t: [
                net.Identity(c),
                net.Add(t, net.Mul(x, net.Cast(net.Add(i, j), to=FLOAT))),
            ],
            *formals,
        )
        return net.Identity(condition), net.Loop(i, "", total, body=inner)

    check(net, net.Loop(5, "", x, body=net.body(outer, *formals)))


@seeds
def test_scan(seed, tmp_path):
    net = Net(seed)

    def step(state, a, b):
        state = net.Add(net.Mul(state, 0.5), net.Mul(a, b))
        return state, net.Neg(state)

    options = {
        "scan_input_axes": [0, -1],
        "scan_input_directions": [seed % 2, 1],
        "num_scan_inputs": 2,
    }
    options.update(scan_output_axes=[seed % 3], scan_output_directions=[seed // 3])
    inputs = net.input(2, 3), net.input(5, 2, 3), net.input(2, 3, 5)
    model = net.model(
        *net.Scan(*inputs, body=net.body(step, *[(FLOAT, [2, 3])] * 3), outputs=2, **options)
    )
    assert_agree(run_om(convert(model, tmp_path), net.inputs), reference(model, net.inputs))


def with_functions(model, *functions):
    model.opset_import.append(helper.make_opsetid("own", 1))
    for name, inputs, nodes, defaults in functions:
        function = helper.make_function(
            "own", name, inputs, ["y"], nodes, model.opset_import, attribute_protos=defaults
        )
        model.functions.append(function)
    model.ir_version = 10
    return model


def referring(node, name, to):
    node.attribute.append(
        onnx.AttributeProto(name=name, ref_attr_name=to, type=onnx.AttributeProto.FLOAT)
    )
    return node


def test_local_functions():
    net = Net()
    x = net.input(9)
    model = net.model(net.Outer(x, 0.5, domain="own", slope=0.3), net.Outer(x, domain="own"))
    inner = [referring(helper.make_node("LeakyRelu", ["x"], ["y"]), "alpha", "a")]
    outer = [
        referring(helper.make_node("Inner", ["x"], ["t"], domain="own"), "a", "slope"),
        helper.make_node("Clip", ["t", "", "top"], ["y"]),
    ]
    with_functions(
        model,
        ("Inner", ["x"], inner, []),
        ("Outer", ["x", "top"], outer, [helper.make_attribute("slope", 2.0)]),
    )
    (v,) = net.inputs
    assert_agree(
        backend.prepare(model).run([v]),
        [np.minimum(np.maximum(v, 0.3 * v), 0.5), np.minimum(v, 2 * v)],
    )

    endless = [helper.make_node("Outer", ["x"], ["y"], domain="own")]
    with pytest.raises(UnsupportedError, match="nested more than"):
        backend.prepare(with_functions(net.model("Outer1"), ("Outer", ["x", "top"], endless, [])))
