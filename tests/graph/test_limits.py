"""Models past the limits in docs/onnx.md, and small files that would expand without end."""

import resource
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

from support.harness import Net, assert_agree, convert, run_om

pytestmark = pytest.mark.plain_build  # a sanitizer needs more address space than the cap
OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]


def capped_atc(folder, model):
    """With 1 GiB of address space. The limit on processor time only catches a hang."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    data = model if isinstance(model, bytes) else model.SerializeToString()
    (folder / "m.onnx").write_bytes(data)
    command = "atc --framework=5 --soc_version=Ascend310P3 --model=m.onnx --output=m".split()
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, preexec_fn=cap)


def with_more_nodes(net, node, count):
    """As bytes, since building millions of nodes one by one is slow."""
    graph = onnx.GraphProto(node=[node]).SerializeToString() * count
    whole = net.model(net.Relu(net.input(1)))
    graph += whole.graph.SerializeToString()
    whole.ClearField("graph")
    length = bytes(len(graph) >> shift & 127 | 128 for shift in (0, 7, 14, 21)) + b"\0"
    return whole.SerializeToString() + b"\x3a" + length + graph


def doubling_functions(net, leaf, levels=30):
    """Each calls the one below it twice."""
    functions = [helper.make_function("own", "f0", ["x"], ["y"], leaf, OPSETS)]
    for i in range(levels):
        calls = [helper.make_node(f"f{i}", [a], [b], domain="own") for a, b in ("xt", "ty")]
        functions.append(helper.make_function("own", f"f{i + 1}", ["x"], ["y"], calls, OPSETS))
    graph = net.model(getattr(net, f"f{levels}")(net.input(1), domain="own")).graph
    return helper.make_model(graph, opset_imports=OPSETS, functions=functions)


def heavy_leaf():
    value = helper.make_tensor("", onnx.TensorProto.FLOAT, [10_000], [1.0] * 10_000)
    nodes = [helper.make_node("Constant", [], ["c"], value=value)]
    return [*nodes, helper.make_node("Add", ["x", "c"], ["y"])]


def deep_integer_product(net):
    """With a batch of right factors, it is lowered to a product for every 256 terms."""
    one = net.Cast(net.input(1), to=onnx.TensorProto.INT8)
    left, right = net.Expand(one, [1, 2**40]), net.Expand(one, [2, 2**40, 1])
    return net.model(net.MatMulInteger(left, right))


def many_tables(net):
    x = net.input(1)
    padded = [net.Pad(x, [0, 12_000_000], mode="wrap") for _ in range(100)]
    return net.model(net.Sum(*padded))


REFUSED = {
    "rank": (lambda n: n.model(n.Relu(n.input(*[1] * 9))), "9 dimensions, and the limit is 8"),
    "elements": (lambda n: n.model(n.Expand(n.input(1), [2**23, 2**22])), "is too large"),
    "nodes": (lambda n: with_more_nodes(n, onnx.NodeProto(), 2**18), "more than 262144 nodes"),
    "parts": (lambda n: with_more_nodes(n, onnx.NodeProto(), 2**24), "more than 512 MiB"),
    "attributes": (
        lambda n: n.model(n.Relu(n.input(1), **{f"a{i}": i for i in range(257)})),
        "more than 256 attributes",
    ),
    "ports": (lambda n: n.model(n.Sum(*[n.input(1)] * (2**18 + 1))), "more than 262144 inputs"),
    "nesting": (lambda n: doubling_functions(n, [], 40), "nested more than 32 deep"),
    "calls": (
        lambda n: doubling_functions(n, [helper.make_node("Neg", ["x"], ["y"])]),
        "more than 262144 nodes",
    ),
    "constants in calls": (lambda n: doubling_functions(n, heavy_leaf()), "more than 257 MiB"),
    "lowering": (deep_integer_product, "expands to more than 256 MiB"),
    "tables": (many_tables, "[12000001] is too large: the model expands to more than 256 MiB"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_refusal_names_the_limit(kind, tmp_path):
    build, words = REFUSED[kind]
    result = capped_atc(tmp_path, build(Net()))
    assert result.returncode == 1 and words in result.stdout, result
    assert not (tmp_path / "m.om").exists()


def growing(net):
    y = np.ones(1 << 10, np.float32)
    for _ in range(30):
        y = net.Concat(y, y, axis=0)
    return y


def repeated(net):
    ones = net.Expand(1.0, [1 << 18])
    return net.Concat(*(net.Add(ones, float(i)) for i in range(2000)), axis=0)


def slow(net):
    ones = net.Expand(1.0, [1, 1, 500, 500])
    return net.MaxPool(ones, kernel_shape=[499, 499], pads=[249] * 4)


def slow_convolution(net):
    """Tensors of a few megabytes, and most of a million million multiplications."""
    image, window = (net.Expand(1.0, [1, 1, side, side]) for side in (512, 256))
    image = net.Tile(image, [1, 1, 2, 4])
    return net.ReduceSum(net.Conv(image, net.Tile(window, [8, 1, 1, 1])), keepdims=0)


@pytest.mark.parametrize("constant", [growing, repeated, slow, slow_convolution])
def test_folding_that_would_blow_up_is_left_to_run_time(constant, tmp_path):
    net = Net()
    result = capped_atc(tmp_path, net.model(net.Add(net.input(1), constant(net))))
    assert result.returncode == 0, result
    assert (tmp_path / "m.om").stat().st_size < 128 << 20


def test_what_is_left_unfolded_still_gives_the_answer(tmp_path):
    net = Net()
    y = net.Expand(0.0, [1 << 18])
    for _ in range(200):
        y = net.Add(y, 1.0)
    path = convert(net.model(net.Add(net.input(1), y)), tmp_path)
    assert_agree(run_om(path, net.inputs), [np.full(1 << 18, 200, np.float32) + net.inputs[0]])
