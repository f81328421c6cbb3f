"""The tables of a profile, with the vendor's columns."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Callable

from hostcann.report.chrome import exact_microseconds
from hostcann.report.tables import Row, Table

from . import activity
from .records import NO_STREAM, Kind, Process, Record

_NONE = "N/A"
_CORE = "AI_CPU"
_SPREAD = ("Count", "Total Time(us)", "Min Time(us)", "Avg Time(us)", "Max Time(us)", "Ratio(%)")
Summary = Callable[[Sequence[Process]], Iterator[Row]]
# Each gives its header, and then its rows.
SUMMARIES: dict[str, Summary] = {}


def _summary(function: Summary) -> Summary:
    SUMMARIES[function.__name__] = function
    return function


def _instant(process: Process, time: int) -> str:
    return exact_microseconds(time + process.epoch_offset)


def _stream(task: Record) -> object:
    return _NONE if task.stream == NO_STREAM else task.stream


def _spread(groups: dict[tuple[object, ...], list[int]]) -> Iterator[Row]:
    """The first part of a key is the device, and ratios are of that device's total."""
    totals: Counter[object] = Counter()
    for key, times in groups.items():
        totals[key[0]] += sum(times)

    for key, times in sorted(groups.items(), key=lambda item: -sum(item[1])):
        total = sum(times)
        figures = (total, min(times), total // len(times), max(times))
        ratio = round(100 * total / (totals[key[0]] or 1), 3)
        yield (*key, len(times), *(figure / 1000 for figure in figures), ratio)


@_summary
def op_summary(processes: Sequence[Process]) -> Iterator[Row]:
    counters = ("Context ID", "aicore_time(us)", "total_cycles")
    yield (
        *("Device_id", "Model Name", "Model ID", "Task ID", "Stream ID", "Infer ID", "Op Name"),
        *("OP Type", "OP State", "Task Type", "Task Start Time(us)", "Task Duration(us)"),
        *("Task Wait Time(us)", "Block Num", "Mix Block Num", "HF32 Eligible"),
        *(f"{s} {x}" for s in ("Input", "Output") for x in ("Shapes", "Data Types", "Formats")),
        *counters,
        "PID",
    )

    for process in processes:
        launches: Counter[int] = Counter()
        current_launch: dict[str, int] = {}
        last_end: dict[str, int] = {}
        for task in activity.tasks_in_order(process):
            d = process.description(task.detail)
            stream = activity.stream_name(task)
            if d.task_type == "launch":
                launches[task.name] += 1
                current_launch[stream] = launches[task.name]
            if not d.operator and d.task_type != activity.COMMUNICATION:
                continue

            name = process.text(task.name)
            gap = task.start - last_end.get(stream, task.start)
            last_end[stream] = task.end
            if d.operator:
                launch, task_type = current_launch.get(stream, _NONE), _CORE
            else:
                launch, task_type = _NONE, "COMMUNICATION"

            yield (
                *(task.device, d.program or _NONE, _NONE, activity.task_number(task)),
                *(_stream(task), launch, name),
                *(d.operator or name, "static", task_type),
                *(_instant(process, task.start), (task.end - task.start) / 1000, gap / 1000),
                *(_NONE, _NONE, "NO", *d.inputs, *d.outputs, *[_NONE] * len(counters), process.pid),
            )


@_summary
def op_statistic(processes: Sequence[Process]) -> Iterator[Row]:
    yield ("Device_id", "Model Name", "OP Type", "Core Type", *_SPREAD)
    groups: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
    for process in processes:
        for task in process.records[Kind.TASK]:
            if (d := process.description(task.detail)).operator:
                groups[task.device, d.program, d.operator, _CORE].append(task.end - task.start)
    yield from _spread(groups)


@_summary
def communication_statistic(processes: Sequence[Process]) -> Iterator[Row]:
    yield ("Device_id", "OP Type", *_SPREAD, "Wait Time(us)", "Transfer Time(us)")
    groups: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
    waited: Counter[tuple[object, ...]] = Counter()
    for process in processes:
        for task in process.records[Kind.TASK]:
            if process.description(task.detail).task_type == activity.COMMUNICATION:
                key = task.device, process.text(task.name)
                groups[key].append(task.end - task.start)
                waited[key] += activity.peers_arrived(task) - task.start

    for row in _spread(groups):
        device_and_name = tuple(row[:2])
        wait, total = waited[device_and_name], sum(groups[device_and_name])
        yield (*row, wait / 1000, (total - wait) / 1000)


@_summary
def api_statistic(processes: Sequence[Process]) -> Iterator[Row]:
    yield (
        *("Device_id", "Level", "API Name", "Time(us)", "Count"),
        *("Avg(us)", "Min(us)", "Max(us)", "Variance"),
    )

    groups = defaultdict(list)
    for process in processes:
        for call in process.records[Kind.CALL]:
            groups[process.text(call.name)].append((call.end - call.start) / 1000)

    for name, times in sorted(groups.items(), key=lambda item: -sum(item[1])):
        mean = sum(times) / len(times)
        variance = sum((time - mean) ** 2 for time in times) / len(times)
        figures = (sum(times), len(times), mean, min(times), max(times), variance)
        level = "communication" if name.startswith("Hccl") else "acl"
        yield ("host", level, name, *(round(figure, 3) for figure in figures))


@_summary
def task_time(processes: Sequence[Process]) -> Iterator[Row]:
    yield (
        *("Device_id", "kernel_name", "kernel_type", "stream_id", "task_id"),
        *("task_time(us)", "task_start(us)", "task_stop(us)", "PID"),
    )
    for process in processes:
        for task in activity.tasks_in_order(process):
            if (d := process.description(task.detail)).task_type not in activity.COMPOSITES:
                yield (
                    *(task.device, process.text(task.name), _CORE if d.operator else d.task_type),
                    *(_stream(task), activity.task_number(task), (task.end - task.start) / 1000),
                    *(_instant(process, task.start), _instant(process, task.end), process.pid),
                )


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


def top_operators(processes: Sequence[Process], count: int) -> Table:
    groups: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
    for process in processes:
        for task in process.records[Kind.TASK]:
            d = process.description(task.detail)
            if d.operator or d.task_type == activity.COMMUNICATION:
                groups[None, d.operator or process.text(task.name)].append(task.end - task.start)
    return Table(("Operator", *_SPREAD), [row[1:] for row in _spread(groups)][:count])


def _time_waiting(process: Process, task: Record) -> int:
    task_type = process.description(task.detail).task_type
    if task_type in activity.WAITS:
        return task.end - task.start
    if task_type == activity.COMMUNICATION:
        return activity.peers_arrived(task) - task.start
    return 0


def stream_use(processes: Sequence[Process]) -> Table:
    """From each stream's first task to its last."""
    rows = []
    for process in processes:
        streams = defaultdict(list)
        for task in activity.tasks_in_order(process):
            if task.stream != NO_STREAM:
                streams[task.device, task.stream].append(task)

        for key, tasks in sorted(streams.items()):
            span = max(task.end for task in tasks) - tasks[0].start
            occupied = sum(task.end - task.start for task in tasks if task.level == 0)
            waiting = sum(_time_waiting(process, task) for task in tasks)
            busy, idle = occupied - waiting, span - occupied
            idle_share = 100 * idle / (span or 1)
            rows.append((process.pid, *key, busy / 1e6, waiting / 1e6, idle / 1e6, idle_share))

    return Table(
        ("PID", "Device", "Stream", "Busy, ms", "Waiting, ms", "Idle, ms", "Idle, %"), rows
    )
