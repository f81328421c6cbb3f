"""Reading trace files, and settling which requests each record is about."""

from __future__ import annotations

import datetime
import functools
import json
import operator
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hostcann.report.tables import printable

from ..utils.log import logger
from . import messages
from .files import LATEST, Row, read_recordings

SCHEDULING = frozenset({"BatchSchedule", "batchFrameworkProcessing"})
EXECUTION = frozenset({"modelExec", "Execute", "modelRunnerExec"})
BATCHES = SCHEDULING | EXECUTION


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

    __slots__ = (
        "attributes",
        "domain",
        "end",
        "json",
        "members",
        "name",
        "process",
        "start",
        "thread",
    )

    def __init__(self, process: Process, row: Row) -> None:
        self.process = process
        self.start, self.end, self.name, self.domain, self.json, self.thread = row
        self.members: list[tuple[str, int | None]] = []

        try:
            attributes = _decode(self.json)
        except (ValueError, RecursionError):
            attributes = None
        if type(attributes) is not dict:
            attributes = _salvage(self.json)
            self.json = json.dumps(attributes)
        self.attributes: dict[str, Any] = attributes

    def number(self, key: str) -> float | None:
        value: Any = self.attributes.get(key)
        return value if type(value) in (int, float) and abs(value) < LATEST else None


@dataclass
class Trace:
    records: list[Record]  # in order of their start
    warnings: list[str]


def _refuse(constant: str) -> None:
    raise ValueError(constant)


_decode = json.JSONDecoder(parse_constant=_refuse).decode


def _salvage(text: str) -> dict[str, Any]:
    found = messages.salvage(text or "{}")
    return {"message": text} if found is None else found


def milliseconds(nanoseconds: float | None) -> float | None:
    return None if nanoseconds is None else round(nanoseconds / 1000) / 1000


@functools.lru_cache(maxsize=16)
def _second(second: int) -> str:
    return datetime.datetime.fromtimestamp(second).strftime("%Y-%m-%d %H:%M:%S")


def local_time(nanoseconds: int) -> str:
    second, microsecond = divmod(nanoseconds // 1000, 10**6)
    return f"{_second(second)}:{microsecond:06}"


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
        for alias, rid in process.aliases.items():
            if agreed.setdefault(alias, rid) != rid:
                disputed.add(alias)
    agreed = {alias: rid for alias, rid in agreed.items() if alias not in disputed}

    own = {(p.meta.get("hostname"), str(p.pid)): p.aliases for p in processes}
    for process in processes:
        parents = own.get((process.meta.get("hostname"), str(process.meta.get("ppid"))), {})
        known = {**agreed, **parents, **process.aliases}
        process.aliases = {alias: _follow(known, alias) for alias in known}


def _iteration_in_text(value: Any) -> int | None:
    digits = str(value)
    return int(digits) if digits.isdecimal() and len(digits) < 18 else None


def _find_members(record: Record, batches_joined: Counter[str]) -> None:
    given = record.attributes["rid"]
    for item in given if type(given) is list else (given,):
        if type(item) is dict:
            rid, iteration = item.get("rid"), item.get("iter")
        else:
            rid, iteration = item, None
        if rid is None or rid == "":
            continue

        rid = rid if type(rid) is str else _identity(rid)
        rid = record.process.aliases.get(rid, rid)
        if type(iteration) is not int or abs(iteration) > LATEST:
            iteration = _iteration_in_text(iteration)

        if record.name in SCHEDULING:
            if iteration is None:  # some servers leave the counting to us
                iteration = batches_joined[rid]
            batches_joined[rid] += 1
        record.members.append((rid, iteration))


def read_folder(folder: Path) -> Trace:
    trace, processes = Trace([], []), []
    for recording in read_recordings(folder):
        trace.warnings += map(printable, recording.warnings)
        if recording.is_readable:
            processes.append(Process(recording.name, recording.meta, recording.pid))
            trace.records += (Record(processes[-1], row) for row in recording.rows)
    if not processes:
        for warning in trace.warnings:
            logger.warning("%s", warning)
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
