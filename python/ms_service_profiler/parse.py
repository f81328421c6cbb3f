"""Turns a server's trace files into tables, a timeline and a report."""

from __future__ import annotations

import argparse
import gc
import sqlite3
import sys
from collections.abc import Sequence
from pathlib import Path

from hostcann._output import checks_output
from hostcann._toolkit import version_line
from hostcann.profiler.launch import user_path
from hostcann.report import chrome
from hostcann.report.tables import write_csv

from .analysis import batches, database, records, requests, summary, tracks
from .utils.log import set_log_level

VERSION = version_line("msserviceprofiler")
EXAMPLE = "example: msserviceprofiler parse --input-path ~/.ms_server_profiler --output-path report"
_FORMATS = ("csv", "json", "db")


def analyse(source: Path, output: Path, formats: Sequence[str]) -> str:
    """Gives the summary."""
    trace = records.read_folder(source)
    output.mkdir(parents=True, exist_ok=True)

    served = requests.gather(trace.records)
    tables = {
        "request": requests.request_table(served),
        "request_status": requests.status_table(served),
        "batch": batches.batch_table(trace.records),
        "forward": batches.forward_table(trace.records),
        "kvcache": batches.cache_table(trace.records),
    }
    timeline = tracks.lay_out(trace, source)

    if "csv" in formats:
        for name, table in tables.items():
            write_csv(output / f"{name}.csv", table.columns, table.rows)
    if "json" in formats:
        chrome.write_trace(output / "chrome_tracing.json", timeline, as_object=True)
    if "db" in formats:
        more = {**batches.membership_tables(trace.records), **summary.series_tables(served)}
        database.write(output / "profiler.db", {**tables, **more}, timeline)
    return summary.report(output / "report.html", trace, served, timeline)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("msserviceprofiler parse", description=__doc__, epilog=EXAMPLE)
    parser.add_argument("--version", action="version", version=VERSION)
    parser.add_argument("--input-path", type=user_path, required=True, help="searched recursively")
    parser.add_argument("--output-path", type=user_path, default=Path("output"))
    parser.add_argument("--format", nargs="+", choices=_FORMATS, default=_FORMATS)
    parser.add_argument("--log-level")

    options = parser.parse_args(arguments)
    if options.log_level:
        set_log_level(options.log_level)

    gc.disable()  # collecting is not linear in the records, and nothing is freed before the end
    try:
        print(analyse(options.input_path, options.output_path, options.format))
    except (OSError, sqlite3.Error, records.NothingToRead) as error:
        sys.exit(f"msserviceprofiler: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(checks_output("msserviceprofiler")(main)())
