"""Turns a server's trace files into tables, a timeline and a report."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hostcann._output import checks_output
from hostcann._toolkit import version_line
from hostcann.profiler.launch import user_path

from .analysis import files, summary, tables
from .utils.log import set_log_level

VERSION = version_line("msserviceprofiler")
EXAMPLE = "example: msserviceprofiler parse --input-path ~/.ms_server_profiler --output-path report"
_FORMATS = ("csv", "json", "db")


def analyse(source: Path, output: Path, formats: Sequence[str]) -> str:
    """Gives the summary."""
    spans, warnings = files.read(source)
    output.mkdir(parents=True, exist_ok=True)

    def write_texts() -> None:
        if "csv" in formats:
            tables.write_csv_files(output, spans)
        if "json" in formats:
            spans.timeline.write_trace(output / "chrome_tracing.json", as_object=True)

    with ThreadPoolExecutor(1) as helper:  # the database takes as long as all the rest
        texts = helper.submit(write_texts)
        if "db" in formats:
            tables.write_database(output / "profiler.db", spans)
        texts.result()
    return summary.report(output / "report.html", spans, warnings)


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

    try:
        print(analyse(options.input_path, options.output_path, options.format))
    except (OSError, files.NothingToRead) as error:
        sys.exit(f"msserviceprofiler: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(checks_output("msserviceprofiler")(main)())
