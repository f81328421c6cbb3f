import resource
import subprocess

import onnx
import pytest
from onnx import helper

import acl
from harness import Net, assert_agree, atc, convert, ok, reference, run_om


@pytest.fixture
def net(tmp_path):
    net = Net()
    y = net.Conv(net.input("batch", 3, 8, 8), net.normal(40, 3, 3, 3), net.normal(40))
    net.proto = net.model(net.Softmax(net.Flatten(y)))
    net.path = tmp_path / "net.onnx"
    onnx.save(net.proto, net.path)
    return net


SHAPE = "--input_shape=input0:2,3,8,8"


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
    first, verdict = result.stdout.splitlines()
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
        (["--input_shape=input0:2,4,8,8"], "[2, 4, 8, 8], and the model has [-1, 3, 8, 8]"),
        (["--input_shape=data:2,3,8,8"], 'inputs are "input0"'),
        (["--input_shape=input0"], "E10002"),
        (["--input_shape=input0:2,,8,8"], "E10002"),
        (["--input_shape=input0:-1,3,8,8"], "variable dimension"),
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


def test_all_unsupported_operators_are_listed(tmp_path):
    net = Net()
    x = net.input(2)
    for _ in range(60):
        x = net.Relu(net.Bernoulli(x))
    branch = helper.make_graph([helper.make_node("Det", [x], ["d"], "inner")], "branch", [], [])
    x = net.If(net.Relu(x, domain="com.example"), then_branch=branch)
    onnx.save(net.model(x), tmp_path / "net.onnx")
    text = refusal(tmp_path / "net.onnx")
    for i in range(60):
        assert f'E19010: node "Bernoulli{2 * i}" is a ai.onnx::17::Bernoulli' in text
    assert "com.example::0::Relu" in text and '"inner" is a ai.onnx::17::Det' in text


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

    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))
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


def test_a_failed_write_leaves_the_earlier_file(net, tmp_path):
    (tmp_path / "m.om").write_text("earlier")
    flags = [f"--model={net.path}", f"--output={tmp_path}/m", "--soc_version=Ascend310", SHAPE]
    result = subprocess.run(
        ["atc", "--framework=5", *flags],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert result.returncode == 1 and "cannot write" in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.om", "net.onnx"]
    assert (tmp_path / "m.om").read_text() == "earlier"
