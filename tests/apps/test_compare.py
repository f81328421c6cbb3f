"""hostcann compare. NumPy and ONNX Runtime say what its figures must be."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from selenium.webdriver.common.by import By

import acl
from hostcann import backend
from support.harness import Net, assert_agree, convert, every_tensor, ok, reference, run_om
from support.reports import HOSTILE, colours_in, open_page, read_csv

LOWEST = float(np.finfo("f").min)


def compare(folder, net, *arguments, model="m.onnx"):
    for port, x in zip(net.ports, net.inputs):
        np.save(folder / port.name, x)
        arguments += (f"--input={port.name}={port.name}.npy",)
    command = ["hostcann", "compare", model, *arguments]
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # for ONNX Runtime
    variables = os.environ | {"PATH": path}
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, env=variables)


def causes(result):
    found = re.findall(r"^(overflow|drift): (.*?)(?: \(\w+\))?: ", result.stdout, re.M)
    assert result.returncode == bool(found) and not result.stderr, result.stdout + result.stderr
    return {node: kind for kind, node in found}


def saved(folder, net, *outputs):
    onnx.save(model := net.model(*outputs), folder / "m.onnx")
    return model


def faulty(folder):
    """Four causes. The second square overflows only once the first is cured."""
    net = Net()
    x, mask = net.given(np.float32([2.5, 4, 300])), net.given(np.ones(3, "f"))
    unit = net.Div(x, net.Sqrt(net.ReduceSum(net.Mul(x, x))))
    again = net.Mul(unit, 400.0)
    root = net.Sqrt(net.Mul(again, again))
    scores = net.Softmax(net.Add(x, net.Mul(net.Sub(1.0, mask), LOWEST)))
    lost = net.Neg(net.Sub(net.Add(net.Min(x, 4.0), 2048.0), 2048.0))
    return net, saved(folder, net, root, scores, lost)


@pytest.mark.parametrize("against", [(), ("--reference=onnxruntime",)])
def test_each_cause_is_named_and_nothing_that_follows(tmp_path, against):
    net, _ = faulty(tmp_path)
    result = compare(tmp_path, net, *against)
    assert causes(result) == {
        **dict.fromkeys(["Mul0", "Mul5", "Mul8"], "overflow"),
        "Sub13": "drift",
    }
    assert "they reach 90000" in result.stdout and "has a constant past 65504" in result.stdout
    assert re.search(r" follows +Softmax10 ", result.stdout)
    assert causes(compare(tmp_path, net, *against, "--precision_mode_v2=origin")) == {}


def test_the_list_that_it_writes_cures_the_model(tmp_path):
    net, model = faulty(tmp_path)
    (tmp_path / "old").write_text("OpType::Neg\n")
    result = compare(tmp_path, net, "--keep_dtype=old", "--write-keep-dtype=keep")
    assert result.returncode == 1 and "With it, every node is close" in result.stdout
    kept = (tmp_path / "keep").read_text().split()
    assert "OpType::Neg" in kept and "Softmax10" not in kept and "Mul4" not in kept
    assert causes(compare(tmp_path, net, "--keep_dtype=keep")) == {}

    cured = backend.prepare(model, precision_mode="force_fp16", keep_dtype=str(tmp_path / "keep"))
    for actual, expected in zip(cured.run(net.inputs), reference(model, net.inputs)):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=0.01 * np.abs(expected).max())


def test_small_errors_that_add_up_are_named_once(tmp_path):
    net = Net()
    y = net.given(np.float32([1]))
    for _ in range(60):
        y = net.Add(y, 4e-4)  # which is lost each time
    saved(tmp_path, net, y)
    result = compare(tmp_path, net, "--write-keep-dtype=keep")
    assert causes(result) == {"Add25": "drift"} and "add up" in result.stdout
    assert causes(compare(tmp_path, net, "--keep_dtype=keep")) == {}


def test_the_figures_in_every_form(tmp_path, browser):
    net = Net()
    model = net.model(net.Neg(net.Mul(net.Abs(net.input(500)), 3.3)))
    for node, name in zip(model.graph.node, HOSTILE):
        node.name = name
    onnx.save(model, tmp_path / "m.onnx")
    result = compare(tmp_path, net, "--csv=t.csv", "--html=report.html", "--tolerance=1e-5")
    assert result.returncode == 1

    exact = np.float64(np.abs(net.inputs[0]) * np.float32(3.3))
    half = np.float64(np.abs(np.float16(net.inputs[0])) * np.float16(3.3))
    error = np.abs(half - exact)
    cosine = half @ exact / np.linalg.norm(half) / np.linalg.norm(exact)
    figures = [exact.max(), error.max(), error.max() / exact.max(), (error / exact).max(), cosine]
    first, row, *_ = read_csv(tmp_path, "t.csv")
    columns = "largest_value max_absolute_error error_share max_relative_error cosine_similarity"
    assert [float(row[column]) for column in columns.split()] == pytest.approx(figures, rel=1e-8)
    assert first["node"].startswith("'=1+1") and row["node"] == HOSTILE[1]
    (line,) = (text for text in result.stdout.splitlines() if re.match(r" +\d.*\(Mul\)$", text))
    assert list(map(float, line.split()[:5])) == pytest.approx(figures, rel=5e-3)

    assert HOSTILE[1] in open_page(browser, tmp_path) and colours_in(browser, ".errors canvas") > 8
    browser.find_element(By.CSS_SELECTOR, "input").send_keys("(neg)")
    assert browser.find_element(By.CSS_SELECTOR, ".table output").text == "1 of 4 rows"


def layers(folder, bias=0.0):
    net = Net()
    x = net.Relu(
        net.Add(net.MatMul(net.input(4, 8), net.normal(8, 8)), net.normal(8) + np.float32(bias))
    )
    model = net.model(net.Tanh(net.MatMul(x, net.normal(8, 8) / np.float32(8))))
    for node in model.graph.node:
        node.name = f"/block.0/{node.name}"
    onnx.save(model, folder / "m.onnx")
    return net, model


def test_against_our_own_dumps(tmp_path):
    net, model = layers(tmp_path, bias=0.5)
    (tmp_path / "acl.json").write_text(json.dumps({"dump": {"dump_path": str(tmp_path / "d")}}))
    ok(acl.init(tmp_path / "acl.json"))
    try:
        assert_agree(run_om(convert(model, tmp_path), net.inputs), reference(model, net.inputs))
        assert causes(compare(tmp_path, net, "--reference=d", model="model.om")) == {}

        layers(tmp_path)
        assert causes(compare(tmp_path, net, "--reference=d")) == {"/block.0/Add1": "drift"}
        found = causes(compare(tmp_path, net, "--reference=m.onnx", model="model.om"))
        assert found == {"/block.0/Add1": "drift"}
        run_om(tmp_path / "model.om", net.inputs)
    finally:
        ok(acl.finalize())  # or every later test would dump
    assert "more than one execution" in compare(tmp_path, net, "--reference=d").stderr


@pytest.mark.parametrize(
    "pattern",
    [
        "{tensor}.npy",
        "{node}.0.1700000000000000.npy",
        "Op.{node}.7.2.1700000000000000.output.0.npy",
    ],
)
def test_against_others_dumps(tmp_path, pattern):
    net, model = layers(tmp_path)
    tensors = every_tensor(model, net.inputs)
    tensors["Relu2"][0, 0] += 9
    (tmp_path / "d").mkdir()
    for node in model.graph.node[1:]:
        name = pattern.format(tensor=node.output[0], node=re.sub(r"\W", "_", node.name))
        np.save(tmp_path / "d" / name, tensors[node.output[0]])
    result = compare(tmp_path, net, "--reference=d")
    assert causes(result) == {"/block.0/Relu2": "drift"} and "nothing for 1 of" in result.stdout


def test_an_index_that_rounding_spoils_is_a_finding(tmp_path):
    net = Net()
    index = net.Cast(net.Add(net.given(np.float32([4094])), 1.0), to=7)
    saved(tmp_path, net, net.Gather(net.normal(4096), index))
    result = compare(tmp_path, net, "--write-keep-dtype=keep")
    assert result.returncode == 1 and 'failure: node "Gather2"' in result.stdout
    assert causes(compare(tmp_path, net, "--keep_dtype=keep")) == {}


def test_bad_requests(tmp_path):
    net, model = layers(tmp_path)
    convert(model, tmp_path)
    (tmp_path / "d").mkdir()
    np.save(tmp_path / "d/other.npy", [1])
    for arguments, model_name, words in [
        ([], "model.om", "needs --reference"),
        (["--reference=d", "--write-keep-dtype=k"], "model.om", "need the .onnx file"),
        (["--reference=none"], "m.onnx", "cannot read none: No such file"),
        (["--reference=d"], "m.onnx", "nothing in d is named after a node"),
        (["--precision_mode=half"], "m.onnx", "it must be force_fp16"),
        (["--csv=none/t.csv"], "m.onnx", "cannot write none/t.csv"),
    ]:
        result = compare(tmp_path, net, *arguments, model=model_name)
        assert result.returncode == 1 and words in result.stderr
