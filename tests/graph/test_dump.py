"""Dumping a model's tensors. ONNX Runtime says what each must be."""

import contextlib
import json
import re
import shutil

import numpy as np
import pytest

import acl
from support.harness import (
    ROOT,
    Net,
    Run,
    assert_agree,
    convert,
    every_tensor,
    execute,
    fails,
    loaded,
    ok,
    run_om,
    run_script,
)

BAD_CONFIG, ALREADY_DUMPING, NOT_DUMPING = 100009, 100044, 100045


def write_config(folder, **block):
    path = folder / "acl.json"
    path.write_text(json.dumps({"dump": {"dump_path": str(folder / "dump"), **block}}))
    return path


@contextlib.contextmanager
def dumping(folder, **block):
    ok(acl.mdl.init_dump())
    try:
        ok(acl.mdl.set_dump(write_config(folder, **block)))
        yield
    finally:
        ok(acl.mdl.finalize_dump())


def dumped(folder, side="output"):
    """By node and operand. A node that ran several times has its last."""
    pattern = re.compile(rf"\w+\.(?P<node>.*)\.(?P<number>\d+)\.{side}\.(?P<operand>\d+)\.npy")
    found = {path: name for path in folder.rglob("*.npy") if (name := pattern.fullmatch(path.name))}
    in_order = sorted(found.items(), key=lambda item: int(item[1]["number"]))
    return {(name["node"], int(name["operand"])): np.load(path) for path, name in in_order}


def assert_all_nodes_dumped(folder, model, inputs):
    expected, actual = every_tensor(model, inputs), dumped(folder)
    for node in model.graph.node:
        for i, name in enumerate(node.output):
            assert_agree([actual[node.name, i]], [expected[name]])


def fused_net(channels=8, rows=6):
    net = Net()
    x = net.Conv(
        net.input(1, channels, rows, 6), net.normal(channels, channels, 3, 3), pads=[1] * 4
    )
    statistics = [net.normal(channels) for _ in range(3)] + [1 + net.normal(channels) ** 2]
    x = net.Relu(net.BatchNormalization(x, *statistics))
    x = net.Add(
        net.MatMul(net.Transpose(x, perm=[0, 2, 3, 1]), net.normal(channels, 4)), net.normal(4)
    )
    return net, net.model(net.Gather(net.Mul(x, net.Sigmoid(x)), np.int64(1), axis=1))


@pytest.mark.parametrize(
    ("channels", "rows", "flag"),
    [
        (8, 6, "--input_shape="),
        (64, 6, "--input_shape="),  # whose folded weights are made at load
        (8, 6, "--enable_single_stream=false"),
        (8, "h", "--input_shape=input0:1,8,-1,6"),
    ],
)
def test_fused_nodes_are_dumped_and_results_do_not_change(tmp_path, channels, rows, flag):
    net, model = fused_net(channels, rows)
    path = convert(model, tmp_path, flag)
    plain = run_om(path, net.inputs)
    with dumping(tmp_path, dump_list=[{"model_name": "model"}]):
        np.testing.assert_array_equal(run_om(path, net.inputs)[0], plain[0])
    assert_all_nodes_dumped(tmp_path, model, net.inputs)
    assert not dumped(tmp_path, "input")
    assert_agree(plain, [dumped(tmp_path)[model.graph.node[-1].name, 0]])


def test_the_source_graph_does_not_double_the_weights(tmp_path):
    _, model = fused_net(channels=128)
    assert convert(model, tmp_path).stat().st_size < 1.05 * model.ByteSize()


def test_branches_loops_and_shapes_from_data(tmp_path):
    net = Net()
    x, kinds = net.input(3), [(7, []), (9, []), (1, [3])]
    step = net.body(
        lambda trip, goes, y: [net.Identity(goes), net.Add(y, x), net.Mul(y, 2.0)], *kinds
    )
    total, stack = net.Loop(net.given(np.int64(3)), "", x, body=step, outputs=2)
    branch, other = (net.body(lambda op=op: [op(total)]) for op in (net.Abs, net.Neg))
    chosen = net.If(net.given(False), then_branch=branch, else_branch=other)
    model = net.model(net.NonZero(net.Relu(chosen)), stack, typed=True)
    with dumping(tmp_path):
        run_om(convert(model, tmp_path), net.inputs)
    assert_all_nodes_dumped(tmp_path, model, net.inputs)
    assert len(list(tmp_path.rglob("Add.*.npy"))) == 3 and not list(tmp_path.rglob("Abs.*"))


def test_rounded_values_are_dumped_as_they_are_read(tmp_path):
    net = Net()
    model = net.model(
        net.Sqrt(net.Mul(net.given(np.float32([1.0001, 300])), np.float32([3.001, 300])))
    )
    with dumping(tmp_path, dump_mode="all"):
        (y,) = run_om(convert(model, tmp_path, "--precision_mode=force_fp16"), net.inputs)
    outputs, inputs = dumped(tmp_path), dumped(tmp_path, "input")
    assert len(outputs) == 2 and outputs["Mul0", 0].tolist() == [np.float16(3.001), np.inf]
    assert inputs["Mul0", 0].tolist() == [1, 300]
    np.testing.assert_array_equal(outputs["Sqrt1", 0], y)


def test_models_layers_modes_and_steps(tmp_path, capfd):
    net, model = fused_net()
    path = convert(model, tmp_path)
    other = shutil.copy(path, tmp_path / "other.om")
    wanted = [{"model_name": "model", "layer": ["Relu2", "none"]}, {"model_name": "absent"}]
    block = {"dump_list": wanted, "dump_mode": "input", "dump_step": "0|2-3", "dump_data": "stats"}
    with loaded(path) as early, dumping(tmp_path, **block):
        for _ in range(5):
            execute(early, net.inputs)
        run_om(other, net.inputs)
    run_om(path, net.inputs)

    files = sorted(p.relative_to(tmp_path / "dump").parts[1:] for p in tmp_path.rglob("*.npy"))
    assert files == [("0", "model", str(early), s, "Relu.Relu2.3.input.0.npy") for s in "023"]
    expected = every_tensor(model, net.inputs)["BatchNormalization1"]
    assert_agree([dumped(tmp_path, "input")["Relu2", 0]], [expected])
    warnings = capfd.readouterr().err.splitlines()
    assert len(warnings) == 3
    for warning, words in zip(warnings, ['"dump_data" has no', 'node named "none"', '"absent"']):
        assert words in warning


def test_queued_executions_dump_what_the_stream_has_by_then(tmp_path):
    net = Net()
    path, stream = convert(net.model(net.Neg(net.input(4))), tmp_path), ok(acl.rt.create_stream())
    with loaded(path) as model, Run(model, net.inputs) as run:
        address = acl.get_data_buffer_addr(acl.mdl.get_dataset_buffer(run.inputs, 0))
        with dumping(tmp_path):
            ok(acl.rt.memset_async(address, 16, 0, 8, stream))
            ok(acl.mdl.execute_async(model, run.inputs, run.outputs, stream))
        ok(acl.rt.synchronize_stream(stream))
    np.testing.assert_array_equal(dumped(tmp_path)["Neg0", 0], [0, 0, *-net.inputs[0][2:]])


@pytest.mark.parametrize("name", ["../../a/b.0/c", "..", "层" * 200, "a\nb\x1b"])
def test_any_name_gives_a_file_of_its_own_in_the_folder(tmp_path, name):
    net = Net()
    model = net.model(net.Neg(net.Neg(net.input(2))))
    model.graph.name = model.graph.node[0].name = model.graph.node[1].name = name
    data = convert(model, tmp_path).read_bytes()
    with dumping(tmp_path):
        model_id = ok(acl.mdl.load_from_mem(acl.util.bytes_to_ptr(data), len(data)))
        execute(model_id, net.inputs)
        ok(acl.mdl.unload(model_id))
    files = list((tmp_path / "dump").glob("*/0/*/*/0/*.npy"))
    assert len(files) == 2 and all(path.name.isprintable() for path in files)


def test_a_file_of_an_older_release_gives_its_fused_nodes(tmp_path, capfd):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    with dumping(tmp_path):
        results = run_om(ROOT / "tests/data/format1.om", [x])
    assert all(any(np.array_equal(y, d) for d in dumped(tmp_path).values()) for y in results)
    assert "convert it again" in capfd.readouterr().err


def test_a_failing_model_is_dumped_as_far_as_it_gets(tmp_path, capfd):
    net = Net()
    model = net.model(net.Gather(net.Neg(net.input(3)), net.given([7])))
    with dumping(tmp_path), loaded(convert(model, tmp_path)) as m, Run(m, net.inputs) as run:
        fails(run.execute(), 507011, "index 7")
    assert list(dumped(tmp_path)) == [("Neg0", 0)] and "ends early" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ({"dump_mode": "both"}, '"dump_mode" must be'),
        ({"dump_list": {}}, '"dump_list" must be a list'),
        ({"dump_list": ["model"]}, "must be an object"),
        ({"dump_list": [{"layer": "a"}]}, '"layer" must be a list'),
        ({"dump_step": "3-1"}, '"dump_step" must be'),
        ({"dump_path": ""}, '"dump_path" must name'),
        ({"dump_path": "/dev/null"}, "Not a directory"),
    ],
)
def test_bad_configs(tmp_path, block, words):
    fails(acl.init(write_config(tmp_path, **block)), BAD_CONFIG, words)


def test_the_order_of_the_calls(tmp_path, capfd):
    config = write_config(tmp_path)
    fails(acl.mdl.set_dump(config), NOT_DUMPING, "aclmdlInitDump")
    fails(acl.mdl.finalize_dump(), NOT_DUMPING, "aclmdlInitDump")
    with dumping(tmp_path):
        fails(acl.mdl.init_dump(), 100002, "already")
        fails(acl.mdl.set_dump(tmp_path / "none.json"), 100003, "No such file")

    ok(acl.init(config))
    fails(acl.mdl.init_dump(), ALREADY_DUMPING, "aclInit")
    ok(acl.finalize())
    ok(acl.init(write_config(tmp_path, dump_scene="lite_exception")))  # as torch_npu does
    ok(acl.mdl.init_dump())
    ok(acl.finalize())
    assert capfd.readouterr().err == ""


def test_no_room_is_an_error_and_leaves_only_whole_files(tmp_path):
    net = Net()
    convert(net.model(net.Tile(net.Neg(net.input(8)), [4096])), tmp_path)
    source = """
        import resource, sys
        import numpy as np
        import acl
        from support.harness import Run, ok
        ok(acl.init(sys.argv[1] + "/acl.json")), ok(acl.rt.set_device(0))
        run = Run(ok(acl.mdl.load_from_file(sys.argv[1] + "/model.om")), [np.ones(8, "f")])
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        print(run.execute(), acl.get_recent_err_msg())
    """
    result = run_script(source, write_config(tmp_path).parent, cwd=ROOT / "tests")
    assert re.match("100004 .*cannot write .*Tile", result.stdout), result.stderr
    (whole,) = (path for path in (tmp_path / "dump").rglob("*") if path.is_file())
    assert np.load(whole).tolist() == [-1] * 8
