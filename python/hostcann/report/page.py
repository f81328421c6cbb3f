"""One HTML file that needs no network. The data is JSON, which page.js shows only as text."""

from __future__ import annotations

import json
import math
import operator
from collections.abc import Iterator, Mapping
from pathlib import Path

from .files import writing
from .tables import Table, show
from .timeline import Series, Slice, Timeline

# These keep the page small enough to open, however long the program ran.
_MOST_SLICES = 60_000
_MOST_ROWS = 400
_MOST_POINTS = 2_000
_MOST_SERIES = 16
_LONGEST_DETAILS = 400


def _coarsen(slices: list[Slice], grain: int) -> Iterator[Slice]:
    """Merges runs of neighbours that together last less than `grain`."""
    first = 0
    while first < len(slices):
        last = first
        while last + 1 < len(slices) and slices[last + 1].end - slices[first].start < grain:
            last += 1

        if last == first:
            yield slices[first]
        else:
            yield Slice(slices[first].start, slices[last].end, f"{last - first + 1} merged")
        first = last + 1


def _thin(series: Series) -> Series:
    """Keeps the lowest, the highest and the last point of each stretch."""
    points = [point for point in series if math.isfinite(point[1])]
    if len(points) <= _MOST_POINTS:
        return points

    value_of = operator.itemgetter(1)
    step = math.ceil(3 * len(points) / _MOST_POINTS)
    kept = []
    for first in range(0, len(points), step):
        part = points[first : first + step]
        lowest, highest = min(part, key=value_of), max(part, key=value_of)
        kept += sorted({lowest, highest, part[-1]})
    return kept


def _rows_of(timeline: Timeline) -> Iterator[tuple[str, str, list[Slice]]]:
    """The group, label and slices of each depth of each subtrack. Only depth 0 has a label."""
    for group_name, group in timeline.groups.items():
        for subtrack in group.subtracks:
            by_depth: dict[int, list[Slice]] = {}
            for item in subtrack.slices:
                by_depth.setdefault(item.depth, []).append(item)
            for depth, items in by_depth.items():
                yield group_name, subtrack.name if depth == 0 else "", items


class Page:
    def __init__(self, title: str, notes: list[str]) -> None:
        self._sections: list[dict[str, object]] = []
        self._content = {"title": title, "notes": notes, "sections": self._sections}

    def add_table(self, title: str, table: Table) -> None:
        rows = [list(map(show, row)) for row in table.rows]
        self._add("table", title, columns=list(table.columns), isText=table.is_text, rows=rows)

    def add_chart(self, title: str, lines: Mapping[str, Series], timeline: Timeline) -> None:
        """Each value holds until the next. The time axis is the timeline's."""
        series = [
            {"name": name, "points": [(time - timeline.start, value) for time, value in thinned]}
            for name, points in list(lines.items())[:_MOST_SERIES]
            if (thinned := _thin(points))
        ]
        self._add("chart", title, series=series, span=timeline.end - timeline.start)

    def add_timeline(self, title: str, timeline: Timeline) -> None:
        all_rows = list(_rows_of(timeline))
        shown = all_rows[:_MOST_ROWS]
        hidden = len(all_rows) - len(shown)

        span = timeline.end - timeline.start
        is_crowded = sum(len(items) for _, _, items in shown) > _MOST_SLICES
        grain = 2 * span * len(shown) // _MOST_SLICES if is_crowded else 0
        texts: dict[str, int] = {}

        def pack(s: Slice) -> tuple[int, int, int, int]:
            name = texts.setdefault(s.name, len(texts))
            details = texts.setdefault(s.details[:_LONGEST_DETAILS], len(texts))
            return s.start - timeline.start, s.end - timeline.start, name, details

        rows = [
            {"group": group, "name": name, "slices": list(map(pack, _coarsen(items, grain)))}
            for group, name, items in shown
        ]
        self._add("timeline", title, rows=rows, texts=list(texts), span=span, hidden=hidden)

    def _add(self, kind: str, title: str, **fields: object) -> None:
        self._sections.append({"kind": kind, "title": title, **fields})

    def write(self, path: Path) -> None:
        here = Path(__file__)
        data = json.dumps(self._content, separators=(",", ":")).replace("<", "\\u003c")
        with writing(path) as file:
            file.write(here.with_suffix(".html").read_text(encoding="utf-8"))
            file.write(f'<script id="content" type="application/json">{data}</script>\n')
            file.write(f"<script>\n{here.with_suffix('.js').read_text('utf-8')}</script>\n")
