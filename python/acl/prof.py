"""The aclprof calls. `msprof --export=on` turns what they record into reports."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence

from hostcann._native import Library, array

_bind = Library("libmsprofiler.so").bind
_init = _bind("aclprofInit")
_create_config = _bind("aclprofCreateConfig", has_outputs=False)

finalize = _bind("aclprofFinalize")
destroy_config = _bind("aclprofDestroyConfig")
start = _bind("aclprofStart")
stop = _bind("aclprofStop")
create_stamp = _bind("aclprofCreateStamp")
destroy_stamp = _bind("aclprofDestroyStamp")
set_stamp_trace_message = _bind("aclprofSetStampTraceMessage")
mark = _bind("aclprofMark")
push = _bind("aclprofPush")
pop = _bind("aclprofPop")
range_start = _bind("aclprofRangeStart")
range_stop = _bind("aclprofRangeStop")
create_step_info = _bind("aclprofCreateStepInfo")
destroy_step_info = _bind("aclprofDestroyStepInfo")
get_step_timestamp = _bind("aclprofGetStepTimestamp")


def init(path: str | os.PathLike[str]) -> int:
    return int(_init(path, len(os.fsencode(path))))


def create_config(devices: Sequence[int], metrics: int, events: int, data_types: int) -> int:
    listed = array(ctypes.c_uint32, devices)
    return int(_create_config(listed, len(listed), metrics, events, data_types))
