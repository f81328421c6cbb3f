"""The aclmdl calls: offline models, and graphs captured from streams."""

from __future__ import annotations

import ctypes
from typing import Any, Callable

from hostcann._native import ascendcl

from . import _callbacks, _structs

_bind = ascendcl.bind


def _bind_dims(name: str) -> Callable[[int, int], tuple[dict[str, Any], int]]:
    function = _bind(name, "ptr size ptr")

    def get_dims(desc: int, index: int) -> tuple[dict[str, Any], int]:
        dims = _structs.Dims()
        ret = function(desc, index, ctypes.byref(dims))
        return {**_structs.to_dict(dims), "dims": dims.dims[: dims.dimCount]}, ret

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
_exchange_mode = _bind("aclmdlRICaptureThreadExchangeMode", "ptr")


def add_dataset_buffer(dataset: int, data_buffer: int) -> tuple[int, int]:
    return dataset, _add_dataset_buffer(dataset, data_buffer)


def ri_capture_thread_exchange_mode(mode: int) -> tuple[int, int]:
    """Gives the thread's previous mode."""
    slot = ctypes.c_int(mode)
    ret = _exchange_mode(ctypes.byref(slot))
    return slot.value, ret
