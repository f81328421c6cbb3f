"""`msprof --analyze`: the time of each collective, in the form that torch_npu's profiler reads."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from hostcann.report import native
from hostcann.report.files import make_own_folder, writing
from hostcann.report.timeline import exact_microseconds

from . import torch_clock
from .records import Process, Profile, read_folder


def _times(process: Process, task: Any) -> dict[str, object]:
    return {
        "Start Timestamp(us)": exact_microseconds(task.start + process.epoch_offset),
        "Elapse Time(ms)": (task.end - task.start) / 1e6,
        "Wait Time(ms)": (task.peers_arrived - task.start) / 1e6,
        "Transit Time(ms)": (task.end - task.peers_arrived) / 1e6,
    }


def analyze(folder: Path) -> Profile:
    profile = read_folder(folder)
    if torch_clock.is_for_torch(folder):
        torch_clock.follow_raw_clock(profile, folder)

    collectives: dict[str, object] = {}
    for process in profile.processes:
        found = native.call("hc_activity_collectives", process.activity.handle)
        for task in native.items("hc_collective_times", *found):
            name = f"{process.text(task.name)}_{len(collectives)}@{process.pid}"
            collectives[name] = {"Communication Time Info": _times(process, task)}

    make_own_folder(folder / "analyze")
    with writing(folder / "analyze" / "communication.json") as file:
        json.dump(collectives, file, indent=1)
    return profile
