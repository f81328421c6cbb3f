import json
import os
import platform
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

import acl
from support.harness import Net, assert_agree, atc, convert, ok, reference, run_om


@pytest.fixture
def net(tmp_path):
    net = Net()
    y = net.Conv(net.input("batch", 3, 8, 8), net.normal(40, 3, 3, 3), net.normal(40))
    net.proto = net.model(net.Softmax(net.Flatten(y)))
    net.path = tmp_path / "net.onnx"
    onnx.save(net.proto, net.path)
    return net


SHAPE, FREE = "--input_shape=input0:2,3,8,8", "--input_shape=input0:-1,3,8,8"


def refusal(model, *flags):
    """Gives atc's output, having checked that the earlier result is all that is left."""
    folder = model.parent / "out"
    folder.mkdir(exist_ok=True)
    (folder / "m.om").write_text("earlier")
    result = atc(model, folder / "m", *flags)
    assert result.returncode == 1, result.stdout + result.stderr
    assert result.stdout.splitlines()[1].startswith("ATC run failed")
    assert [path.read_text() for path in folder.iterdir()] == ["earlier"]
    return result.stdout


def test_success(net, tmp_path):
    result = atc(net.path, tmp_path / "new folder" / "m", "--input_shape", " input0: 2, 3,8,8;")
    first, verdict, _precision = result.stdout.splitlines()
    assert first.startswith("ATC start working now") and verdict.startswith("ATC run success")
    path = tmp_path / "new folder" / "m.om"
    assert_agree(run_om(path, net.inputs), reference(net.proto, net.inputs))
    desc = acl.mdl.create_desc()
    ok(acl.mdl.get_desc_from_file(desc, path))
    dims = {"name": "input0", "dimCount": 4, "dims": [2, 3, 8, 8]}
    assert ok(acl.mdl.get_input_dims(desc, 0)) == dims
    assert acl.mdl.get_input_format(desc, 0) == 0
    assert ok(acl.mdl.get_output_index_by_name(desc, "Softmax2")) == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], '--input_shape="input0:..."'),
        (["--input_shape=input0:2,4,8,8"], 'node "Conv0"'),
        (["--input_shape=data:2,3,8,8"], 'inputs are "input0"'),
        (["--input_shape=input0"], "E10002"),
        (["--input_shape=input0:2,,8,8"], "E10002"),
        (["--input_shape=input0:2,-1,8,8"], 'needs as exported: node "Conv0"'),
        (["--input_shape=input0:4~2,3,8,8"], "E10048"),
        ([FREE, "--dynamic_batch_size=1"], "E10035"),
        ([FREE, "--dynamic_batch_size=" + ",".join(map(str, range(1, 102)))], "E10036"),
        ([FREE, "--dynamic_batch_size=1,2,1"], "given twice"),
        ([FREE, "--dynamic_batch_size=1,0"], '"0" is not a size'),
        ([FREE, "--dynamic_batch_size=1,2", "--dynamic_dims=1;2"], "E10009"),
        ([SHAPE, "--dynamic_batch_size=1,2"], "E10031"),
        ([FREE, "--dynamic_image_size=8,8;9,9"], "does not suit these gears"),
        ([FREE, "--dynamic_dims=1,2;3,4"], "each gear has 2 numbers"),
        (["--input_shape=input0:1,-1,8,8", "--dynamic_dims=3;4"], 'the gear [4]: node "Conv0"'),
        ([SHAPE, "--out_nodes=Conv0:1"], '"Conv0:1" is neither'),
        ([SHAPE, "--output_type=FP64"], '"FP64" is not a type'),
        ([SHAPE, "--output_type=Conv0:0:FP16"], 'its outputs are "Softmax2"'),
        ([SHAPE, "--input_fp16_nodes=data"], 'its inputs are "input0"'),
        ([SHAPE, "--precision_mode=fp16"], "it must be force_fp16,"),
        ([SHAPE, "--precision_mode=force_fp16", "--keep_dtype=list"], "cannot read list"),
        ([SHAPE, "--mode=2"], "0, 1, 3 or 6"),
        ([SHAPE, "--singleop=ops.json"], "cannot go with --singleop"),
        ([SHAPE, "--framework=0"], "caffe2onnx"),
        ([SHAPE, "--framework=1"], "mindspore.export"),
        ([SHAPE, "--framework=3"], "tf2onnx"),
        ([SHAPE, "--precison_mode=force_fp16"], "did you mean --precision_mode?"),
        ([SHAPE, "--dynamic_bach_size=1,2"], "did you mean --dynamic_batch_size?"),
        (["--log", SHAPE], "--log needs a value"),
        (["--input_shape=input0:99999999999999,3,8,8"], "too large"),
        ([SHAPE, "--framework=3"], "E10007"),
        ([SHAPE, "--soc_version="], "E10004"),
        ([SHAPE, "--soc_version=Pentium"], "E10001"),
        ([SHAPE, "--input_format=NHWC"], "E10001"),
        ([SHAPE, "--colour=red"], "--colour is not a flag"),
        ([SHAPE, "--model=/no/such.onnx"], "/no/such.onnx: No such file"),
        ([SHAPE, "--model=/"], "not a regular file"),
    ],
)
def test_bad_flags(net, flags, words):
    assert words in refusal(net.path, *flags)


def test_tuning_flags_are_noted_and_change_nothing(net, tmp_path):
    plain = convert(net.path, tmp_path, SHAPE).read_bytes()
    flags = "--op_select_implmode high_precision --save_original_model=false --log error "
    flags += "--host_env_os=linux --host_env_cpu=aarch64"
    result = atc(net.path, tmp_path / "m", SHAPE, *flags.split())
    assert result.stdout.count("Note: ") == 2 and "--op_select_implmode has no" in result.stdout
    assert (tmp_path / "m.om").read_bytes() == plain
    assert atc(net.path, tmp_path / "free", FREE, *flags.split()).returncode == 0
    assert (tmp_path / "free_linux_aarch64.om").exists()


def test_a_model_with_free_shapes_is_named_for_the_host(net, tmp_path):
    path = tmp_path / f"m_linux_{platform.machine()}.om"
    assert f"ATC run success: wrote {path}\n" in atc(net.path, tmp_path / "m", FREE).stdout
    assert list(tmp_path.glob("m*.om")) == [path]


def test_cutting_and_retyping(tmp_path):
    net = Net()
    x = net.input(4, 6)
    left, right = net.Split(net.Abs(net.Mul(x, 40.0)), axis=1, outputs=2)
    model = net.model(net.Bernoulli(left), right)  # what is cut off need not be supported
    flags = f"--out_nodes=Split2:1;{left};Mul0:0", "--output_type=Split2:1:UINT8;Mul0:FP16"
    half = net.inputs[0].astype(np.float16)
    outputs = run_om(convert(model, tmp_path, *flags, f"--input_fp16_nodes={x}"), [half])
    y = half.astype(np.float32) * 40
    assert_agree(outputs, [abs(y)[:, 3:].astype(np.uint8), abs(y)[:, :3], y.astype(np.float16)])
    outputs = run_om(convert(model, tmp_path, flags[0], "--output_type=FP16"), net.inputs)
    assert [y.dtype for y in outputs] == [np.float16] * 3


def test_other_modes(net, tmp_path):
    def run(*flags):
        return subprocess.run(["atc", *flags], capture_output=True, text=True, cwd=tmp_path)

    om = convert(net.path, tmp_path, FREE, "--dynamic_batch_size=1,4")
    text = run("--mode=6", f"--om={om}").stdout
    assert "input 0: input0, float32 [1~4, 3, 8, 8]" in text and "batch gear 1: [4]" in text
    for source in [f"--om={om}"], [f"--om={net.path}", "--framework=5"]:
        assert run("--mode", "1", "--json=graph.json", *source).returncode == 0
        graph = json.loads((tmp_path / "graph.json").read_text())
        assert [node["type"] for node in graph["nodes"]] == ["Conv", "Flatten", "Softmax"]
        assert graph["inputs"][0]["shape"] == [-1, 3, 8, 8]
    assert "--json is required" in run("--mode=1", f"--om={om}").stdout

    check = "--mode=3", "--framework=5", f"--model={net.path}"
    assert run(*check).returncode == 0
    assert json.loads((tmp_path / "check_result.json").read_text())["result"] == "success"
    onnx.save(net.model(net.Det("Softmax2")), net.path)
    assert run(*check, "--check_report=report.json").returncode == 1
    failures = json.loads((tmp_path / "report.json").read_text())["op"]
    assert failures == [{"name": "Det3", "type": "ai.onnx::17::Det", "result": "failed"}]


def test_a_long_conversion_shows_progress_on_a_terminal(tmp_path):
    net = Net()
    x = net.input("batch", 4)
    for _ in range(5000):
        x = net.Neg(x)
    onnx.save(net.model(x), tmp_path / "net.onnx")
    flags = "--framework=5 --model=net.onnx --output=m --soc_version=Ascend310"
    flags += " --input_shape=input0:-1,4 --dynamic_batch_size=" + ",".join(map(str, range(1, 101)))
    screen, terminal = os.openpty()
    with subprocess.Popen(["atc", *flags.split()], stderr=terminal, cwd=tmp_path) as process:
        os.close(terminal)
        shown = os.read(screen, 1000)
        process.kill()
    os.close(screen)
    assert shown.startswith(b"\r") and b" of " in shown


def test_all_unsupported_operators_are_listed(tmp_path):
    net = Net()
    x = net.input(2)
    for _ in range(60):
        x = net.Relu(net.Bernoulli(x))
    branch = net.body(lambda: [net.Det(x)])
    x = net.If(net.Relu(x, domain="com.example"), then_branch=branch, else_branch=branch)
    onnx.save(net.model(x), tmp_path / "net.onnx")
    text = refusal(tmp_path / "net.onnx")
    for i in range(60):
        assert f'E19010: node "Bernoulli{2 * i}" is a ai.onnx::17::Bernoulli' in text
    assert "com.example::0::Relu" in text and '"Det120" is a ai.onnx::17::Det' in text


def test_a_shape_error_names_the_node(tmp_path):
    net = Net()
    onnx.save(net.model(net.Add(net.input(2, 3), net.input(4))), tmp_path / "net.onnx")
    assert 'node "Add0" (Add): the shapes [2, 3] and [4]' in refusal(tmp_path / "net.onnx")


def test_deep_nesting_is_refused(tmp_path):
    def field(number, payload):
        size, prefix = len(payload), b""
        while size >= 128:
            prefix, size = prefix + bytes([size & 127 | 128]), size >> 7
        return bytes([number << 3 | 2]) + prefix + bytes([size]) + payload

    graph, node = b"", helper.make_node("If", ["c"], ["y"]).SerializeToString()
    for _ in range(5000):
        graph = field(1, node + field(5, field(1, b"then_branch") + field(6, graph)))
    graph += field(11, helper.make_tensor_value_info("c", 9, []).SerializeToString())
    (tmp_path / "net.onnx").write_bytes(field(7, graph) + field(8, b"\x10\x11"))
    assert "nested more than" in refusal(tmp_path / "net.onnx")


def test_damaged_files_never_crash(net):
    whole = net.path.read_bytes()
    for length in [0, 1, 10, len(whole) // 2, len(whole) - 1]:
        net.path.write_bytes(whole[:length])
        assert "truncated or damaged" in refusal(net.path, SHAPE)
    structure = [*range(250), *range(len(whole) - 250, len(whole))]
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[net.random.choice(structure)] = net.random.integers(256)
        net.path.write_bytes(damaged)
        result = atc(net.path, net.path.parent / "m", SHAPE)
        assert result.returncode in (0, 1) and not result.stderr


def test_external_data(net, tmp_path):
    expected = reference(net.proto, net.inputs)
    path = tmp_path / "inner" / "net.onnx"
    path.parent.mkdir()
    onnx.save(net.proto, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert_agree(run_om(convert(path, tmp_path, SHAPE), net.inputs), expected)

    data = path.with_name("w.bin")
    (tmp_path / "w.bin").write_bytes(data.read_bytes())
    data.write_bytes(data.read_bytes()[:-1])
    assert "w.bin is truncated" in refusal(path, SHAPE)
    data.unlink()
    assert "cannot read the external data" in refusal(path, SHAPE)
    data.symlink_to(tmp_path / "w.bin")
    assert "outside the model's folder" in refusal(path, SHAPE)


@pytest.mark.parametrize("location", ["../w.bin", "/etc/passwd", "inner/../../w.bin"])
def test_external_data_stays_in_its_folder(net, tmp_path, location):
    path = tmp_path / "model" / "net.onnx"
    (path.parent / "inner").mkdir(parents=True)
    weights = net.proto.graph.initializer[0]
    (tmp_path / "w.bin").write_bytes(weights.raw_data)
    onnx.external_data_helper.set_external_data(weights, location)
    weights.ClearField("raw_data")
    path.write_bytes(net.proto.SerializeToString())
    assert "the model's folder" in refusal(path, SHAPE)


def test_a_failed_write_leaves_the_earlier_file(net, tmp_path):
    (tmp_path / "m.om").write_text("earlier")
    flags = [f"--model={net.path}", f"--output={tmp_path}/m", "--soc_version=Ascend310", SHAPE]
    command = ["prlimit", "--fsize=1000", "atc", "--framework=5", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "cannot write" in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.om", "net.onnx"]
    assert (tmp_path / "m.om").read_text() == "earlier"
