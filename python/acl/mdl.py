"""The aclmdl calls: offline models, and graphs captured from streams."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from typing import Any, Callable

from hostcann._native import Library, struct

from . import _callbacks, _structs

_bind = Library("libascendcl.so").bind
_Dims = struct("aclmdlIODims")


def _dims_to_dict(dims: Any) -> dict[str, Any]:
    return {**_structs.to_dict(dims), "dims": dims.dims[: dims.dimCount]}


def _bind_dims(name: str) -> Callable[[int, int], tuple[dict[str, Any], int]]:
    function = _bind(name)

    def get_dims(desc: int, index: int) -> tuple[dict[str, Any], int]:
        dims = _Dims()
        ret = function(desc, index, ctypes.byref(dims))
        return _dims_to_dict(dims), ret

    return get_dims


load_from_file = _bind("aclmdlLoadFromFile")
load_from_mem = _bind("aclmdlLoadFromMem")
load_from_file_with_mem = _bind("aclmdlLoadFromFileWithMem")
load_from_mem_with_mem = _bind("aclmdlLoadFromMemWithMem")
query_size = _bind("aclmdlQuerySize")
query_size_from_mem = _bind("aclmdlQuerySizeFromMem")
unload = _bind("aclmdlUnload")

bundle_load_from_file = _bind("aclmdlBundleLoadFromFile")
bundle_load_from_mem = _bind("aclmdlBundleLoadFromMem")
bundle_get_model_num = _bind("aclmdlBundleGetModelNum")
bundle_get_model_id = _bind("aclmdlBundleGetModelId")
bundle_unload = _bind("aclmdlBundleUnload")

init_dump = _bind("aclmdlInitDump")
set_dump = _bind("aclmdlSetDump")
finalize_dump = _bind("aclmdlFinalizeDump")

create_desc = _bind("aclmdlCreateDesc")
destroy_desc = _bind("aclmdlDestroyDesc")
get_desc = _bind("aclmdlGetDesc")
get_desc_from_file = _bind("aclmdlGetDescFromFile")
get_desc_from_mem = _bind("aclmdlGetDescFromMem")
get_num_inputs = _bind("aclmdlGetNumInputs")
get_num_outputs = _bind("aclmdlGetNumOutputs")
get_input_size_by_index = _bind("aclmdlGetInputSizeByIndex")
get_output_size_by_index = _bind("aclmdlGetOutputSizeByIndex")
get_input_name_by_index = _bind("aclmdlGetInputNameByIndex")
get_output_name_by_index = _bind("aclmdlGetOutputNameByIndex")
get_input_format = _bind("aclmdlGetInputFormat")
get_output_format = _bind("aclmdlGetOutputFormat")
get_input_data_type = _bind("aclmdlGetInputDataType")
get_output_data_type = _bind("aclmdlGetOutputDataType")
get_input_index_by_name = _bind("aclmdlGetInputIndexByName")
get_output_index_by_name = _bind("aclmdlGetOutputIndexByName")
get_input_dims = _bind_dims("aclmdlGetInputDims")
get_input_dims_v2 = _bind_dims("aclmdlGetInputDimsV2")
get_output_dims = _bind_dims("aclmdlGetOutputDims")
get_cur_output_dims = _bind_dims("aclmdlGetCurOutputDims")

create_dataset = _bind("aclmdlCreateDataset")
destroy_dataset = _bind("aclmdlDestroyDataset")
get_dataset_num_buffers = _bind("aclmdlGetDatasetNumBuffers")
get_dataset_buffer = _bind("aclmdlGetDatasetBuffer")

get_dataset_tensor_desc = _bind("aclmdlGetDatasetTensorDesc")
get_input_dynamic_gear_count = _bind("aclmdlGetInputDynamicGearCount")
set_dynamic_batch_size = _bind("aclmdlSetDynamicBatchSize")
set_dynamic_hw_size = _bind("aclmdlSetDynamicHWSize")

create_aipp = _bind("aclmdlCreateAIPP")
destroy_aipp = _bind("aclmdlDestroyAIPP")
set_aipp_input_format = _bind("aclmdlSetAIPPInputFormat")
set_aipp_src_image_size = _bind("aclmdlSetAIPPSrcImageSize")
set_aipp_rbuv_swap_switch = _bind("aclmdlSetAIPPRbuvSwapSwitch")
set_aipp_ax_swap_switch = _bind("aclmdlSetAIPPAxSwapSwitch")
set_aipp_csc_params = _bind("aclmdlSetAIPPCscParams")
set_aipp_crop_params = _bind("aclmdlSetAIPPCropParams")
set_aipp_scf_params = _bind("aclmdlSetAIPPScfParams")
set_aipp_padding_params = _bind("aclmdlSetAIPPPaddingParams")
set_aipp_dtc_pixel_mean = _bind("aclmdlSetAIPPDtcPixelMean")
set_aipp_dtc_pixel_min = _bind("aclmdlSetAIPPDtcPixelMin")
set_aipp_pixel_var_reci = _bind("aclmdlSetAIPPPixelVarReci")
set_input_aipp = _bind("aclmdlSetInputAIPP")
set_aipp_by_input_index = _bind("aclmdlSetAIPPByInputIndex")
get_aipp_type = _bind("aclmdlGetAippType")
execute = _bind("aclmdlExecute")
execute_async = _bind("aclmdlExecuteAsync")

ri_capture_begin = _bind("aclmdlRICaptureBegin")
ri_capture_end = _bind("aclmdlRICaptureEnd")
ri_capture_get_info = _bind("aclmdlRICaptureGetInfo")
ri_capture_task_grp_begin = _bind("aclmdlRICaptureTaskGrpBegin")
ri_capture_task_grp_end = _bind("aclmdlRICaptureTaskGrpEnd")
ri_capture_task_update_begin = _bind("aclmdlRICaptureTaskUpdateBegin")
ri_capture_task_update_end = _bind("aclmdlRICaptureTaskUpdateEnd")
ri_execute_async = _bind("aclmdlRIExecuteAsync")
ri_destroy = _bind("aclmdlRIDestroy")
ri_destroy_register_callback = _callbacks.on_graph_destroy
ri_debug_print = _bind("aclmdlRIDebugPrint")
ri_debug_json_print = _bind("aclmdlRIDebugJsonPrint")

_add_dataset_buffer = _bind("aclmdlAddDatasetBuffer")
_set_dataset_tensor_desc = _bind("aclmdlSetDatasetTensorDesc")
_get_input_dims_range = _bind("aclmdlGetInputDimsRange")
_get_dynamic_batch = _bind("aclmdlGetDynamicBatch")
_get_dynamic_hw = _bind("aclmdlGetDynamicHW")
_get_input_dynamic_dims = _bind("aclmdlGetInputDynamicDims")
_set_input_dynamic_dims = _bind("aclmdlSetInputDynamicDims")
_exchange_mode = _bind("aclmdlRICaptureThreadExchangeMode", has_outputs=False)


def add_dataset_buffer(dataset: int, data_buffer: int) -> tuple[int, int]:
    return dataset, _add_dataset_buffer(dataset, data_buffer)


def set_dataset_tensor_desc(dataset: int, tensor_desc: int, index: int) -> tuple[int, int]:
    return dataset, _set_dataset_tensor_desc(dataset, tensor_desc, index)


def get_input_dims_range(desc: int, index: int) -> tuple[dict[str, Any], int]:
    found = struct("aclmdlIODimsRange")()
    ret = _get_input_dims_range(desc, index, ctypes.byref(found))
    pairs = [list(pair) for pair in found.range[: found.rangeCount]]
    return {"rangeCount": len(pairs), "range": pairs}, ret


def get_dynamic_batch(desc: int) -> tuple[dict[str, Any], int]:
    found = struct("aclmdlBatch")()
    ret = _get_dynamic_batch(desc, ctypes.byref(found))
    return {"batchCount": found.batchCount, "batch": found.batch[: found.batchCount]}, ret


def get_dynamic_hw(desc: int, index: int) -> tuple[dict[str, Any], int]:
    found = struct("aclmdlHW")()
    ret = _get_dynamic_hw(desc, index, ctypes.byref(found))
    return {"hwCount": found.hwCount, "hw": [list(hw) for hw in found.hw[: found.hwCount]]}, ret


def get_input_dynamic_dims(desc: int, index: int, count: int) -> tuple[list[dict[str, Any]], int]:
    gears = (_Dims * count)()
    ret = _get_input_dynamic_dims(desc, index, gears, count)
    return [_dims_to_dict(gear) for gear in gears], ret


def set_input_dynamic_dims(model: int, dataset: int, index: int, dims: Mapping[str, Any]) -> int:
    gear = _Dims(dimCount=len(dims["dims"]), dims=tuple(dims["dims"]))
    return int(_set_input_dynamic_dims(model, dataset, index, ctypes.byref(gear)))


def ri_capture_thread_exchange_mode(mode: int) -> tuple[int, int]:
    """Gives the thread's previous mode."""
    slot = ctypes.c_int(mode)
    ret = _exchange_mode(ctypes.byref(slot))
    return slot.value, ret
