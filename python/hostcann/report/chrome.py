"""A timeline in Chrome's trace format, which Perfetto opens."""

from __future__ import annotations

import functools
import itertools
import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path

from .files import writing
from .timeline import Group, Subtrack, Timeline

Clock = Callable[[int], str]  # gives a time as JSON


def exact_microseconds(nanoseconds: int) -> str:
    """With digits that a float would lose."""
    whole, fraction = divmod(nanoseconds, 1000)
    return f"{whole}.{fraction:03}"


def _metadata(timeline: Timeline, origin: int) -> Iterator[str]:
    def entry(kind: str, pid: int, tid: int, **args: object) -> str:
        return json.dumps({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args})

    label = f"{timeline.notice} Time 0 is {origin} ns of Unix time.".strip()
    for name, group in timeline.groups.items():
        yield entry("process_name", group.pid, 0, name=name)
        yield entry("process_sort_index", group.pid, 0, sort_index=group.pid)
        device = "" if group.device is None else f"NPU {group.device} "
        yield entry("process_labels", group.pid, 0, labels=device + label)
        for subtrack in group.subtracks:
            yield entry("thread_name", group.pid, subtrack.tid, name=subtrack.name)
            yield entry("thread_sort_index", group.pid, subtrack.tid, sort_index=subtrack.tid)


# A trace can have millions of events, so they are formatted here, where json.dumps would take
# several times as long. Every name still goes through it.


def _slices(subtrack: Subtrack, clock: Clock, quoted: Callable[[str], str]) -> Iterator[str]:
    head = f'{{"ph":"X","pid":{subtrack.pid},"tid":{subtrack.tid},"name":'
    for s in subtrack.slices:
        yield (
            f'{head}{quoted(s.name)},"ts":{clock(s.start)},'
            f'"dur":{(s.end - s.start) / 1000:.3f},"args":{s.details}}}'
        )


def _counters(group: Group, clock: Clock) -> Iterator[str]:
    for name, series in group.counters.items():
        head = f'{{"ph":"C","pid":{group.pid},"tid":0,"name":{json.dumps(name)},"ts":'
        for time, value in series:
            if math.isfinite(value):
                yield f'{head}{clock(time)},"args":{{"value":{value}}}}}'


def _arrows(timeline: Timeline, clock: Clock, quoted: Callable[[str], str]) -> Iterator[str]:
    for number, (kind, source, target) in enumerate(timeline.arrows):
        # An arrow must go forwards, and a wait can begin before what it waits for.
        arrival = max(source.start, target.start)
        is_within_target = arrival == target.start or arrival < target.end
        if is_within_target:
            head = f'{{"name":{quoted(kind)},"cat":{quoted(kind)},"id":{number},"pid":'
            yield (
                f'{head}{source.subtrack.pid},"tid":{source.subtrack.tid},"ph":"s",'
                f'"ts":{clock(source.start)}}},\n'
                f'{head}{target.subtrack.pid},"tid":{target.subtrack.tid},"ph":"f","bp":"e",'
                f'"ts":{clock(arrival)}}}'
            )


def _events(timeline: Timeline, in_unix_time: bool) -> Iterator[str]:
    origin = 0 if in_unix_time else timeline.start

    def clock(time: int) -> str:
        """A double cannot hold Unix time to the nanosecond, so that is given as text."""
        return f'"{exact_microseconds(time)}"' if in_unix_time else f"{(time - origin) / 1000:.3f}"

    quoted = functools.cache(json.dumps)
    parts = [_metadata(timeline, origin)]
    for group in timeline.groups.values():
        parts += (_slices(subtrack, clock, quoted) for subtrack in group.subtracks)
        parts.append(_counters(group, clock))
    return itertools.chain(*parts, _arrows(timeline, clock, quoted))


def write_trace(
    path: Path, timeline: Timeline, *, as_object: bool = False, in_unix_time: bool = False
) -> None:
    """The format has two forms: an array of events, or an object that holds it.

    Times count from the timeline's start, unless they must line up with another tool's.
    """
    opening, closing = ('{"traceEvents":[\n', "\n]}\n") if as_object else ("[\n", "\n]\n")
    events = _events(timeline, in_unix_time)
    with writing(path) as file:
        file.write(opening + next(events, ""))
        file.writelines(",\n" + event for event in events)
        file.write(closing)
