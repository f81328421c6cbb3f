"""What published conversion recipes ask of atc and hostcann run."""

import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest

from support.harness import Net, assert_agree, atc, convert, reference, run_om


def refusal(model, folder, *flags):
    onnx.save(model, folder / "m.onnx")
    result = atc(folder / "m.onnx", folder / "m", *flags)
    assert result.returncode == 1 and not list(folder.glob("*.om")), result.stdout
    return result.stdout


def classifier(batch, flatten):
    net = Net()
    filters, weights = net.normal(4, 3, 3, 3), net.normal(4, 5)
    y = net.Conv(net.input(batch, 3, 8, 8), filters)
    y = net.MatMul(flatten(net, net.GlobalAveragePool(y)), weights)
    return net, net.model(y, net.NonZero(y), typed=True)


@pytest.mark.parametrize("shape", ["4,3,8,8", "-1,3,8,8", "2~6,3,-1,-1"])
def test_a_fixed_size_is_replaced(tmp_path, shape):
    _, exported = classifier(1, lambda net, x: net.Flatten(x))
    net, wanted = classifier(4, lambda net, x: net.Flatten(x))
    path = convert(exported, tmp_path, f"--input_shape=input0:{shape}")
    assert_agree(run_om(path, net.inputs), reference(wanted, net.inputs))


@pytest.mark.parametrize("shape", ["4,3,8,8", "-1,3,8,8", "1~6,3,-1,-1"])
def test_the_node_that_needs_the_exported_size_is_named(tmp_path, shape):
    _, exported = classifier(1, lambda net, x: net.Reshape(x, [1, 4]))
    text = refusal(exported, tmp_path, f"--input_shape=input0:{shape}")
    assert 'node "Reshape2" (Reshape): cannot reshape' in text


def test_a_rank_is_not_replaced(tmp_path):
    _, exported = classifier(1, lambda net, x: net.Flatten(x))
    text = refusal(exported, tmp_path, "--input_shape=input0:3,8,8")
    assert "gives [3, 8, 8], and the model has [1, 3, 8, 8]" in text


@pytest.fixture
def negation():
    net = Net()
    return net, net.model(net.Neg(net.input(2)))


def test_short_flags_and_an_input_as_an_output(negation, tmp_path):
    net, model = negation
    outputs = run_om(
        convert(model, tmp_path, "--out_node=", "input0:0;Neg0:0;input0:0"), net.inputs
    )
    assert_agree(outputs, [net.inputs[0], -net.inputs[0], net.inputs[0]])
    assert "--input is not a flag" in refusal(model, tmp_path / "..", "--input=a")


SWITCHES = '{\r\n "Switch": {"UBFusion": {"ALL": "on"}, "GraphFusion": {"APass": "off"}}\r\n}'


@pytest.mark.parametrize(
    ("flag", "text", "words"),
    [
        ("fusion_switch_file", SWITCHES, None),
        ("fusion_switch_file", "\ufeffAPass:off\r\n# why\r\nBPass : on", None),
        ("fusion_switch_file", SWITCHES[:-1], "side.cfg"),
        ("fusion_switch_file", SWITCHES.replace("off", "no"), '"APass" must be "on" or "off"'),
        ("fusion_switch_file", '{"UBFusion": {}}', 'no object named "Switch"'),
        ("fusion_switch_file", "APass:off\nBPass", 'line 2, "BPass", is not of the form'),
        ("op_precision_mode", "\r\n[ByNodeName]\nMul_1/Gelu = high_performance", None),
        ("op_precision_mode", "Gelu:high_performance", "line 1"),
        ("op_debug_config", "op_debug_config=ccec_g,oom", None),
        *((flag, None, "side.cfg: No such") for flag in ("fusion_switch_file", "op_bank_path")),
    ],
)
def test_side_files_must_exist_and_parse(negation, tmp_path, flag, text, words):
    if text:
        (tmp_path / "side.cfg").write_text(text, "utf-8")
    arguments = negation[1], tmp_path, f"--{flag}={tmp_path / 'side.cfg'}"
    if words:
        assert words in refusal(*arguments)
    else:
        convert(*arguments)


def run(folder, file):
    command = ["hostcann", "run", "model.om", "--runs=0", "--output=out", f"--input={file}"]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


def echo(folder, dtype, shape=(2, 3), *flags):
    """Converts a model that gives back its input, as it is and as float64."""
    net = Net(opset=28)
    x = net.given(np.zeros((), dtype), *shape)
    convert(net.model(net.Identity(x), net.Cast(x, to=onnx.TensorProto.DOUBLE)), folder, *flags)

    def echoed(file):
        result = run(folder, file)
        return np.load(folder / "out/Cast1.npy") if result.returncode == 0 else result.stderr

    return echoed


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8])
def test_every_kind_of_npy_file_is_read(tmp_path, dtype):
    echoed, numbers = echo(tmp_path, dtype), np.array([[0, 1, 2], [3, 4, 100]])
    for i, kind in enumerate(["<i4", ">i8", ">u2", "<u8", ">f2", ">f8", "g", ">g"]):
        with open(tmp_path / "x.npy", "wb") as file:
            array = np.array(numbers, kind, order="CF"[i % 2])
            np.lib.format.write_array(file, array, version=(1 + i % 3, 0))
        np.testing.assert_array_equal(echoed("x.npy"), numbers, err_msg=kind)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4])
def test_types_that_numpy_lacks_are_read(tmp_path, dtype):
    numbers = np.array([[0, 1, 2], [3, -4, 6]])
    np.save(tmp_path / "x.npy", numbers.astype(dtype))
    np.testing.assert_array_equal(echo(tmp_path, dtype)("x.npy"), numbers)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [(np.int32, 1 << 31), (np.uint64, -1), (np.float32, (1 << 24) + 1), (np.int64, 0.5), (bool, 2)],
)
def test_a_value_that_would_change_is_refused(tmp_path, dtype, value):
    np.save(tmp_path / "x.npy", np.array([[0, 1, 0], [1, value, 0]]))
    assert f"element 4, {value}, would change" in echo(tmp_path, dtype)("x.npy")


@pytest.mark.parametrize(
    ("flags", "fits"),
    [
        ("2,3", True),
        ("-1,3", True),
        ("-1,3 --dynamic_batch_size=1,2,4", True),
        ("2,4", False),
        ("3~8,3", False),
        ("-1,-1", False),
        ("-1,-1 --dynamic_dims=2,3;3,2", False),
    ],
)
def test_raw_data_is_read_if_its_size_says_its_shape(tmp_path, flags, fits):
    numbers = np.arange(6, dtype=np.int32).reshape(2, 3)
    numbers.tofile(tmp_path / "x.bin")
    result = echo(tmp_path, np.int32, "nm", *f"--input_shape=input0:{flags}".split())("x.bin")
    if fits:
        np.testing.assert_array_equal(result, numbers, strict=False)
        assert result.shape == numbers.shape
    else:
        assert "x.bin: it is not a .npy file, and as raw data its 24 bytes" in result


def test_each_output_gets_a_file_of_its_own(tmp_path):
    stems = {"输出": "输出", "结果": "结果", "a/b": "a_b~2", "a_b": "a_b", "a:b": "a_b~4"}
    net = Net()
    x = net.input(1)
    for number, name in enumerate([*stems, "长" * 100 + "一", "长" * 100 + "二"]):
        net.Add(x, float(number))
        net.nodes[-1].output[0] = name
    convert(net.model(*(node.output[0] for node in net.nodes)), tmp_path)
    np.save(tmp_path / "x.npy", np.zeros(1))
    assert run(tmp_path, "x.npy").returncode == 0

    saved = {path.stem: np.load(path)[0] for path in (tmp_path / "out").iterdir()}
    assert [saved[stem] for stem in stems.values()] == list(range(len(stems)))
    assert sorted(saved.values()) == list(range(7)) and all(map(str.isprintable, saved))
