"""The aclrt calls: devices, contexts, streams, events, callbacks and memory."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

from hostcann._native import array, ascendcl

from . import _callbacks, _structs

_bind = ascendcl.bind

set_device = _bind("aclrtSetDevice", "int")
reset_device = _bind("aclrtResetDevice", "int")
reset_device_force = _bind("aclrtResetDeviceForce", "int")
get_device = _bind("aclrtGetDevice", ">int")
get_device_count = _bind("aclrtGetDeviceCount", ">u32")
get_run_mode = _bind("aclrtGetRunMode", ">int")
get_device_info = _bind("aclrtGetDeviceInfo", "u32 int >i64")
synchronize_device = _bind("aclrtSynchronizeDevice")
synchronize_device_with_timeout = _bind("aclrtSynchronizeDeviceWithTimeout", "int")
device_task_abort = _bind("aclrtDeviceTaskAbort", "int u32")
device_can_access_peer = _bind("aclrtDeviceCanAccessPeer", ">int int int")
device_enable_peer_access = _bind("aclrtDeviceEnablePeerAccess", "int u32")
device_disable_peer_access = _bind("aclrtDeviceDisablePeerAccess", "int")
set_device_sat_mode = _bind("aclrtSetDeviceSatMode", "int")
set_op_wait_timeout = _bind("aclrtSetOpWaitTimeout", "u32")
set_op_execute_time_out = _bind("aclrtSetOpExecuteTimeOut", "u32")
set_op_execute_time_out_v2 = _bind("aclrtSetOpExecuteTimeOutV2", "u64 >u64")
set_sys_param_opt = _bind("aclrtSetSysParamOpt", "int i64")
get_sys_param_opt = _bind("aclrtGetSysParamOpt", "int >i64")

create_context = _bind("aclrtCreateContext", ">ptr int")
destroy_context = _bind("aclrtDestroyContext", "ptr")
set_context = _bind("aclrtSetCurrentContext", "ptr")
get_context = _bind("aclrtGetCurrentContext", ">ptr")
get_primary_ctx_state = _bind("aclrtGetPrimaryCtxState", "int >u32 >int")
ctx_set_sys_param_opt = _bind("aclrtCtxSetSysParamOpt", "int i64")
ctx_get_sys_param_opt = _bind("aclrtCtxGetSysParamOpt", "int >i64")

create_stream = _bind("aclrtCreateStream", ">ptr")
create_stream_with_config = _bind("aclrtCreateStreamWithConfig", ">ptr u32 u32")
destroy_stream = _bind("aclrtDestroyStream", "ptr")
destroy_stream_force = _bind("aclrtDestroyStreamForce", "ptr")
synchronize_stream = _bind("aclrtSynchronizeStream", "ptr")
synchronize_stream_with_timeout = _bind("aclrtSynchronizeStreamWithTimeout", "ptr int")
stream_query = _bind("aclrtStreamQuery", "ptr >int")
stream_abort = _bind("aclrtStreamAbort", "ptr")
stream_get_id = _bind("aclrtStreamGetId", "ptr >int")
set_stream_failure_mode = _bind("aclrtSetStreamFailureMode", "ptr u64")
set_stream_overflow_switch = _bind("aclrtSetStreamOverflowSwitch", "ptr u32")
get_stream_overflow_switch = _bind("aclrtGetStreamOverflowSwitch", "ptr >u32")
get_stream_attribute = _bind("aclrtGetStreamAttribute", "ptr int >u64")
value_write = _bind("aclrtValueWrite", "ptr u64 u32 ptr")
value_wait = _bind("aclrtValueWait", "ptr u64 u32 ptr")

create_event = _bind("aclrtCreateEvent", ">ptr")
create_event_with_flag = _bind("aclrtCreateEventWithFlag", ">ptr u32")
create_event_ex_with_flag = _bind("aclrtCreateEventExWithFlag", ">ptr u32")
destroy_event = _bind("aclrtDestroyEvent", "ptr")
record_event = _bind("aclrtRecordEvent", "ptr ptr")
reset_event = _bind("aclrtResetEvent", "ptr ptr")
stream_wait_event = _bind("aclrtStreamWaitEvent", "ptr ptr")
synchronize_event = _bind("aclrtSynchronizeEvent", "ptr")
synchronize_event_with_timeout = _bind("aclrtSynchronizeEventWithTimeout", "ptr int")
query_event = _bind("aclrtQueryEvent", "ptr >int")
query_event_status = _bind("aclrtQueryEventStatus", "ptr >int")
query_event_wait_status = _bind("aclrtQueryEventWaitStatus", "ptr >int")
event_elapsed_time = _bind("aclrtEventElapsedTime", ">float ptr ptr")
event_get_timestamp = _bind("aclrtEventGetTimestamp", "ptr >u64")

subscribe_report = _bind("aclrtSubscribeReport", "u64 ptr")
unsubscribe_report = _bind("aclrtUnSubscribeReport", "u64 ptr")
process_report = _bind("aclrtProcessReport", "int")

get_last_error = _bind("aclrtGetLastError", "int")
peek_at_last_error = _bind("aclrtPeekAtLastError", "int")
set_exception_info_callback = _callbacks.on_exception
get_task_id_from_exception_info = _bind("aclrtGetTaskIdFromExceptionInfo", "ptr", "u32")
get_stream_id_from_exception_info = _bind("aclrtGetStreamIdFromExceptionInfo", "ptr", "u32")
get_thread_id_from_exception_info = _bind("aclrtGetThreadIdFromExceptionInfo", "ptr", "u32")
get_device_id_from_exception_info = _bind("aclrtGetDeviceIdFromExceptionInfo", "ptr", "u32")
get_error_code_from_exception_info = _bind("aclrtGetErrorCodeFromExceptionInfo", "ptr", "u32")

malloc = _bind("aclrtMalloc", ">ptr size int")
malloc_align32 = _bind("aclrtMallocAlign32", ">ptr size int")
malloc_cached = _bind("aclrtMallocCached", ">ptr size int")
free = _bind("aclrtFree", "ptr")
malloc_host = _bind("aclrtMallocHost", ">ptr size")
free_host = _bind("aclrtFreeHost", "ptr")
host_register = _bind("aclrtHostRegister", "ptr u64 int >ptr")
host_register_v2 = _bind("aclrtHostRegisterV2", "ptr u64 u32")
host_unregister = _bind("aclrtHostUnregister", "ptr")
get_mem_info = _bind("aclrtGetMemInfo", "int >size >size")

memcpy = _bind("aclrtMemcpy", "ptr size ptr size int")
memcpy_async = _bind("aclrtMemcpyAsync", "ptr size ptr size int ptr")
memcpy_async_with_condition = _bind("aclrtMemcpyAsyncWithCondition", "ptr size ptr size int ptr")
memcpy2d = _bind("aclrtMemcpy2d", "ptr size ptr size size size int")
memcpy2d_async = _bind("aclrtMemcpy2dAsync", "ptr size ptr size size size int ptr")
memset = _bind("aclrtMemset", "ptr size int size")
memset_async = _bind("aclrtMemsetAsync", "ptr size int size ptr")

reserve_mem_address = _bind("aclrtReserveMemAddress", ">ptr size size ptr u64")
release_mem_address = _bind("aclrtReleaseMemAddress", "ptr")
free_physical = _bind("aclrtFreePhysical", "ptr")
map_mem = _bind("aclrtMapMem", "ptr size size ptr u64")
unmap_mem = _bind("aclrtUnmapMem", "ptr")

device_get_bare_tgid = _bind("aclrtDeviceGetBareTgid", ">int")
ipc_mem_import_by_key = _bind("aclrtIpcMemImportByKey", ">ptr str u64")
ipc_mem_close = _bind("aclrtIpcMemClose", "str")
mem_export_to_shareable_handle = _bind("aclrtMemExportToShareableHandle", "ptr int u64 >u64")
mem_import_from_shareable_handle = _bind("aclrtMemImportFromShareableHandle", "u64 int >ptr")

_BATCH = "ptr ptr ptr ptr size ptr ptr size >size"
_launch_callback = _bind("aclrtLaunchCallback", "ptr ptr int ptr")
_launch_host_func = _bind("aclrtLaunchHostFunc", "ptr ptr ptr")
_set_stream_attribute = _bind("aclrtSetStreamAttribute", "ptr int ptr")
_uuid = _bind("aclrtDeviceGetUuid", "int ptr")
_utilization = _bind("aclrtGetDeviceUtilizationRate", "int ptr")
_error_verbose = _bind("aclrtGetErrorVerbose", "int ptr")
_pointer_attributes = _bind("aclrtPointerGetAttributes", "ptr ptr")
_memory_usage = _bind("aclrtGetMemUsageInfo", "u32 ptr size >size")
_malloc_host_with_cfg = _bind("aclrtMallocHostWithCfg", ">ptr u64 ptr")
_memcpy_batch = _bind("aclrtMemcpyBatch", _BATCH)
_memcpy_batch_async = _bind("aclrtMemcpyBatchAsync", _BATCH + " ptr")
_granularity = _bind("aclrtMemGetAllocationGranularity", "ptr int >size")
_malloc_physical = _bind("aclrtMallocPhysical", ">ptr size ptr u64")
_export_key = _bind("aclrtIpcMemGetExportKey", "ptr size ptr size u64")
_set_import_pid = _bind("aclrtIpcMemSetImportPid", "str ptr size")
_set_shareable_pid = _bind("aclrtMemSetPidToShareableHandle", "u64 ptr size")
_event_handle = _bind("aclrtIpcGetEventHandle", "ptr ptr")
_open_event = ascendcl.handle["aclrtIpcOpenEventHandle"]  # takes its structure by value


def launch_callback(fn: _callbacks.Callback, user_data: Any, block_type: int, stream: int) -> int:
    return _callbacks.launch(
        stream, fn, user_data, lambda entry, data: _launch_callback(entry, data, block_type, stream)
    )


def launch_host_func(stream: int, fn: _callbacks.Callback, args: Any) -> int:
    return _callbacks.launch(
        stream, fn, args, lambda entry, data: _launch_host_func(stream, entry, data)
    )


def set_stream_attribute(stream: int, attribute: int, value: int) -> int:
    return int(_set_stream_attribute(stream, attribute, array(ctypes.c_uint64, [value, 0])))


def device_get_uuid(device_id: int) -> tuple[bytes, int]:
    uuid = ctypes.create_string_buffer(16)
    ret = _uuid(device_id, uuid)
    return uuid.raw, ret


def _query(function: Any, key: int, struct: ctypes.Structure) -> tuple[dict[str, Any], int]:
    ret = function(key, ctypes.byref(struct))
    return _structs.to_dict(struct), ret


def get_device_utilization_rate(device_id: int) -> tuple[dict[str, Any], int]:
    return _query(_utilization, device_id, _structs.Utilization())


def get_error_verbose(device_id: int) -> tuple[dict[str, Any], int]:
    return _query(_error_verbose, device_id, _structs.ErrorInfo())


def pointer_get_attributes(ptr: int) -> tuple[dict[str, Any], int]:
    return _query(_pointer_attributes, ptr, _structs.PointerAttributes())


def get_mem_usage_info(device_id: int, capacity: int = 128) -> tuple[list[dict[str, Any]], int]:
    entries = (_structs.MemoryUsage * capacity)()
    count, ret = _memory_usage(device_id, entries, capacity)
    return [_structs.to_dict(entry) for entry in entries[:count]], ret


def malloc_host_with_cfg(size: int, cfg: object = None) -> tuple[int, int]:
    """No attribute in ``cfg`` changes the memory, here as in C."""
    ptr, ret = _malloc_host_with_cfg(size, None)
    return ptr, ret


def _batch_arguments(
    dsts: Sequence[int],
    capacities: Sequence[int],
    srcs: Sequence[int],
    sizes: Sequence[int],
    attrs: Sequence[Mapping[str, Any]],
    attr_indexes: Sequence[int],
) -> list[Any]:
    if not len(dsts) == len(capacities) == len(srcs) == len(sizes) or len(attrs) != len(
        attr_indexes
    ):
        raise ValueError("the lists of a batch copy differ in length")
    kind = _structs.BatchAttributes
    return [
        *(array(ctypes.c_size_t, values) for values in (dsts, capacities, srcs, sizes)),
        len(dsts),
        array(kind, (_structs.from_dict(kind, attr) for attr in attrs)),
        array(ctypes.c_size_t, attr_indexes),
        len(attrs),
    ]


def memcpy_batch(*lists: Any) -> tuple[int, int]:
    """Takes (dsts, capacities, srcs, sizes, attrs, attr_indexes); gives (failed index, code)."""
    failed, ret = _memcpy_batch(*_batch_arguments(*lists))
    return failed, ret


def memcpy_batch_async(*lists_then_stream: Any) -> tuple[int, int]:
    """As memcpy_batch, with the stream last."""
    *lists, stream = lists_then_stream
    failed, ret = _memcpy_batch_async(*_batch_arguments(*lists), stream)
    return failed, ret


def _properties(prop: Mapping[str, Any]) -> Any:
    return ctypes.byref(_structs.from_dict(_structs.PhysicalProperties, prop))


def mem_get_allocation_granularity(prop: Mapping[str, Any], option: int) -> tuple[int, int]:
    granularity, ret = _granularity(_properties(prop), option)
    return granularity, ret


def malloc_physical(size: int, prop: Mapping[str, Any], flags: int) -> tuple[int, int]:
    handle, ret = _malloc_physical(size, _properties(prop), flags)
    return handle, ret


def ipc_mem_get_export_key(dev_ptr: int, size: int, length: int, flags: int) -> tuple[str, int]:
    key = ctypes.create_string_buffer(length + 1)
    ret = _export_key(dev_ptr, size, key, length, flags)
    return key.value.decode(), ret


def ipc_mem_set_import_pid(key: str, pids: Sequence[int]) -> int:
    return int(_set_import_pid(key, array(ctypes.c_int32, pids), len(pids)))


def mem_set_pid_to_shareable_handle(handle: int, pids: Sequence[int]) -> int:
    return int(_set_shareable_pid(handle, array(ctypes.c_int32, pids), len(pids)))


def ipc_get_event_handle(event: int) -> tuple[bytes, int]:
    handle = _structs.EventHandle()
    ret = _event_handle(event, ctypes.byref(handle))
    return bytes(handle), ret


def ipc_open_event_handle(handle: bytes) -> tuple[int, int]:
    event = ctypes.c_void_p()
    ret = _open_event(_structs.EventHandle(handle[:64]), ctypes.byref(event))
    return event.value or 0, ret
