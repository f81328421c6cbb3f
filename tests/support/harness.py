"""Converting and running models as a user would, through atc and acl."""

import contextlib
import itertools
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import acl

ROOT = Path(__file__).resolve().parents[2]
TO_DEVICE, TO_HOST = 1, 2
DTYPES = dict(zip((0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12), map(np.dtype, "febiBhHIqQd?")))
DTYPES[27] = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
OPTIMIZATIONS = "folding patterns fusion views layouts packing in_place reuse".split()
OPTIMIZATIONS += ["kernels", "winograd", "attention", "narrowing", "integers", "chains"]
INSTRUCTION_SETS = "portable avx2 avx512 amx avx2-twin avx512-twin amx-twin".split()
# GCC's ASan does not hold its locks over a fork, so a child can inherit one that is taken.
forks_with_threads = pytest.mark.plain_build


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


class Run:
    """A loaded model's datasets for one execution. Outputs have a guard behind them."""

    GUARD = 64

    def __init__(self, model, inputs, sizes=None):
        self.model, self.desc = model, acl.mdl.create_desc()
        ok(acl.mdl.get_desc(self.desc, model))
        indices = range(acl.mdl.get_num_outputs(self.desc))
        self.sizes = sizes or [acl.mdl.get_output_size_by_index(self.desc, i) for i in indices]
        self.inputs, self.outputs = acl.mdl.create_dataset(), acl.mdl.create_dataset()
        for i, x in enumerate(inputs):
            ok(acl.mdl.add_dataset_buffer(self.inputs, acl.create_data_buffer(upload(x), x.nbytes)))
            shape = acl.create_tensor_desc(0, x.shape, 0)  # as msame labels every input
            ok(acl.mdl.set_dataset_tensor_desc(self.inputs, shape, i))
            acl.destroy_tensor_desc(shape)
        for size in self.sizes:
            address = upload(np.full(size + self.GUARD, 0xAB, np.uint8)) if size else 0
            ok(acl.mdl.add_dataset_buffer(self.outputs, acl.create_data_buffer(address, size)))

    def execute(self):
        return acl.mdl.execute(self.model, self.inputs, self.outputs)

    def result(self, index):
        desc = acl.mdl.get_dataset_tensor_desc(self.outputs, index)
        shape = [
            acl.get_tensor_desc_dim(desc, d) for d in range(acl.get_tensor_desc_num_dims(desc))
        ]
        address = acl.get_data_buffer_addr(acl.mdl.get_dataset_buffer(self.outputs, index))
        y = download(address, shape, DTYPES[acl.mdl.get_output_data_type(self.desc, index)])
        assert acl.get_tensor_desc_size(desc) == y.nbytes
        if self.sizes[index]:
            assert (download(address + self.sizes[index], self.GUARD, np.uint8) == 0xAB).all()
        return y

    def results(self):
        return [self.result(i) for i in range(len(self.sizes))]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for dataset in self.inputs, self.outputs:
            for i in range(acl.mdl.get_dataset_num_buffers(dataset)):
                buffer = acl.mdl.get_dataset_buffer(dataset, i)
                if address := acl.get_data_buffer_addr(buffer):
                    ok(acl.rt.free(address))
                ok(acl.destroy_data_buffer(buffer))
            ok(acl.mdl.destroy_dataset(dataset))
        ok(acl.mdl.destroy_desc(self.desc))


def execute(model, inputs):
    with Run(model, inputs) as run:
        ok(run.execute())
        return run.results()


@contextlib.contextmanager
def loaded(path):
    model = ok(acl.mdl.load_from_file(path))
    try:
        yield model
    finally:
        ok(acl.mdl.unload(model))


def run_om(path, inputs):
    with loaded(path) as model:
        return execute(model, inputs)


def atc(model, output, *flags):
    command = ["atc", "--framework=5", "--soc_version=Ascend310P3", f"--model={model}"]
    return subprocess.run(
        [*command, f"--output={output}", *flags], capture_output=True, text=True, errors="replace"
    )


def written_by(result):
    """The file that atc's verdict names."""
    return Path(re.search("^ATC run success: wrote (.*)", result.stdout, re.MULTILINE)[1])


def convert(model, folder, *flags):
    """`model` is a path or a ModelProto. Gives the .om file, as model.om whatever its shapes."""
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, folder / "model.onnx")
        model = folder / "model.onnx"
    result = atc(model, folder / "model", *flags)
    assert result.returncode == 0, result.stdout + result.stderr
    return written_by(result).replace(folder / "model.om")


def reference_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1  # its threads spin, and other tests need the cores
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def reference(model, inputs):
    session = reference_session(model)
    return session.run(None, {i.name: x for i, x in zip(session.get_inputs(), inputs)})


def every_tensor(model, inputs):
    """What ONNX Runtime gives for each output of each node, by the tensor's name."""
    exposed = onnx.ModelProto.FromString(model.SerializeToString())
    names = [name for node in model.graph.node for name in node.output]
    del exposed.graph.output[:]
    exposed.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return dict(zip(names, reference(exposed, inputs)))


def assert_agree(actual, expected):
    """The error is at most 1e-4 of the largest output."""
    assert [(a.shape, a.dtype) for a in actual] == [(e.shape, e.dtype) for e in expected]
    for a, e in zip(actual, expected):
        np.testing.assert_allclose(a, e, rtol=0, atol=1e-4 * float(np.abs(e).max(initial=0)))


def run_script(source, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def output_of(source, *arguments, **settings):
    """The lines that a script prints. It can import this package, and must succeed."""
    result = run_script(source, *arguments, cwd=ROOT / "tests", env={**os.environ, **settings})
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


class Net:
    """Builds an ONNX model: net.Conv(x, weights, pads=...). Arrays become initializers."""

    def __init__(self, seed=0, opset=17):
        self.random = np.random.default_rng(seed)
        self.opset, self.numbers = opset, itertools.count()
        self.nodes, self.weights, self.ports, self.inputs = [], [], [], []

    def normal(self, *shape):
        return np.asarray(self.random.standard_normal(shape), np.float32)

    def input(self, *shape):
        name = f"input{len(self.ports)}"
        self.ports.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        self.inputs.append(self.normal(*(dim if isinstance(dim, int) else 2 for dim in shape)))
        return name

    def given(self, x, *shape):
        """An input with these contents, and this declared shape if it is not their own."""
        name, x = f"input{len(self.ports)}", np.asarray(x)
        kind = helper.np_dtype_to_tensor_dtype(x.dtype)
        self.ports.append(helper.make_tensor_value_info(name, kind, shape or x.shape))
        self.inputs.append(x)
        return name

    def _name(self, x):
        if isinstance(x, str):
            return x
        array = np.asarray(x, np.float32 if isinstance(x, float) else None)
        self.weights.append(numpy_helper.from_array(array, f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            name = f"{op}{next(self.numbers)}"
            results = [name, *(f"{name}_{i}" for i in range(1, outputs))]
            names = [self._name(x) for x in inputs]
            self.nodes.append(helper.make_node(op, names, results, name, **attributes))
            return name if outputs == 1 else results

        return add

    def body(self, build, *inputs):
        """A subgraph whose inputs have these (type, shape), and whose outputs `build` gives."""
        names = [f"formal{next(self.numbers)}" for _ in inputs]
        ports = [helper.make_tensor_value_info(name, *kind) for name, kind in zip(names, inputs)]
        outer, self.nodes = self.nodes, []
        results = [helper.make_empty_tensor_value_info(name) for name in build(*names)]
        nodes, self.nodes = self.nodes, outer
        return helper.make_graph(nodes, "body", ports, results)

    def model(self, *outputs, typed=False):
        """Where the data decides shapes, the outputs' types must be declared, as exporters do."""
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.ports, results, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return onnx.shape_inference.infer_shapes(model) if typed else model
