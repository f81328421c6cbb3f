"""The corners of ONNX: versions, unnamed operands, ties, NaN and infinity. Expected values come
from ONNX Runtime or, where it cannot run the model, from NumPy by the operator's text."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

from hostcann import UnsupportedError, backend
from support.harness import ROOT, Net, assert_agree, reference

FLOAT, INT64, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
EDGES = np.float32([-np.inf, np.inf, np.nan, 0, 0.25, -1, 1, 2, -3e38])


def check_exactly(net, *outputs):
    model = net.model(*outputs, typed=True)
    for found, expected in zip(
        backend.prepare(model).run(net.inputs), reference(model, net.inputs)
    ):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_the_table_of_schemas_is_onnxs(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/onnx_schemas.py", tmp_path / "new"], check=True)
    assert (tmp_path / "new").read_text() == (ROOT / "src/graph/onnx/schemas.inc").read_text()


def test_nan_and_infinity():
    net = Net()
    x, wide = net.given(EDGES), net.given(EDGES.astype("f8"))
    check_exactly(
        net,
        net.Clip(x),
        net.Clip(x, 0.0),
        net.Clip(x, "", 1.0),
        net.Clip(wide),
        net.ThresholdedRelu(x),
        net.Sign(x),
        net.Sign(wide),
        net.Shrink(x, bias=0.5),
        net.Shrink(x, lambd=-1.0, bias=0.5),
    )


def test_clip_before_opset_11():
    net = Net(opset=7)
    x = net.given(EDGES)
    check_exactly(net, net.Clip(x), net.Clip(x, min=0.0), net.Clip(x, max=0.0))


def test_clip_of_float16():
    net = Net()
    model = net.model(net.Clip(net.given(np.float16([np.inf, -np.inf]))))
    limits = np.finfo(np.float16)
    assert backend.prepare(model).run(net.inputs)[0].tolist() == [limits.max, limits.min]


@pytest.mark.parametrize(
    "mapping",
    [
        "asymmetric",
        "half_pixel",
        "pytorch_half_pixel",
        "half_pixel_symmetric",
        "tf_crop_and_resize",
    ],
)
def test_nearest_neighbours_by_inexact_scales(mapping):
    net = Net(opset=19)
    x, region = net.given(np.arange(1, 701, dtype="f4")), np.float32([0.2, 1.2])
    outputs = [
        net.Resize(
            x,
            region if "crop" in mapping else "",
            np.float32([scale]),
            coordinate_transformation_mode=mapping,
            nearest_mode=rounding,
        )
        for scale in (0.3, 1 / 3, 0.6, 1.1, 1.2, 2.2)
        for rounding in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    ]
    check_exactly(net, *outputs)


def test_nearest_neighbours_by_sizes_are_exact():
    net, sizes = Net(), [77, 231, 770, 1540]
    x = net.given(np.arange(700, dtype="f4"))
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    model = net.model(*(net.Resize(x, "", "", [size], **options) for size in sizes))
    for y, size in zip(backend.prepare(model).run(net.inputs), sizes):
        np.testing.assert_array_equal(y, np.arange(size) * 700 // size)


def test_resize_of_opset_10_rounds_each_axis_its_own_way():
    net = Net(opset=10)
    x = net.input(1, 1, 10, 10)
    check_exactly(net, *(net.Resize(x, np.float32([1, 1, *s])) for s in [(0.6, 2), (1.5, 0.3)]))


def test_a_linear_blend_of_integers_drops_its_fraction():
    net = Net()
    x = net.given(net.random.integers(0, 256, (1, 1, 4, 5), "u1"))
    check_exactly(net, net.Resize(x, "", np.float32([1, 1, 2, 2]), mode="linear"))


def test_unnamed_last_outputs_still_count():
    net = Net(opset=13)
    x = net.input(6)
    branch = net.body(lambda: [net.Neg(x), net.Abs(x)])
    formals = (INT64, []), (BOOL, []), (FLOAT, [6])
    body = net.body(lambda _, c, y: [net.Identity(c), net.Add(y, x), net.Neg(y)], *formals)
    outputs = [
        *net.Split(x, outputs=3)[:2],
        net.TopK(x, [2], outputs=2)[0],
        net.If(net.given(True), then_branch=branch, else_branch=branch, outputs=2)[0],
        net.Loop(1, "", x, body=body, outputs=2)[0],
    ]
    for node in net.nodes:
        node.output[-1] = ""
    v = net.inputs[0]
    found = backend.prepare(net.model(*outputs)).run(net.inputs)
    assert_agree(found, [v[:2], v[2:4], -np.sort(-v)[:2], -v, v + v])


def test_an_empty_list_of_parts_splits_evenly():
    net = Net(opset=13)
    model = net.model(*net.Split(net.input(6), np.zeros(0, "i8"), outputs=3))
    assert_agree(backend.prepare(model).run(net.inputs), np.split(net.inputs[0], 3))


@pytest.mark.parametrize("versions", [(11, 13), (13, 11)])
def test_a_node_binds_to_the_highest_opset(versions):
    net = Net(opset=versions[0])
    model = net.model(net.Softmax(net.input(2, 3, 4)))
    model.opset_import.append(helper.make_opsetid("ai.onnx", versions[1]))
    powers = np.exp(net.inputs[0])
    assert_agree(backend.prepare(model).run(net.inputs), [powers / powers.sum(-1, keepdims=True)])


def test_layer_normalization_is_in_every_opset():
    net = Net(opset=12)
    model = net.model(net.LayerNormalization(net.input(2, 5), net.normal(5)))
    model.graph.output[0].type.tensor_type.elem_type = FLOAT
    assert_agree(backend.prepare(model).run(net.inputs), reference(model, net.inputs))


@pytest.mark.parametrize(("opset", "keys_seen"), [(23, 5), (24, 1)])
def test_a_mask_of_one_column_is_broadcast_and_later_padded(opset, keys_seen):
    net = Net(opset=opset)
    inputs = net.input(1, 1, 3, 4), net.input(1, 1, 5, 4), net.input(1, 1, 5, 4)
    model = net.model(net.Attention(*inputs, np.zeros((3, 1), "f4")))
    q, k, v = net.inputs
    powers = np.exp(q @ k.swapaxes(2, 3) / 2)[..., :keys_seen]
    expected = powers / powers.sum(-1, keepdims=True) @ v[:, :, :keys_seen]
    assert_agree(backend.prepare(model).run(net.inputs), [expected])


def test_integers_are_scaled_as_real_numbers():
    net = Net(opset=23)
    product = net.Gemm(net.given([[1, 2]]), [[3], [1]], [3], alpha=0.5, beta=1.5)
    quantized = net.QuantizeLinear(net.given(np.int32([7, -11])), np.int32(4), np.int8(0))
    found = backend.prepare(net.model(product, quantized)).run(net.inputs)
    assert [y.tolist() for y in found] == [[[7]], [2, -3]]


def layer(net, op="GRU", directions=1, *more, **attributes):
    rows = {"RNN": 2, "GRU": 6, "LSTM": 8}[op]
    weights = net.normal(directions, rows, 2), net.normal(directions, rows, 2)
    return getattr(net, op)(net.input(3, 2, 2), *weights, *more, **attributes)


@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_an_empty_sequence_ends_with_no_state(op):
    net = Net()
    outputs = layer(net, op, 1, "", np.int32([0, 2]), net.normal(1, 2, 2), hidden_size=2, outputs=2)
    model = net.model(*outputs, typed=True)
    assert_agree(backend.prepare(model).run(net.inputs), reference(model, net.inputs))


def test_a_large_region_is_sampled_at_every_pixel():
    net = Net()
    model = net.model(net.RoiAlign(net.input(1, 1, 2, 700), np.float32([[0, 0, 700, 2]]), [0]))
    assert_agree(backend.prepare(model).run(net.inputs), reference(model, net.inputs))


def with_attribute_twice(net):
    y = net.Softmax(net.input(2, 2), axis=0)
    net.nodes[-1].attribute.append(helper.make_attribute("axis", 1))
    return y


def with_input_twice(net):
    y = net.Neg(net.input(2))
    net.ports.append(net.ports[0])
    return y


TENSOR = helper.make_tensor("", INT64, [], [0])
INVALID = [
    (17, lambda n: n.Concat(n.input(2), n.input(2)), '"axis" is missing'),
    (17, lambda n: n.BitShift(n.given(np.uint8(1)), np.uint8(1)), '"direction" is missing'),
    (17, lambda n: n.Unsqueeze(n.input(2)), "input 1 is missing"),
    (17, lambda n: n.Add(n.input(2), 1.0, alpha=2.0), 'no attribute "alpha" in opset 17'),
    (17, lambda n: n.ReduceSum(n.input(2), axes=[0]), 'no attribute "axes" in opset 17'),
    (17, lambda n: n.ReduceMax(n.input(2), [0]), "at most 1 inputs in opset 17"),
    (17, lambda n: n.Softmax(n.input(2, 2), axis=TENSOR), "of the wrong type"),
    (17, with_attribute_twice, '"axis" is given twice'),
    (17, with_input_twice, "defined twice"),
    (17, lambda n: n.Gelu(n.input(2)), "new in opset 20"),
    (99, lambda n: n.Relu(n.input(2)), "the newest supported is"),
    (17, lambda n: n.Rsqrt(n.input(2)), "ai.onnx::17::Rsqrt"),
    (17, lambda n: n.Split(n.input(7), outputs=3)[0], "does not divide into 3 equal parts"),
    (17, lambda n: n.Resize(n.input(2), "", np.float32([2]), [3]), "both scales and sizes"),
    (17, lambda n: n.Reshape(n.input(0, 4), [0, -1]), "-1 cannot be worked out"),
    (17, lambda n: n.Reshape(n.input(0), [0, 0]), "a 0 copies axis 1"),
    (18, lambda n: n.Pad(n.input(2, 2), [1, 1, 1, 1], "", [0, 0]), "name axis 0 twice"),
    (17, lambda n: n.ReverseSequence(n.input(3, 2), [2]), "the lengths [1] do not fit"),
    (17, lambda n: n.ReverseSequence(n.input(3, 2), [2, -1]), "out of range"),
    (17, lambda n: layer(n, hidden_size=3), "hidden_size is 3"),
    (17, lambda n: layer(n, directions=2), "the layer has 1 directions"),
    (17, lambda n: layer(n, activations=["Relu"]), "1 activations, and needs 2"),
    (
        17,
        lambda n: n.RoiAlign(n.input(1, 1, 2, 2), np.float32([[0, 0, 1e9, 1]]), [0]),
        "far beyond the images",
    ),
]


@pytest.mark.parametrize(("opset", "build", "words"), INVALID)
def test_what_has_no_meaning_is_refused(opset, build, words):
    net = Net(opset=opset)
    model = net.model(build(net))
    with pytest.raises((UnsupportedError, RuntimeError)) as refusal:
        backend.prepare(model).run(net.inputs)
    assert words in str(refusal.value)
