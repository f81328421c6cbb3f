"""Reading what a process has left: its database, and any spans that had yet to reach it."""

from __future__ import annotations

import contextlib
import glob
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hostcann.profiler import NOTICE, activity
from hostcann.profiler import records as recorder
from hostcann.report.tables import printable

from ..utils.log import logger
from . import messages
from .spans import LATEST, Row, Spans, lenient


class NothingToRead(Exception):
    pass


@dataclass
class Recording:
    name: str  # the database's, without its suffix
    meta: dict[str, Any] = field(default_factory=dict)
    pid: int = 0
    is_readable: bool = False
    warnings: list[str] = field(default_factory=list)


def _open_database(path: Path, recording: Recording) -> None:
    """Not read-only, since SQLite must roll back the last write of a process that was killed."""
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as db:
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > 1:
            raise sqlite3.DatabaseError(f"its format, version {version}, needs a newer hostcann")

        db.text_factory = lenient
        recording.meta = dict(db.execute("SELECT name, value FROM Meta"))
        query = "SELECT CAST(ifnull(pid, 0) AS INTEGER) FROM slice LIMIT 1"
        (recording.pid,) = db.execute(query).fetchone() or (0,)
    recording.is_readable = True


def _recover(process: recorder.Process, spans: Spans) -> int:
    """Adds the spans that the database lacks, and gives their number."""
    count = 0
    for span, payload in process.spans:
        start, end = span.start + process.epoch_offset, span.end + process.epoch_offset
        texts = lenient(payload).split("\0")
        is_whole = len(texts) == 4 and 0 <= start <= end < LATEST
        if not is_whole or spans.has(str(span.thread), end):
            continue

        name, domain, attributes, _ = texts
        if span.level:  # the name and the domain are among the attributes
            name, domain, attributes = messages.unpack(attributes)
        spans.add(Row(start, end, name, domain, attributes, str(span.thread)))
        count += 1
    return count


def _read_traces(paths: list[Path], recording: Recording) -> list[recorder.Process]:
    processes = []
    for path in paths:
        try:
            processes.append(recorder.read_process(path))
        except FileNotFoundError:
            continue  # its process has just moved it all into the database
        except (OSError, ValueError) as error:
            recording.warnings.append(f"The trace is incomplete without {path.name}: {error}.")
    return processes


def _note_drops(processes: list[recorder.Process], recording: Recording) -> None:
    """A .trace file's count includes those that its process had put in the database."""
    noted = str(recording.meta.get("dropped", 0))
    in_database = int(noted) if noted.isdecimal() else 0
    in_traces = sum(process.dropped for process in processes)
    count = max(in_database, in_traces)
    if count:
        reason = next((f": {p.reason}" for p in processes if p.reason), "")
        recording.warnings.append(
            f"{recording.name} lost {count} records when recording stopped early{reason}."
        )


def _skip_database(database: Path, recording: Recording, reason: object) -> None:
    recording.is_readable = False
    recording.warnings.append(f"Skipped {database.name}, which is damaged: {reason}")


def _read_recording(database: Path, traces: list[Path], spans: Spans) -> Recording:
    recording = Recording(database.stem)
    # These first, since a running process moves spans from them into the database.
    processes = _read_traces(traces, recording)
    try:
        if not traces or (database.exists() and database.stat().st_size):
            _open_database(database, recording)
    except (sqlite3.Error, UnicodeError) as error:
        was_never_begun = bool(traces) and not database.stat().st_size  # and is now rolled back
        if not was_never_begun:
            _skip_database(database, recording, error)

    for process in processes:
        recording.meta = {"hostname": process.host, "ppid": process.parent_pid, **recording.meta}
        recording.pid = process.pid
    spans.add_process(recording.name, recording.pid, recording.meta)
    try:
        if recording.is_readable:
            spans.read_database(database)
    except OSError as error:
        _skip_database(database, recording, error.strerror)

    if processes:
        recording.is_readable = True
        recovered = sum(_recover(process, spans) for process in processes)
        recording.warnings.append(
            f"{recording.name} was cut short: the process was killed, is still running, or could "
            f"not write its database. {recovered} records were read from its .trace file."
        )
    if limit := recording.meta.get("stopped_by"):
        recording.warnings.append(f"{recording.name} stopped recording at the config's {limit}.")
    _note_drops(processes, recording)
    return recording


def _read_recordings(source: Path, spans: Spans) -> list[Recording]:
    """Of one database, or of all below a folder."""
    if source.is_file():
        databases = [source]
        traces = list(source.parent.glob(f"{glob.escape(source.stem)}-*.trace"))
    else:
        databases = list(source.rglob("ms_service_*.db"))
        traces = list(source.rglob("ms_service_*-*.trace"))

    traces_of: defaultdict[Path, list[Path]] = defaultdict(list, {path: [] for path in databases})
    for path in sorted(traces):
        traces_of[path.with_name(f"{path.stem.rpartition('-')[0]}.db")].append(path)
    return [_read_recording(*files, spans) for files in sorted(traces_of.items())]


def read(source: Path) -> tuple[Spans, list[str]]:
    """Gives the spans, whose timeline has any device tasks too, and a warning for each loss."""
    spans = Spans()
    recordings = _read_recordings(source, spans)
    warnings = [printable(warning) for recording in recordings for warning in recording.warnings]
    if not any(recording.is_readable for recording in recordings):
        for warning in warnings:
            logger.warning("%s", warning)
        raise NothingToRead(f"there is no readable ms_service_*.db file in {source}")
    spans.finish()

    for profile in map(recorder.read_folder, sorted(source.rglob("PROF_*"))):
        warnings += (f"Device tasks: {printable(loss)}" for loss in profile.losses)
        for process in profile.processes:
            spans.timeline.notice = NOTICE
            activity.lay_out(process, spans.timeline)
    spans.timeline.finish()
    return spans, warnings
