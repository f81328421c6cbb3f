"""Converting and running models as a user would, through atc and acl."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import acl

ROOT = Path(__file__).resolve().parents[2]
TO_DEVICE, TO_HOST = 1, 2
DTYPES = dict(zip((0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12), map(np.dtype, "febiBhHIqQd?")))
DTYPES[27] = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)


def ok(result):
    """Asserts success, and gives the outputs that came with the code."""
    *outputs, code = result if isinstance(result, tuple) else (result,)
    assert code == 0, acl.get_recent_err_msg()
    return outputs[0] if len(outputs) == 1 else outputs


def fails(result, code, words):
    assert (result[-1] if isinstance(result, tuple) else result) == code, acl.get_recent_err_msg()
    assert words in acl.get_recent_err_msg()


def upload(array):
    pointer = ok(acl.rt.malloc(max(array.nbytes, 1), 0))
    source, _kept = acl.util.numpy_contiguous_to_ptr(array)
    ok(acl.rt.memcpy(pointer, array.nbytes, source, array.nbytes, TO_DEVICE))
    return pointer


def download(pointer, shape, dtype):
    array = np.empty(shape, dtype)
    ok(acl.rt.memcpy(acl.util.numpy_to_ptr(array), array.nbytes, pointer, array.nbytes, TO_HOST))
    return array


def execute(model, inputs):
    """Runs a loaded model, and checks that it writes nothing past its outputs."""
    desc = acl.mdl.create_desc()
    ok(acl.mdl.get_desc(desc, model))
    indices = range(acl.mdl.get_num_outputs(desc))
    sizes = [acl.mdl.get_output_size_by_index(desc, i) for i in indices]
    sides = [
        [acl.create_data_buffer(upload(x), x.nbytes) for x in inputs],
        [acl.create_data_buffer(upload(np.full(n + 64, 0xAB, np.uint8)), n) for n in sizes],
    ]
    datasets = [acl.mdl.create_dataset() for _ in sides]
    for dataset, buffers in zip(datasets, sides):
        for buffer in buffers:
            ok(acl.mdl.add_dataset_buffer(dataset, buffer))
    ok(acl.mdl.execute(model, *datasets))
    outputs = []
    for i, buffer in enumerate(sides[1]):
        raw = download(acl.get_data_buffer_addr(buffer), sizes[i] + 64, np.uint8)
        assert (raw[sizes[i] :] == 0xAB).all()
        values = raw[: sizes[i]].view(DTYPES[acl.mdl.get_output_data_type(desc, i)])
        outputs.append(values.reshape(ok(acl.mdl.get_output_dims(desc, i))["dims"]))
    for dataset, buffers in zip(datasets, sides):
        for buffer in buffers:
            ok(acl.rt.free(acl.get_data_buffer_addr(buffer)))
            ok(acl.destroy_data_buffer(buffer))
        ok(acl.mdl.destroy_dataset(dataset))
    ok(acl.mdl.destroy_desc(desc))
    return outputs


def run_om(path, inputs):
    model = ok(acl.mdl.load_from_file(path))
    try:
        return execute(model, inputs)
    finally:
        ok(acl.mdl.unload(model))


def atc(model, output, *flags):
    command = ["atc", "--framework=5", "--soc_version=Ascend310P3", f"--model={model}"]
    return subprocess.run(
        [*command, f"--output={output}", *flags], capture_output=True, text=True, errors="replace"
    )


def convert(model, folder, *flags):
    """`model` is a path or a ModelProto. Gives the path of the .om file."""
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, folder / "model.onnx")
        model = folder / "model.onnx"
    result = atc(model, folder / "model", *flags)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder / "model.om"


def reference(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    return session.run(None, {i.name: x for i, x in zip(session.get_inputs(), inputs)})


def assert_agree(actual, expected):
    """The error is at most 1e-4 of the largest output."""
    assert [(a.shape, a.dtype) for a in actual] == [(e.shape, e.dtype) for e in expected]
    for a, e in zip(actual, expected):
        np.testing.assert_allclose(a, e, rtol=0, atol=1e-4 * float(np.abs(e).max(initial=0)))


def run_script(source, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


class Net:
    """Builds an ONNX model: net.Conv(x, weights, pads=...). Arrays become initializers."""

    def __init__(self, seed=0, opset=17):
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.weights, self.ports, self.inputs = [], [], [], []

    def normal(self, *shape):
        return np.asarray(self.random.standard_normal(shape), np.float32)

    def input(self, *shape):
        name = f"input{len(self.ports)}"
        self.ports.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        self.inputs.append(self.normal(*(dim if isinstance(dim, int) else 2 for dim in shape)))
        return name

    def _name(self, x):
        if isinstance(x, str):
            return x
        array = np.asarray(x, np.float32 if isinstance(x, float) else None)
        self.weights.append(numpy_helper.from_array(array, f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def __getattr__(self, op):
        def add(*inputs, **attributes):
            name = f"{op}{len(self.nodes)}"
            names = [self._name(x) for x in inputs]
            self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
            return name

        return add

    def model(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.ports, results, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)
