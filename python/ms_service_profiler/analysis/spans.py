"""A server's spans and events. C holds them, and works out the requests and the tables."""

from __future__ import annotations

import ctypes
import json
from pathlib import Path
from typing import Any, NamedTuple

from hostcann._native import struct
from hostcann.report import native
from hostcann.report.timeline import Timeline

from . import messages

LATEST = 2**62  # no sound time or count is larger


class Row(NamedTuple):
    start: int
    end: int
    name: str
    domain: str
    attributes: str
    thread: str


def lenient(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _mended(odd: Any) -> Row:
    texts = map(lenient, (odd.name, odd.domain, odd.attributes, odd.thread))
    row = Row(odd.start, odd.end, *texts)
    is_message = row.attributes == "{}" and not row.domain and row.name.lstrip().startswith("{")
    if not is_message:  # which the recorder could not read, and so stored as the name
        return row
    name, domain, attributes = messages.unpack(row.name)
    return row._replace(name=name, domain=domain, attributes=attributes)


class Spans(native.Object):
    def __init__(self) -> None:
        self.timeline = Timeline()
        super().__init__("hc_spans", self.timeline.handle)
        self._families: list[tuple[object, str, str]] = []  # each a host, a pid and its parent's

    def add_process(self, name: str, pid: int, meta: dict[str, Any]) -> None:
        """What is added next is this process's."""
        host = meta.get("hostname")
        native.call(
            "hc_spans_add_process", self.handle, name, pid, None if host is None else str(host)
        )
        self._families.append((host, str(pid), str(meta.get("ppid"))))

    def add(self, row: Row) -> None:
        plain = row._replace(attributes=json.dumps(messages.plain(row.attributes)))
        given = struct("hc_span_row")(row.start, row.end, *map(native.encode, plain[2:]))
        native.call("hc_spans_add", self.handle, ctypes.byref(given))

    def read_database(self, path: Path) -> None:
        """If it raises OSError, nothing has been added."""
        arguments = "hc_span_row", "hc_spans_read_database", self.handle, bytes(path)
        while (odd := native.call_filling(*arguments)).name is not None:
            self.add(_mended(odd))

    def has(self, thread: str, end: int) -> bool:
        """Whether the process's database had such a span."""
        (has,) = native.call("hc_spans_has", self.handle, thread, end)
        return bool(has)

    def finish(self) -> None:
        """Comes after adding all the processes, and before the timeline's own finish."""
        numbers = {(host, pid): n for n, (host, pid, _) in enumerate(self._families)}
        for number, (host, _, parent) in enumerate(self._families):
            if (host, parent) in numbers:
                native.call_plain("hc_spans_set_parent", self.handle, number, numbers[host, parent])
        native.call("hc_spans_finish", self.handle)
