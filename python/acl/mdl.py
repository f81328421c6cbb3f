"""The aclmdl calls: offline models, and graphs captured from streams."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from typing import Any, Callable

from hostcann._native import ascendcl

from . import _callbacks, _structs

_bind = ascendcl.bind


def _dims_to_dict(dims: _structs.Dims) -> dict[str, Any]:
    return {**_structs.to_dict(dims), "dims": dims.dims[: dims.dimCount]}


def _bind_dims(name: str) -> Callable[[int, int], tuple[dict[str, Any], int]]:
    function = _bind(name, "ptr size ptr")

    def get_dims(desc: int, index: int) -> tuple[dict[str, Any], int]:
        dims = _structs.Dims()
        ret = function(desc, index, ctypes.byref(dims))
        return _dims_to_dict(dims), ret

    return get_dims


load_from_file = _bind("aclmdlLoadFromFile", "str >u32")
load_from_mem = _bind("aclmdlLoadFromMem", "ptr size >u32")
load_from_file_with_mem = _bind("aclmdlLoadFromFileWithMem", "str >u32 ptr size ptr size")
load_from_mem_with_mem = _bind("aclmdlLoadFromMemWithMem", "ptr size >u32 ptr size ptr size")
query_size = _bind("aclmdlQuerySize", "str >size >size")
query_size_from_mem = _bind("aclmdlQuerySizeFromMem", "ptr size >size >size")
unload = _bind("aclmdlUnload", "u32")

bundle_load_from_file = _bind("aclmdlBundleLoadFromFile", "str >u32")
bundle_load_from_mem = _bind("aclmdlBundleLoadFromMem", "ptr size >u32")
bundle_get_model_num = _bind("aclmdlBundleGetModelNum", "u32 >size")
bundle_get_model_id = _bind("aclmdlBundleGetModelId", "u32 size >u32")
bundle_unload = _bind("aclmdlBundleUnload", "u32")

create_desc = _bind("aclmdlCreateDesc", "", "ptr")
destroy_desc = _bind("aclmdlDestroyDesc", "ptr")
get_desc = _bind("aclmdlGetDesc", "ptr u32")
get_desc_from_file = _bind("aclmdlGetDescFromFile", "ptr str")
get_desc_from_mem = _bind("aclmdlGetDescFromMem", "ptr ptr size")
get_num_inputs = _bind("aclmdlGetNumInputs", "ptr", "size")
get_num_outputs = _bind("aclmdlGetNumOutputs", "ptr", "size")
get_input_size_by_index = _bind("aclmdlGetInputSizeByIndex", "ptr size", "size")
get_output_size_by_index = _bind("aclmdlGetOutputSizeByIndex", "ptr size", "size")
get_input_name_by_index = _bind("aclmdlGetInputNameByIndex", "ptr size", "str")
get_output_name_by_index = _bind("aclmdlGetOutputNameByIndex", "ptr size", "str")
get_input_format = _bind("aclmdlGetInputFormat", "ptr size")
get_output_format = _bind("aclmdlGetOutputFormat", "ptr size")
get_input_data_type = _bind("aclmdlGetInputDataType", "ptr size")
get_output_data_type = _bind("aclmdlGetOutputDataType", "ptr size")
get_input_index_by_name = _bind("aclmdlGetInputIndexByName", "ptr str >size")
get_output_index_by_name = _bind("aclmdlGetOutputIndexByName", "ptr str >size")
get_input_dims = _bind_dims("aclmdlGetInputDims")
get_input_dims_v2 = _bind_dims("aclmdlGetInputDimsV2")
get_output_dims = _bind_dims("aclmdlGetOutputDims")
get_cur_output_dims = _bind_dims("aclmdlGetCurOutputDims")

create_dataset = _bind("aclmdlCreateDataset", "", "ptr")
destroy_dataset = _bind("aclmdlDestroyDataset", "ptr")
get_dataset_num_buffers = _bind("aclmdlGetDatasetNumBuffers", "ptr", "size")
get_dataset_buffer = _bind("aclmdlGetDatasetBuffer", "ptr size", "ptr")

get_dataset_tensor_desc = _bind("aclmdlGetDatasetTensorDesc", "ptr size", "ptr")
get_input_dynamic_gear_count = _bind("aclmdlGetInputDynamicGearCount", "ptr size >size")
set_dynamic_batch_size = _bind("aclmdlSetDynamicBatchSize", "u32 ptr size u64")
set_dynamic_hw_size = _bind("aclmdlSetDynamicHWSize", "u32 ptr size u64 u64")
execute = _bind("aclmdlExecute", "u32 ptr ptr")
execute_async = _bind("aclmdlExecuteAsync", "u32 ptr ptr ptr")

ri_capture_begin = _bind("aclmdlRICaptureBegin", "ptr int")
ri_capture_end = _bind("aclmdlRICaptureEnd", "ptr >ptr")
ri_capture_get_info = _bind("aclmdlRICaptureGetInfo", "ptr >int >ptr")
ri_capture_task_grp_begin = _bind("aclmdlRICaptureTaskGrpBegin", "ptr")
ri_capture_task_grp_end = _bind("aclmdlRICaptureTaskGrpEnd", "ptr >ptr")
ri_capture_task_update_begin = _bind("aclmdlRICaptureTaskUpdateBegin", "ptr ptr")
ri_capture_task_update_end = _bind("aclmdlRICaptureTaskUpdateEnd", "ptr")
ri_execute_async = _bind("aclmdlRIExecuteAsync", "ptr ptr")
ri_destroy = _bind("aclmdlRIDestroy", "ptr")
ri_destroy_register_callback = _callbacks.on_graph_destroy
ri_debug_print = _bind("aclmdlRIDebugPrint", "ptr")
ri_debug_json_print = _bind("aclmdlRIDebugJsonPrint", "ptr str u32")

_add_dataset_buffer = _bind("aclmdlAddDatasetBuffer", "ptr ptr")
_set_dataset_tensor_desc = _bind("aclmdlSetDatasetTensorDesc", "ptr ptr size")
_get_input_dims_range = _bind("aclmdlGetInputDimsRange", "ptr size ptr")
_get_dynamic_batch = _bind("aclmdlGetDynamicBatch", "ptr ptr")
_get_dynamic_hw = _bind("aclmdlGetDynamicHW", "ptr size ptr")
_get_input_dynamic_dims = _bind("aclmdlGetInputDynamicDims", "ptr size ptr size")
_set_input_dynamic_dims = _bind("aclmdlSetInputDynamicDims", "u32 ptr size ptr")
_exchange_mode = _bind("aclmdlRICaptureThreadExchangeMode", "ptr")


def add_dataset_buffer(dataset: int, data_buffer: int) -> tuple[int, int]:
    return dataset, _add_dataset_buffer(dataset, data_buffer)


def set_dataset_tensor_desc(dataset: int, tensor_desc: int, index: int) -> tuple[int, int]:
    return dataset, _set_dataset_tensor_desc(dataset, tensor_desc, index)


def get_input_dims_range(desc: int, index: int) -> tuple[dict[str, Any], int]:
    found = _structs.DimsRange()
    ret = _get_input_dims_range(desc, index, ctypes.byref(found))
    pairs = [list(pair) for pair in found.range[: found.rangeCount]]
    return {"rangeCount": len(pairs), "range": pairs}, ret


def get_dynamic_batch(desc: int) -> tuple[dict[str, Any], int]:
    found = _structs.Batch()
    ret = _get_dynamic_batch(desc, ctypes.byref(found))
    return {"batchCount": found.batchCount, "batch": found.batch[: found.batchCount]}, ret


def get_dynamic_hw(desc: int, index: int) -> tuple[dict[str, Any], int]:
    found = _structs.ImageSizes()
    ret = _get_dynamic_hw(desc, index, ctypes.byref(found))
    return {"hwCount": found.hwCount, "hw": [list(hw) for hw in found.hw[: found.hwCount]]}, ret


def get_input_dynamic_dims(desc: int, index: int, count: int) -> tuple[list[dict[str, Any]], int]:
    gears = (_structs.Dims * count)()
    ret = _get_input_dynamic_dims(desc, index, gears, count)
    return [_dims_to_dict(gear) for gear in gears], ret


def set_input_dynamic_dims(model: int, dataset: int, index: int, dims: Mapping[str, Any]) -> int:
    gear = _structs.Dims(dimCount=len(dims["dims"]), dims=tuple(dims["dims"]))
    return int(_set_input_dynamic_dims(model, dataset, index, ctypes.byref(gear)))


def ri_capture_thread_exchange_mode(mode: int) -> tuple[int, int]:
    """Gives the thread's previous mode."""
    slot = ctypes.c_int(mode)
    ret = _exchange_mode(ctypes.byref(slot))
    return slot.value, ret
