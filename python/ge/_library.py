"""The calls of hostcann/graph.h. Each raises GraphError where C returns a code."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from typing import Any

from hostcann._native import Function, Library, array, ascendcl

MAX_RANK = 8
NO_VALUE = -1

_library = Library("libhostcann.so")
_recent_message = ascendcl.bind("aclGetRecentErrMsg", "", "str")


class GraphError(RuntimeError):
    """A graph or an option was refused. ``code`` is the ACL error code."""

    def __init__(self, message: str, code: int = 100000) -> None:
        super().__init__(message)
        self.code = code


class ValueInfo(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("rank", ctypes.c_size_t),
        ("dims", ctypes.c_int64 * MAX_RANK),
    )


class Attribute(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("kind", ctypes.c_int),
        ("count", ctypes.c_size_t),
        ("data", ctypes.c_void_p),
    )


class Node(ctypes.Structure):
    _fields_ = (
        ("op", ctypes.c_char_p),
        ("name", ctypes.c_char_p),
        ("inputs", ctypes.POINTER(ctypes.c_int64)),
        ("inputCount", ctypes.c_size_t),
        ("attributes", ctypes.POINTER(Attribute)),
        ("attributeCount", ctypes.c_size_t),
        ("outputCount", ctypes.c_size_t),
    )


class Option(ctypes.Structure):
    _fields_ = (("key", ctypes.c_char_p), ("value", ctypes.c_char_p))


class BuildItem(ctypes.Structure):
    _fields_ = (
        ("graph", ctypes.c_void_p),
        ("options", ctypes.POINTER(Option)),
        ("optionCount", ctypes.c_size_t),
    )


def option_array(*layers: Mapping[str, object] | None) -> Any:
    pairs = [pair for layer in layers if layer for pair in layer.items()]
    return array(Option, (Option(key.encode(), str(value).encode()) for key, value in pairs))


def _bind(name: str, parameters: str) -> Function:
    function = _library.bind(name, parameters)

    def checked(*arguments: Any) -> Any:
        result = function(*arguments)
        *outputs, code = result if isinstance(result, tuple) else (result,)
        if code:
            raise GraphError(_recent_message(), code)
        return outputs[0] if len(outputs) == 1 else outputs

    return checked


operator_name = _library.bind("hcOperatorName", "size", "str")
destroy_graph = _library.bind("hcGraphDestroy", "ptr")
destroy_model = _library.bind("hcModelDestroy", "ptr")
create_graph = _bind("hcGraphCreate", "str >ptr")
add_input = _bind("hcGraphAddInput", "ptr size str ptr int >i64")
add_constant = _bind("hcGraphAddConstant", "ptr ptr ptr size >i64")
add_node = _bind("hcGraphAddNode", "ptr ptr ptr")
set_output = _bind("hcGraphSetOutput", "ptr size i64")
get_value_info = _bind("hcGraphGetValueInfo", "ptr i64 ptr")
check_options = _bind("hcModelCheckOptions", "ptr size")
build = _bind("hcModelBuild", "ptr >ptr")
build_bundle = _bind("hcModelBuildBundle", "ptr size >ptr")
convert_onnx = _bind("hcModelConvertOnnx", "str ptr size >ptr")
convert_onnx_from_mem = _bind("hcModelConvertOnnxFromMem", "ptr size ptr size >ptr")
get_model_data = _bind("hcModelGetData", "ptr >ptr >size")
save_model = _bind("hcModelSave", "ptr str")
