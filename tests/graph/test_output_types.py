"""A model with free shapes need not declare its outputs' types. The true ones come from ONNX
Runtime and from ONNX's node tests."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.backend.test.case.node import collect_testcases

import acl
from ge import _library as compiler
from hostcann import backend
from support.harness import Net, ok, reference


def output_types(model, **flags):
    data, options = model.SerializeToString(), compiler.option_array(flags)
    image = compiler.convert_onnx_from_mem(data, len(data), options, len(options))
    desc = acl.mdl.create_desc()
    ok(acl.mdl.get_desc_from_mem(desc, *compiler.get_model_data(image)))
    types = [acl.mdl.get_output_data_type(desc, i) for i in range(acl.mdl.get_num_outputs(desc))]
    ok(acl.mdl.destroy_desc(desc))
    compiler.destroy_model(image)
    return types


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_model_that_few_shapes_fit_runs(dtype):
    net = Net()
    image = net.given(net.normal(1, 2, 21).astype(dtype), 1, 2, "length")
    features = net.Conv(image, net.normal(3, 2, 3).astype(dtype), strides=[4])
    y = net.Add(features, net.given(net.normal(1, 3, 5).astype(dtype)))
    y = net.Concat(y, features, axis=1)
    model = net.model(y, net.ArgMax(y), net.Greater(y, np.zeros(1, dtype)))

    expected = reference(model, net.inputs)
    for actual, wanted in zip(backend.prepare(model).run(net.inputs), expected, strict=True):
        assert actual.dtype == wanted.dtype
        np.testing.assert_allclose(actual, wanted, atol=1e-2 if dtype == np.float16 else 1e-5)


@pytest.mark.plain_build  # the node tests take long to collect
def test_every_operator_gives_its_types_for_inputs_of_any_rank():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)

    checked = 0
    for case in cases:
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        any_rank = ";".join(f"{port.name}:-2" for port in model.graph.input)
        try:
            declared = output_types(model, input_shape=any_rank)
        except compiler.GraphError:
            continue

        for port in model.graph.output:
            port.CopyFrom(helper.make_empty_tensor_value_info(port.name))
        assert output_types(model, input_shape=any_rank) == declared, case.name
        checked += 1
    assert checked > 1400
