"""aclopCompileAndExecute itself: its arguments, its cache and its failures."""

import ctypes

import numpy as np
import pytest

import acl
from hostcann._native import Library
from support.harness import fails, ok
from support.single_operators import Call, Tensor, blank, run

INVALID, NOT_FOUND = 100000, 100024
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) / 3


@pytest.mark.parametrize("is_on_host", [False, True])
def test_an_input_may_be_on_either_side(is_on_host):
    expected = X.astype(np.float16)
    (result,) = run("Cast", [Tensor(X, is_on_host=is_on_host)], [expected], dst_type=1)
    np.testing.assert_array_equal(result, expected)


def test_more_constants_than_the_cache_holds_each_give_their_own_result():
    for number in [*range(600), 0, 599]:
        value = np.array([number], np.int32)
        assert run("Identity", [Tensor(value, is_on_host=True)], [value]) == [value]


def test_a_cached_operator_is_not_used_where_its_output_now_overlaps_its_input():
    x = (np.arange(100_000) % 1000).astype(np.float16)
    with Call("Cast", [x], [np.zeros(x.shape, np.float32)]) as call:
        ok(call.compile_and_execute())
        ok(acl.rt.synchronize_device())
        shared, source = map(acl.get_data_buffer_addr, [call.outputs[0], call.inputs[0]])
        ok(acl.rt.memcpy(shared, x.nbytes, source, x.nbytes, 3))
        ok(acl.update_data_buffer(call.inputs[0], shared, x.nbytes))
        ok(call.compile_and_execute())
        np.testing.assert_array_equal(call.result(), x.astype(np.float32))


def test_a_captured_operator_keeps_its_workspace():
    stream = ok(acl.rt.create_stream())
    with Call("Exp", [X], [blank(X)], scale=-1.0, shift=1.0, base=2.0) as call:
        ok(acl.mdl.ri_capture_begin(stream, 0))
        ok(call.compile_and_execute(stream))
        graph = ok(acl.mdl.ri_capture_end(stream))
        np.testing.assert_array_equal(call.result(), blank(X))
        ok(acl.mdl.ri_execute_async(graph, stream))
        np.testing.assert_allclose(call.result(), 2 ** (1 - X), rtol=1e-6)
        ok(acl.mdl.ri_destroy(graph))


def test_an_unknown_shape_is_filled_in():
    with Call("Identity", [X], [blank(X)]) as call:
        call.output_descs[0] = acl.create_tensor_desc(0, [-2], 2)
        call.callback(acl.destroy_tensor_desc, call.output_descs[0])
        ok(call.compile_and_execute())
        np.testing.assert_array_equal(call.result(), X)


@pytest.mark.parametrize(
    ("op_type", "inputs", "outputs", "attributes", "code", "words"),
    [
        ("Frobnicate", [X], [X], {}, NOT_FOUND, 'type "Frobnicate" is not supported'),
        ("Identity", [None], [X], {}, INVALID, "Identity: input 0 is missing"),
        ("Identity", [X, X], [X], {}, INVALID, "an input 1, and the limit is 1"),
        ("Identity", [X], [], {}, INVALID, "output 0 is missing"),
        ("Identity", [X], [X[0]], {}, INVALID, "output 0 is [3, 4], and the result is [2, 3, 4]"),
        ("Identity", [X], [X], {"axis": 1}, INVALID, 'attribute "axis" is not supported'),
        ("Cast", [X], [X], {"dst_type": "float"}, INVALID, '"dst_type" must be an integer'),
        ("Cast", [X], [X], {"dst_type": 1}, INVALID, "dst_type is 1"),
    ],
)
def test_a_faulty_call_is_refused(op_type, inputs, outputs, attributes, code, words):
    with Call(op_type, inputs, outputs, **attributes) as call:
        fails(call.compile_and_execute(), code, words)


def test_a_success_leaves_no_earlier_message():
    with Call("Frobnicate", [X], [X]) as call:
        assert call.compile_and_execute() == NOT_FOUND and acl.get_recent_err_msg()
    run("Identity", [X], [X])
    assert acl.get_recent_err_msg() is None


@pytest.mark.parametrize("side", ["input", "output"])
def test_a_short_buffer_is_refused(side):
    with Call("Identity", [X], [X]) as call:
        (buffer,) = getattr(call, side + "s")
        ok(acl.update_data_buffer(buffer, acl.get_data_buffer_addr(buffer), 95))
        fails(call.compile_and_execute(), INVALID, f"{side} 0 has 95 bytes, and 96 are needed")


def test_options_read_back_and_the_compiler_leads_to_the_runtime():
    compiler, jit_compile = Library("libacl_op_compiler.so"), 10
    text = ctypes.create_string_buffer(16)
    for given, expected in [("enable", b"enable"), ("", b"disable")]:
        ok(acl.op.set_compile_opt(jit_compile, given))
        assert compiler.bind("aclGetCompileoptSize")(jit_compile) == len(expected) + 1
        ok(compiler.handle.aclGetCompileopt(jit_compile, text, ctypes.c_size_t(len(text))))
        assert text.value == expected
    fails(acl.op.set_compile_opt(jit_compile, "yes"), INVALID, '"enable" or "disable"')
    assert compiler.handle.aclrtGetSysParamOpt
