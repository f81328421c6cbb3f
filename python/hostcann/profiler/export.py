"""Turning a PROF_ folder's records into the timeline, the tables and the report."""

from __future__ import annotations

import gc
import re
import time
from collections.abc import Callable
from pathlib import Path

from hostcann.report.files import make_own_folder
from hostcann.report.page import Page
from hostcann.report.tables import as_text, printable
from hostcann.report.timeline import Timeline

from . import NOTHING_RECORDED, NOTICE, activity, summaries, torch_clock
from .records import Kind, Profile, read_folder

# torch_npu looks for the tables every 0.1 s while msprof runs. If msprof and the steps that follow
# it end between two looks, it leaves out the kernels, the operators and the timeline.
_SECONDS_FOR_TORCH_TO_LOOK = 0.5


def _write_report(path: Path, profile: Profile, timeline: Timeline) -> None:
    processes = profile.processes
    programs = ", ".join(sorted({process.program for process in processes}))
    notes = list(map(printable, profile.losses))
    if not processes and not notes:
        notes = [NOTHING_RECORDED]

    page = Page(f"Profile of {programs or 'nothing'}", [NOTICE, *notes])
    page.add_timeline("Timeline", timeline)
    page.add_table("Top operators", summaries.top_operators(processes, 25), leads_to="Nodes")
    page.add_table("Nodes", summaries.nodes(processes), is_searchable=True, leads_to="Timeline")
    page.add_table("Streams", summaries.stream_use(processes))
    page.add_chart(activity.MEMORY_CHART, timeline)
    page.write(path)


def export(folder: Path, keeps_domain: Callable[[str], bool]) -> Profile:
    gc.disable()  # marks by the million make no cycles, and collecting is not linear in them
    profile, timeline = read_folder(folder), Timeline(NOTICE)
    if is_for_torch := torch_clock.is_for_torch(folder):
        torch_clock.follow_raw_clock(profile, folder)

    processes = profile.processes
    for process in processes:
        for kind in (Kind.MARK, Kind.RANGE_START):
            marks = process.records[kind]
            marks[:] = [m for m in marks if keeps_domain(process.text(m.detail) or "default")]
        activity.lay_out(process, timeline)
    timeline.finish()

    named = re.search(r"_(\d{14})", folder.name)
    stamp = named[1] if named else time.strftime("%Y%m%d%H%M%S")
    output = folder / "mindstudio_profiler_output"
    make_own_folder(output)

    # The timeline comes first, since torch_npu reads it as soon as any table is there.
    timeline.write_trace(output / f"msprof_{stamp}.json", in_unix_time=is_for_torch)
    summaries.write_all(processes, lambda name: output / f"{name}_{stamp}.csv")
    _write_report(output / "report.html", profile, timeline)
    if is_for_torch:
        time.sleep(_SECONDS_FOR_TORCH_TO_LOOK)

    if (top := summaries.top_operators(processes, 10)).rows:
        print(f"\n{as_text(top)}")
    print(
        "", *map(printable, profile.losses), NOTICE, f"Report: {output / 'report.html'}", sep="\n"
    )
    return profile
