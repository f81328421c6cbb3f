"""Choosing each node's precision, and the checker's watch. NumPy says what rounding gives."""

import json
import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest

from hostcann import UnsupportedError, backend
from support.harness import Net, atc, convert

FP16 = {"precision_mode": "force_fp16"}
MIXED = {"precision_mode": "allow_mix_precision"}
LOWEST = float(np.finfo("f").min)


def rounded(x, narrow):
    return np.float32(x).astype(narrow).astype(np.float32)


# Each case gives, for MatMul0, Neg1, Pow2 and Sqrt3, whether it rounds its inputs and its output.
@pytest.mark.parametrize(
    ("flags", "files", "rounds"),
    [
        ({}, {}, "-- -- -- --"),
        ({"precision_mode": "allow_fp32_to_fp16"}, {}, "-- -- -- --"),
        (FP16, {}, "io io io io"),
        ({"precision_mode_v2": "cube_fp16in_fp32out"}, {}, "i- -- -- --"),
        (MIXED, {}, "io io -- --"),
        ({"precision_mode_v2": "mixed_bfloat16"}, {}, "io io -- --"),
        (MIXED, {"modify_mixlist": '{"black-list": {"to-add": ["MatMulV2"]}}'}, "-- -- -- --"),
        (MIXED, {"modify_mixlist": '{"black-list": {"to-remove": ["Pow"]}}'}, "io io io io"),
        (MIXED, {"modify_mixlist": '{"white-list": {"to-add": ["Sqrt"]}}'}, "io io -- io"),
        (MIXED, {"keep_dtype": "MatMul0"}, "-- -- -- --"),
        (FP16, {"keep_dtype": "\ufeff# why\r\n Pow2 \r\n\r\nOpType::Sqrt"}, "io io -- --"),
        (FP16, {"keep_dtype": "OpType::BatchMatMulV2\nNeg1\n"}, "-- -- io io"),
        ({}, {"customize_dtypes": "Pow2::InputDtype:float16,OutputDtype:float32"}, "-- -- i- --"),
        (
            FP16,
            {"customize_dtypes": "OpType::Sqrt:InputDtype:float16, OutputDtype:float"},
            "io io io i-",
        ),
    ],
)
def test_each_node_gets_its_type(tmp_path, flags, files, rounds):
    net = Net()
    x, w = net.normal(64, 1), np.float32([[1.2345678]])  # a product with no sum is exact
    model = net.model(net.Sqrt(net.Pow(net.Neg(net.MatMul(net.given(x), w)), 2.0)))
    for flag, text in files.items():
        (tmp_path / flag).write_text(text, newline="")

    narrow = ml_dtypes.bfloat16 if "bfloat16" in str(flags) else np.float16
    steps = [
        lambda x, fit: x @ fit(w),
        lambda x, _: -x,
        lambda x, _: x * x,
        lambda x, _: np.sqrt(x),
    ]
    for step, (inputs, output) in zip(steps, rounds.split()):
        fit = (lambda y: rounded(y, narrow)) if inputs == "i" else np.float32
        x = rounded(step(fit(x), fit), narrow) if output == "o" else step(fit(x), fit)

    paths = {flag: str(tmp_path / flag) for flag in files}
    (y,) = backend.prepare(model, **flags, **paths).run(net.inputs)
    np.testing.assert_allclose(y, x, rtol=3e-7)


def test_each_operand_can_have_its_own_type(tmp_path):
    net = Net()
    model = net.model(net.Sub(net.input(50), net.input(50)))
    (tmp_path / "types").write_text("Sub0::InputDtype:float32,float16,OutputDtype:float32")
    (y,) = backend.prepare(model, customize_dtypes=str(tmp_path / "types")).run(net.inputs)
    np.testing.assert_array_equal(y, net.inputs[0] - rounded(net.inputs[1], np.float16))


def test_keeping_a_branch_keeps_its_nodes(tmp_path):
    net = Net()
    x = net.given(np.float32([300]))
    branch = net.body(lambda: [net.Sqrt(net.Mul(x, x))])
    model = net.model(net.If(net.given(True), then_branch=branch, else_branch=branch))
    (tmp_path / "keep").write_text(model.graph.node[-1].name)
    assert (
        backend.prepare(model, **FP16, keep_dtype=str(tmp_path / "keep")).run(net.inputs)[0] == 300
    )


@pytest.mark.parametrize(
    ("flag", "text", "words"),
    [
        ("keep_dtype", "a\nOpType::", "line 2: it names no node"),
        ("keep_dtype", "a::InputDtype:float16,OutputDtype:float16", "--customize_dtypes"),
        ("customize_dtypes", "a\r\n", "line 1: it is not of the form"),
        ("customize_dtypes", "a::InputDtype:half,OutputDtype:float16", '"half" is not a type'),
        ("customize_dtypes", "a::InputDtype:bfloat16,OutputDtype:float16", "both"),
        ("customize_dtypes", "a::InputDtype:,OutputDtype:float16", "empty"),
        ("modify_mixlist", '{"blacklist": {}}', '"blacklist": the lists are'),
        ("modify_mixlist", '{"black-list": {"add": []}}', '"add" is neither'),
        ("modify_mixlist", '{"black-list": {"to-add": "Pow"}}', "must be a list"),
        ("modify_mixlist", "{", "line 1"),
    ],
)
def test_bad_files(tmp_path, flag, text, words):
    net = Net()
    (tmp_path / "file").write_text(text)
    with pytest.raises(UnsupportedError, match=words):
        backend.prepare(net.model(net.Neg(net.input(1))), **{flag: str(tmp_path / "file")})


def test_atc_says_what_it_chose_and_what_does_not_fit(tmp_path):
    net = Net()
    x = net.Add(net.Mul(net.Mul(net.input(2), LOWEST), np.float32([65519, -np.inf])), 1e-12)
    onnx.save(net.model(x), tmp_path / "m.onnx")
    (tmp_path / "keep").write_text("# a comment\nMul0\nMul9\nOpType::Conv")

    def said(*flags):
        return atc(tmp_path / "m.onnx", tmp_path / "m", *flags).stdout

    text = said()
    assert "Precision: the model's own types here, and float16 on an Ascend310P3.\n" in text
    assert text.count("Note: ") == 2 and '"weight0" of node "Mul0": it reaches 3.40282e+38' in text
    assert '"weight2" of node "Add2": it reaches only 1e-12' in text
    assert "float16" not in said("--precision_mode_v2=origin")

    text = said("--precision_mode=force_fp16", f"--keep_dtype={tmp_path}/keep")
    assert "Precision: float16 here" in text and text.count("Note: ") == 3
    assert 'the node "Mul9"' in text and 'the operator "Conv"' in text and "weight0" not in text


@pytest.mark.plain_build
@pytest.mark.parametrize(
    ("flag", "kept", "named"),
    [
        ("--input_shape=", "", ["Mul0", "Exp3", "Mul5"]),
        ("--precision_mode=force_fp16", "", ["Mul0", "Exp3", "Mul5"]),
        ("--input_shape=", "Mul0\nExp3\nMul5\nIf4", ["Relu1"]),
        ("--precision_mode=allow_fp32_to_fp16", "", []),
        ("--precision_mode=must_keep_origin_dtype", "", []),
    ],
)
def test_the_checker_names_what_would_overflow(tmp_path, flag, kept, named):
    net = Net()
    x = net.given(np.float32([1, 300]))
    root = net.Sqrt(net.Relu(net.Mul(x, x)))
    branch = net.body(lambda: [net.Exp(net.Min(x, 20.0))])
    branch.node[-1].name = "Exp3"
    chosen = net.If(net.given(True), then_branch=branch, else_branch=branch)
    model = net.model(root, chosen, net.Sigmoid(net.Mul(net.Sub(x, x), LOWEST)))
    model.graph.node[3].name, model.graph.node[5].name = "If4", "Mul5"
    (tmp_path / "keep").write_text(kept)
    convert(model, tmp_path, flag, f"--keep_dtype={tmp_path}/keep")
    np.save(tmp_path / "x.npy", net.inputs[0])

    run = "hostcann run model.om --input input0=x.npy --runs 2 --output".split()
    subprocess.run([*run, "plain"], cwd=tmp_path, check=True)
    subprocess.run(
        ["hostcann", "check", "--json=f.json", *run, "checked"], cwd=tmp_path, check=True
    )
    for path in (tmp_path / "plain").iterdir():
        assert path.read_bytes() == (tmp_path / "checked" / path.name).read_bytes()

    findings = json.loads((tmp_path / "f.json").read_text())
    assert len(findings) == bool(named)
    for finding in findings:
        assert (finding["kind"], finding["severity"]) == ("float16-overflow", "warning")
        assert [part.split('"')[0] for part in finding["message"].split('node "')[1:]] == named
        assert "--precision_mode=must_keep_origin_dtype" in finding["message"]
