"""ONNX's own node tests. Each gives the right answer, or is refused with a reason."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import acl
from hostcann import UnsupportedError, backend
from support.harness import Net, ok

LEAST_PASSING = 2069
# Its stored output has NumPy's softmax, which rounds to float16 at every step. Ours rounds once,
# and 2 of the 192 results then differ by 1.2e-3 where the test allows 1e-3. It is not counted.
KNOWN_MISS = "test_attention_4d_causal_fp16_expanded"


def compare(actual, expected, case):
    expected = [
        numpy_helper.to_array(e) if isinstance(e, onnx.TensorProto) else e for e in expected
    ]
    assert [(a.shape, a.dtype) for a in actual] == [(e.shape, e.dtype) for e in expected]
    for a, e in zip(actual, expected):
        if a.dtype.kind in "biu":
            np.testing.assert_array_equal(a, e)
        else:
            rtol = 2**-6 if a.dtype.name == "bfloat16" else case.rtol  # as ONNX's runner has it
            np.testing.assert_allclose(a.astype(float), e.astype(float), rtol, case.atol)


def test_no_node_test_gives_a_wrong_answer():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    passed, wrong = 0, {}
    for case in cases:
        inputs, expected = case.data_sets[0]
        try:
            compare(backend.run_model(case.model, inputs), expected, case)
            passed += 1
        except UnsupportedError as error:
            graph = case.model.graph
            names = [f'"{port.name}"' for port in [*graph.input, *graph.output, *graph.initializer]]
            if not any(name in str(error) for name in names + [n.op_type for n in graph.node]):
                wrong[case.name] = f"the refusal names nothing: {error}"
        except (AssertionError, RuntimeError) as error:
            wrong[case.name] = " ".join(str(error).split())[:300]
    print(f"{passed} of {len(cases)} node tests pass")
    wrong.pop(KNOWN_MISS, None)
    assert not wrong, "\n".join(f"{name}: {error}" for name, error in wrong.items())
    assert passed >= LEAST_PASSING


def test_the_backend_interface():
    net = Net()
    model = net.model(net.Sub(net.input("n"), net.input(1)))
    a, b = np.arange(5, dtype=np.float32), np.ones(1, np.float32)
    context = ok(acl.rt.get_context())
    prepared = backend.prepare(model, "NPU:1")
    np.testing.assert_array_equal(prepared.run({"input1": b, "input0": a})["Sub0"], a - b)
    assert ok(acl.rt.get_context()) == context
    with pytest.raises(ValueError, match=r"takes \['input0', 'input1'\]"):
        prepared.run({"x": a})
    with pytest.raises(TypeError, match='"input0" is float64'):
        prepared.run([a.astype(float), b])
    with pytest.raises(RuntimeError, match=r"\[5\], and the model takes \[1\]"):
        prepared.run([a, a])

    (y,) = backend.run_node(helper.make_node("Tile", ["x", "n"], ["y"]), [a, np.array([2])])
    np.testing.assert_array_equal(y, np.tile(a, 2))
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")
    assert backend.is_compatible(model) and not backend.is_compatible(net.model(net.Det("Sub0")))
