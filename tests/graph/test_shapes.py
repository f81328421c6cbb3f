"""Gears, ranges, and shapes that the data decides, through the model API."""

import numpy as np
import onnx
import pytest

import acl
from support.harness import Net, Run, assert_agree, convert, execute, fails, loaded, ok, reference

GEAR_INPUT = "ascend_mbatch_shape_data"
BAD_BUFFER, BAD_SHAPE, NO_SUCH_GEAR, FAILED = 145000, 145021, 145013, 507011


@pytest.fixture
def net():
    net = Net()
    y = net.Conv(net.input("n", 3, "h", "w"), net.normal(4, 3, 3, 3), strides=[2, 2])
    net.proto = net.model(net.Reshape(y, net.Concat(net.Shape(y, end=2), [-1], axis=0)))
    return net


def free_memory():
    return ok(acl.rt.get_mem_info(0))[0]


GEARS = {
    "batch": ("-1,3,9,9", "--dynamic_batch_size=1,4,2", [(1, 3, 9, 9), (4, 3, 9, 9), (2, 3, 9, 9)]),
    "image": ("1,3,-1,-1", "--dynamic_image_size=5,21;13,7", [(1, 3, 5, 21), (1, 3, 13, 7)]),
    "dims": ("-1,3,7,-1", "--dynamic_dims=2,5;1,17;", [(2, 3, 7, 5), (1, 3, 7, 17)]),
}


def set_gear(kind, run, shape):
    target = run.model, run.inputs, ok(acl.mdl.get_input_index_by_name(run.desc, GEAR_INPUT))
    if kind == "batch":
        return acl.mdl.set_dynamic_batch_size(*target, shape[0])
    if kind == "image":
        return acl.mdl.set_dynamic_hw_size(*target, *shape[2:])
    return acl.mdl.set_input_dynamic_dims(*target, {"dims": shape})


@pytest.mark.parametrize("key_type", [np.int32, np.int64])
@pytest.mark.parametrize("kind", GEARS)
def test_gears(net, tmp_path, kind, key_type):
    dims, flag, shapes = GEARS[kind]
    inputs = [net.normal(*shape) for shape in shapes]
    expected = [reference(net.proto, [x]) for x in inputs]
    with loaded(convert(net.proto, tmp_path, f"--input_shape=input0:{dims}", flag)) as model:
        key = np.zeros(dims.count("-1"), key_type)
        for x, (y,) in zip(inputs, expected):
            with Run(model, [x, key]) as run:
                fails(run.execute(), NO_SUCH_GEAR, "no gear has been set")
                fails(set_gear(kind, run, [9, 3, 9, 9]), NO_SUCH_GEAR, "[9")
                fails(
                    set_gear("image" if kind == "dims" else "dims", run, x.shape),
                    100019,
                    "--dynamic",
                )
                ok(set_gear(kind, run, x.shape))
                ok(run.execute())
                assert_agree(run.results(), [y])
                assert ok(acl.mdl.get_cur_output_dims(run.desc, 0))["dims"] == list(y.shape)
        with Run(model, [x, key.view(np.uint8)[:3]]) as run:
            fails(set_gear(kind, run, x.shape), 145012, "has 3 bytes")
            assert run.sizes == [max(y.nbytes for (y,) in expected)]
            assert acl.mdl.get_input_size_by_index(run.desc, 0) == max(x.nbytes for x in inputs)
            assert acl.mdl.get_input_size_by_index(run.desc, 1) == 4 * key.size
            assert ok(acl.mdl.get_input_dims(run.desc, 0))["dims"] == list(
                map(int, dims.split(","))
            )
            count = ok(acl.mdl.get_input_dynamic_gear_count(run.desc, -1))
            listed = {
                "batch": [(n, 3, 9, 9) for n in ok(acl.mdl.get_dynamic_batch(run.desc))["batch"]],
                "image": [(1, 3, *hw) for hw in ok(acl.mdl.get_dynamic_hw(run.desc, -1))["hw"]],
                "dims": [
                    tuple(g["dims"])
                    for g in ok(acl.mdl.get_input_dynamic_dims(run.desc, -1, count))
                ],
            }
            assert listed == {k: shapes if k == kind else [] for k in GEARS}


def test_gears_share_their_weights(tmp_path):
    net = Net()
    ones = np.ones(512, np.float32)
    y = net.BatchNormalization(
        net.Conv(net.input("n", 512, 1, 1), net.normal(512, 512, 1, 1)), ones * 2, ones, ones, ones
    )
    model = net.model(net.MatMul(net.Flatten(y), net.normal(512, 512)))
    gears = "--dynamic_batch_size=" + ",".join(map(str, range(1, 17)))
    path, before = convert(model, tmp_path, "--input_shape=input0:-1,512,1,1", gears), free_memory()
    with loaded(path):
        assert 2 << 20 <= before - free_memory() <= 4 << 20  # a kernel may want a second layout
    assert free_memory() == before and path.stat().st_size < 2.1 * 2**20


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_free_shapes_hold_a_products_weights_once(dtype, tmp_path):
    net = Net()
    first, second = np.asarray(net.normal(2, 500, 4001) / 64, dtype)
    x = net.given(np.zeros((1, 500), dtype), "n", 500)
    model = net.model(net.Gemm(net.Relu(net.MatMul(x, first)), second, transB=1))
    path, before = convert(model, tmp_path, "--input_shape=input0:-1,500"), free_memory()

    with loaded(path) as model_id:
        for rows in 1, 0, 40, 3:
            inputs = [np.asarray(net.normal(rows, 500), dtype)]
            expected = np.maximum(inputs[0].astype(float) @ first, 0) @ second.T
            tolerance = 1e-5 if dtype == np.float32 else 1e-2
            np.testing.assert_allclose(execute(model_id, inputs)[0], expected, atol=tolerance)
        assert before - free_memory() < 1.25 * 4 * (first.size + second.size)  # packed in float32


def test_packed_weights_serve_a_product_that_folds_and_plain_ones_two_readers(tmp_path):
    net = Net()
    x, shared = net.input("n", 80), net.Identity(net.normal(80, 80) / 9)
    positions = net.Slice(net.normal(50, 80), [0], net.Shape(x, end=1), [0])
    y = net.Add(net.MatMul(x, shared), net.MatMul(positions, net.normal(80, 80) / 9))
    model = net.model(y, net.Gather(shared, net.Shape(x, end=1)))
    with loaded(convert(model, tmp_path, "--input_shape=input0:-1,80")) as model_id:
        for rows in 1, 33:
            inputs = [net.normal(rows, 80)]
            assert_agree(execute(model_id, inputs), reference(model, inputs))


def test_a_dataset_gives_its_latest_shape(net, tmp_path):
    path = convert(net.proto, tmp_path, "--input_shape=input0:1~3,3,5~20,-1")
    with loaded(path) as model, Run(model, [net.normal(1, 3, 5, 3)], [32]) as run:
        ok(run.execute())
        flat = acl.create_tensor_desc(0, [8], 0)
        ok(acl.mdl.set_dataset_tensor_desc(run.outputs, flat, 0))
        acl.destroy_tensor_desc(flat)
        assert run.result(0).shape == (8,)
        ok(run.execute())
        assert run.result(0).shape == (1, 4, 2)


@pytest.mark.parametrize(
    "flag", ["--input_shape=input0:1~3,3,5~20,-1", "--input_shape_range=input0:[1~3,3,5~20,-1]"]
)
def test_ranges(net, tmp_path, flag):
    path = convert(net.proto, tmp_path, flag)
    with loaded(path) as model:
        path.write_bytes(b"")
        for shape in (1, 3, 5, 3), (3, 3, 20, 31), (1, 3, 5, 3):
            x = net.normal(*shape)
            assert_agree(execute(model, [x]), reference(net.proto, [x]))
        with Run(model, [x], [31]) as run:
            fails(run.execute(), BAD_BUFFER, "has 31 bytes, and float32 [1, 4, 2] needs 32")
            assert ok(acl.mdl.get_input_dims_range(run.desc, 0))["range"] == [
                [1, 3],
                [3, 3],
                [5, 20],
                [0, -1],
            ]
            assert ok(acl.mdl.get_output_dims(run.desc, 0))["dims"] == [-1, 4, -1]
            assert acl.mdl.get_output_size_by_index(run.desc, 0) == 0
            huge = acl.create_tensor_desc(0, [1, 3, 5, 2**38], 0)
            ok(acl.mdl.set_dataset_tensor_desc(run.inputs, huge, 0))
            acl.destroy_tensor_desc(huge)
            fails(run.execute(), BAD_BUFFER, 'input 0 ("input0"): its buffer has 180 bytes')
        with Run(model, [net.normal(4, 3, 5, 3)]) as run:
            fails(
                run.execute(),
                BAD_SHAPE,
                '("input0"): its shape is [4, 3, 5, 3], and the model takes [1~3, 3, 5~20, -1]',
            )
        with Run(model, [net.normal(1, 3, 5, 2)]) as run:
            fails(
                run.execute(), BAD_SHAPE, 'node "Conv0" (Conv): a window of [3, 3] leaves no output'
            )


def test_a_bounded_range_has_sizes(net, tmp_path):
    x = net.normal(2, 3, 9, 7)
    with (
        loaded(convert(net.proto, tmp_path, "--input_shape=input0:1~2,3,3~9,7")) as model,
        Run(model, [x]) as run,
    ):
        assert acl.mdl.get_input_size_by_index(run.desc, 0) == x.nbytes
        assert run.sizes == [reference(net.proto, [x])[0].nbytes]


def test_plans_are_bounded(tmp_path):
    net = Net()
    x = net.input("n")
    table = net.Cast(net.Range(net.Size(x), 30000, 1), to=1)  # a constant for each shape
    with loaded(
        convert(
            net.model(net.ReduceMax(net.Concat(x, table, axis=0))),
            tmp_path,
            "--input_shape=input0:-1",
        )
    ) as model:
        left = []
        for n in range(1, 161):
            assert execute(model, [np.zeros(n, np.float32)]) == [29999]
            left.append(free_memory())
    assert left[0] - left[50] > 5 << 20 and left[-1] >= left[70]


@pytest.fixture
def sieve(tmp_path):
    """Gives the positive elements, doubled."""
    net = Net()
    x = net.input("n")
    model = net.model(net.Mul(net.Compress(x, net.Greater(x, 0.0)), 2.0))
    with loaded(convert(model, tmp_path, "--input_shape=input0:1~50")) as loaded_model:
        yield loaded_model


def test_a_size_from_the_data(sieve):
    for x in np.float32([1, -2, 3]), -np.ones(4, np.float32), np.ones(50, np.float32):
        for sizes in None, [0], [max(4 * int((x > 0).sum()), 4)]:
            with Run(sieve, [x], sizes) as run:
                ok(run.execute())
                assert_agree(run.results(), [2 * x[x > 0]])
                assert sizes or run.sizes == [200]
    with Run(sieve, [x], [196]) as run:
        fails(run.execute(), BAD_BUFFER, "has 196 bytes, and float32 [50] needs 200")


def test_the_data_is_read_in_stream_order(sieve):
    stream = ok(acl.rt.create_stream())
    with (
        Run(sieve, [np.float32([1, -1, 1, -1])]) as run,
        Run(sieve, [np.float32([1])], [0]) as bare,
    ):
        fails(
            acl.mdl.execute_async(sieve, bare.inputs, bare.outputs, stream),
            BAD_BUFFER,
            "needs a buffer",
        )
        address = acl.get_data_buffer_addr(acl.mdl.get_dataset_buffer(run.inputs, 0))
        ok(acl.mdl.ri_capture_begin(stream, 0))
        ok(acl.mdl.execute_async(sieve, run.inputs, run.outputs, stream))
        graph = ok(acl.mdl.ri_capture_end(stream))
        for x in np.float32([5, 6, 7, -8]), np.float32([-1, -2, -3, 4]):
            ok(acl.rt.memcpy_async(address, 16, x.ctypes.data, 16, 1, stream))
            ok(acl.mdl.ri_execute_async(graph, stream))
            ok(acl.rt.synchronize_stream(stream))
            assert_agree(run.results(), [2 * x[x > 0]])
        ok(acl.mdl.ri_destroy(graph))


def test_a_queue_of_shapes_shares_its_work_memory(tmp_path):
    net, stream = Net(), ok(acl.rt.create_stream())
    x = net.input("n", 1)
    proto = net.model(net.ReduceSum(net.Exp(net.Mul(x, net.normal(1 << 14) / 9)), [1]))
    with loaded(convert(proto, tmp_path, "--input_shape=input0:-1,1")) as model:
        inputs = [net.normal(16 - i % 3, 1) for i in range(30)]
        runs, before = [Run(model, [x], [64]) for x in inputs], free_memory()
        for run in runs:
            ok(acl.mdl.execute_async(model, run.inputs, run.outputs, stream))
        assert before - free_memory() < 3 << 20
    ok(acl.rt.synchronize_stream(stream))  # after the unload, which does not wait
    for run, x in zip(runs, inputs):
        with run:
            assert_agree(run.results(), reference(proto, [x]))


BAD_DATA = [
    (lambda n, v: n.Gather(n.normal(4), v), [4], FAILED, "index 4"),
    (lambda n, v: n.GatherND(n.normal(4, 2), v), [0, 2], FAILED, "index 2"),
    (lambda n, v: n.ScatterND(n.normal(4, 2), v, 1.0), [-5, 0], FAILED, "index -5"),
    (lambda n, v: n.Div([7], v), [0], FAILED, "divided by zero"),
    (lambda n, v: n.Mod([7], v), [0], FAILED, "divided by zero"),
    (
        lambda n, v: n.RoiAlign(n.normal(1, 1, 2, 2), n.normal(1, 4), v),
        [1],
        FAILED,
        "batch index 1",
    ),
    (lambda n, v: n.Reshape(n.normal(4), v), [3], BAD_SHAPE, "cannot reshape [4] to [3]"),
    (lambda n, v: n.TopK(n.normal(4), v, outputs=2)[0], [5], BAD_SHAPE, "k is [5]"),
    (lambda n, v: n.ConstantOfShape(v), [-3], BAD_SHAPE, "negative dimension"),
    (lambda n, v: n.ConstantOfShape(v), [2**40, 2**40], BAD_SHAPE, "too large"),
    (lambda n, v: n.ConstantOfShape(v), [2**42], 207001, "bytes"),
    (lambda n, v: n.ReduceSum(n.Exp(n.Tile(n.normal(4), v))), [2**40], 207001, "bytes"),
    (lambda n, v: n.Resize(n.normal(4), "", "", v), [2**40], BAD_SHAPE, "too large"),
    (lambda n, v: n.Pad(n.normal(4), v), [2**63 - 1, 2**63 - 1], BAD_SHAPE, "cannot be padded"),
]


@pytest.mark.parametrize(("build", "numbers", "code", "words"), BAD_DATA)
def test_bad_data_is_an_error(build, numbers, code, words, tmp_path):
    net = Net()
    path, before = (
        convert(net.model(build(net, net.given(numbers)), typed=True), tmp_path),
        free_memory(),
    )
    with loaded(path) as model, Run(model, net.inputs) as run:
        fails(run.execute(), code, words)
    assert free_memory() == before


def test_an_endless_loop_obeys_the_operator_timeout(tmp_path):
    net, kinds = Net(), onnx.TensorProto
    body = net.body(
        lambda _, c, x: [net.Identity(c), net.Identity(x)],
        (kinds.INT64, []),
        (kinds.BOOL, []),
        (kinds.FLOAT, [1]),
    )
    path = convert(net.model(net.Loop("", np.array(True), net.input(1), body=body)), tmp_path)
    with loaded(path) as model, Run(model, net.inputs) as run:
        ok(acl.rt.set_op_execute_time_out_v2(50_000))
        try:
            fails(run.execute(), 507014, "timeout")
        finally:
            ok(acl.rt.set_op_execute_time_out(0))
