"""Running single operators as a user would, through acl.op."""

import contextlib
from typing import NamedTuple

import numpy as np

import acl
from support.harness import DTYPES, download, ok, upload

NCHW, NHWC, ND, HWCN, NCDHW = 0, 1, 2, 16, 30
ON_HOST = 1
CODES = {dtype: code for code, dtype in DTYPES.items()}


class Tensor(NamedTuple):
    """An input or output that needs more than an array says."""

    array: np.ndarray
    format: int = ND
    is_on_host: bool = False


def host(values, dtype=np.int64):
    return Tensor(np.array(values, dtype), is_on_host=True)


def set_attribute(attr, name, value):
    first = value[0] if isinstance(value, (list, tuple)) and value else value
    kind = {bool: "bool", float: "float", str: "string"}.get(type(first), "int")
    if isinstance(value, (list, tuple)):
        kind = "list_list_int" if value and isinstance(first, list) else f"list_{kind}"
    ok(getattr(acl.op, f"set_attr_{kind}")(attr, name, value))


class Call(contextlib.ExitStack):
    """The handles of one call. An input that is None is left out."""

    def __init__(self, op_type, inputs, outputs, /, **attributes):
        super().__init__()
        self.type = op_type
        self.attr = acl.op.create_attr()
        self.callback(acl.op.destroy_attr, self.attr)
        for name, value in attributes.items():
            set_attribute(self.attr, name, value)

        self.input_descs, self.inputs = self.describe(inputs)
        self.output_descs, self.outputs = self.describe(outputs)

    def describe(self, tensors):
        pairs = [self.describe_one(t if isinstance(t, Tensor) else Tensor(t)) for t in tensors]
        for desc, buffer in pairs:
            self.callback(acl.destroy_tensor_desc, desc)
            self.callback(acl.destroy_data_buffer, buffer)
        return [desc for desc, _ in pairs], [buffer for _, buffer in pairs]

    def describe_one(self, tensor):
        if tensor.array is None:
            return acl.create_tensor_desc(-1, [], -1), acl.create_data_buffer(0, 0)

        array = np.asarray(tensor.array)
        desc = acl.create_tensor_desc(CODES[array.dtype], array.shape, tensor.format)
        if tensor.is_on_host:
            ok(acl.set_tensor_place_ment(desc, ON_HOST))
            self.callback(len, [array])  # keeps it alive
            return desc, acl.create_data_buffer(array.ctypes.data, array.nbytes)

        address = upload(array)
        self.callback(acl.rt.free, address)
        return desc, acl.create_data_buffer(address, array.nbytes)

    @property
    def arguments(self):
        tensors = (self.input_descs, self.inputs, self.output_descs, self.outputs)
        return (self.type, *tensors, self.attr)

    def compile_and_execute(self, stream=0):
        return acl.op.compile_and_execute(*self.arguments, 0, 0, None, stream)

    def result(self, index=0):
        ok(acl.rt.synchronize_device())
        desc = self.output_descs[index]
        rank = acl.get_tensor_desc_num_dims(desc)
        shape = [acl.get_tensor_desc_dim(desc, d) for d in range(rank)]
        address = acl.get_data_buffer_addr(self.outputs[index])
        return download(address, shape, DTYPES[acl.get_tensor_desc_type(desc)])


def blank(like):
    """An output of the same type, shape and format, that holds none of the values."""
    if isinstance(like, Tensor):
        return like._replace(array=blank(like.array))
    return None if like is None else np.full_like(like, 77)


def run(op_type, inputs, like, /, **attributes):
    with Call(op_type, inputs, [blank(output) for output in like], **attributes) as call:
        ok(call.compile_and_execute())
        return [None if output is None else call.result(i) for i, output in enumerate(like)]
