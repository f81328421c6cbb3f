"""Single-operator models: atc --singleop, aclopCompile, and the calls that need a model.

A process keeps its models, so each test has shapes of its own."""

import json
import subprocess
import sys

import numpy as np
import pytest

import acl
from support.harness import fails, ok
from support.single_operators import Call, blank, host

INVALID, NOT_FOUND, CANNOT_PARSE = 100000, 100024, 100006


def tensor(shape, dtype="float", **more):
    return {"format": "ND", "shape": shape, "type": dtype, **more}


def entry(op_type, inputs, outputs, *attributes):
    attributes = [dict(zip(["name", "type", "value"], attribute)) for attribute in attributes]
    return {"op": op_type, "input_desc": inputs, "output_desc": outputs, "attr": attributes}


def atc(folder, entries, *flags):
    (folder / "list.json").write_text(entries if isinstance(entries, str) else json.dumps(entries))
    command = ["atc", "--singleop=list.json", "--output=models", "--soc_version=Ascend310", *flags]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)


def load(folder, *entries):
    result = atc(folder, entries)
    assert result.returncode == 0, result.stdout
    for path in (folder / "models").iterdir():
        data = path.read_bytes()
        ok(acl.op.load(acl.util.bytes_to_ptr(data), len(data)))


def execute(call):
    return acl.op.execute_v2(*call.arguments, 0)


def test_cast_and_then_a_constant_axis(tmp_path):
    axis = tensor([1], "int32", is_const=True, const_value=[0])
    halves, settings = tensor([9], "float16"), [("truncate", "bool", False), ("dst_type", "int", 1)]
    load(
        tmp_path,
        entry("Cast", [tensor([9])], [halves], *settings),
        entry("ArgMaxV2", [halves, axis], [tensor([1], "int32")]),
    )
    x = np.sin(np.arange(9, dtype=np.float32))
    with Call("Cast", [x], [np.zeros(9, np.float16)]) as call:
        ok(acl.op.cast(*(handles[0] for handles in call.arguments[1:5]), 0, 0))
        y = call.result()
    np.testing.assert_array_equal(y, x.astype(np.float16))

    with Call("ArgMaxV2", [y, host([0], np.int32)], [np.int32([0])]) as call:
        ok(execute(call))
        assert call.result() == y.argmax()
    with Call("ArgMaxV2", [y, host([-1], np.int32)], [np.int32([0])]) as call:
        fails(execute(call), NOT_FOUND, "input 1: it is a constant")


def test_only_what_was_declared_runs(tmp_path):
    free = tensor([-1, 3], shape_range=[[1, 4]])
    load(tmp_path, entry("Muls", [free], [free], ("value", "float", 0.1)))
    x = np.ones((4, 3), np.float32)
    with Call("Muls", [x], [blank(x)], value=0.1) as call:
        ok(execute(call))
        np.testing.assert_allclose(call.result(), x / 10)

    for op_type, given, value, words in [
        ("Muls", np.ones((5, 3), np.float32), 0.1, "input 0: its shape is [-1, 3], within a range"),
        ("Muls", x.astype(np.float16), 0.1, "input 0: its type is float32"),
        ("Muls", x, 0.2, 'the attribute "value" differs'),
        ("Adds", x, 0.1, "Adds: it has no model; make one with atc --singleop"),
    ]:
        with Call(op_type, [given], [given], value=value) as call:
            fails(execute(call), NOT_FOUND, words)


def test_compiling_makes_a_model():
    x = np.arange(7, dtype=np.int32)
    with Call("Pow", [x, x], [blank(x)]) as call:
        fails(execute(call), NOT_FOUND, "no model")
        ok(acl.op.compile("Pow", call.input_descs, call.output_descs, 0, 0, 0, None))
        ok(execute(call))
        np.testing.assert_array_equal(call.result(), x**x)
        fails(acl.op.compile("Pow", [], call.output_descs, 0, 0, 0, None), INVALID, "missing")


def test_blas_is_the_operator_gemm(tmp_path):
    a, b = (
        np.arange(6, dtype=np.float16).reshape(3, 2),
        np.arange(12, dtype=np.float16).reshape(3, 4),
    )
    operands = [a, b, np.ones((2, 4), np.float16), np.float16(2), np.float16(-3)]
    inputs = [tensor(list(x.shape), "float16") for x in operands]
    transposes = ("transpose_a", "bool", True), ("transpose_b", "bool", False)

    with Call("GEMM", operands[:2] + operands[3:], [operands[2]]) as call:
        left, right, alpha, beta, result = map(acl.get_data_buffer_addr, call.inputs + call.outputs)

        def gemm(lda=-1):
            matrices = left, lda, 1, right, -1, 1, beta, result, -1, 1
            return acl.blas.gemm_ex(1, 0, 0, 2, 4, 3, alpha, *matrices, 0, 0)

        fails(gemm(), NOT_FOUND, "no model")
        load(tmp_path, entry("GEMM", inputs, [inputs[2]], *transposes))
        fails(gemm(lda=2), INVALID, "must be -1")
        ok(gemm())
        np.testing.assert_array_equal(call.result(), 2 * a.T @ b - 3)


@pytest.mark.plain_build
def test_a_process_has_one_folder_of_models(tmp_path):
    assert atc(tmp_path, [entry("Abs", [tensor([2])], [tensor([2])])]).returncode == 0
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["0_Abs_0_2_2_0_2_2.om"]
    (tmp_path / "other").mkdir()
    (tmp_path / "other/network.om").write_bytes(b"IMOD")
    source = """if True:
        import acl
        print(*(acl.op.set_model_dir(name) for name in ["absent", "other", ".", "."]))
        acl.rt.set_device(0)
        desc, data = acl.create_tensor_desc(0, [2], 2), acl.rt.malloc(8, 0)[0]
        buffers = [acl.create_data_buffer(data, 8)]
        print(acl.op.execute_v2("Abs", [desc], buffers, [desc], buffers, 0, 0))
    """
    output = subprocess.check_output([sys.executable, "-c", source], cwd=tmp_path, text=True)
    assert output.split() == ["100003", "100003", "0", "100002", "0"]


def test_bytes_that_are_no_model_are_refused():
    for data, words in [(b"IMOD", "not a model"), (b'{"hostcann_single_operator": 2}', "version")]:
        fails(acl.op.load(acl.util.bytes_to_ptr(data), len(data)), CANNOT_PARSE, words)


PAIR = tensor([2])


@pytest.mark.parametrize(
    ("faulty", "words"),
    [
        (entry("AddDsl", [PAIR], [PAIR]), 'the operator type "AddDsl" is not supported'),
        (entry("Add", [PAIR, tensor([3])], [PAIR]), "Add: "),
        (entry("Abs", [tensor([2], "real")], [PAIR]), 'input_desc 0: "real" is not a data type'),
        (entry("Abs", [PAIR], [tensor("2")]), "output_desc 0: shape must be a list"),
        (entry("Abs", [tensor([2], shap=1)], [PAIR]), "shap"),
        (entry("Abs", [{**PAIR, "format": "NC1HWC0"}], [PAIR]), '"NC1HWC0" is not supported'),
        (entry("Abs", [tensor([-1], shape_range=[[3, 2]])], [PAIR]), "shape_range has 3 to 2"),
        (entry("Abs", [tensor([2], is_const=True, const_value=[1])], [PAIR]), "has 1 values"),
        (entry("Muls", [PAIR], [PAIR], ("value", "float", "1")), "attr 0: value must be a number"),
        (entry("Muls", [PAIR], [PAIR], ("factor", "float", 1)), '"factor" is not supported'),
        ({"input_desc": [], "output_desc": []}, "op"),
    ],
)
def test_a_faulty_entry_is_named_and_nothing_is_written(tmp_path, faulty, words):
    result = atc(tmp_path, [entry("Abs", [PAIR], [PAIR]), faulty])
    assert result.returncode == 1 and not (tmp_path / "models").exists()
    assert words in result.stdout.partition("list.json: entry 1: ")[2]


@pytest.mark.parametrize(("text", "words"), [("{}", "must be a list"), ("[{,", "line 1, column 3")])
def test_a_file_that_is_no_list_is_refused(tmp_path, text, words):
    result = atc(tmp_path, text)
    assert result.returncode == 1 and words in result.stdout
