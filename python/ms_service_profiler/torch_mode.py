"""PyTorch's profiler, for "acl_task_time": 3. It runs once each time tracing is switched on."""

from __future__ import annotations

import atexit
import sys
from typing import Any

from .mstx import service_profiler
from .utils.log import logger

_profile: Any = None
_steps_taken = 0


def _cpu_profile(folder: str, **options: bool) -> Any:
    from torch import profiler

    return profiler.profile(
        activities=[profiler.ProfilerActivity.CPU],
        on_trace_ready=profiler.tensorboard_trace_handler(folder),
        **options,
    )


def _npu_profile(folder: str, **options: bool) -> Any:
    """Analysis would stall the server, so that is left to torch_npu.profiler.profiler.analyse."""
    from torch_npu import profiler

    levels = profiler.ProfilerLevel
    by_name = {"L0": levels.Level0, "L1": levels.Level1, "L2": levels.Level2}
    level = by_name.get(service_profiler.get_acl_task_time_level(), levels.Level_none)
    return profiler.profile(
        activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.NPU],
        on_trace_ready=profiler.tensorboard_trace_handler(folder, analyse_flag=False),
        experimental_config=profiler._ExperimentalConfig(
            profiler_level=level, data_simplification=False
        ),
        **options,
    )


def _start() -> None:
    global _profile
    create = _npu_profile if sys.modules.get("torch_npu") else _cpu_profile
    profile = create(
        service_profiler.get_prof_path(),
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
