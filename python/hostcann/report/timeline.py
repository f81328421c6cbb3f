"""Slices on tracks, arrows between them, and counters. Times are integer nanoseconds."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

Series = list[tuple[int, float]]
Interval = tuple[int, int]


class Slice:
    """`details` is the text of a JSON object."""

    __slots__ = ("depth", "details", "end", "name", "start", "subtrack")
    subtrack: Subtrack
    depth: int

    def __init__(self, start: int, end: int, name: str, details: str = "{}") -> None:
        self.start, self.end, self.name, self.details = start, end, name, details


@dataclass(eq=False)
class Subtrack:
    """Those of a track's slices that nest, in order of their start. Viewers show it as a thread."""

    pid: int
    tid: int
    name: str
    slices: list[Slice] = field(default_factory=list)


@dataclass
class Group:
    pid: int
    device: int | None = None
    tracks: dict[str, list[Slice]] = field(default_factory=dict)
    counters: dict[str, Series] = field(default_factory=dict)
    subtracks: list[Subtrack] = field(default_factory=list)


class _Nest:
    """Takes slices in order of their start."""

    def __init__(self) -> None:
        self.slices: list[Slice] = []
        self._open_ends: list[int] = []  # of the slices that are still going on, outermost first

    def try_to_add(self, item: Slice) -> bool:
        ends = self._open_ends
        while ends and ends[-1] <= item.start:
            ends.pop()
        if ends and item.end > ends[-1]:
            return False

        item.depth = len(ends)
        ends.append(item.end)
        self.slices.append(item)
        return True


def _nest(slices: list[Slice]) -> list[list[Slice]]:
    """Viewers drop a slice that straddles the end of another, so that one gets another subtrack."""
    nests: list[_Nest] = []
    for item in sorted(slices, key=lambda s: (s.start, -s.end)):
        for nest in nests:
            if nest.try_to_add(item):
                break
        else:
            nests.append(_Nest())
            nests[-1].try_to_add(item)
    return [nest.slices for nest in nests]


class Timeline:
    def __init__(self, notice: str = "") -> None:
        self.notice = notice
        self.groups: dict[str, Group] = {}
        self.arrows: list[tuple[str, Slice, Slice]] = []
        self.start = self.end = 0

    def group(self, name: str) -> Group:
        if name not in self.groups:
            self.groups[name] = Group(len(self.groups) + 1)
        return self.groups[name]

    def track(self, group: str, name: str) -> list[Slice]:
        return self.group(group).tracks.setdefault(name, [])

    def counter(self, group: str, name: str) -> Series:
        return self.group(group).counters.setdefault(name, [])

    def finish(self) -> None:
        """Sets every slice's subtrack and depth, and the times that the whole spans."""
        tids = itertools.count(len(self.groups) + 1)
        bounds = []
        for group in self.groups.values():
            for name in sorted(group.tracks, key=lambda name: (len(name), name)):
                for members in _nest(group.tracks[name]):
                    subtrack = Subtrack(pid=group.pid, tid=next(tids), name=name, slices=members)
                    group.subtracks.append(subtrack)
                    bounds += [members[0].start, max(item.end for item in members)]
                    for item in members:
                        item.subtrack = subtrack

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
