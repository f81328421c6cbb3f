"""What a process did, pieced together from its records."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Iterator
from dataclasses import dataclass

from hostcann._native import struct
from hostcann.report import native
from hostcann.report.timeline import Timeline

from .records import Kind, Process, Record

COMMUNICATION, PLANNING = "communication", "planning"
MEMORY_CHART = "Device memory, MiB"
_AT_START, _AT_END = 0, 1  # the level of a device time


@dataclass
class Annotation:
    opening: Record
    end: int
    device_start: Record | None
    device_end: Record | None


def marks_and_ranges(process: Process) -> Iterator[Annotation]:
    """A range that never ended lasts until the process's last record."""
    records = process.records
    openings = records[Kind.MARK] + records[Kind.RANGE_START]
    if not openings:
        return

    rare = (max(r.start, r.end) for kind in records.values() for r in kind)
    last = max(process.last_time, *rare)
    ends = {record.id: record.start for record in records[Kind.RANGE_END]}
    device_starts = {r.id: r for r in records[Kind.DEVICE_TIME] if r.level == _AT_START}
    device_ends = {r.id: r for r in records[Kind.DEVICE_TIME] if r.level == _AT_END}

    for opening in sorted(openings, key=lambda record: record.start):
        device_start = device_starts.get(opening.id)
        if opening.kind == Kind.MARK:
            end, device_end = opening.start, device_start
        else:
            end, device_end = ends.get(opening.id, last), device_ends.get(opening.id)
        yield Annotation(opening, end, device_start, device_end)


def lay_out(process: Process, timeline: Timeline) -> None:
    handles = process.activity.handle, timeline.handle
    for note in marks_and_ranges(process):
        opening = note.opening
        details = json.dumps({"domain": process.text(opening.detail) or "default"})
        texts = native.encode(process.text(opening.name)), details.encode()
        new_slice = struct("hc_annotation_slice")

        slices = [new_slice(opening.start, note.end, *texts, thread=opening.thread)]
        if (first := note.device_start) and (last := note.device_end):
            place = True, first.device, first.stream, first.thread
            slices.append(new_slice(first.start, last.start, *texts, *place))
        for item in slices:
            native.call("hc_activity_annotate", *handles, ctypes.byref(item))

    native.call("hc_activity_lay_out", *handles)
