"""Calls any aclnn operator, from the table that the build generates."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import acl
from hostcann._native import Library, array

opapi = Library("libopapi.so")
DTYPES = {
    torch.float32: 0,
    torch.float16: 1,
    torch.int8: 2,
    torch.int32: 3,
    torch.uint8: 4,
    torch.int16: 6,
    torch.int64: 9,
    torch.float64: 11,
    torch.bool: 12,
    torch.complex64: 16,
    torch.complex128: 17,
    torch.bfloat16: 27,
}
INT4, FORMAT_ND = 29, 2
FORMAT_BY_RANK = {3: 47, 4: 0, 5: 30}  # NCL, NCHW and NCDHW, as a chip wants its images
VALUE_TYPES: dict[str, Any] = {
    "int": ctypes.c_int64,
    "int32": ctypes.c_int32,
    "int8": ctypes.c_int8,
    "bool": ctypes.c_bool,
    "dtype": ctypes.c_int,
    "double": ctypes.c_double,
    "float": ctypes.c_float,
}


@dataclass(frozen=True)
class Parameter:
    role: str  # "" for an input, ">" for an output, and "&" for both
    kind: str
    name: str
    optional: bool
    takes_complex: bool


def _read_table() -> dict[str, list[Parameter]]:
    table = json.loads(Path(__file__).with_name("aclnn_operators.json").read_text())
    return {name: [Parameter(**row) for row in rows] for name, rows in table.items()}


OPERATORS = _read_table()
_create_tensor = opapi.bind("aclCreateTensor")
_CREATE = {
    "scalar": opapi.bind("aclCreateScalar"),
    "bools": opapi.bind("aclCreateBoolArray"),
    "ints": opapi.bind("aclCreateIntArray"),
    "floats": opapi.bind("aclCreateFloatArray"),
    "tensors": opapi.bind("aclCreateTensorList"),
    "scalars": opapi.bind("aclCreateScalarList"),
}
_DESTROY = {
    "tensor": opapi.bind("aclDestroyTensor"),
    "scalar": opapi.bind("aclDestroyScalar"),
    "bools": opapi.bind("aclDestroyBoolArray"),
    "ints": opapi.bind("aclDestroyIntArray"),
    "floats": opapi.bind("aclDestroyFloatArray"),
    "tensors": opapi.bind("aclDestroyTensorList"),
    "scalars": opapi.bind("aclDestroyScalarList"),
}
_ARRAY_ITEMS = {"bools": ctypes.c_bool, "ints": ctypes.c_int64, "floats": ctypes.c_float}
_SCALARS: dict[type, tuple[Any, int]] = {
    bool: (ctypes.c_bool, 12),
    int: (ctypes.c_int64, 9),
    float: (ctypes.c_double, 11),
}


@dataclass
class View:
    dtype: int
    dims: Sequence[int]
    strides: Sequence[int]
    offset: int
    storage: int

    def create(self) -> Any:
        dims, strides = array(ctypes.c_int64, self.dims), array(ctypes.c_int64, self.strides)
        label = FORMAT_BY_RANK.get(len(dims), FORMAT_ND)
        arguments = (len(dims), self.dtype, strides, self.offset, label, None, 0, self.storage)
        return _create_tensor(dims, *arguments)


def _create(kind: str, value: Any) -> Any:
    if kind == "tensor":
        return value.create()
    if kind == "scalar":
        if isinstance(value, complex):
            parts = array(ctypes.c_double, [value.real, value.imag])
            return _CREATE[kind](parts, DTYPES[torch.complex128])
        c_type, dtype = _SCALARS[type(value)]
        return _CREATE[kind](ctypes.byref(c_type(value)), dtype)
    if kind in _ARRAY_ITEMS:
        return _CREATE[kind](array(_ARRAY_ITEMS[kind], value), len(value))
    members = (_create(kind.removesuffix("s"), member) for member in value)
    return _CREATE[kind](array(ctypes.c_void_p, members), len(value))


def _convert(kind: str, value: Any) -> Any:
    if kind in VALUE_TYPES:
        return VALUE_TYPES[kind](DTYPES.get(value, value) if kind == "dtype" else value or 0)
    if kind == "text":
        return ctypes.c_char_p(None if value is None else value.encode())
    return ctypes.c_void_p(None if value is None else _create(kind, value))


def symbol_of(name: str) -> str:
    return name if name.startswith("acl") else f"aclnn{name}"


class Call:
    """One operator with its descriptors. An argument that is not given is NULL or 0."""

    def __init__(self, name: str, given: dict[str, Any]) -> None:
        self.parameters = OPERATORS[name]
        self.arguments = [_convert(p.kind, given.get(p.name)) for p in self.parameters]
        self.size, self.executor = ctypes.c_uint64(), ctypes.c_void_p()
        self._outputs = ctypes.byref(self.size), ctypes.byref(self.executor)
        self._prepare = opapi.handle[f"{symbol_of(name)}GetWorkspaceSize"]
        self._launch = opapi.handle[symbol_of(name)]
        self._launch.argtypes = [ctypes.c_void_p, ctypes.c_uint64, ctypes.c_void_p, ctypes.c_void_p]

    def prepare(self) -> Any:
        return self._prepare(*self.arguments, *self._outputs)

    def launch(self, workspace: int, stream: int) -> Any:
        return self._launch(workspace, self.size, self.executor, stream)

    def destroy_descriptors(self) -> None:
        for parameter, argument in zip(self.parameters, self.arguments):
            if parameter.kind in _DESTROY and _DESTROY[parameter.kind](argument) != 0:
                raise RuntimeError(acl.get_recent_err_msg())
