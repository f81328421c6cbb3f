"""The tables of a profile, with the vendor's columns."""

from __future__ import annotations

import ctypes
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hostcann._native import array
from hostcann.report import native
from hostcann.report.files import replacing
from hostcann.report.tables import Row, Table, write_csv
from hostcann.report.timeline import exact_microseconds

from . import activity
from .records import Description, Kind, Process

_NONE = "N/A"
_CORE = "AI_CPU"
_SPREAD = ("Count", "Total Time(us)", "Min Time(us)", "Avg Time(us)", "Max Time(us)", "Ratio(%)")
_MOST_NODES = 20_000
_Key = tuple[object, ...]
_Summary = Callable[[Sequence[Process]], Iterator[Row]]
# Each gives its header, and then its rows.
_SUMMARIES: dict[str, _Summary] = {}


def _summary(function: _Summary) -> _Summary:
    _SUMMARIES[function.__name__] = function
    return function


def write_all(processes: Sequence[Process], path_of: Callable[[str], Path]) -> None:
    activities = array(ctypes.c_void_p, (process.activity.handle for process in processes))
    for name in "op_summary", "task_time":
        with replacing(path_of(name)) as file:
            native.call(f"hc_activities_write_{name}", activities, len(processes), file.fileno())

    for name, summary in _SUMMARIES.items():
        rows = summary(processes)
        columns = [*map(str, next(rows)), "Clock"]
        write_csv(path_of(name), columns, ((*row, "CPU time") for row in rows))


def _instant(process: Process, time: int) -> str:
    return exact_microseconds(time + process.epoch_offset)


@dataclass
class _Times:
    count: int = 0
    total: float = 0
    least: float = float("inf")
    most: int = 0
    squared_deviations: float = 0
    waiting: float = 0

    def add(self, more: Any) -> None:
        """Takes an hc_totals. The deviations are joined by Chan's formula."""
        if self.count:
            gap = more.total / more.count - self.total / self.count
            self.squared_deviations += gap**2 * self.count * more.count / (self.count + more.count)
        self.squared_deviations += more.squared_deviations
        self.count += more.count
        self.total += more.total
        self.waiting += more.waiting
        self.least, self.most = min(self.least, more.least), max(self.most, more.most)


def _group_tasks(
    processes: Sequence[Process], key_of: Callable[[int, str, Description], _Key | None]
) -> dict[_Key, _Times]:
    """`key_of` takes a device, a name and a description. None leaves such tasks out."""
    groups: defaultdict[_Key, _Times] = defaultdict(_Times)
    for process in processes:
        for totals in process.totals(of_calls=False):
            key = key_of(
                totals.device, process.text(totals.name), process.description(totals.detail)
            )
            if key:
                groups[key].add(totals)
    return groups


def _spread(groups: dict[_Key, _Times]) -> Iterator[Row]:
    """The first part of a key is the device, and ratios are of that device's total."""
    totals: Counter[object] = Counter()
    for key, times in groups.items():
        totals[key[0]] += int(times.total)

    for key, times in sorted(groups.items(), key=lambda item: -item[1].total):
        figures = (times.total, times.least, times.total // times.count, times.most)
        ratio = round(100 * times.total / (totals[key[0]] or 1), 3)
        yield (*key, times.count, *(figure / 1000 for figure in figures), ratio)


@_summary
def op_statistic(processes: Sequence[Process]) -> Iterator[Row]:
    def key_of(device: int, _: str, d: Description) -> _Key | None:
        return (device, d.program, d.operator, _CORE) if d.operator else None

    yield ("Device_id", "Model Name", "OP Type", "Core Type", *_SPREAD)
    yield from _spread(_group_tasks(processes, key_of))


@_summary
def communication_statistic(processes: Sequence[Process]) -> Iterator[Row]:
    def key_of(device: int, name: str, d: Description) -> _Key | None:
        return (device, name) if d.task_type == activity.COMMUNICATION else None

    yield ("Device_id", "OP Type", *_SPREAD, "Wait Time(us)", "Transfer Time(us)")
    groups = _group_tasks(processes, key_of)
    for row in _spread(groups):
        times = groups[tuple(row[:2])]
        yield (*row, times.waiting / 1000, (times.total - times.waiting) / 1000)


@_summary
def api_statistic(processes: Sequence[Process]) -> Iterator[Row]:
    yield (
        *("Device_id", "Level", "API Name", "Time(us)", "Count"),
        *("Avg(us)", "Min(us)", "Max(us)", "Variance"),
    )

    groups: defaultdict[str, _Times] = defaultdict(_Times)
    for process in processes:
        for totals in process.totals(of_calls=True):
            groups[process.text(totals.name)].add(totals)

    for name, t in sorted(groups.items(), key=lambda item: -item[1].total):
        total, mean, least, most = (x / 1000 for x in (t.total, t.total / t.count, t.least, t.most))
        figures = (total, t.count, mean, least, most, t.squared_deviations / t.count / 1e6)
        level = "communication" if name.startswith("Hccl") else "acl"
        yield ("host", level, name, *(round(figure, 3) for figure in figures))


@_summary
def msprof_tx(processes: Sequence[Process]) -> Iterator[Row]:
    yield (
        *("Device_id", "pid", "tid", "category", "event_type", "payload_type", "payload_value"),
        *("Start_time(us)", "End_time(us)", "message_type", "message", "domain"),
        *("Device Start_time(us)", "Device End_time(us)"),
    )
    for process in processes:
        for note in activity.marks_and_ranges(process):
            opening, on_device = note.opening, (note.device_start, note.device_end)
            yield (
                note.device_start.device if note.device_start else "host",
                *(process.pid, opening.thread, _NONE),
                *("marker" if opening.kind == Kind.MARK else "start/end", _NONE, _NONE),
                *(_instant(process, opening.start), _instant(process, note.end), _NONE),
                *(process.text(opening.name), process.text(opening.detail) or "default"),
                *(_instant(process, r.start) if r else _NONE for r in on_device),
            )


def _operator_of(name: str, d: Description) -> str:
    """Collectives and planning count as operators. Other tasks give an empty text."""
    return name if d.task_type in (activity.COMMUNICATION, activity.PLANNING) else d.operator


def top_operators(processes: Sequence[Process], count: int) -> Table:
    def key_of(_: int, name: str, d: Description) -> _Key | None:
        return (None, operator) if (operator := _operator_of(name, d)) else None

    rows = _spread(_group_tasks(processes, key_of))
    return Table(("Operator", *_SPREAD), [row[1:] for row in rows][:count])


def nodes(processes: Sequence[Process]) -> Table:
    """A row for each node and set of shapes, the slowest first."""

    def key_of(_: int, name: str, d: Description) -> _Key | None:
        operator = _operator_of(name, d)
        about = name, operator, d.program, d.inputs.shapes, d.outputs.shapes
        return (None, *about) if operator else None

    groups = sorted(_group_tasks(processes, key_of).items(), key=lambda item: -item[1].total)
    columns = ("Node", "Operator", "Model", "Input Shapes", "Output Shapes", *_SPREAD[:2])
    rows = [(*key[1:], times.count, times.total / 1000) for key, times in groups[:_MOST_NODES]]
    return Table(columns, rows)


def stream_use(processes: Sequence[Process]) -> Table:
    """From each stream's first task to its last."""
    rows = []
    for process in processes:
        found = native.call("hc_activity_stream_use", process.activity.handle)
        uses = native.items("hc_stream_use", *found)
        for use in sorted(uses, key=lambda use: (use.device, use.stream)):
            span = use.last - use.first
            idle = span - use.occupied
            times = (time / 1e6 for time in (use.occupied - use.waiting, use.waiting, idle))
            rows.append((process.pid, use.device, use.stream, *times, 100 * idle / (span or 1)))

    return Table(
        ("PID", "Device", "Stream", "Busy, ms", "Waiting, ms", "Idle, ms", "Idle, %"), rows
    )
