"""Slices on tracks, arrows between them, and counters. Times are integer nanoseconds."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from . import native
from .files import replacing

Series = list[tuple[int, float]]
Interval = tuple[int, int]


def exact_microseconds(nanoseconds: int) -> str:
    """With digits that a float would lose."""
    whole, fraction = divmod(nanoseconds, 1000)
    return f"{whole}.{fraction:03}"


class Timeline(native.Object):
    """A profiled process, or a server's spans, adds itself to one."""

    def __init__(self, notice: str = "") -> None:
        super().__init__("hc_tracks")
        self.notice = notice
        self.start = self.end = 0

    def finish(self) -> None:
        """Comes between adding to it and reading it."""
        self.start, self.end = native.call("hc_tracks_finish", self.handle)

    def write_trace(
        self, path: Path, *, as_object: bool = False, in_unix_time: bool = False
    ) -> None:
        """In Chrome's format, which Perfetto opens: an array of events, or an object that holds it.

        Times count from the timeline's start, unless they must line up with another tool's.
        """
        with replacing(path) as file:
            how = self.notice, as_object, in_unix_time
            native.call("hc_tracks_write_trace", self.handle, file.fileno(), *how)

    def view(self, most_rows: int, most_slices: int) -> Any:
        """An hc_page_view, which lasts until the next."""
        return native.call_filling(
            "hc_page_view", "hc_tracks_view", self.handle, most_rows, most_slices
        )

    def lines(self, chart: str, most_points: int) -> Iterator[tuple[str, Series]]:
        """Each line's label and points."""
        for line in itertools.count():
            label, *points = native.call(
                "hc_tracks_chart_line", self.handle, chart, line, most_points
            )
            if label is None:
                return
            yield label, [(point.time, point.value) for point in native.items("hc_point", *points)]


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
