"""Reading trace files. docs/profiling.md has their format."""

from __future__ import annotations

import ctypes
import enum
import itertools
import json
import os
import re
import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from hostcann import _native
from hostcann._native import enumerator
from hostcann.report import native

_CHUNK = 64 << 10
_HEADER = struct.Struct("<8sIIqQ64s64s64sI")
_RECORD = struct.Struct("<BBhIqqQQQQIi")
_TYPE_NAMES = "FLOAT FLOAT16 DOUBLE BOOL INT4 INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
_DTYPES = {enumerator(f"ACL_{name}"): name for name in _TYPE_NAMES.split()}
_DTYPES[enumerator("ACL_BF16")] = "DT_BF16"
SIGNAL_FILE = "host/signal"  # in a profile's folder: the signal that ended the program, if any
SIZE_LIMIT = "it has reached its size limit"  # the recorder's reason, at a limit that was asked for


class Kind(enum.IntEnum):
    TEXT = 1
    CALL = 2
    SUBMIT = 3
    TASK = 4
    MEMORY = 5
    MARK = 6
    RANGE_START = 7
    RANGE_END = 8
    DEVICE_TIME = 9
    SEEN = 10
    REPLAY = 11
    PASS = 12
    SPAN = 13
    UNFINISHED = 255


_END_OF_CHUNK = 0  # in place of a kind
_WITH_PAYLOAD = frozenset({Kind.TEXT, Kind.SPAN, Kind.UNFINISHED})
# Calls, submissions, tasks and changes of memory come by the million, and go straight to C.
_RARE_KIND = re.compile(rb"[^\x02-\x05]")


class Record(NamedTuple):
    kind: int
    level: int
    device: int
    thread: int
    start: int
    end: int
    name: int
    detail: int
    id: int
    link: int
    stream: int
    status: int


class Operands(NamedTuple):
    """Each has the operands' values, with semicolons between."""

    shapes: str
    types: str
    formats: str


class Description(NamedTuple):
    task_type: str
    operator: str
    program: str
    inputs: Operands
    outputs: Operands

    @property
    def details(self) -> str:
        """For the timeline."""
        fields = {"Task Type": self.task_type, "OP Type": self.operator, "Model": self.program}
        for side, operands in (("Input", self.inputs), ("Output", self.outputs)):
            fields |= {f"{side} Shapes": operands.shapes, f"{side} Data Types": operands.types}
        return json.dumps({name: value for name, value in fields.items() if value})


def _decode(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def _join(operands: list[Operands]) -> Operands:
    return Operands(
        shapes=";".join(operand.shapes for operand in operands),
        types=";".join(operand.types for operand in operands),
        formats=";".join(operand.formats for operand in operands),
    )


def _describe(raw: bytes) -> Description:
    """Three names, each ended by a zero. Then for each operand, a header and its dimensions."""
    has_names = raw.count(0) >= 3
    task_type, operator, program, packed = raw.split(b"\0", 3) if has_names else [b""] * 4
    numbers = iter(struct.unpack_from(f"<{len(packed) // 8}q", packed))

    inputs: list[Operands] = []
    outputs: list[Operands] = []
    for header in numbers:
        is_output, dtype, rank = header & 1, (header >> 8) & 0xFF, (header >> 16) & 0xFF
        shape = ",".join(map(str, itertools.islice(numbers, rank)))
        side = outputs if is_output else inputs
        side.append(Operands(shapes=shape, types=_DTYPES.get(dtype, str(dtype)), formats="ND"))

    return Description(
        task_type=_decode(task_type),
        operator=_decode(operator),
        program=_decode(program),
        inputs=_join(inputs),
        outputs=_join(outputs),
    )


@dataclass
class Process:
    pid: int
    program: str
    host: str
    epoch_offset: int  # from the records' clock to Unix time
    dropped: int
    reason: str  # why records were dropped
    parent_pid: int
    spans: list[tuple[Record, bytes]] = field(default_factory=list)  # a server's, with payloads
    # Of the rare kinds. `activity` has the others.
    records: defaultdict[int, list[Record]] = field(default_factory=lambda: defaultdict(list))
    last_time: int = 0  # in the activity
    _raw: dict[int, bytes] = field(default_factory=dict)
    _texts: dict[int, str] = field(default_factory=dict)
    _descriptions: dict[int, Description] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.activity = native.Object("hc_activity", self.pid, f"{self.program} {self.pid}")

    def totals(self, *, of_calls: bool) -> Sequence[Any]:
        """Each is an hc_totals."""
        found = native.call("hc_activity_totals", self.activity.handle, of_calls)
        return native.items("hc_totals", *found)

    def set_epoch_offset(self, offset: int) -> None:
        self.epoch_offset = offset
        native.call_plain("hc_activity_set_offset", self.activity.handle, offset)

    def text(self, key: int) -> str:
        if key not in self._texts:
            self._texts[key] = _decode(self._raw.get(key, b""))
        return self._texts[key]

    def description(self, key: int) -> Description:
        if key not in self._descriptions:
            self._descriptions[key] = _describe(self._raw.get(key, b""))
        return self._descriptions[key]

    def read_records(self, file: BinaryIO) -> None:
        """From the file's position to its end."""
        position, size = file.tell(), os.fstat(file.fileno()).st_size
        while size - position >= _RECORD.size:
            position = self._read_chunk(file, position, size)

        self._define_texts()
        self.last_time = native.call_plain("hc_activity_finish", self.activity.handle)

    def _read_chunk(self, file: BinaryIO, start: int, file_size: int) -> int:
        """From `start` to the end of its chunk. Gives where the next record is."""
        chunk_end = _round_up(start + 1, _CHUNK)
        data = os.pread(file.fileno(), chunk_end - start, start)
        kinds = data[: len(data) // _RECORD.size * _RECORD.size : _RECORD.size]

        runs, index, following = [], 0, chunk_end
        while rare := _RARE_KIND.search(kinds, index):
            runs.append(data[index * _RECORD.size : rare.start() * _RECORD.size])
            record = Record._make(_RECORD.unpack_from(data, rare.start() * _RECORD.size))
            after = start + rare.end() * _RECORD.size
            payload_size = record.link if record.kind in _WITH_PAYLOAD else 0
            if record.kind == _END_OF_CHUNK or payload_size > file_size - after:
                break

            if record.kind in _WITH_PAYLOAD:
                self._add_payload(record, os.pread(file.fileno(), payload_size, after))
            else:
                self.records[record.kind].append(record)
            payload_end = _round_up(after + payload_size, _RECORD.size)
            index, following = (payload_end - start) // _RECORD.size, max(chunk_end, payload_end)
        else:
            runs.append(data[index * _RECORD.size : len(kinds) * _RECORD.size])

        common = b"".join(runs)
        count = len(common) // _RECORD.size
        native.call("hc_activity_add_records", self.activity.handle, common, count)
        return following

    def _keys(self, *, of_descriptions: bool) -> list[int]:
        address, count = native.call("hc_activity_keys", self.activity.handle, of_descriptions)
        return list((ctypes.c_uint64 * count).from_address(address))

    def _define_texts(self) -> None:
        handle = self.activity.handle
        for index, key in enumerate(self._keys(of_descriptions=False)):
            native.call("hc_activity_define_name", handle, index, self.text(key))

        for index, key in enumerate(self._keys(of_descriptions=True)):
            d = self.description(key)
            texts = d.task_type, d.operator, d.program, *d.inputs, *d.outputs, d.details
            described = _native.struct("hc_task_description")(*map(native.encode, texts))
            native.call("hc_activity_define_description", handle, index, ctypes.byref(described))

    def _add_payload(self, record: Record, payload: bytes) -> None:
        if record.kind == Kind.TEXT:
            self._raw[record.name] = payload
        elif record.kind == Kind.SPAN:
            self.spans.append((record, payload))


@dataclass
class Profile:
    processes: list[Process] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)  # a sentence for each thing that is missing
    is_damaged: bool = False  # something is missing, other than by a limit that was asked for


def _round_up(value: int, multiple: int) -> int:
    return (value + multiple - 1) // multiple * multiple


def read_process(path: Path) -> Process:
    with path.open("rb") as file:
        header = file.read(_CHUNK).ljust(_HEADER.size, b"\0")
        if not any(header):
            raise ValueError("its process could write nothing into it, so its records are lost")

        magic, version, pid, offset, dropped, *texts, parent_pid = _HEADER.unpack_from(header)
        if magic != b"hctrace\0":
            raise ValueError("it is not a trace")
        if version != 1:
            raise ValueError(f"its format, version {version}, needs a newer hostcann")

        program, host, reason = (_decode(text.split(b"\0")[0]) for text in texts)
        process = Process(
            pid=pid,
            program=program,
            host=host,
            epoch_offset=offset,
            dropped=dropped,
            reason=reason,
            parent_pid=parent_pid,
        )
        process.read_records(file)
    return process


def _describe_drops(processes: list[Process]) -> str:
    count = sum(process.dropped for process in processes)
    reasons = "; ".join(sorted({process.reason for process in processes if process.reason}))
    text = f"{count} records were dropped when the recording stopped early"
    return f"{text}: {reasons}." if reasons else f"{text}."


def read_folder(folder: Path) -> Profile:
    """Processes of one host share its clock, so they get one offset and line up exactly."""
    profile = Profile()
    offsets: dict[str, int] = {}
    for path in sorted(folder.glob("host/data/*.trace")):
        try:
            process = read_process(path)
        except (OSError, ValueError) as error:
            profile.losses.append(f"The profile is incomplete, skipping {path.name}: {error}.")
            profile.is_damaged = True
            continue
        process.set_epoch_offset(offsets.setdefault(process.host, process.epoch_offset))
        profile.processes.append(process)
    profile.processes.sort(key=lambda process: process.pid)

    if (folder / SIGNAL_FILE).is_file():
        number = (folder / SIGNAL_FILE).read_text(errors="replace")[:8]
        profile.losses.append(f"The program was cut short by signal {number}.")
    if stopped := [process for process in profile.processes if process.dropped]:
        profile.losses.append(_describe_drops(stopped))
        profile.is_damaged |= any(process.reason != SIZE_LIMIT for process in stopped)
    return profile
