"""What a model with free shapes says of its outputs holds at every shape, and is not needlessly
vague. The true shapes come from ONNX Runtime and from ONNX's node tests."""

import itertools
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

from ge import _library as compiler
from hostcann import backend
from support.descriptions import describe
from support.harness import Net

FLOAT, INT64, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
END = 2**63 - 1


def true_shapes(model, shapes):
    """For each output, its shape at each of the input's shapes that the model takes."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    runs = []
    for shape in shapes:
        try:
            runs.append([y.shape for y in session.run(None, {"input0": np.ones(shape, "f4")})])
        except (
            onnxruntime.capi.onnxruntime_pybind11_state.Fail,
            onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument,
        ):
            continue
    return list(zip(*runs))


def assert_holds(description, shapes):
    dims, most = description
    for shape in shapes:
        assert dims == [-2] or len(dims) == len(shape)
        assert dims == [-2] or all(d in (-1, size) for d, size in zip(dims, shape)), (dims, shape)
        assert most >= np.prod(shape) or (most == 0 and (-1 in dims or dims == [-2])), (dims, shape)


def exact(shapes):
    dims = [sizes[0] if len(set(sizes)) == 1 else -1 for sizes in zip(*shapes)]
    return dims, max(int(np.prod(shape)) for shape in shapes)


def length(n, x, axis):
    return n.Gather(n.Shape(x), [axis])


def scaled(n, size, scale):
    return n.Cast(n.Floor(n.Mul(n.Cast(size, to=FLOAT), scale)), to=INT64)


def expanded_as_pytorch_does(n, x):
    shape = n.Concat(length(n, x, 0), [-1], axis=0)
    ones = n.ConstantOfShape(n.Shape(shape), value=numpy_helper.from_array(np.array([1])))
    return n.Expand(n.normal(1, 5), n.Where(n.Equal(shape, n.Mul(ones, -1)), ones, shape))


def positions_after_a_past(n, x):
    past, new = (n.Gather(n.Shape(x), axis) for axis in (0, 2))
    return n.Range(past, n.Add(past, new), 1)


def branch(n, x, condition):
    then_branch, else_branch = n.body(lambda: [n.Relu(x)]), n.body(lambda: [n.Tile(x, [1, 2, 1])])
    return n.If(condition, then_branch=then_branch, else_branch=else_branch)


def loop(n, x, step):
    formals = (INT64, []), (BOOL, []), (FLOAT, None)
    body = n.body(lambda _, c, y: [n.Identity(c), step(y), n.ReduceMax(y, axes=[2])], *formals)
    return n.Loop(3, np.array(True), x, body=body, outputs=2)


def scan(n, x):
    body = n.body(lambda column: [n.Neg(column)], (FLOAT, None))
    return n.Scan(x, body=body, num_scan_inputs=1, scan_input_axes=[2], scan_output_axes=[1])


# Each takes [1~3, 4, 6~40], and all that is true of its output can be proved.
PROVABLE = {
    "stride": lambda n, x: n.Slice(x, [0], [END], [2], [16]),
    "offset": lambda n, x: n.Slice(x, [30], [END], [2]),
    "head": lambda n, x: n.Slice(x, [0], [5], [2]),
    "long head": lambda n, x: n.Slice(x, [0], [20], [2]),
    "tail": lambda n, x: n.Slice(x, [-3], [END], [2]),
    "last": lambda n, x: n.Slice(x, n.Sub(length(n, x, 2), 1), length(n, x, 2), [2]),
    "reversed": lambda n, x: n.Slice(x, [-1], [-END], [2], [-2]),
    "shrinking": lambda n, x: n.Slice(n.normal(50), length(n, x, 2), [END]),
    "convolution": lambda n, x: n.Conv(x, n.normal(5, 4, 3), strides=[8], pads=[1, 0]),
    "pool to one": lambda n, x: n.MaxPool(x, kernel_shape=[6], strides=[35]),
    "transposed": lambda n, x: n.ConvTranspose(x, n.normal(4, 2, 3), strides=[2]),
    "classifier": lambda n, x: n.Gemm(n.Flatten(n.GlobalAveragePool(x)), n.normal(4, 9)),
    "heads": lambda n, x: n.Reshape(x, n.Concat(length(n, x, 0), [-1, 2], length(n, x, 2), axis=0)),
    "rows": lambda n, x: n.Reshape(n.Transpose(x, perm=[0, 2, 1]), [-1, 4]),
    "scales": lambda n, x: n.Resize(x, "", np.float32([1, 2, 0.3])),
    "sizes": lambda n, x: n.Resize(
        x, "", "", n.Concat(n.Shape(x, end=2), scaled(n, length(n, x, 2), 1.5), axis=0)
    ),
    "expand": expanded_as_pytorch_does,
    "positions": positions_after_a_past,
    "einsum": lambda n, x: n.Einsum(x, x, equation="...il,...jl->...ij"),
    "split": lambda n, x: n.Split(x, [1, 3], axis=1, outputs=2),
    "nonzero": lambda n, x: n.NonZero(x),
    "known branch": lambda n, x: branch(n, x, n.Equal(length(n, x, 1), 4)),
    "either branch": lambda n, x: branch(n, x, n.Less(length(n, x, 2), 9)),
    "loop": lambda n, x: loop(n, x, lambda y: n.Add(y, x)),
    "scan": scan,
}
# What is true of these is beyond range inference, and it must still say nothing false.
UNPROVABLE = {
    "remainder": lambda n, x: n.ConstantOfShape(n.Mod(length(n, x, 2), 7)),
    "peak in the middle": lambda n, x: n.ConstantOfShape(
        n.Mul(n.Sub(41, length(n, x, 2)), length(n, x, 2))
    ),
    "one odd length": lambda n, x: branch(n, x, n.Not(n.Equal(length(n, x, 2), 37))),
    "squeeze": lambda n, x: n.Squeeze(x),
    "growing": lambda n, x: loop(n, x, lambda y: n.Concat(y, y, axis=2)),
    "copying zero": lambda n, x: n.Reshape(x, n.Concat(n.Mod(length(n, x, 2), 2), [-1], axis=0)),
}
SHAPES = list(itertools.product([1, 2, 3], [4], range(6, 41)))


def model_of(build):
    net = Net()
    outputs = build(net, net.input("n", 4, "length"))
    model = net.model(*([outputs] if isinstance(outputs, str) else outputs))
    types = onnx.shape_inference.infer_shapes(model).graph.output
    for port, inferred in zip(model.graph.output, types):
        port.type.tensor_type.elem_type = inferred.type.tensor_type.elem_type
    return model


@pytest.mark.parametrize("kind", PROVABLE)
def test_what_can_be_proved_is(kind):
    model = model_of(PROVABLE[kind])
    truth = true_shapes(model, SHAPES)
    assert describe(model, input_shape="input0:1~3,4,6~40") == [exact(shapes) for shapes in truth]


@pytest.mark.parametrize("kind", [*PROVABLE, *UNPROVABLE])
def test_nothing_false_is_said(kind):
    model = model_of({**PROVABLE, **UNPROVABLE}[kind])
    for dims, shapes in ("1~3,4,6~40", SHAPES), ("-1,4,-1", [*SHAPES, (9, 4, 700), (1, 4, 3)]):
        truth = true_shapes(model, shapes)
        for description, seen in zip(
            describe(model, input_shape=f"input0:{dims}"), truth, strict=True
        ):
            assert_holds(description, seen)


def test_every_slice_of_a_range():
    places = [-END, -9, -4, -1, 0, 2, 5, 9, END]
    cases = list(itertools.product(places, places[:-1], [-3, -1, 1, 2]))
    net = Net()
    x = net.input("n")
    model = net.model(*(net.Slice(x, [start], [end], [0], [step]) for start, end, step in cases))
    for low, high in (1, 3), (4, 7), (10, 12):
        truth = true_shapes(model, [(n,) for n in range(low, high + 1)])
        for description, seen in zip(describe(model, input_shape=f"input0:{low}~{high}"), truth):
            assert_holds(description, seen)


@pytest.mark.parametrize("seed", range(8))
def test_random_arithmetic_on_lengths(seed):
    net = Net(seed)
    x = net.input("a", "b")
    numbers, outputs = [length(net, x, 0), length(net, x, 1), [1], [3]], []
    for _ in range(40):
        a, b = (numbers[i] for i in net.random.integers(len(numbers), size=2))
        op = net.random.choice(["Add", "Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
        result = getattr(net, op)(a, net.Max(b, [1]) if op in ("Div", "Mod") else b)
        if op != "Mul" or len(numbers) < 12:
            numbers.append(result)
        outputs.append(net.ConstantOfShape(net.Min(net.Max(net.Add(result, 9), [0]), [999])))
    model = net.model(*outputs)
    truth = true_shapes(model, itertools.product(range(1, 7), range(3, 9)))
    for description, seen in zip(describe(model, input_shape="input0:1~6,3~8"), truth, strict=True):
        assert_holds(description, seen)


def test_a_long_input_runs_whatever_the_model_declares():
    net = Net()
    model = net.model(net.Slice(net.input("n"), [0], [END], [0], [1000]))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("Slice0", FLOAT, [1]))
    x = net.normal(2500)
    np.testing.assert_array_equal(backend.prepare(model).run([x])[0], x[::1000])


def test_a_size_that_the_data_decides_is_as_declared():
    net = Net()
    model = net.model(net.Reshape(net.input(6), net.given([2, 3])))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("Reshape0", FLOAT, [2, 3]))
    assert describe(model) == [([2, 3], 6)]


def test_an_end_that_stands_for_none_is_no_bound():
    net = Net()
    model = net.model(net.Slice(net.input("n"), [0], [2**31 - 1]))
    assert describe(model, input_shape="input0:-1") == [([-1], 0)]


def with_one_free_input(case):
    """The first input's sizes may be one less too, the others are constants, and the outputs'
    shapes are not declared. Gives the model and its --input_shape."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    graph, (first, *others) = model.graph, case.data_sets[0][0]
    for port, x in zip(graph.input[1:], others):
        graph.initializer.append(numpy_helper.from_array(np.asarray(x), port.name))
    for port in graph.input[0], *graph.output:
        port.type.tensor_type.ClearField("shape")
    dims = ",".join(f"{size - 1}~{size}" for size in first.shape)
    return model, f"{graph.input[0].name}:{dims}"


@pytest.mark.plain_build  # the node tests take long to collect
def test_every_operator_has_a_rule():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    checked, vague = 0, set()
    for case in cases:
        inputs, expected = case.data_sets[0]
        is_plain = all(isinstance(x, (np.ndarray, np.generic)) for x in [*inputs, *expected])
        if not (inputs and is_plain and inputs[0].ndim and inputs[0].size):
            continue
        model, shape = with_one_free_input(case)
        try:
            found = describe(model, input_shape=shape)
        except compiler.GraphError:
            continue
        checked += 1
        for (dims, most), y in zip(found, expected, strict=True):
            assert_holds((dims, most), [y.shape])
            if len(model.graph.node) == 1 and y.size and not most:
                vague.add(model.graph.node[0].op_type)
    assert checked > 1400
    # The first's input is data that decides its shape. A test of the second has more spatial axes
    # than we run.
    assert vague == {"ConstantOfShape", "MaxUnpool"}
