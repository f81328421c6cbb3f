"""AscendCL for Python, with pyACL's conventions.

Names are the C names in snake case. Handles, pointers and enums are integers. Failure is a
returned code: outputs come first, and the code last.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Sequence

from hostcann._native import Library, array, struct

from . import _structs
from . import blas as blas
from . import mdl as mdl
from . import media as media
from . import op as op
from . import prof as prof
from . import rt as rt
from . import util as util

_bind = Library("libascendcl.so").bind
_init = _bind("aclInit")
_app_log = _bind("aclAppLog")
_version_str = _bind("aclsysGetVersionStr")
_cann_version = _bind("aclsysGetCANNVersion")
_attribute_list = _bind("aclGetCannAttributeList")
_create_tensor_desc = _bind("aclCreateTensorDesc")
_set_tensor_shape = _bind("aclSetTensorShape")
_set_shape_range = _bind("aclSetTensorShapeRange")
_get_dim_range = _bind("aclGetTensorDescDimRange", has_outputs=False)

finalize = _bind("aclFinalize")
finalize_reference = _bind("aclFinalizeReference")
get_version = _bind("aclrtGetVersion")
get_recent_err_msg = _bind("aclGetRecentErrMsg")
get_soc_name = _bind("aclrtGetSocName")
get_cann_attribute = _bind("aclGetCannAttribute")
get_device_capability = _bind("aclGetDeviceCapability")

data_type_size = _bind("aclDataTypeSize")
float16_to_float = _bind("aclFloat16ToFloat")
float_to_float16 = _bind("aclFloatToFloat16")

create_data_buffer = _bind("aclCreateDataBuffer")
destroy_data_buffer = _bind("aclDestroyDataBuffer")
update_data_buffer = _bind("aclUpdateDataBuffer")
get_data_buffer_addr = _bind("aclGetDataBufferAddr")
get_data_buffer_size = _bind("aclGetDataBufferSize")
get_data_buffer_size_v2 = _bind("aclGetDataBufferSizeV2")

destroy_tensor_desc = _bind("aclDestroyTensorDesc")
get_tensor_desc_type = _bind("aclGetTensorDescType")
get_tensor_desc_format = _bind("aclGetTensorDescFormat")
get_tensor_desc_size = _bind("aclGetTensorDescSize")
get_tensor_desc_element_count = _bind("aclGetTensorDescElementCount")
get_tensor_desc_num_dims = _bind("aclGetTensorDescNumDims")
get_tensor_desc_dim = _bind("aclGetTensorDescDim")
get_tensor_desc_dim_v2 = _bind("aclGetTensorDescDimV2")
get_tensor_desc_name = _bind("aclGetTensorDescName")
get_tensor_desc_by_index = _bind("aclGetTensorDescByIndex")
get_tensor_desc_address = _bind("aclGetTensorDescAddress")
set_tensor_desc_name = _bind("aclSetTensorDescName")
set_tensor_format = _bind("aclSetTensorFormat")
set_tensor_const = _bind("aclSetTensorConst")
set_tensor_place_ment = _bind("aclSetTensorPlaceMent")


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
    version = struct("aclCANNPackageVersion")()
    ret = _cann_version(package, ctypes.byref(version))
    return _structs.to_dict(version), ret


def get_cann_attribute_list() -> tuple[list[int], int, int]:
    address, count, ret = _attribute_list()
    attributes = list((ctypes.c_int * count).from_address(address)) if count else []
    return attributes, count, ret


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
