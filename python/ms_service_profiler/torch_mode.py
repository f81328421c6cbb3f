"""PyTorch's profiler, for "acl_task_time": 3. It runs once each time tracing is switched on."""

from __future__ import annotations

import atexit
from typing import Any

from .mstx import service_profiler
from .utils.log import logger

_profile: Any = None
_steps_taken = 0


def _start() -> None:
    global _profile
    from torch import profiler

    profile = profiler.profile(
        activities=[profiler.ProfilerActivity.CPU],
        on_trace_ready=profiler.tensorboard_trace_handler(service_profiler.get_prof_path()),
        record_shapes=True,
        with_stack=service_profiler.is_torch_prof_stack(),
        with_modules=service_profiler.is_torch_prof_modules(),
    )
    profile.start()
    _profile = profile
    atexit.register(_finish)
    logger.info("PyTorch's profiler has started")


def _finish() -> None:
    global _profile
    profile, _profile = _profile, None
    atexit.unregister(_finish)
    try:
        if profile:
            profile.stop()
    except Exception as error:
        logger.warning("PyTorch's profiler did not stop cleanly: %s", error)


def step() -> None:
    global _steps_taken
    _steps_taken += 1
    try:
        if _steps_taken == 1:
            _start()
        elif 0 < service_profiler.get_torch_prof_step_num() < _steps_taken:
            _finish()
        elif _profile:
            _profile.step()
    except Exception as error:
        logger.warning("going on without PyTorch's profiler: %s", error)
        _finish()


def stop() -> None:
    global _steps_taken
    if _steps_taken:
        _steps_taken = 0
        _finish()
