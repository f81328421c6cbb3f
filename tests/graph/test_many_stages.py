"""Models with many stages, trips or copies, which must not cost more than their share."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node as node
from onnx.helper import make_tensor_value_info as port

from hostcann import backend
from support.harness import output_of

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


def model_of(nodes, inputs, outputs):
    graph = helper.make_graph(nodes, "g", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def stacking_loop(trips, start, last, stack):
    steps = [node("Identity", ["c"], ["d"]), node("Sin", ["s"], ["t"]), node("Abs", ["s"], ["p"])]
    inputs = [port("i", INT64, []), port("c", BOOL, []), port("s", FLOAT, None)]
    outputs = [port("d", BOOL, []), port("t", FLOAT, None), port("p", FLOAT, None)]
    body = helper.make_graph(steps, "body", inputs, outputs)
    return node("Loop", [trips, "", start], [last, stack], body=body)


@pytest.mark.parametrize("seed", range(4))
def test_values_cross_the_cuts_of_a_long_graph(seed):
    random, stages = np.random.default_rng(seed), 70
    nodes = [node("Constant", [], ["floor"], value_float=-1.5)]
    for i in range(stages):
        earlier = f"v{random.integers(i + 1)}"
        nodes += [
            node("ReduceMean", [earlier], [f"mean{i}"], keepdims=0),
            node("Sub", [f"v{i}", f"mean{i}"], [f"centred{i}"]),
            node("Greater", [f"centred{i}", "floor"], [f"kept{i}"]),
            node("Compress", [f"centred{i}", f"kept{i}"], [f"chosen{i}"], axis=0),
        ]
        if random.random() < 0.2:
            nodes.append(stacking_loop("n", f"chosen{i}", f"v{i + 1}", f"stack{i}"))
        else:
            nodes.append(node("Shape", [f"chosen{i}"], [f"shape{i}"]))
            nodes.append(node("Reshape", [f"chosen{i}", f"shape{i}"], [f"v{i + 1}"]))

    names = [f"v{i}" for i in (3, 30, stages)]
    names += [n.output[1] for n in nodes if n.op_type == "Loop"]
    outputs = [port(name, FLOAT, ["a", "b"] if "stack" in name else ["b"]) for name in names]
    model = model_of(nodes, [port("v0", FLOAT, [40]), port("n", INT64, [])], outputs)
    ours, peer = backend.prepare(model), onnxruntime.InferenceSession(model.SerializeToString())
    for trips in 3, 3, 5:
        inputs = {"v0": random.standard_normal(40, "f"), "n": np.array(trips)}
        for got, expected in zip(ours.run(list(inputs.values())), peer.run(None, inputs)):
            np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.fixture
def looping_model(tmp_path):
    inputs = [port("n", INT64, []), port("x", FLOAT, [4])]
    loop = stacking_loop("n", "x", "last", "stack")
    onnx.save(model_of([loop], inputs, [port("stack", FLOAT, ["trips", 4])]), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.plain_build
def test_trips_and_models_take_little_memory_and_few_addresses(looping_model):
    script = """
        import resource, sys
        import numpy as np, acl
        from hostcann import backend
        resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
        models = [backend.prepare(sys.argv[1]) for _ in range(8)]
        print(acl.rt.malloc(4 << 30, 0)[1])

        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        before = peak()
        print(len(models[0].run([np.array(50_000), np.ones(4, "f")])[0]), peak() - before < 50)
    """
    limits = {"HOSTCANN_MEMORY": "24G", "OPENBLAS_NUM_THREADS": "1"}
    assert output_of(script, os.fspath(looping_model), **limits) == ["0", "50000 True"]


GROWING_SHAPES = """
    import numpy as np
    from hostcann import backend
    from support.harness import Net

    def resident():
        return int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20

    def growth(model, sizes):
        model.run([np.ones(sizes[0], "f")])
        before = resident()
        for size in sizes[1:]:
            model.run([np.ones(size, "f")])
        return resident() - before

    net = Net()
    x = net.input("n")
"""


@pytest.mark.plain_build
def test_the_graphs_that_plans_keep_are_bounded():
    source = """
    y = net.Compress(x, net.Greater(x, 0.0), axis=0)
    for _ in range(3000):
        y = net.Sin(y)
    print(growth(backend.prepare(net.model(y)), range(1, 41)))
    """
    assert int(output_of(GROWING_SHAPES + source)[0]) < 120  # 32 MiB of graphs, and their plans


@pytest.mark.plain_build
def test_work_memory_that_has_been_outgrown_is_given_back():
    source = """
    y = net.ReduceSum(net.Exp(net.Mul(net.Unsqueeze(x, [1]), net.normal(1 << 18) / 9)), [1])
    print(growth(backend.prepare(net.model(y)), [60, 70, 10, 70]))
    """
    assert int(output_of(GROWING_SHAPES + source)[0]) < 40
