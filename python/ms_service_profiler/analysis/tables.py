"""The CSV files, and profiler.db, which has the same tables, some more, and the timeline."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hostcann.report import native
from hostcann.report.files import replacing

from .spans import Spans

_IN_BOTH = ("request", "request_status", "batch", "forward", "kvcache")
_ONLY_IN_DATABASE = (
    *("batch_exec", "batch_req", "first_token_latency", "req_latency"),
    *("prefill_gen_speed", "decode_gen_speed"),
)


def write_csv_files(folder: Path, spans: Spans) -> None:
    for name in _IN_BOTH:
        with replacing(folder / f"{name}.csv") as file:
            native.call("hc_spans_write_table", spans.handle, name, file.fileno(), None)


@contextlib.contextmanager
def _opened(name: str) -> Iterator[int]:
    try:
        (database,) = native.call("hc_database_open", os.fsencode(name))
    finally:
        os.unlink(name)  # with no journal, it needs the name no longer
    try:
        yield database
        native.call("hc_database_commit", database)
    finally:
        native.call_plain("hc_database_destroy", database)


def write_database(path: Path, spans: Spans) -> None:
    # SQLite opens files only by name and follows links, so it works outside the output folder.
    descriptor, name = tempfile.mkstemp(suffix=".db")
    with open(descriptor, "rb") as scratch:
        try:
            with _opened(name) as database:
                for table in (*_IN_BOTH, *_ONLY_IN_DATABASE):
                    native.call(
                        "hc_spans_write_table", spans.handle, table, native.NO_FILE, database
                    )
                native.call("hc_tracks_write_tables", spans.timeline.handle, database)
        except OSError as error:
            place = f"{path}, by way of {tempfile.gettempdir()}"
            raise OSError(f"cannot write {place}: {error.strerror}") from error

        with replacing(path) as file:
            shutil.copyfileobj(scratch, file, 1 << 20)
