"""The first phase of an aclnn operator, on tensors that have no memory. It needs no torch."""

import ctypes as C
import json
import math
from pathlib import Path

import acl
import hostcann

OPERATORS = json.loads(Path(hostcann.__file__).with_name("aclnn_operators.json").read_text())
TYPES = dict(float32=0, float16=1, int8=2, int32=3, uint8=4, int16=6, uint16=7, uint32=8, int64=9)
TYPES |= dict(
    uint64=10, float64=11, bool=12, complex64=16, complex128=17, bfloat16=27, complex32=33
)
NCHW, ND = 0, 2
opapi = C.CDLL("libopapi.so")


def create(kind, *arguments):
    function = getattr(opapi, f"aclCreate{kind}")
    function.restype = C.c_void_p
    return C.c_void_p(function(*arguments))


def row(values, item=C.c_int64):
    return (item * len(values))(*values)


def tensor(dtype, *dims, layout=ND):
    strides = row([math.prod(dims[i + 1 :]) for i in range(len(dims))])
    rank, zero = C.c_uint64(len(dims)), C.c_int64(0)
    return create("Tensor", row(dims), rank, TYPES[dtype], strides, zero, layout, None, zero, None)


def convert(kind, value):
    if kind in ("double", "float"):
        return getattr(C, f"c_{kind}")(value or 0)
    if kind in ("int", "int32", "int8", "bool", "dtype"):
        return C.c_int64(value or 0)
    if value is None or kind == "tensor":
        return value
    if kind == "text":
        return value.encode()
    if kind == "scalar":
        return create("Scalar", row([value]), TYPES["int64"])
    if kind == "ints":
        return create("IntArray", row(value), C.c_uint64(len(value)))
    return create("TensorList", row(value, C.c_void_p), C.c_uint64(len(value)))


def plan(name, executor=None, **given):
    """Gives the code and the message. An argument that is not given is NULL or 0."""
    arguments = [convert(p["kind"], given.get(p["name"])) for p in OPERATORS[name]]
    outputs = C.byref(C.c_uint64()), C.byref(C.c_void_p() if executor is None else executor)
    code = getattr(opapi, f"aclnn{name}GetWorkspaceSize")(*arguments, *outputs)
    return code, acl.get_recent_err_msg() if code else ""
