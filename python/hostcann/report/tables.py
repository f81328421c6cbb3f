"""Tables, as CSV files and as text. Whatever a program named stays text in both.

src/tools/report/table.c writes the long ones, by the same rules.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .files import writing

Row = Sequence[object]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # but for tabs and line ends
_WIDEST_CELL = 48


@dataclass
class Table:
    columns: Sequence[str]
    rows: Sequence[Row]

    @property
    def is_text(self) -> list[bool]:
        """For each column: whether it holds any text, and so is aligned to the left."""
        indices = range(len(self.columns))
        return [any(isinstance(row[i], str) for row in self.rows) for i in indices]


def _inert(text: str) -> str:
    """A spreadsheet must not run it as a formula, nor a terminal as an escape sequence."""
    if text.startswith(_FORMULA_STARTS):
        text = f"'{text}"
    return text if text.isprintable() else _CONTROLS.sub(lambda found: printable(found[0]), text)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    def cells(row: Row) -> list[object]:
        return [_inert(x) if isinstance(x, str) else x for x in row]

    with writing(path) as file:
        writer = csv.writer(file)
        writer.writerow(cells(columns))
        writer.writerows(map(cells, rows))


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show(cell: object) -> str:
    if isinstance(cell, float):
        decimals = 0 if abs(cell) >= 1000 else 2
        return f"{cell:,.{decimals}f}"
    return "" if cell is None else str(cell).encode(errors="backslashreplace").decode()


def as_text(table: Table) -> str:
    def shorten(text: str) -> str:
        return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."

    lines = [[shorten(printable(show(x))) for x in row] for row in (table.columns, *table.rows)]
    columns = []
    for cells, is_text in zip(zip(*lines), table.is_text):
        align = str.ljust if is_text else str.rjust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns))
