"""The float16 preview, hostcann run, and what compare shares with that."""

import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest

from hostcann import backend
from support.harness import Net, assert_agree, convert, reference, run_om


def hostcann(folder, *arguments, **arrays):
    for name, array in arrays.items():
        np.save(folder / name, array)
        arguments += ("--input", f"{name}={name}.npy")
    return subprocess.run(["hostcann", *arguments], capture_output=True, text=True, cwd=folder)


def half(x):
    with np.errstate(over="ignore"):
        return np.float32(np.float16(x))


@pytest.mark.parametrize("rows", [3, "n"])
@pytest.mark.parametrize("flag", ["--precision_mode=force_fp16", "--precision_mode_v2=fp16"])
def test_weights_and_results_are_rounded_and_sums_are_not(tmp_path, flag, rows):
    net = Net()
    x = np.float32(net.random.integers(1, 64, (3, 4096)) / 16 + 1e-4)
    weights, bias = np.float32(net.random.integers(1, 9, (4096, 5)) + 1e-4), net.normal(5)
    y = net.Add(net.MatMul(net.given(x, rows, 4096), weights), bias)
    model = net.model(y, net.Div(net.Mul(y, 2.0), 2.0))
    shape = "--input_shape=input0:-1,4096" if rows == "n" else "--input_shape="
    expected = half(half(np.float64(half(x)) @ half(weights)) + half(bias))  # the sums are exact
    total, doubled = run_om(convert(model, tmp_path, flag, shape), [x])
    np.testing.assert_array_equal(total, expected)
    assert np.isinf(doubled).all() and np.isfinite(reference(model, [x])[1]).all()


def test_rounding_reaches_into_branches_and_spares_shapes():
    net = Net()
    x = net.given(np.full(2051, 300, np.float32), "n")
    length = net.Cast(net.Mul(net.Cast(net.Shape(x), to=1), 1.0), to=7)
    branch = net.body(lambda: [net.Sqrt(net.Mul(x, x))])
    y = net.If(net.given(True), then_branch=branch, else_branch=branch)
    (result,) = backend.prepare(net.model(net.Reshape(y, length)), precision_mode="force_fp16").run(
        net.inputs
    )
    assert result.shape == (2051,) and np.isinf(result).all()


@pytest.fixture
def net(tmp_path):
    net = Net()
    x = net.input("n", 3)
    y = net.Gather(x, net.given([1, 0]), axis=1)
    net.proto = net.model(y, net.NonZero(net.Relu(y)), net.ReduceSum(y, keepdims=0))
    net.proto.graph.node[-1].output[0] = net.proto.graph.output[2].name = "../sum:0"
    onnx.save(net.proto, tmp_path / "m.onnx")
    return net


@pytest.mark.parametrize(
    "flags", ["input0:4,3", "input0:-1,3", "input0:-1,3 --dynamic_batch_size=2,4"]
)
def test_run(net, tmp_path, flags):
    convert(net.proto, tmp_path, *f"--input_shape={flags}".split())
    x, indices = np.asfortranarray(net.normal(4, 3)), np.array([2, 1])
    result = hostcann(
        tmp_path, "run", "model.om", "--output", "a/b", "--runs=3", input0=x, input1=indices
    )
    assert result.returncode == 0 and "3 more runs: median" in result.stdout, result.stderr
    saved = [np.load(tmp_path / f"a/b/{name}.npy") for name in ["Gather0", "NonZero2", ".._sum_0"]]
    assert_agree(saved, reference(net.proto, [x, indices]))
    assert hostcann(tmp_path, "run", "model.om").stdout.count("was not given") == 2


@pytest.mark.parametrize("command", [["run", "model.om"], ["compare", "m.onnx"]])
def test_bad_inputs_are_explained(net, tmp_path, command):
    def refusal(*arguments, **arrays):
        result = hostcann(tmp_path, *command, *arguments, **arrays)
        assert result.returncode == 1
        return result.stderr

    convert(net.proto, tmp_path, "--input_shape=input0:-1,3")
    assert 'its inputs are "input0", "input1"' in refusal(x=net.normal(2, 3))
    assert '("input0"): its shape is [2, 4], and the model takes [-1, 3]' in refusal(
        input0=net.normal(2, 4)
    )
    assert "it is float32, and the model takes int64" in refusal(input1=net.normal(2))
    assert "index 3" in refusal(input1=np.array([0, 3]))
    assert "not a real number" in refusal(input1=np.array([0, 1j]))
    assert "No such file" in refusal("--input=input0=none.npy")
    whole = (tmp_path / "x.npy").read_bytes()
    for length in 0, 9, 40, len(whole) - 1:
        (tmp_path / "x.npy").write_bytes(whole[:length])
        assert "x.npy: it" in refusal("--input=input0=x.npy")
    assert hostcann(tmp_path, command[0]).returncode == 2
    assert "example: hostcann" in hostcann(tmp_path, command[0], "--help").stdout


@pytest.mark.parametrize(
    "gears", ["--dynamic_image_size=2,5;2,3;4,3", "--dynamic_dims=2,5;2,3;4,3 --input_format=ND"]
)
def test_run_chooses_the_gear_that_fits(tmp_path, gears):
    net = Net()
    model = net.model(net.Neg(net.input(1, 2, "h", "w")))
    convert(model, tmp_path, "--input_shape=input0:1,2,-1,-1", *gears.split())
    x = np.asfortranarray(net.normal(1, 2, 2, 3))
    result = hostcann(tmp_path, "run", "model.om", "--output=out", input0=x)
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "out/Neg0.npy"), -x)
    assert "float32 [1, 2, 2, 5] of random" in hostcann(tmp_path, "run", "model.om").stdout
    unfit = hostcann(tmp_path, "run", "model.om", input0=net.normal(1, 2, 4, 5))
    assert unfit.returncode == 1 and "not those of any gear" in unfit.stderr


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_run_rounds_floats_to_the_models_type(tmp_path, dtype):
    net = Net()
    ties = [1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 1 + 3 * 2**-11]
    x = np.float32([*net.normal(50), *ties, np.inf, np.nan])
    convert(net.model(net.Neg(net.given(x.astype(dtype)))), tmp_path)
    result = hostcann(tmp_path, "run", "model.om", "--output=out", "--runs=0", input0=x)
    assert result.returncode == 0, result.stderr
    saved = np.load(tmp_path / "out/Neg0.npy")
    assert saved.dtype == (np.float32 if dtype is ml_dtypes.bfloat16 else dtype)
    np.testing.assert_array_equal(saved, -x.astype(dtype).astype(saved.dtype))


@pytest.mark.plain_build
@pytest.mark.parametrize("command", [["run", "model.om", "--runs=2"], ["compare", "m.onnx"]])
def test_the_commands_pass_the_checker(net, tmp_path, command):
    convert(net.proto, tmp_path, "--input_shape=input0:-1,3")
    result = hostcann(tmp_path, "check", "--warnings-as-errors", "hostcann", *command)
    assert (result.returncode, result.stderr) == (0, "hostcann check: 0 errors, 0 warnings\n")
