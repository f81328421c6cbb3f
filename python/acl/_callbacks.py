"""Keeping Python callbacks alive for as long as the runtime may call them."""

from __future__ import annotations

import atexit
import ctypes
import itertools
from typing import Any, Callable

from hostcann._native import Library

Callback = Callable[[Any], object]

_bind = Library("libascendcl.so").bind
_capture_info = _bind("aclmdlRICaptureGetInfo")
_on_graph_destroy = _bind("aclmdlRIDestroyRegisterCallback")
_set_exception_callback = _bind("aclrtSetExceptionInfoCallback")
_device_count = _bind("aclrtGetDeviceCount")
_abort_device = _bind("aclrtDeviceTaskAbort")

_EXIT_PATIENCE_MS = 1000

_tokens = itertools.count(1)
_pending: dict[int, tuple[Callback, Any]] = {}
_exception_callback: list[Callback] = []


def _immortal(function: Callable[[int], None]) -> Any:
    """A C function pointer that even interpreter shutdown does not free."""
    pointer = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(function)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(pointer))
    return pointer


@_immortal
def _call_once(token: int) -> None:
    function, argument = _pending.pop(token)
    function(argument)


@_immortal
def _call_and_keep(token: int) -> None:
    function, argument = _pending[token]
    function(argument)


@_immortal
def _forget(token: int) -> None:
    del _pending[token]


@_immortal
def _report_exception(info: int) -> None:
    for function in _exception_callback:
        function(info)


def _register(function: Callback, argument: Any, submit: Callable[[int], int]) -> tuple[int, int]:
    token = next(_tokens)
    _pending[token] = (function, argument)
    ret = submit(token)
    if ret:
        del _pending[token]
    return token, ret


def launch(stream: int, function: Callback, argument: Any, submit: Callable[..., int]) -> int:
    """Queues a callback through ``submit(c_function, c_argument)``."""
    _, graph, _ = _capture_info(stream)
    entry = _call_and_keep if graph else _call_once  # a captured one runs at every replay
    token, ret = _register(function, argument, lambda token: submit(entry, token))
    if graph and not ret:
        _on_graph_destroy(graph, _forget, token)
    return ret


def on_graph_destroy(graph: int, function: Callback, argument: Any) -> int:
    _, ret = _register(
        function, argument, lambda token: _on_graph_destroy(graph, _call_once, token)
    )
    return ret


def on_exception(function: Callback | None) -> int:
    _exception_callback[:] = [function] if function else []
    return int(_set_exception_callback(_report_exception if function else None))


FrameCallback = Callable[[int, int, Any], object]


class Frames:
    """The callbacks of video channels, and the user data of the frames that are under way."""

    def __init__(self) -> None:
        self._functions: dict[int, FrameCallback] = {}
        self._sent: dict[int, tuple[int, Any]] = {}
        self._entry = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(self._call_back)

    def _call_back(self, source: int | None, result: int | None, token: int) -> None:
        channel, user_data = self._sent.pop(token)
        self._functions[channel](source or 0, result or 0, user_data)

    def attach(self, channel: int, function: FrameCallback) -> Any:
        """Gives the C function that stands for it."""
        self._functions[channel] = function
        return self._entry

    def detach(self, channel: int) -> None:
        self._functions.pop(channel, None)
        for token, (owner, _) in list(self._sent.items()):  # the end of a stream has no callback
            if owner == channel:
                self._sent.pop(token, None)

    def send(self, channel: int, user_data: Any, submit: Callable[[int], int]) -> int:
        """A call can fail after it has queued its frame, so the user data stays until `detach`."""
        token = next(_tokens)
        self._sent[token] = (channel, user_data)
        return int(submit(token))


@atexit.register
def _drop_queued_callbacks() -> None:
    """Queued work must not call into an interpreter that is shutting down."""
    if _exception_callback:
        on_exception(None)
    if _pending:
        for device in range(_device_count()[0]):
            _abort_device(device, _EXIT_PATIENCE_MS)
