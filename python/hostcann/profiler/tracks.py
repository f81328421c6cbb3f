"""Laying a process out on a timeline, under the names that the vendor's tools use."""

from __future__ import annotations

import bisect
import functools
import json
from collections import defaultdict

from hostcann.report.timeline import Interval, Slice, Timeline, union, without

from . import activity
from .records import Kind, Process, Record

MEMORY_COUNTER = "Device memory, MiB"


class _Layout:
    def __init__(self, timeline: Timeline, process: Process) -> None:
        self.timeline, self.process = timeline, process
        self.calls: defaultdict[int, list[Slice]] = defaultdict(list)
        self.submitted: dict[int, Slice] = {}

    def group(self, name: str, device: int | None = None) -> str:
        owner = f"{self.process.program} {self.process.pid}"
        if device is None:
            return f"{name} ({owner})"

        title = f"{name} ({owner}, device {device})"
        self.timeline.group(title).device = device
        return title

    def slice(self, start: int, end: int, name: str, details: str = "{}") -> Slice:
        offset = self.process.epoch_offset
        return Slice(start + offset, max(start, end) + offset, name, details)

    def add_annotations(self) -> None:
        for note in activity.marks_and_ranges(self.process):
            opening, name = note.opening, self.process.text(note.opening.name)
            details = json.dumps({"domain": self.process.text(opening.detail) or "default"})
            track = self.timeline.track(self.group("Marks"), f"Thread {opening.thread}")
            track.append(self.slice(opening.start, note.end, name, details))

            if (first := note.device_start) and (last := note.device_end):
                group = self.group("Marks", first.device)
                track = self.timeline.track(group, activity.stream_name(first))
                track.append(self.slice(first.start, last.start, name, details))

    def add_calls(self) -> None:
        for call in sorted(self.process.records[Kind.CALL], key=lambda call: call.start):
            details = json.dumps({"error": call.status}) if call.status else "{}"
            name = self.process.text(call.name)
            self.calls[call.thread].append(self.slice(call.start, call.end, name, details))

        for thread, calls in self.calls.items():
            self.timeline.track(self.group("CANN"), f"Thread {thread}").extend(calls)

    def add_tasks(self, tasks: list[Record]) -> None:
        @functools.cache
        def track(device: int, stream: str) -> list[Slice]:
            return self.timeline.track(self.group("Ascend Hardware", device), stream)

        @functools.cache
        def details(key: int, status: int) -> str:
            d = self.process.description(key)
            fields = {"Task Type": d.task_type, "OP Type": d.operator, "error": status}
            fields |= {"Input Shapes": d.inputs.shapes, "Output Shapes": d.outputs.shapes}
            return json.dumps({name: value for name, value in fields.items() if value})

        waits = []
        for task in tasks:
            name = self.process.text(task.name)
            item = self.slice(task.start, task.end, name, details(task.detail, task.status))
            track(task.device, activity.stream_name(task)).append(item)
            if task.level == 0:
                self.submitted[task.id] = item
            if self.process.description(task.detail).task_type == activity.COMMUNICATION:
                self.add_communication(task, item)
            elif task.link:
                waits.append((task.link, item))

        self.submitted.pop(0, None)  # which is no task's id
        for awaited, wait in waits:
            if awaited in self.submitted:
                self.timeline.arrows.append(("RecordToWait", self.submitted[awaited], wait))

    def add_communication(self, task: Record, item: Slice) -> None:
        arrived = activity.peers_arrived(task)
        group = self.group("Communication", task.device)
        self.timeline.track(group, activity.stream_name(task)).extend(
            [
                self.slice(task.start, task.end, item.name, item.details),
                self.slice(task.start, arrived, "wait for peers"),
                self.slice(arrived, task.end, "transfer"),
            ]
        )

    def add_launch_arrows(self) -> None:
        starts = {thread: [call.start for call in calls] for thread, calls in self.calls.items()}
        for submit in self.process.records[Kind.SUBMIT]:
            time = submit.start + self.process.epoch_offset
            index = bisect.bisect(starts.get(submit.thread, ()), time) - 1
            if index >= 0 and submit.id in self.submitted:
                call = self.calls[submit.thread][index]
                if time <= call.end:
                    self.timeline.arrows.append(("HostToDevice", call, self.submitted[submit.id]))

    def add_overlap(self, tasks: list[Record]) -> None:
        launches: defaultdict[int, list[Interval]] = defaultdict(list)  # by device
        collectives: defaultdict[int, list[Interval]] = defaultdict(list)
        for task in tasks:
            task_type = self.process.description(task.detail).task_type
            if task_type == "launch":
                launches[task.device].append((task.start, task.end))
            elif task_type == activity.COMMUNICATION:
                collectives[task.device].append((task.start, task.end))

        for device in sorted(launches.keys() | collectives.keys()):
            computing, communicating = union(launches[device]), union(collectives[device])
            busy = union(computing + communicating)
            whole = (busy[0][0], busy[-1][1])
            for name, spans in {
                "Computing": computing,
                "Communication": communicating,
                "Communication(Not Overlapped)": without(communicating, computing),
                "Free": without([whole], busy),
            }.items():
                track = self.timeline.track(self.group("Overlap Analysis", device), name)
                track.extend(self.slice(start, end, name) for start, end in spans)

    def add_memory(self) -> None:
        for change in self.process.records[Kind.MEMORY]:
            series = self.timeline.counter(self.group("Memory", change.device), MEMORY_COUNTER)
            series.append((change.start + self.process.epoch_offset, change.link / (1 << 20)))


def add_process(timeline: Timeline, process: Process) -> None:
    layout, tasks = _Layout(timeline, process), activity.tasks_in_order(process)
    layout.add_annotations()
    layout.add_calls()
    layout.add_tasks(tasks)
    layout.add_launch_arrows()
    layout.add_overlap(tasks)
    layout.add_memory()
