"""A timeline in Chrome's trace format, which Perfetto opens."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Iterator
from pathlib import Path

from .files import writing
from .timeline import Timeline


def _metadata(timeline: Timeline) -> Iterator[str]:
    def entry(kind: str, pid: int, tid: int, **args: object) -> str:
        return json.dumps({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args})

    label = f"{timeline.notice} Time 0 is {timeline.start} ns of Unix time.".strip()
    for name, group in timeline.groups.items():
        yield entry("process_name", group.pid, 0, name=name)
        yield entry("process_sort_index", group.pid, 0, sort_index=group.pid)
        yield entry("process_labels", group.pid, 0, labels=label)
        for lane in group.lanes:
            yield entry("thread_name", group.pid, lane.tid, name=lane.name)
            yield entry("thread_sort_index", group.pid, lane.tid, sort_index=lane.tid)


def _events(timeline: Timeline) -> Iterator[str]:
    """Times count from the start, since a double cannot hold Unix time to the nanosecond."""
    quoted = functools.cache(json.dumps)
    origin = timeline.start
    yield from _metadata(timeline)
    for group in timeline.groups.values():
        for lane in group.lanes:
            head = f'{{"ph":"X","pid":{lane.pid},"tid":{lane.tid},"name":'
            for s in lane.slices:
                yield (
                    f'{head}{quoted(s.name)},"ts":{(s.start - origin) / 1000:.3f},'
                    f'"dur":{(s.end - s.start) / 1000:.3f},"args":{s.details}}}'
                )
        for name, series in group.counters.items():
            head = f'{{"ph":"C","pid":{group.pid},"tid":0,"name":{quoted(name)},"ts":'
            for time, value in series:
                if math.isfinite(value):
                    yield f'{head}{(time - origin) / 1000:.3f},"args":{{"value":{value}}}}}'
    for number, (kind, source, target) in enumerate(timeline.arrows):
        # An arrow must go forwards, and a wait can begin before what it waits for.
        arrival = max(source.start, target.start)
        if arrival == target.start or arrival < target.end:
            head = f'{{"name":"{kind}","cat":"{kind}","id":{number},"pid":'
            yield (
                f'{head}{source.lane.pid},"tid":{source.lane.tid},"ph":"s",'
                f'"ts":{(source.start - origin) / 1000:.3f}}},\n'
                f'{head}{target.lane.pid},"tid":{target.lane.tid},"ph":"f","bp":"e",'
                f'"ts":{(arrival - origin) / 1000:.3f}}}'
            )


def write_trace(path: Path, timeline: Timeline, *, as_object: bool = False) -> None:
    """The format has two forms: an array of events, or an object that holds it."""
    with writing(path) as file:
        events = _events(timeline)
        file.write(('{"traceEvents":[\n' if as_object else "[\n") + next(events, ""))
        file.writelines(map(",\n".__add__, events))
        file.write("\n]}\n" if as_object else "\n]\n")
