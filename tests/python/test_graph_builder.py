import numpy as np
import pytest

import acl
from ge import GraphError
from ge import offline_compile as oc
from ge.es import all as ops
from ge.es.graph_builder import GraphBuilder, operator_names
from ge.graph.types import DataType
from support.harness import assert_agree, execute, fails, ok, run_om

X = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
Y = X[::-1] * 10


@pytest.fixture(autouse=True)
def session():
    oc.build_initialize({"ge.socVersion": "Ascend910B1"})
    yield
    oc.build_finalize()


def graph_of(function):
    builder = GraphBuilder("example")
    x, y = (
        builder.create_input(index=i, name=f"in{i}", data_type=DataType.DT_FLOAT, shape=[2, 3])
        for i in range(2)
    )
    builder.set_graph_output(function(x, y), 0)
    return builder.build_and_reset()


def run(graph, inputs):
    built = oc.build_model(graph)
    model = ok(acl.mdl.load_from_mem(built.data, built.length))
    outputs = execute(model, inputs)
    ok(acl.mdl.unload(model))
    return outputs


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x + y,
        lambda x, y: (x - y) * x / y,
        lambda x, y: 2 - 3 / x + -y * 0.5,
        lambda x, y: x @ Y.T @ y + Y,
        lambda x, y: X.T @ (Y - y + x),
    ],
)
def test_arithmetic_matches_numpy(function, tmp_path):
    model = oc.build_model(graph_of(function), {"input_format": "ND"})
    oc.save_model(tmp_path / "m", model)
    assert (tmp_path / "m.om").read_bytes() == bytes(model) and model.length > 0
    assert_agree(run_om(tmp_path / "m.om", [X, Y]), [function(X, Y)])


def test_bundles(tmp_path):
    functions = [lambda x, y: x + y, lambda x, y: x * y]
    graphs = [oc.GraphWithOptions(graph_of(f), {"input_format": "ND"}) for f in functions]
    oc.bundle_save_model(tmp_path / "b", oc.bundle_build_model(graphs))
    fails(acl.mdl.load_from_file(tmp_path / "b.om"), 145000, "bundle of 2")
    bundle = ok(acl.mdl.bundle_load_from_file(tmp_path / "b.om"))
    assert ok(acl.mdl.bundle_get_model_num(bundle)) == 2
    for index, function in enumerate(functions):
        model = ok(acl.mdl.bundle_get_model_id(bundle, index))
        assert_agree(execute(model, [X, Y]), [function(X, Y)])
    fails(acl.mdl.bundle_get_model_id(bundle, 2), 100000, "no model 2")
    fails(acl.mdl.unload(model), 100000, "part of bundle")
    ok(acl.mdl.bundle_unload(bundle))
    fails(acl.mdl.get_desc(acl.mdl.create_desc(), model), 145003, "no model")


def test_operators_by_name():
    assert {"Conv", "Softmax", "Where"} <= set(operator_names())
    assert all(callable(getattr(ops, name)) for name in operator_names())
    builder = GraphBuilder()
    x = builder.create_input(0, shape=[2, 3], data_type=DataType.DT_INT32)
    left, right = ops.Split(x * 2, axis=1, split=[1, 2], outputs=2)
    total = builder.op("ReduceSum", right, axes=[-1], keepdims=0)
    assert (total.shape, total.data_type) == ([2], DataType.DT_INT32)
    graph = builder.build_and_reset([left, total])
    for _ in range(2):  # building leaves the graph as it was
        outputs = run(graph, [X.astype(np.int32)])
        assert [o.tolist() for o in outputs] == [[[2], [8]], [10, 22]]


def test_mistakes_raise_with_the_cause():
    builder = GraphBuilder()
    x = builder.create_input(1, shape=[2, 3])
    for mistake, words in [
        (lambda: x @ x, r"cannot multiply \[2, 3\] by \[2, 3\]"),
        (lambda: builder.op("Frobnicate", x), "no operator"),
        (lambda: builder.op("Relu", x, slope=2), '"slope" is not supported'),
        (lambda: builder.create_input(1, shape=[1]), "set already"),
        (lambda: builder.create_input(2, shape=[-1]), "negative dimension"),
        (lambda: GraphBuilder().op("Relu", x), "another graph"),
        (lambda: oc.build_initialize({"ge.socVersion": "Z80"}), "must name a chip"),
        (lambda: oc.build_model(builder.build_and_reset([x])), "input 0 is missing"),
        (lambda: oc.build_model(graph_of(lambda x, y: x), {"speed": "max"}), "not an option"),
    ]:
        with pytest.raises(GraphError, match=words):
            mistake()
