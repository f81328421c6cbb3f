"""What a process did, pieced together from its records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .records import NO_STREAM, Kind, Process, Record

COMMUNICATION = "communication"
WAITS = frozenset({"event wait", "value wait"})
# These only hold other tasks.
COMPOSITES = frozenset({"launch", "graph segment"})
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
    on_device = {(record.id, record.level): record for record in records[Kind.DEVICE_TIME]}
    for opening in sorted(openings, key=lambda record: record.start):
        is_mark = opening.kind == Kind.MARK
        end = opening.start if is_mark else ends.get(opening.id, last)
        device_end = on_device.get((opening.id, 0 if is_mark else 1))
        yield Annotation(opening, end, on_device.get((opening.id, 0)), device_end)
