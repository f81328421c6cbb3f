"""The aclrt calls: devices, contexts, streams, events, callbacks and memory."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

from hostcann._native import Library, array, struct

from . import _callbacks, _structs

_bind = Library("libascendcl.so").bind

set_device = _bind("aclrtSetDevice")
reset_device = _bind("aclrtResetDevice")
reset_device_force = _bind("aclrtResetDeviceForce")
get_device = _bind("aclrtGetDevice")
get_device_count = _bind("aclrtGetDeviceCount")
get_run_mode = _bind("aclrtGetRunMode")
get_device_info = _bind("aclrtGetDeviceInfo")
synchronize_device = _bind("aclrtSynchronizeDevice")
synchronize_device_with_timeout = _bind("aclrtSynchronizeDeviceWithTimeout")
device_task_abort = _bind("aclrtDeviceTaskAbort")
device_can_access_peer = _bind("aclrtDeviceCanAccessPeer")
device_enable_peer_access = _bind("aclrtDeviceEnablePeerAccess")
device_disable_peer_access = _bind("aclrtDeviceDisablePeerAccess")
set_device_sat_mode = _bind("aclrtSetDeviceSatMode")
set_op_wait_timeout = _bind("aclrtSetOpWaitTimeout")
set_op_execute_time_out = _bind("aclrtSetOpExecuteTimeOut")
set_op_execute_time_out_v2 = _bind("aclrtSetOpExecuteTimeOutV2")
set_sys_param_opt = _bind("aclrtSetSysParamOpt")
get_sys_param_opt = _bind("aclrtGetSysParamOpt")

create_context = _bind("aclrtCreateContext")
destroy_context = _bind("aclrtDestroyContext")
set_context = _bind("aclrtSetCurrentContext")
get_context = _bind("aclrtGetCurrentContext")
get_primary_ctx_state = _bind("aclrtGetPrimaryCtxState")
ctx_set_sys_param_opt = _bind("aclrtCtxSetSysParamOpt")
ctx_get_sys_param_opt = _bind("aclrtCtxGetSysParamOpt")

create_stream = _bind("aclrtCreateStream")
create_stream_with_config = _bind("aclrtCreateStreamWithConfig")
destroy_stream = _bind("aclrtDestroyStream")
destroy_stream_force = _bind("aclrtDestroyStreamForce")
synchronize_stream = _bind("aclrtSynchronizeStream")
synchronize_stream_with_timeout = _bind("aclrtSynchronizeStreamWithTimeout")
stream_query = _bind("aclrtStreamQuery")
stream_abort = _bind("aclrtStreamAbort")
stream_get_id = _bind("aclrtStreamGetId")
set_stream_failure_mode = _bind("aclrtSetStreamFailureMode")
set_stream_overflow_switch = _bind("aclrtSetStreamOverflowSwitch")
get_stream_overflow_switch = _bind("aclrtGetStreamOverflowSwitch")
value_write = _bind("aclrtValueWrite")
value_wait = _bind("aclrtValueWait")

create_event = _bind("aclrtCreateEvent")
create_event_with_flag = _bind("aclrtCreateEventWithFlag")
create_event_ex_with_flag = _bind("aclrtCreateEventExWithFlag")
destroy_event = _bind("aclrtDestroyEvent")
record_event = _bind("aclrtRecordEvent")
reset_event = _bind("aclrtResetEvent")
stream_wait_event = _bind("aclrtStreamWaitEvent")
synchronize_event = _bind("aclrtSynchronizeEvent")
synchronize_event_with_timeout = _bind("aclrtSynchronizeEventWithTimeout")
query_event = _bind("aclrtQueryEvent")
query_event_status = _bind("aclrtQueryEventStatus")
query_event_wait_status = _bind("aclrtQueryEventWaitStatus")
event_elapsed_time = _bind("aclrtEventElapsedTime")
event_get_timestamp = _bind("aclrtEventGetTimestamp")

subscribe_report = _bind("aclrtSubscribeReport")
unsubscribe_report = _bind("aclrtUnSubscribeReport")
process_report = _bind("aclrtProcessReport")

get_last_error = _bind("aclrtGetLastError")
peek_at_last_error = _bind("aclrtPeekAtLastError")
set_exception_info_callback = _callbacks.on_exception
get_task_id_from_exception_info = _bind("aclrtGetTaskIdFromExceptionInfo")
get_stream_id_from_exception_info = _bind("aclrtGetStreamIdFromExceptionInfo")
get_thread_id_from_exception_info = _bind("aclrtGetThreadIdFromExceptionInfo")
get_device_id_from_exception_info = _bind("aclrtGetDeviceIdFromExceptionInfo")
get_error_code_from_exception_info = _bind("aclrtGetErrorCodeFromExceptionInfo")

malloc = _bind("aclrtMalloc")
malloc_align32 = _bind("aclrtMallocAlign32")
malloc_cached = _bind("aclrtMallocCached")
free = _bind("aclrtFree")
malloc_host = _bind("aclrtMallocHost")
free_host = _bind("aclrtFreeHost")
host_register = _bind("aclrtHostRegister")
host_register_v2 = _bind("aclrtHostRegisterV2")
host_unregister = _bind("aclrtHostUnregister")
get_mem_info = _bind("aclrtGetMemInfo")

memcpy = _bind("aclrtMemcpy")
memcpy_async = _bind("aclrtMemcpyAsync")
memcpy_async_with_condition = _bind("aclrtMemcpyAsyncWithCondition")
memcpy2d = _bind("aclrtMemcpy2d")
memcpy2d_async = _bind("aclrtMemcpy2dAsync")
memset = _bind("aclrtMemset")
memset_async = _bind("aclrtMemsetAsync")

reserve_mem_address = _bind("aclrtReserveMemAddress")
release_mem_address = _bind("aclrtReleaseMemAddress")
free_physical = _bind("aclrtFreePhysical")
map_mem = _bind("aclrtMapMem")
unmap_mem = _bind("aclrtUnmapMem")

device_get_bare_tgid = _bind("aclrtDeviceGetBareTgid")
ipc_mem_import_by_key = _bind("aclrtIpcMemImportByKey")
ipc_mem_close = _bind("aclrtIpcMemClose")
mem_export_to_shareable_handle = _bind("aclrtMemExportToShareableHandle")
mem_import_from_shareable_handle = _bind("aclrtMemImportFromShareableHandle")

_launch_callback = _bind("aclrtLaunchCallback")
_launch_host_func = _bind("aclrtLaunchHostFunc")
_set_stream_attribute = _bind("aclrtSetStreamAttribute")
_get_stream_attribute = _bind("aclrtGetStreamAttribute")
_uuid = _bind("aclrtDeviceGetUuid")
_utilization = _bind("aclrtGetDeviceUtilizationRate")
_error_verbose = _bind("aclrtGetErrorVerbose")
_pointer_attributes = _bind("aclrtPointerGetAttributes")
_memory_usage = _bind("aclrtGetMemUsageInfo")
_malloc_host_with_cfg = _bind("aclrtMallocHostWithCfg")
_memcpy_batch = _bind("aclrtMemcpyBatch", has_outputs=False)
_memcpy_batch_async = _bind("aclrtMemcpyBatchAsync", has_outputs=False)
_granularity = _bind("aclrtMemGetAllocationGranularity")
_malloc_physical = _bind("aclrtMallocPhysical")
_export_key = _bind("aclrtIpcMemGetExportKey")
_set_import_pid = _bind("aclrtIpcMemSetImportPid", has_outputs=False)
_set_shareable_pid = _bind("aclrtMemSetPidToShareableHandle", has_outputs=False)
_event_handle = _bind("aclrtIpcGetEventHandle")
_open_event = _bind("aclrtIpcOpenEventHandle")


def launch_callback(fn: _callbacks.Callback, user_data: Any, block_type: int, stream: int) -> int:
    return _callbacks.launch(
        stream, fn, user_data, lambda entry, data: _launch_callback(entry, data, block_type, stream)
    )


def launch_host_func(stream: int, fn: _callbacks.Callback, args: Any) -> int:
    return _callbacks.launch(
        stream, fn, args, lambda entry, data: _launch_host_func(stream, entry, data)
    )


# The failure mode is the union's widest member, and so stands for any of them.
def set_stream_attribute(stream: int, attribute: int, value: int) -> int:
    union = struct("aclrtStreamAttrValue")(failureMode=value)
    return int(_set_stream_attribute(stream, attribute, ctypes.byref(union)))


def get_stream_attribute(stream: int, attribute: int) -> tuple[int, int]:
    union = struct("aclrtStreamAttrValue")()
    ret = _get_stream_attribute(stream, attribute, ctypes.byref(union))
    return union.failureMode, ret


def device_get_uuid(device_id: int) -> tuple[bytes, int]:
    uuid = struct("aclrtUuid")()
    ret = _uuid(device_id, ctypes.byref(uuid))
    return bytes(uuid), ret


def _query(function: Any, key: int, struct_name: str) -> tuple[dict[str, Any], int]:
    answer = struct(struct_name)()
    ret = function(key, ctypes.byref(answer))
    return _structs.to_dict(answer), ret


def get_device_utilization_rate(device_id: int) -> tuple[dict[str, Any], int]:
    return _query(_utilization, device_id, "aclrtUtilizationInfo")


def get_error_verbose(device_id: int) -> tuple[dict[str, Any], int]:
    info, ret = _query(_error_verbose, device_id, "aclrtErrorInfo")
    info["aicoreErrType"] = info.pop("detail").aicoreErrType
    return info, ret


def pointer_get_attributes(ptr: int) -> tuple[dict[str, Any], int]:
    return _query(_pointer_attributes, ptr, "aclrtPtrAttributes")


def get_mem_usage_info(device_id: int, capacity: int = 128) -> tuple[list[dict[str, Any]], int]:
    entries = (struct("aclrtMemUsageInfo") * capacity)()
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
    copies_agree = len(dsts) == len(capacities) == len(srcs) == len(sizes)
    if not copies_agree or len(attrs) != len(attr_indexes):
        raise ValueError("the lists of a batch copy differ in length")

    kind = struct("aclrtMemcpyBatchAttr")
    return [
        *(array(ctypes.c_size_t, values) for values in (dsts, capacities, srcs, sizes)),
        len(dsts),
        array(kind, (_structs.from_dict(kind, attr) for attr in attrs)),
        array(ctypes.c_size_t, attr_indexes),
        len(attrs),
    ]


def memcpy_batch(*lists: Any) -> tuple[int, int]:
    """Takes (dsts, capacities, srcs, sizes, attrs, attr_indexes); gives (failed index, code)."""
    failed = ctypes.c_size_t()
    ret = _memcpy_batch(*_batch_arguments(*lists), ctypes.byref(failed))
    return failed.value, ret


def memcpy_batch_async(*lists_then_stream: Any) -> tuple[int, int]:
    """As memcpy_batch, with the stream last."""
    *lists, stream = lists_then_stream
    failed = ctypes.c_size_t()
    ret = _memcpy_batch_async(*_batch_arguments(*lists), ctypes.byref(failed), stream)
    return failed.value, ret


def _properties(prop: Mapping[str, Any]) -> Any:
    return ctypes.byref(_structs.from_dict(struct("aclrtPhysicalMemProp"), prop))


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
    handle = struct("aclrtIpcEventHandle")()
    ret = _event_handle(event, ctypes.byref(handle))
    return bytes(handle), ret


def ipc_open_event_handle(handle: bytes) -> tuple[int, int]:
    kind = struct("aclrtIpcEventHandle")
    event, ret = _open_event(kind.from_buffer_copy(handle.ljust(ctypes.sizeof(kind), b"\0")))
    return event, ret
