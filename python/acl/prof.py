"""The aclprof calls. `msprof --export=on` turns what they record into reports."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence

from hostcann._native import Library, array

_bind = Library("libmsprofiler.so").bind
_init = _bind("aclprofInit", "str size")
_create_config = _bind("aclprofCreateConfig", "ptr u32 int ptr u64", "ptr")

finalize = _bind("aclprofFinalize")
destroy_config = _bind("aclprofDestroyConfig", "ptr")
start = _bind("aclprofStart", "ptr")
stop = _bind("aclprofStop", "ptr")
create_stamp = _bind("aclprofCreateStamp", "", "ptr")
destroy_stamp = _bind("aclprofDestroyStamp", "ptr", "void")
set_stamp_trace_message = _bind("aclprofSetStampTraceMessage", "ptr str u32")
mark = _bind("aclprofMark", "ptr")
push = _bind("aclprofPush", "ptr")
pop = _bind("aclprofPop")
range_start = _bind("aclprofRangeStart", "ptr >u32")
range_stop = _bind("aclprofRangeStop", "u32")
create_step_info = _bind("aclprofCreateStepInfo", "", "ptr")
destroy_step_info = _bind("aclprofDestroyStepInfo", "ptr", "void")
get_step_timestamp = _bind("aclprofGetStepTimestamp", "ptr int ptr")


def init(path: str | os.PathLike[str]) -> int:
    return int(_init(path, len(os.fsencode(path))))


def create_config(devices: Sequence[int], metrics: int, events: int, data_types: int) -> int:
    listed = array(ctypes.c_uint32, devices)
    return int(_create_config(listed, len(listed), metrics, events, data_types))
