"""The aclop calls: single operators and their attributes."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from typing import Any, Callable

from hostcann._native import Library, array

_bind = Library("libascendcl.so").bind
_bind_compiler = Library("libacl_op_compiler.so").bind


def _bind_list(name: str, element: Any) -> Callable[[int, str, Sequence[Any]], int]:
    function = _bind(name, has_outputs=False)

    def set_list(attr: int, attr_name: str, values: Sequence[Any]) -> int:
        return int(function(attr, attr_name, len(values), array(element, values)))

    return set_list


def _counted(*lists: Sequence[int]) -> tuple[Any, ...]:
    """Lists of handles that have one length, as that length and then an array for each."""
    lengths = [len(handles) for handles in lists]
    if len(set(lengths)) > 1:
        raise ValueError(f"there are {lengths[0]} descriptions, and {lengths[1]} buffers")
    return (lengths[0], *(array(ctypes.c_void_p, handles) for handles in lists))


create_attr = _bind("aclopCreateAttr")
destroy_attr = _bind("aclopDestroyAttr")
set_attr_bool = _bind("aclopSetAttrBool")
set_attr_int = _bind("aclopSetAttrInt")
set_attr_float = _bind("aclopSetAttrFloat")
set_attr_string = _bind("aclopSetAttrString")
set_attr_data_type = _bind("aclopSetAttrDataType")
set_attr_list_bool = _bind_list("aclopSetAttrListBool", ctypes.c_uint8)
set_attr_list_int = _bind_list("aclopSetAttrListInt", ctypes.c_int64)
set_attr_list_float = _bind_list("aclopSetAttrListFloat", ctypes.c_float)
set_attr_list_data_type = _bind_list("aclopSetAttrListDataType", ctypes.c_int)
set_model_dir = _bind("aclopSetModelDir")
load = _bind("aclopLoad")
cast = _bind("aclopCast")
set_compile_opt = _bind_compiler("aclSetCompileopt")

_set_strings = _bind_list("aclopSetAttrListString", ctypes.c_char_p)
_set_lists = _bind("aclopSetAttrListListInt", has_outputs=False)
_execute = _bind("aclopExecuteV2", has_outputs=False)
_compile = _bind_compiler("aclopCompile", has_outputs=False)
_compile_and_execute = _bind_compiler("aclopCompileAndExecuteV2", has_outputs=False)


def set_attr_list_string(attr: int, name: str, values: Sequence[str]) -> int:
    return _set_strings(attr, name, [os.fsencode(value) for value in values])


def set_attr_list_list_int(attr: int, name: str, values: Sequence[Sequence[int]]) -> int:
    rows = [array(ctypes.c_int64, row) for row in values]
    lengths = array(ctypes.c_int, map(len, rows))
    addresses = array(ctypes.c_void_p, map(ctypes.addressof, rows))
    return int(_set_lists(attr, name, len(rows), lengths, addresses))


def execute_v2(
    op_type: str,
    input_descs: Sequence[int],
    inputs: Sequence[int],
    output_descs: Sequence[int],
    outputs: Sequence[int],
    attr: int,
    stream: int,
) -> int:
    tensors = (*_counted(input_descs, inputs), *_counted(output_descs, outputs))
    return int(_execute(op_type, *tensors, attr, stream))


def compile(
    op_type: str,
    input_descs: Sequence[int],
    output_descs: Sequence[int],
    attr: int,
    engine_type: int,
    compile_flag: int,
    op_path: str | None,
) -> int:
    tensors = (*_counted(input_descs), *_counted(output_descs))
    return int(_compile(op_type, *tensors, attr, engine_type, compile_flag, op_path))


def compile_and_execute(
    op_type: str,
    input_descs: Sequence[int],
    inputs: Sequence[int],
    output_descs: Sequence[int],
    outputs: Sequence[int],
    attr: int,
    engine_type: int,
    compile_flag: int,
    op_path: str | None,
    stream: int,
) -> int:
    tensors = (*_counted(input_descs, inputs), *_counted(output_descs, outputs))
    options = (attr, engine_type, compile_flag, op_path, stream)
    return int(_compile_and_execute(op_type, *tensors, *options))
