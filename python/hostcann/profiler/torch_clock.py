"""Lining a profile up with the one that torch_npu's profiler has made beside it.

torch_npu gives a kernel to the operator that was running when it was launched. It reads the raw
clock, from which ours drifts by more than an operator's length within seconds.
"""

from __future__ import annotations

import json
from decimal import Decimal
from pathlib import Path

from hostcann.report import native

from .records import Process, Profile


def is_for_torch(folder: Path) -> bool:
    return any(folder.absolute().parent.glob("profiler_info*.json"))


def _read_clocks(path: Path, key: str) -> tuple[int, int]:
    """Unix time and the raw clock at one instant, in nanoseconds."""
    readings = json.loads(path.read_text())
    return int(Decimal(readings[key]) * 1000), int(readings["clockMonotonicRaw"])


def _stretch(process: Process, origin: int, drift: float) -> None:
    def adjusted(time: int) -> int:
        return time + round((time - origin) * drift) if time else 0

    native.call_plain("hc_activity_stretch", process.activity.handle, origin, drift)
    process.last_time = adjusted(process.last_time)
    for records in process.records.values():
        records[:] = [r._replace(start=adjusted(r.start), end=adjusted(r.end)) for r in records]


def follow_raw_clock(profile: Profile, folder: Path) -> None:
    """Leaves the times as they are if the recording was cut short."""
    try:
        start, raw_start = _read_clocks(folder / "host/start_info", "collectionTimeBegin")
        end, raw_end = _read_clocks(folder / "host/end_info", "collectionTimeEnd")
        drift = (raw_end - raw_start) / (end - start) - 1
    except (OSError, ValueError, LookupError, TypeError, ArithmeticError):
        return

    for process in profile.processes:
        _stretch(process, start - process.epoch_offset, drift)
