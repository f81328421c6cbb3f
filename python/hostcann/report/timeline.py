"""Slices on tracks, arrows between them, and counters. Times are integer nanoseconds."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

Series = list[tuple[int, float]]
Interval = tuple[int, int]


class Slice:
    """`details` is the text of a JSON object."""

    __slots__ = ("depth", "details", "end", "lane", "name", "start")
    lane: Lane
    depth: int

    def __init__(self, start: int, end: int, name: str, details: str = "{}") -> None:
        self.start, self.end, self.name, self.details = start, end, name, details


@dataclass(eq=False)
class Lane:
    """Slices that nest, in order of their start."""

    pid: int
    tid: int
    name: str
    slices: list[Slice] = field(default_factory=list)


@dataclass
class Group:
    pid: int
    tracks: dict[str, list[Slice]] = field(default_factory=dict)
    counters: dict[str, Series] = field(default_factory=dict)
    lanes: list[Lane] = field(default_factory=list)


def _nest(slices: list[Slice]) -> list[list[Slice]]:
    """Viewers drop a slice that straddles the end of another, so that one gets another lane."""
    lanes: list[tuple[list[Slice], list[int]]] = []
    for item in sorted(slices, key=lambda s: (s.start, -s.end)):
        for index in itertools.count():
            if index == len(lanes):
                lanes.append(([], []))
            members, open_ends = lanes[index]
            while open_ends and open_ends[-1] <= item.start:
                open_ends.pop()
            if not open_ends or item.end <= open_ends[-1]:
                break
        item.depth = len(open_ends)
        open_ends.append(item.end)
        members.append(item)
    return [members for members, _ in lanes]


class Timeline:
    def __init__(self, notice: str = "") -> None:
        self.notice = notice
        self.groups: dict[str, Group] = {}
        self.arrows: list[tuple[str, Slice, Slice]] = []
        self.start = self.end = 0

    def _group(self, name: str) -> Group:
        if name not in self.groups:
            self.groups[name] = Group(len(self.groups) + 1)
        return self.groups[name]

    def track(self, group: str, name: str) -> list[Slice]:
        return self._group(group).tracks.setdefault(name, [])

    def counter(self, group: str, name: str) -> Series:
        return self._group(group).counters.setdefault(name, [])

    def finish(self) -> None:
        """Sets every slice's lane and depth, and the times that the whole spans."""
        tids = itertools.count(len(self.groups) + 1)
        bounds = []
        for group in self.groups.values():
            for name in sorted(group.tracks, key=lambda name: (len(name), name)):
                for members in _nest(group.tracks[name]):
                    group.lanes.append(Lane(group.pid, next(tids), name, members))
                    bounds += [members[0].start, max(item.end for item in members)]
                    for item in members:
                        item.lane = group.lanes[-1]
            for series in filter(None, group.counters.values()):
                series.sort(key=lambda point: point[0])
                bounds += [series[0][0], series[-1][0]]
        self.start, self.end = min(bounds, default=0), max(bounds, default=0)


def union(intervals: Iterable[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def without(kept: Iterable[Interval], removed: list[Interval]) -> Iterator[Interval]:
    """Both are as `union` gives them."""
    index = 0
    for start, end in kept:
        while index < len(removed) and removed[index][0] < end:
            low, high = removed[index]
            if low > start:
                yield start, low
            start = max(start, high)
            if high > end:
                break
            index += 1
        if start < end:
            yield start, end


def length(intervals: Iterable[Interval]) -> int:
    return sum(end - start for start, end in intervals)
