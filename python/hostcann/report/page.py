"""One HTML file that needs no network. The data is JSON, which page.js shows only as text."""

from __future__ import annotations

import itertools
import json
from pathlib import Path
from typing import Any

from .files import writing
from .tables import Table, show
from .timeline import Timeline

# These keep the page small enough to open, however long the program ran.
_MOST_SLICES = 60_000
_MOST_ROWS = 400
_MOST_POINTS = 2_000
_MOST_SERIES = 16
_LONGEST_DETAILS = 600


class Page:
    def __init__(self, title: str, notes: list[str]) -> None:
        self._sections: list[dict[str, object]] = []
        self._content = {"title": title, "notes": notes, "sections": self._sections}

    def add_table(
        self, title: str, table: Table, *, is_searchable: bool = False, leads_to: str | None = None
    ) -> None:
        """A click on a row's first cell searches the section that it leads to for that text."""
        rows = [list(map(show, row)) for row in table.rows]
        how = {"isText": table.is_text, "isSearchable": is_searchable, "leadsTo": leads_to}
        self._add("table", title, columns=list(table.columns), rows=rows, **how)

    def add_chart(self, title: str, timeline: Timeline) -> None:
        """Of the timeline's lines for that title. Each value holds until the next."""
        series = [
            {"name": name, "points": [(time - timeline.start, value) for time, value in points]}
            for name, points in itertools.islice(timeline.lines(title, _MOST_POINTS), _MOST_SERIES)
            if points
        ]
        self._add("chart", title, series=series, span=timeline.end - timeline.start)

    def add_timeline(self, title: str, timeline: Timeline) -> None:
        view = timeline.view(_MOST_ROWS, _MOST_SLICES)
        rows: list[dict[str, Any]] = [
            {"group": row.group.decode(), "name": row.name.decode(), "slices": []}
            for row in view.rows[: view.row_count]
        ]

        texts: dict[str, int] = {}
        for s in view.slices[: view.slice_count]:
            if s.merged_count > 1:
                name, details = f"{s.merged_count} merged", "{}"
            else:
                name, details = s.name.decode(), s.details.decode()[:_LONGEST_DETAILS]
            numbers = (texts.setdefault(text, len(texts)) for text in (name, details))
            times = s.start - timeline.start, s.end - timeline.start
            rows[s.row]["slices"].append((*times, *numbers))

        span = timeline.end - timeline.start
        self._add(
            "timeline", title, rows=rows, texts=list(texts), span=span, hidden=view.hidden_rows
        )

    def _add(self, kind: str, title: str, **fields: object) -> None:
        self._sections.append({"kind": kind, "title": title, **fields})

    def write(self, path: Path) -> None:
        here = Path(__file__)
        data = json.dumps(self._content, separators=(",", ":")).replace("<", "\\u003c")
        with writing(path) as file:
            file.write(here.with_suffix(".html").read_text(encoding="utf-8"))
            file.write(f'<script id="content" type="application/json">{data}</script>\n')
            file.write(f"<script>\n{here.with_suffix('.js').read_text('utf-8')}</script>\n")
