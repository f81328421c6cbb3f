"""What a process did, pieced together from its records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .records import NO_STREAM, Kind, Process, Record

COMMUNICATION = "communication"
WAITS = frozenset({"event wait", "value wait"})
# These only hold other tasks.
COMPOSITES = frozenset({"launch", "graph segment"})
_AT_START, _AT_END = 0, 1  # the level of a device time
_SEQUENCE_BITS = (1 << 48) - 1


def task_number(task: Record) -> int:
    return task.id & _SEQUENCE_BITS


def stream_name(task: Record) -> str:
    if task.stream == NO_STREAM:
        return f"Blocking calls of thread {task.thread}"
    return f"Stream {task.stream}"


def tasks_in_order(process: Process) -> list[Record]:
    """By start, so that a task comes before its steps. Our own markers are left out."""
    tasks = process.records[Kind.TASK]
    tasks.sort(key=lambda task: (task.start, task.level))
    return [task for task in tasks if process.description(task.detail).task_type != "marker"]


def peers_arrived(task: Record) -> int:
    """When a collective stopped waiting, and began to transfer."""
    return min(max(task.link, task.start), task.end)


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

    last = max(max(r.start, r.end) for kind in records.values() for r in kind)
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
