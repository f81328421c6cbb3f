"""Tables, as CSV files and as text. Whatever a program named stays text in both."""

from __future__ import annotations

import contextlib
import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

Row = Sequence[object]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_WIDEST_CELL = 48


@dataclass
class Table:
    columns: Sequence[str]
    rows: Sequence[Row]


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write, which becomes `path` once it is whole."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    with (
        replacing(path) as unfinished,
        unfinished.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(row: Row) -> list[object]:
        return [f"'{x}" if type(x) is str and x.startswith(_FORMULA_STARTS) else x for x in row]

    with writing(path) as file:
        writer = csv.writer(file)
        writer.writerow(inert(columns))
        writer.writerows(map(inert, rows))


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.{0 if abs(cell) >= 1000 else 2}f}"
    return "" if cell is None else str(cell).encode(errors="backslashreplace").decode()


def as_text(table: Table) -> str:
    def shorten(text: str) -> str:
        return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."

    lines = [[shorten(printable(show(x))) for x in row] for row in (table.columns, *table.rows)]
    columns = []
    for i, cells in enumerate(zip(*lines)):
        align = str.ljust if any(isinstance(row[i], str) for row in table.rows) else str.rjust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns))
