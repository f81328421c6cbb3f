"""The calls of hostcann/graph.h. Each raises GraphError where C returns a code."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hostcann._native import Function, Library, array, struct

ValueInfo = struct("hcValueInfo")
Attribute = struct("hcAttribute")
Node = struct("hcNode")
Option = struct("hcOption")
BuildItem = struct("hcBuildItem")

MAX_RANK = len(ValueInfo().dims)
NO_VALUE = -1

_library = Library("libhostcann.so")
_recent_message = Library("libascendcl.so").bind("aclGetRecentErrMsg")


class GraphError(RuntimeError):
    """A graph or an option was refused. ``code`` is the ACL error code."""

    def __init__(self, message: str, code: int = 100000) -> None:
        super().__init__(message)
        self.code = code


def option_array(*layers: Mapping[str, object] | None) -> Any:
    pairs = [pair for layer in layers if layer for pair in layer.items()]
    return array(Option, (Option(key.encode(), str(value).encode()) for key, value in pairs))


def _bind(name: str, *, has_outputs: bool = True) -> Function:
    function = _library.bind(name, has_outputs=has_outputs)

    def checked(*arguments: Any) -> Any:
        result = function(*arguments)
        *outputs, code = result if isinstance(result, tuple) else (result,)
        if code:
            raise GraphError(_recent_message(), code)
        return outputs[0] if len(outputs) == 1 else outputs

    return checked


operator_name = _library.bind("hcOperatorName")
destroy_graph = _library.bind("hcGraphDestroy")
destroy_model = _library.bind("hcModelDestroy")
create_graph = _bind("hcGraphCreate")
add_input = _bind("hcGraphAddInput")
add_constant = _bind("hcGraphAddConstant")
add_node = _bind("hcGraphAddNode", has_outputs=False)
set_output = _bind("hcGraphSetOutput")
get_value_info = _bind("hcGraphGetValueInfo")
check_options = _bind("hcModelCheckOptions")
build = _bind("hcModelBuild")
build_bundle = _bind("hcModelBuildBundle")
convert_onnx = _bind("hcModelConvertOnnx")
convert_onnx_from_mem = _bind("hcModelConvertOnnxFromMem")
get_model_data = _bind("hcModelGetData")
save_model = _bind("hcModelSave")
