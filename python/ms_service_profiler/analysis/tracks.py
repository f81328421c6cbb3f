"""The timeline: spans by thread, an arrow for each step of a request, counters, device tasks."""

from __future__ import annotations

import functools
from pathlib import Path

from hostcann.profiler import NOTICE, tracks
from hostcann.profiler.records import read_folder
from hostcann.report.tables import printable
from hostcann.report.timeline import Slice, Timeline

from .records import Process, Record, Trace


def _scope(record: Record) -> str:
    parts = []
    for key, value in record.attributes.items():
        if key == "scope#" and value == "req":
            parts.append("request " + ",".join(rid for rid, _ in record.members))
        elif key.startswith("scope#"):
            parts.append(f"{key.removeprefix('scope#')} {value}")
    return f" ({', '.join(parts)})" if parts else ""


def _add_metrics(timeline: Timeline, record: Record) -> None:
    for key in record.attributes:
        if key.endswith(("=", "+")) and (value := record.number(key)) is not None:
            series = timeline.counter(record.process.name, key[:-1] + _scope(record))
            before = series[-1][1] if series and key.endswith("+") else 0
            series.append((record.start, before + value))


def lay_out(trace: Trace, folder: Path) -> Timeline:
    """It adds a warning to the trace for any device tasks that were lost."""
    timeline = Timeline()
    last_of: dict[str, Slice] = {}

    @functools.cache
    def track(process: Process, domain: str, thread: int) -> list[Slice]:
        return timeline.track(process.name, f"{domain or 'Thread'} {thread}")

    for record in trace.records:
        item = Slice(record.start, record.end, record.name, record.json)
        track(record.process, record.domain, record.thread).append(item)
        if '="' in record.json or '+"' in record.json:  # a quick test for any metric
            _add_metrics(timeline, record)

        sources = []
        for rid, _ in record.members:  # requests that move together share an arrow
            source = last_of.get(rid, item)
            last_of[rid] = item
            if source is not item and source not in sources:
                sources.append(source)
                timeline.arrows.append(("Request", source, item))

    for profile in map(read_folder, sorted(folder.rglob("PROF_*"))):
        trace.warnings += (f"Device tasks: {printable(loss)}" for loss in profile.losses)
        for process in profile.processes:
            timeline.notice = NOTICE
            tracks.add_process(timeline, process)

    timeline.finish()
    return timeline
