"""Reading trace files, and settling which requests each record is about."""

from __future__ import annotations

import contextlib
import datetime
import functools
import json
import operator
import sqlite3
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..utils.log import logger

SCHEDULING = frozenset({"BatchSchedule", "batchFrameworkProcessing"})
EXECUTION = frozenset({"modelExec", "Execute", "modelRunnerExec"})
BATCHES = SCHEDULING | EXECUTION
_LATEST = 2**62


class NothingToRead(Exception):
    pass


@dataclass(eq=False)
class Process:
    name: str  # the file's, without its suffix
    meta: dict[str, Any]
    pid: int = 0
    aliases: dict[str, str] = field(default_factory=dict)


class Record:
    """`members` pairs each request's id with its iteration, or with None."""

    __slots__ = "attributes domain end json members name process start thread".split()  # noqa: SIM905

    def __init__(self, process: Process, row: tuple[Any, ...]) -> None:
        self.process = process
        self.start: int
        self.end: int
        self.name: str
        self.domain: str
        self.json: str
        self.start, self.end, self.name, self.domain, self.json, self.thread = row
        self.members: list[tuple[str, int | None]] = []
        try:
            self.attributes: dict[str, Any] = _decode(self.json)
        except (ValueError, RecursionError):
            self.attributes = None  # type: ignore[assignment]
        if type(self.attributes) is not dict:
            self.attributes = _salvage(self.json)
            self.json = json.dumps(self.attributes)

    def number(self, key: str) -> float | None:
        value = self.attributes.get(key)
        return value if type(value) in (int, float) and abs(value) < _LATEST else None  # type: ignore[arg-type]


@dataclass
class Trace:
    records: list[Record]  # in order of their start
    warnings: list[str]


def _refuse(constant: str) -> None:
    raise ValueError(constant)


_decode = json.JSONDecoder(parse_constant=_refuse).decode


def _salvage(text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if type(found := json.loads(text or "{}", parse_constant=str)) is dict:
            return found
    return {"message": text}


def milliseconds(nanoseconds: float | None) -> float | None:
    return None if nanoseconds is None else round(nanoseconds / 1000) / 1000


@functools.lru_cache(maxsize=16)
def _second(second: int) -> str:
    return datetime.datetime.fromtimestamp(second).strftime("%Y-%m-%d %H:%M:%S")


def local_time(nanoseconds: int) -> str:
    return f"{_second(nanoseconds // 10**9)}:{nanoseconds // 1000 % 10**6:06}"


def _read_file(path: Path) -> tuple[Process, list[Record]]:
    """Not read-only, since SQLite must roll back the last write of a process that was killed."""
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as db:
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > 1:
            raise sqlite3.DatabaseError(f"its format, version {version}, needs a newer hostcann")
        query = f"""
            SELECT timestamp, max(timestamp, end_time), CAST(ifnull(name, '') AS TEXT),
                CAST(ifnull(cat, '') AS TEXT), CAST(ifnull(args, '') AS TEXT), tid
            FROM slice WHERE typeof(timestamp) = 'integer' AND typeof(end_time) = 'integer'
                AND timestamp >= 0 AND max(timestamp, end_time) < {_LATEST}"""
        try:
            rows = db.execute(query).fetchall()
        except sqlite3.OperationalError:  # the quick way takes only valid UTF-8
            db.text_factory = lambda raw: raw.decode(errors="replace")
            rows = db.execute(query).fetchall()
        db.text_factory = lambda raw: raw.decode(errors="replace")
        process = Process(path.stem, dict(db.execute("SELECT name, value FROM Meta")))
        (process.pid,) = db.execute("SELECT pid FROM slice LIMIT 1").fetchone() or (0,)
    return process, [Record(process, row) for row in rows]


def _identity(value: Any) -> str:
    return str(int(value) if type(value) is float and value.is_integer() else value)


def _follow(aliases: dict[str, str], rid: str) -> str:
    seen = {rid}
    while rid in aliases and (rid := aliases[rid]) not in seen:
        seen.add(rid)
    return rid


def _share_aliases(processes: list[Process]) -> None:
    """A process's own links win, then its parent's, then any on which all processes agree."""
    agreed: dict[str, str] = {}
    disputed = set()
    for process in processes:
        disputed |= {k for k, v in process.aliases.items() if agreed.setdefault(k, v) != v}
    agreed = {alias: rid for alias, rid in agreed.items() if alias not in disputed}
    own = {(p.meta.get("hostname"), str(p.pid)): p.aliases for p in processes}
    for process in processes:
        parents = own.get((process.meta.get("hostname"), str(process.meta.get("ppid"))), {})
        known = {**agreed, **parents, **process.aliases}
        process.aliases = {alias: _follow(known, alias) for alias in known}


def _find_members(record: Record, batches_joined: Counter[str]) -> None:
    given = record.attributes["rid"]
    for item in given if type(given) is list else (given,):
        rid, turn = (item.get("rid"), item.get("iter")) if type(item) is dict else (item, None)
        if rid is None or rid == "":
            continue
        rid = rid if type(rid) is str else _identity(rid)
        rid = record.process.aliases.get(rid, rid)
        if type(turn) is not int or abs(turn) > _LATEST:
            turn = int(str(turn)) if str(turn).isdecimal() and len(str(turn)) < 18 else None
        if record.name in SCHEDULING:  # some servers leave the counting to us
            turn = batches_joined[rid] if turn is None else turn
            batches_joined[rid] += 1
        record.members.append((rid, turn))


def read_folder(folder: Path) -> Trace:
    trace, processes = Trace([], []), []
    for path in [folder] if folder.is_file() else sorted(folder.rglob("ms_service_*.db")):
        try:
            process, records = _read_file(path)
        except (sqlite3.Error, UnicodeError) as error:
            trace.warnings.append(f"Skipped {path.name}, which is damaged: {error}")
            continue
        processes.append(process)
        trace.records += records
        if "dropped" in process.meta:
            trace.warnings.append(f"{path.name} lost {process.meta['dropped']} records.")
    for warning in trace.warnings:
        logger.warning("%s", warning)
    if not processes:
        raise NothingToRead(f"there is no readable ms_service_*.db file in {folder}")
    trace.records.sort(key=operator.attrgetter("start"))
    for record in trace.records:
        if record.name == "Link" and {"from", "to"} <= record.attributes.keys():
            source, alias = (_identity(record.attributes[key]) for key in ("from", "to"))
            record.process.aliases[alias] = source
    _share_aliases(processes)
    batches_joined: Counter[str] = Counter()
    for record in trace.records:
        if "rid" in record.attributes:
            _find_members(record, batches_joined)
    return trace
