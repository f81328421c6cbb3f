"""Reading what a process has left: its database, and any spans that had yet to reach it."""

from __future__ import annotations

import contextlib
import glob
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hostcann.profiler import records as recorder

from . import messages

LATEST = 2**62  # no sound time or count is larger
Row = tuple[int, int, str, str, str, int]  # start, end, name, domain, attributes, thread


@dataclass
class Recording:
    name: str  # the database's, without its suffix
    rows: list[Row] = field(default_factory=list)
    meta: dict[str, Any] = field(default_factory=dict)
    pid: int = 0
    is_readable: bool = False
    warnings: list[str] = field(default_factory=list)


def _lenient(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _unpacked(row: Row) -> Row:
    """A message that the recorder could not read is stored as the name."""
    start, end, name, domain, attributes, thread = row
    is_message = attributes == "{}" and not domain and name.lstrip().startswith("{")
    return (start, end, *messages.unpack(name), thread) if is_message else row


def _read_database(path: Path, recording: Recording) -> None:
    """Not read-only, since SQLite must roll back the last write of a process that was killed."""
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as db:
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > 1:
            raise sqlite3.DatabaseError(f"its format, version {version}, needs a newer hostcann")

        query = f"""
            SELECT timestamp, max(timestamp, end_time), CAST(ifnull(name, '') AS TEXT),
                CAST(ifnull(cat, '') AS TEXT), CAST(ifnull(args, '') AS TEXT), tid
            FROM slice WHERE typeof(timestamp) = 'integer' AND typeof(end_time) = 'integer'
                AND timestamp >= 0 AND max(timestamp, end_time) < {LATEST}"""
        try:
            rows = db.execute(query).fetchall()
        except sqlite3.OperationalError:  # the quick way takes only valid UTF-8
            db.text_factory = _lenient
            rows = db.execute(query).fetchall()
        db.text_factory = _lenient
        recording.meta = dict(db.execute("SELECT name, value FROM Meta"))
        (recording.pid,) = db.execute("SELECT pid FROM slice LIMIT 1").fetchone() or (0,)

    recording.rows = list(map(_unpacked, rows))
    recording.is_readable = True


def _recover(process: recorder.Process, recording: Recording) -> int:
    """Adds the spans that the database lacks, and gives their number."""
    stored = {(thread, end) for _, end, _, _, _, thread in recording.rows}
    count_before = len(recording.rows)
    for span, payload in process.spans:
        start, end = span.start + process.epoch_offset, span.end + process.epoch_offset
        texts = _lenient(payload).split("\0")
        is_whole = len(texts) == 4 and 0 <= start <= end < LATEST
        if not is_whole or (span.thread, end) in stored:
            continue

        name, domain, attributes, _ = texts
        if span.level:  # the name and the domain are among the attributes
            name, domain, attributes = messages.unpack(attributes)
        recording.rows.append((start, end, name, domain, attributes or "{}", span.thread))

    recording.meta = {"hostname": process.host, "ppid": process.parent_pid, **recording.meta}
    recording.pid = process.pid
    recording.is_readable = True
    return len(recording.rows) - count_before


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


def _read_recording(database: Path, traces: list[Path]) -> Recording:
    recording = Recording(database.stem)
    # These first, since a running process moves spans from them into the database.
    processes = _read_traces(traces, recording)
    try:
        if not traces or (database.exists() and database.stat().st_size):
            _read_database(database, recording)
    except (sqlite3.Error, UnicodeError) as error:
        was_never_begun = bool(traces) and not database.stat().st_size  # and is now rolled back
        if not was_never_begun:
            recording.warnings.append(f"Skipped {database.name}, which is damaged: {error}")

    if processes:
        recovered = sum(_recover(process, recording) for process in processes)
        recording.warnings.append(
            f"{recording.name} was cut short: the process was killed, is still running, or could "
            f"not write its database. {recovered} records were read from its .trace file."
        )
    if limit := recording.meta.get("stopped_by"):
        recording.warnings.append(f"{recording.name} stopped recording at the config's {limit}.")
    _note_drops(processes, recording)
    return recording


def read_recordings(source: Path) -> list[Recording]:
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
    return [_read_recording(*files) for files in sorted(traces_of.items())]
