"""ONNX's own node tests. Each gives the right answer, or atc refuses it with a reason."""

import re
import warnings

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from harness import atc, run_om

LEAST_PASSING = 1069
# These run, but their stored outputs are not what the graph itself computes. They are not counted.
NOT_COMPARABLE = [
    # Spelled out, the operator rounds at every step, and the outputs are from the whole one.
    r"attention_.*_(bf16|fp16)_expanded",
    r"logsoftmax_small_log_probability_.*_expanded.*",
    # The divisor counts the overhang of ceil_mode, which ONNX Runtime and PyTorch do not.
    r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
]


def as_array(x):
    return numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)


def with_fixed_shape_inputs(case, inputs):
    """Small integer inputs become initializers, since shapes must be known at conversion."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    remaining = []
    for i, (port, x) in enumerate(zip(model.graph.input, inputs)):
        if i > 0 and x.dtype == np.int64 and x.ndim <= 1:
            model.graph.initializer.append(numpy_helper.from_array(x, port.name))
        else:
            remaining.append(x)
    return model, remaining


def compare(actual, expected, case):
    assert [(a.shape, a.dtype) for a in actual] == [(e.shape, e.dtype) for e in expected]
    for a, e in zip(actual, expected):
        if a.dtype.kind in "biu":
            np.testing.assert_array_equal(a, e)
        else:
            np.testing.assert_allclose(a.astype(float), e.astype(float), case.rtol, case.atol)


def test_no_node_test_gives_a_wrong_answer(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    passed, wrong = 0, {}
    for case in cases:
        inputs, expected = case.data_sets[0]
        if not all(port.type.HasField("tensor_type") for port in case.model.graph.input):
            continue
        if any(re.fullmatch(f"test_{pattern}", case.name) for pattern in NOT_COMPARABLE):
            continue
        model, inputs = with_fixed_shape_inputs(case, [as_array(x) for x in inputs])
        onnx.save(model, tmp_path / "model.onnx")
        result = atc(tmp_path / "model.onnx", tmp_path / "model")
        try:
            if result.returncode:
                assert (result.returncode, result.stderr) == (1, "")
                assert "ATC run failed.\nE19" in result.stdout
            else:
                compare(
                    run_om(tmp_path / "model.om", inputs), [as_array(e) for e in expected], case
                )
                passed += 1
        except AssertionError as error:
            wrong[case.name] = " ".join(str(error).split())[:300]
    print(f"{passed} of {len(cases)} node tests pass")
    assert not wrong, "\n".join(f"{name}: {error}" for name, error in wrong.items())
    assert passed >= LEAST_PASSING
