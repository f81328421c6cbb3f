"""`service_profiler`: the binding to libms_service_profiler.so."""

from __future__ import annotations

import atexit
import ctypes
import multiprocessing.util
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from hostcann._native import Library

from .utils.log import logger

_LIBRARY = "libms_service_profiler.so"
# Recording calls never wait, and are cheaper if they keep the interpreter lock.
_quick = Library(_LIBRARY, never_waits=True).unchecked
_waiting = Library(_LIBRARY).bind
_Callback = ctypes.CFUNCTYPE(None)

_is_enable = _quick("IsEnable")
_is_valid_domain = _quick("IsValidDomain")
_start_span = _quick("StartSpan")
_Handle = _start_span.restype
_span_end_ex = _quick("SpanEndEx")
_mark_event_ex = _quick("MarkEventEx")
_mark_span_attr = _quick("MarkSpanAttr")
_end_span = _quick("EndSpan")
_mark_event = _quick("MarkEvent")
_add_meta_info = _quick("AddMetaInfo")
_get_prof_path = _quick("GetProfPath")
_get_task_time_level = _quick("GetAclTaskTimeLevel")


def _utf8(text: Any) -> bytes:
    try:
        return text.encode()  # type: ignore[no-any-return]
    except (AttributeError, UnicodeError):
        return describe(text).encode(errors="backslashreplace")


def describe(value: object) -> str:
    try:
        return "" if value is None else str(value)
    except Exception:
        return f"<{type(value).__name__}>"


class ProfilerCallbackResult(NamedTuple):
    """Callbacks always follow the config here, so there is no legacy mode."""

    mode: str = "dynamic"
    message: str = ""
    is_dynamic: bool = True
    is_legacy: bool = False


class _Listeners:
    """The library takes one callback for each change, so this one calls all of Python's."""

    def __init__(self, change: str) -> None:
        self._register = _waiting(f"RegisterProfiler{change}Callback")
        self._callbacks: list[Callable[[], object]] = []
        self._entry = _Callback(self._call_all)
        self._only_last = False

    def _call_all(self) -> None:
        due = self._callbacks[-1:] if self._only_last else self._callbacks[:]
        for callback in due:
            try:
                callback()
            except Exception:
                logger.exception("a callback failed")

    def __call__(self, callback: Callable[[], object]) -> ProfilerCallbackResult:
        if not self._callbacks:
            atexit.register(self._register, None)

        self._callbacks.append(callback)
        self._only_last = True  # registering calls back at once if it is on already
        self._register(self._entry)
        self._only_last = False
        return ProfilerCallbackResult()


class LibServiceProfiler:
    is_enable = _is_enable
    start_profiler = staticmethod(_waiting("StartServerProfiler"))
    stop_profiler = staticmethod(_waiting("StopServerProfiler"))
    set_profiler_current_step = _quick("SetProfilerCurrentStep")
    get_acl_prof_aicore_metrics = _quick("GetAclProfAicoreMetrics")
    get_torch_prof_step_num = _quick("GetTorchProfStepNum")
    is_torch_prof_stack = _quick("GetTorchProfStack")
    is_torch_prof_modules = _quick("GetTorchProfModules")
    is_torch_profiler_register = _quick("GetTorchProfilerEnable")
    register_profiler_start_callback = _Listeners("Start")
    register_profiler_stop_callback = _Listeners("Stop")
    register_profiler_start_metric_callback = _Listeners("StartMetric")
    register_profiler_stop_metric_callback = _Listeners("StopMetric")

    def init(self) -> None:
        """Reads the config now, and not at the first record."""
        _is_enable(0)

    def supports_dynamic_callbacks(self) -> bool:
        return True

    def is_domain_enable(self, domain_name: str) -> bool:
        return _is_valid_domain(_utf8(domain_name))  # type: ignore[no-any-return]

    def is_torch_profiler_enable(self, profiler_level: int) -> bool:
        return bool(_is_enable(profiler_level) and self.is_torch_profiler_register())

    def start_span(self, name: str | None = None) -> int:
        return _start_span()  # type: ignore[no-any-return]

    def span_end_ex(self, name: str, domain: str, msg: str, span_handle: int) -> None:
        _span_end_ex(_utf8(name), _utf8(domain), _utf8(msg), _Handle(span_handle))

    def mark_event_ex(self, name: str, domain: str, msg: str) -> None:
        _mark_event_ex(_utf8(name), _utf8(domain), _utf8(msg))

    def mark_span_attr(self, msg: str, span_handle: int) -> None:
        _mark_span_attr(_utf8(msg), _Handle(span_handle))

    def end_span(self, span_handle: int) -> None:
        _end_span(_Handle(span_handle))

    def mark_event(self, msg: str) -> None:
        _mark_event(_utf8(msg))

    def add_meta_info(self, key: str, value: str) -> None:
        _add_meta_info(_utf8(key), _utf8(value))

    def get_prof_path(self) -> str:
        return os.fsdecode(_get_prof_path())

    def get_acl_task_time_level(self) -> str:
        return os.fsdecode(_get_task_time_level())


service_profiler = LibServiceProfiler()


def _flush_when_worker_ends(_: object = None) -> None:
    """multiprocessing's workers leave by os._exit, which skips the library's own exit handler."""
    multiprocessing.util.Finalize(None, _waiting("hc_service_flush"), exitpriority=-1000)


_flush_when_worker_ends()
multiprocessing.util.register_after_fork(service_profiler, _flush_when_worker_ends)
