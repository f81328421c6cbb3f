"""profiler.db: the tables, and the timeline in the trace tables."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from hostcann.report.files import replacing
from hostcann.report.tables import Row, Table
from hostcann.report.timeline import Timeline


def _storable(row: Row) -> Row:
    """JSON can hold half of a surrogate pair, and SQLite cannot."""
    return [x.encode(errors="backslashreplace").decode() if type(x) is str else x for x in row]


def _add(db: sqlite3.Connection, name: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
    quoted = ", ".join(f'"{column}"' for column in columns)
    db.execute(f"CREATE TABLE {name} ({quoted})")
    insertion = f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})"

    # Few rows need _storable, so only one that SQLite refuses goes through it.
    current: Row = ()
    remaining = ((current := row) for row in rows)
    while True:
        try:
            db.executemany(insertion, remaining)
            return
        except UnicodeError:
            db.execute(insertion, _storable(current))


def _flows(timeline: Timeline) -> Iterator[Row]:
    for number, (kind, source, target) in enumerate(timeline.arrows):
        yield number, kind, source.subtrack.tid, source.start, "s"
        yield number, kind, target.subtrack.tid, target.start, "f"


def _add_timeline(db: sqlite3.Connection, timeline: Timeline) -> None:
    groups = timeline.groups
    subtracks = [subtrack for group in groups.values() for subtrack in group.subtracks]
    _add(db, "process", ("pid", "process_name"), ((g.pid, name) for name, g in groups.items()))
    threads = ((subtrack.tid, subtrack.pid, subtrack.name) for subtrack in subtracks)
    _add(db, "thread", ("track_id", "pid", "thread_name"), threads)

    slices = (
        (s.start, s.end - s.start, s.name, s.depth, subtrack.tid, s.details, s.end)
        for subtrack in subtracks
        for s in subtrack.slices
    )
    columns = ("timestamp", "duration", "name", "depth", "track_id", "args", "end_time")
    _add(db, "slice", columns, slices)

    points = (
        (name, group.pid, time, json.dumps({"value": value}))
        for group in groups.values()
        for name, series in group.counters.items()
        for time, value in series
    )
    _add(db, "counter", ("name", "pid", "timestamp", "args"), points)
    _add(db, "flow", ("flow_id", "name", "track_id", "timestamp", "type"), _flows(timeline))


def _fill(db: sqlite3.Connection, tables: Mapping[str, Table], timeline: Timeline) -> None:
    db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
    for name, table in tables.items():
        _add(db, name, table.columns, table.rows)
    _add_timeline(db, timeline)
    db.commit()


def write(path: Path, tables: Mapping[str, Table], timeline: Timeline) -> None:
    # SQLite opens files only by name and follows links, so it works outside the output folder.
    descriptor, name = tempfile.mkstemp(suffix=".db")
    with open(descriptor, "rb") as scratch:
        try:
            db = sqlite3.connect(name)
        finally:
            os.unlink(name)  # with no journal, it needs the name no longer

        with contextlib.closing(db):
            try:
                _fill(db, tables, timeline)
            except sqlite3.Error as error:
                place = f"{path}, by way of {tempfile.gettempdir()}"
                raise sqlite3.Error(f"cannot write {place}: {error}") from error

        with replacing(path) as file:
            shutil.copyfileobj(scratch, file)
