"""The standard ``onnx.backend`` interface, over hostcann's compiler and runtime.

    outputs = hostcann.backend.prepare(model).run({"x": x})

Keyword arguments of ``prepare`` are atc's flags, such as ``precision_mode="force_fp16"``. Shapes
that the model leaves open stay so.
"""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.backend import base

import acl
from ge import _library as compiler

from . import UnsupportedError
from ._native import enumerator
from ._versions import require_onnx

require_onnx(onnx.__version__)

_TO_DEVICE = enumerator("ACL_MEMCPY_HOST_TO_DEVICE")
_TO_HOST = enumerator("ACL_MEMCPY_DEVICE_TO_HOST")
_NOT_SUPPORTED = 207000
_ND = enumerator("ACL_FORMAT_ND")
_NEWEST_OPSET = 29  # that the importer reads
# AscendCL and ONNX give the same names to these.
_TYPE_NAMES = "FLOAT FLOAT16 DOUBLE BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
_DTYPES: dict[int, np.dtype[Any]] = {
    enumerator(f"ACL_{name}"): helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, name))
    for name in _TYPE_NAMES.split()
}
_DTYPES[enumerator("ACL_BF16")] = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)


def _low_bit_dtypes() -> Iterator[tuple[int, np.dtype[Any]]]:
    """Those that this release of onnx has. What AscendCL lacks has ONNX's number, plus 32."""
    ascendcl_has = {f"FLOAT8{kind}": f"ACL_FLOAT8_{kind}" for kind in ("E4M3FN", "E5M2", "E8M0")}
    for name, number in onnx.TensorProto.DataType.items():
        if number > onnx.TensorProto.BFLOAT16:
            code = enumerator(ascendcl_has[name]) if name in ascendcl_has else number + 32
            yield code, helper.tensor_dtype_to_np_dtype(number)


_DTYPES.update(_low_bit_dtypes())


class _Input(NamedTuple):
    name: str
    code: int


def _checked(result: Any) -> Any:
    value, code = result if isinstance(result, tuple) else (None, result)
    if code:
        kind = UnsupportedError if code == _NOT_SUPPORTED else RuntimeError
        raise kind(acl.get_recent_err_msg())
    return value


@contextlib.contextmanager
def _entered(context: int) -> Iterator[None]:
    """Makes a context current, and then puts back the caller's own."""
    previous, absent = acl.rt.get_context()
    _checked(acl.rt.set_context(context))
    try:
        yield
    finally:
        if not absent:
            acl.rt.set_context(previous)


def _create_context(device: int) -> int:
    previous, absent = acl.rt.get_context()
    context = _checked(acl.rt.create_context(device))
    if not absent:
        acl.rt.set_context(previous)
    return int(context)


def _convert(model: onnx.ModelProto | str | os.PathLike[str], flags: Mapping[str, object]) -> int:
    options = compiler.option_array({"free_shapes": True, **flags})
    try:
        if isinstance(model, onnx.ModelProto):
            data = model.SerializeToString()
            return int(compiler.convert_onnx_from_mem(data, len(data), options, len(options)))
        return int(compiler.convert_onnx(model, options, len(options)))
    except compiler.GraphError as error:
        raise UnsupportedError(str(error)) from None


@contextlib.contextmanager
def _dataset() -> Iterator[int]:
    """A dataset that owns its buffers and their memory."""
    dataset = acl.mdl.create_dataset()
    try:
        yield dataset
    finally:
        for i in range(acl.mdl.get_dataset_num_buffers(dataset)):
            buffer = acl.mdl.get_dataset_buffer(dataset, i)
            if address := acl.get_data_buffer_addr(buffer):
                acl.rt.free(address)
            acl.destroy_data_buffer(buffer)
        acl.mdl.destroy_dataset(dataset)


def _add_buffer(dataset: int, size: int) -> int:
    address = _checked(acl.rt.malloc(size, 0)) if size else 0
    _checked(acl.mdl.add_dataset_buffer(dataset, acl.create_data_buffer(address, size)))
    return int(address)


def _upload(dataset: int, index: int, port: _Input, value: Any) -> None:
    if isinstance(value, onnx.TensorProto):
        value = numpy_helper.to_array(value)
    x = np.asarray(value, order="C")
    if x.dtype != _DTYPES[port.code]:
        raise TypeError(
            f'input "{port.name}" is {x.dtype}, and the model takes {_DTYPES[port.code]}'
        )

    address = _add_buffer(dataset, x.nbytes)
    _checked(acl.rt.memcpy(address, x.nbytes, x.ctypes.data, x.nbytes, _TO_DEVICE))

    description = acl.create_tensor_desc(port.code, x.shape, _ND)
    code = acl.mdl.set_dataset_tensor_desc(dataset, description, index)
    acl.destroy_tensor_desc(description)
    _checked(code)


def _download(dataset: int, index: int) -> NDArray[Any]:
    description = acl.mdl.get_dataset_tensor_desc(dataset, index)
    axes = range(acl.get_tensor_desc_num_dims(description))
    shape = [acl.get_tensor_desc_dim(description, axis) for axis in axes]
    y = np.empty(shape, _DTYPES[acl.get_tensor_desc_type(description)])

    address = acl.get_data_buffer_addr(acl.mdl.get_dataset_buffer(dataset, index))
    _checked(acl.rt.memcpy(y.ctypes.data, y.nbytes, address, y.nbytes, _TO_HOST))
    return y


class BackendRep(base.BackendRep):
    """A converted model, loaded in a context of its own."""

    def __init__(self, image: int, device: int) -> None:
        with contextlib.ExitStack() as undo:
            self._context = _create_context(device)
            undo.callback(acl.rt.destroy_context, self._context)
            with _entered(self._context):
                self._model = _checked(acl.mdl.load_from_mem(*compiler.get_model_data(image)))
            undo.callback(acl.mdl.unload, self._model)
            self._describe()
            weakref.finalize(self, undo.pop_all().close)

    def _describe(self) -> None:
        mdl, desc = acl.mdl, acl.mdl.create_desc()
        _checked(mdl.get_desc(desc, self._model))
        inputs, outputs = range(mdl.get_num_inputs(desc)), range(mdl.get_num_outputs(desc))
        self._inputs = [
            _Input(mdl.get_input_name_by_index(desc, i), mdl.get_input_data_type(desc, i))
            for i in inputs
        ]
        self._results = base.namedtupledict(
            "Outputs", [mdl.get_output_name_by_index(desc, i) for i in outputs]
        )

        # With any size unknown, the runtime allocates them all, and exactly.
        codes = [mdl.get_cur_output_dims(desc, i)[1] for i in outputs]
        is_fixed = not any(codes)
        self._sizes = [mdl.get_output_size_by_index(desc, i) if is_fixed else 0 for i in outputs]
        mdl.destroy_desc(desc)

    def _in_order(self, inputs: Any) -> Sequence[Any]:
        names = [port.name for port in self._inputs]
        if isinstance(inputs, Mapping):
            if set(inputs) != set(names):
                raise ValueError(f"the inputs are {list(inputs)}, and the model takes {names}")
            return [inputs[name] for name in names]

        values = inputs if isinstance(inputs, (list, tuple)) else [inputs]
        if len(values) != len(names):
            raise ValueError(f"there are {len(values)} inputs, and the model takes {names}")
        return values

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list, a dict by name, or one array. The result can be indexed by name too."""
        with _entered(self._context), _dataset() as given, _dataset() as results:
            for i, (port, value) in enumerate(zip(self._inputs, self._in_order(inputs))):
                _upload(given, i, port, value)
            for size in self._sizes:
                _add_buffer(results, size)
            _checked(acl.mdl.execute(self._model, given, results))
            return self._results(*(_download(results, i) for i in range(len(self._sizes))))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        """The devices are CPU and NPU, which are the same, with a number after a colon or not."""
        return device.partition(":")[0] in ("CPU", "NPU")

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto | str | os.PathLike[str], device: str = "CPU", **kwargs: Any
    ) -> BackendRep:
        """Takes a model or, as one with external data needs, its path."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"the device is {device}, and must be CPU or NPU")

        flags = {k: v for k, v in kwargs.items() if k not in ("rtol", "atol")}  # from ONNX's runner
        image = _convert(model, flags)
        try:
            return BackendRep(image, int(device.partition(":")[2] or 0))
        finally:
            compiler.destroy_model(image)

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except UnsupportedError:
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """The inputs become constants, so that those which decide shapes need no declaration."""
        names = [name for name in node.input if name]
        values = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs))
        weights = [numpy_helper.from_array(np.asarray(x), name) for name, x in values.items()]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]

        newest = min(onnx.defs.onnx_opset_version(), _NEWEST_OPSET)
        opset = helper.make_opsetid("", kwargs.pop("opset_version", newest))
        graph = helper.make_graph([node], node.op_type, [], results, weights)
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run([])


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
