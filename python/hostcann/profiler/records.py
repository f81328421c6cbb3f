"""Reading trace files. docs/profiling.md has their format."""

from __future__ import annotations

import enum
import struct
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

_CHUNK = 64 << 10
_HEADER = struct.Struct("<8sIIqQ64s64s")
_RECORD = struct.Struct("<BBhIqqQQQQIi")
_DTYPES = {
    **dict(enumerate(("FLOAT", "FLOAT16", "INT8", "INT32", "UINT8"))),
    **dict(enumerate(("INT16", "UINT16", "UINT32", "INT64", "UINT64", "DOUBLE", "BOOL"), 6)),
    27: "DT_BF16",
    29: "INT4",
}
NO_STREAM = 0xFFFFFFFF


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


def _decode(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def _describe(raw: bytes) -> Description:
    *names, packed = raw.split(b"\0", 3) if raw.count(0) >= 3 else [b""] * 4
    words = struct.unpack_from(f"<{len(packed) // 8}q", packed)
    sides: tuple[list[tuple[str, str, str]], ...] = ([], [])
    at = 0
    while at < len(words):
        rank, dtype = words[at] >> 16 & 0xFF, words[at] >> 8 & 0xFF
        shape = ",".join(map(str, words[at + 1 : at + 1 + rank]))
        sides[words[at] & 1].append((shape, _DTYPES.get(dtype, str(dtype)), "ND"))
        at += 1 + rank
    inputs, outputs = (Operands(*(";".join(x[i] for x in s) for i in range(3))) for s in sides)
    return Description(_decode(names[0]), _decode(names[1]), _decode(names[2]), inputs, outputs)


@dataclass
class Process:
    pid: int
    program: str
    host: str
    epoch_offset: int  # from the records' clock to Unix time
    dropped: int
    records: defaultdict[int, list[Record]] = field(default_factory=lambda: defaultdict(list))
    _raw: dict[int, bytes] = field(default_factory=dict)
    _texts: dict[int, str] = field(default_factory=dict)
    _descriptions: dict[int, Description] = field(default_factory=dict)

    def text(self, key: int) -> str:
        if key not in self._texts:
            self._texts[key] = _decode(self._raw.get(key, b""))
        return self._texts[key]

    def description(self, key: int) -> Description:
        if key not in self._descriptions:
            self._descriptions[key] = _describe(self._raw.get(key, b""))
        return self._descriptions[key]

    def add_chunk(self, chunk: bytes) -> None:
        next_slot = 0
        for slot, record in enumerate(map(Record._make, _RECORD.iter_unpack(chunk))):
            if slot < next_slot:
                continue
            if record.kind == 0:
                return
            if record.kind == Kind.TEXT:
                payload = (slot + 1) * _RECORD.size
                self._raw[record.name] = chunk[payload : payload + record.link]
                next_slot = slot + 1 + (record.link + _RECORD.size - 1) // _RECORD.size
            else:
                self.records[record.kind].append(record)


def read_process(path: Path) -> Process:
    with path.open("rb") as file:
        header = file.read(_CHUNK).ljust(_HEADER.size, b"\0")
        magic, version, pid, offset, dropped, *names = _HEADER.unpack_from(header)
        if magic != b"hctrace\0":
            raise ValueError("it is not a trace")
        if version != 1:
            raise ValueError(f"its format, version {version}, needs a newer hostcann")
        program, host = (_decode(name.split(b"\0")[0]) for name in names)
        process = Process(pid, program, host, offset, dropped)
        while chunk := file.read(_CHUNK):
            process.add_chunk(chunk[: len(chunk) - len(chunk) % _RECORD.size])
    return process


def read_folder(folder: Path) -> list[Process]:
    """Processes of one host share its clock, so they get one offset and line up exactly."""
    processes = []
    offsets: dict[str, int] = {}
    for path in sorted(folder.glob("host/data/*.trace")):
        try:
            process = read_process(path)
        except (OSError, ValueError) as error:
            print(f"warning: skipping {path}: {error}", file=sys.stderr)
            continue
        process.epoch_offset = offsets.setdefault(process.host, process.epoch_offset)
        processes.append(process)
    return sorted(processes, key=lambda process: process.pid)
