"""AscendCL for Python, with pyACL's conventions.

Names are the C names in snake case. Handles, pointers and enums are integers. Failure is a
returned code: outputs come first, and the code last.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Sequence

from hostcann._native import array, ascendcl

from . import mdl as mdl
from . import prof as prof
from . import rt as rt
from . import util as util

_bind = ascendcl.bind
_init = _bind("aclInit", "str")
_app_log = _bind("aclAppLog", "int str str u32 str", "void")
_version_str = _bind("aclsysGetVersionStr", "str ptr")
_cann_version = _bind("aclsysGetCANNVersion", "int ptr")
_attribute_list = _bind("aclGetCannAttributeList", ">ptr >size")
_create_tensor_desc = _bind("aclCreateTensorDesc", "int int ptr int", "ptr")
_set_tensor_shape = _bind("aclSetTensorShape", "ptr int ptr")
_set_shape_range = _bind("aclSetTensorShapeRange", "ptr size ptr")
_get_dim_range = _bind("aclGetTensorDescDimRange", "ptr size size ptr")

finalize = _bind("aclFinalize")
finalize_reference = _bind("aclFinalizeReference", ">u64")
get_version = _bind("aclrtGetVersion", ">int >int >int")
get_recent_err_msg = _bind("aclGetRecentErrMsg", "", "str")
get_soc_name = _bind("aclrtGetSocName", "", "str")
get_cann_attribute = _bind("aclGetCannAttribute", "int >int")
get_device_capability = _bind("aclGetDeviceCapability", "u32 int >i64")

data_type_size = _bind("aclDataTypeSize", "int", "size")
float16_to_float = _bind("aclFloat16ToFloat", "u16", "float")
float_to_float16 = _bind("aclFloatToFloat16", "float", "u16")

create_data_buffer = _bind("aclCreateDataBuffer", "ptr size", "ptr")
destroy_data_buffer = _bind("aclDestroyDataBuffer", "ptr")
update_data_buffer = _bind("aclUpdateDataBuffer", "ptr ptr size")
get_data_buffer_addr = _bind("aclGetDataBufferAddr", "ptr", "ptr")
get_data_buffer_size = _bind("aclGetDataBufferSize", "ptr", "u32")
get_data_buffer_size_v2 = _bind("aclGetDataBufferSizeV2", "ptr", "size")

destroy_tensor_desc = _bind("aclDestroyTensorDesc", "ptr", "void")
get_tensor_desc_type = _bind("aclGetTensorDescType", "ptr")
get_tensor_desc_format = _bind("aclGetTensorDescFormat", "ptr")
get_tensor_desc_size = _bind("aclGetTensorDescSize", "ptr", "size")
get_tensor_desc_element_count = _bind("aclGetTensorDescElementCount", "ptr", "size")
get_tensor_desc_num_dims = _bind("aclGetTensorDescNumDims", "ptr", "size")
get_tensor_desc_dim = _bind("aclGetTensorDescDim", "ptr size", "i64")
get_tensor_desc_dim_v2 = _bind("aclGetTensorDescDimV2", "ptr size >i64")
get_tensor_desc_name = _bind("aclGetTensorDescName", "ptr", "str")
get_tensor_desc_by_index = _bind("aclGetTensorDescByIndex", "ptr size", "ptr")
get_tensor_desc_address = _bind("aclGetTensorDescAddress", "ptr", "ptr")
set_tensor_desc_name = _bind("aclSetTensorDescName", "ptr str", "void")
set_tensor_format = _bind("aclSetTensorFormat", "ptr int")
set_tensor_const = _bind("aclSetTensorConst", "ptr ptr size")
set_tensor_place_ment = _bind("aclSetTensorPlaceMent", "ptr int")


class _PackageVersion(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_char * 128),
        ("majorVersion", ctypes.c_char * 64),
        ("minorVersion", ctypes.c_char * 64),
        ("releaseVersion", ctypes.c_char * 64),
        ("patchVersion", ctypes.c_char * 64),
        ("reserved", ctypes.c_char * 128),
    )


def init(config_path: str | os.PathLike[str] | None = None) -> int:
    return int(_init(config_path))


def app_log(level: int, message: str) -> None:
    caller = sys._getframe(1)
    code = caller.f_code
    _app_log(level, code.co_name, code.co_filename, caller.f_lineno, message.replace("%", "%%"))


def sys_get_version_str(package: str) -> tuple[str, int]:
    text = ctypes.create_string_buffer(128)
    ret = _version_str(package, text)
    return text.value.decode(), ret


def sys_get_cann_version(package: int) -> tuple[dict[str, str], int]:
    version = _PackageVersion()
    ret = _cann_version(package, ctypes.byref(version))
    return {field[0]: getattr(version, field[0]).decode() for field in version._fields_[:-1]}, ret


def get_cann_attribute_list() -> tuple[list[int], int, int]:
    address, count, ret = _attribute_list()
    return list((ctypes.c_int * count).from_address(address)) if count else [], count, ret


def create_tensor_desc(data_type: int, dims: Sequence[int], data_format: int) -> int:
    return int(_create_tensor_desc(data_type, len(dims), array(ctypes.c_int64, dims), data_format))


def set_tensor_shape(desc: int, dims: Sequence[int]) -> int:
    return int(_set_tensor_shape(desc, len(dims), array(ctypes.c_int64, dims)))


def set_tensor_shape_range(desc: int, ranges: Sequence[Sequence[int]]) -> int:
    bounds = array(ctypes.c_int64, (bound for low, high in ranges for bound in (low, high)))
    return int(_set_shape_range(desc, len(ranges), bounds))


def get_tensor_desc_dim_range(desc: int, index: int, count: int = 2) -> tuple[list[int], int]:
    bounds = (ctypes.c_int64 * 2)()
    ret = _get_dim_range(desc, index, count, bounds)
    return list(bounds), ret
