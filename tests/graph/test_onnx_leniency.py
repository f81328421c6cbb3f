"""Models that bend ONNX's rules, or use its rare corners, and that ONNX Runtime runs."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from hostcann import UnsupportedError, backend
from support.harness import Net, assert_agree, reference

FLOAT, INT64, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL


def check(net, model):
    assert_agree(backend.prepare(model).run(net.inputs), reference(model, net.inputs))


@pytest.mark.parametrize("seed", range(8))
def test_nodes_may_come_in_any_order(seed):
    net = Net(seed)
    values, condition = [net.input(3)], net.given(np.array(seed % 2 == 0))

    def pick():
        return values[net.random.integers(len(values))]

    def branch():
        return net.body(lambda: [net.Add(net.Neg(pick()), net.Abs(pick()))])

    for step in range(24):
        if step % 4 == 3:
            values.append(net.If(condition, then_branch=branch(), else_branch=branch()))
        else:
            values.append(net.Sub(net.Sin(pick()), pick()))
    expected = reference(net.model(*values[-4:], typed=True), net.inputs)
    net.random.shuffle(net.nodes)
    for attribute in (a for node in net.nodes for a in node.attribute):
        attribute.g.node.reverse()
    assert_agree(backend.prepare(net.model(*values[-4:])).run(net.inputs), expected)


@pytest.mark.plain_build
def test_a_long_chain_may_be_backwards():
    net = Net()
    y = net.input(2)
    for _ in range(30_000):
        y = net.Identity(y)
    net.nodes.reverse()
    assert_agree(backend.prepare(net.model(y)).run(net.inputs), net.inputs)


def test_a_circle_is_refused():
    net = Net()
    y = net.Neg(net.Add(net.input(2), "Neg1"))
    with pytest.raises(UnsupportedError, match="depends on itself"):
        backend.prepare(net.model(y))


def sparse(indices, dims=(2, 3)):
    values = numpy_helper.from_array(np.float32([5, 6]), "sparse")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), dims)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors_become_dense(indices):
    net = Net()
    x = net.input(2, 3)
    model = net.model(net.Add(x, "sparse"), net.Mul(x, net.Constant(sparse_value=sparse(indices))))
    model.graph.sparse_initializer.append(sparse(indices))
    model.graph.input.append(helper.make_tensor_value_info("sparse", FLOAT, [2, 3]))
    dense = np.float32([[0, 5, 0], [0, 0, 6]])
    expected = [net.inputs[0] + dense, net.inputs[0] * dense]
    assert_agree(backend.prepare(model).run(net.inputs), expected)


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        (sparse([1, 6]), r"value 1 is outside \[2, 3\]"),
        (sparse([[0, 3], [1, 0]]), "value 0 is outside"),
        (sparse([1]), "do not fit"),
        (sparse([0, 1], [1 << 40]), "MiB"),
    ],
)
def test_a_bad_sparse_tensor_is_refused(tensor, words):
    net = Net()
    model = net.model(net.Neg("sparse"))
    model.graph.sparse_initializer.append(tensor)
    with pytest.raises(UnsupportedError, match=f'sparse tensor "sparse".*{words}'):
        backend.prepare(model)


def test_each_sample_may_have_its_own_scale_and_bias():
    net = Net(opset=23)
    x, scale, bias = net.input(2, 3, 4), net.input(2, 1, 4), net.input(1, 3, 4)
    layer = net.LayerNormalization(x, scale, bias, outputs=3)
    check(net, net.model(*layer, net.RMSNormalization(x, scale), typed=True))


def test_a_body_may_list_its_weights_as_inputs():
    net = Net(opset=8)
    ports = (INT64, []), (BOOL, []), (FLOAT, [4]), (FLOAT, [])
    body = net.body(lambda _, go, total, one: [net.Identity(go), net.Add(total, one)], *ports)
    body.initializer.append(numpy_helper.from_array(np.float32(1), body.input[-1].name))
    y = net.Loop(net.given(np.array(2)), net.given(np.array(True)), net.input(4), body=body)
    assert_agree(backend.prepare(net.model(y)).run(net.inputs), [net.inputs[2] + 2])


def test_attributes_as_some_exporters_spell_them():
    net = Net(opset=14)
    x = net.input(4, 1, 3)
    weights = net.normal(1, 6, 3), net.normal(1, 6, 2)
    outputs = [
        net.Conv(x, net.normal(1, 1, 3), auto_pad=""),
        net.GRU(x, *weights, hidden_size=2, activations=["sigmoid", "leakyrelu"]),
    ]
    check(net, net.model(*outputs, typed=True))
