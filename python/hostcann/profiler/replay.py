"""msprof op: choosing kernels to rerun in place, and reporting on their passes."""

from __future__ import annotations

import argparse
import json
import math
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hostcann._native import Library
from hostcann.report.tables import Table, as_text, printable, write_csv

from . import NOTICE, launch
from .records import Kind, Process, Profile, Record, read_folder

_MOST_NAMES = 200
_WARM, _COLD, _USAGE = 0, 1, 2  # the level of a pass
_PRINTED = {
    "Op Name": "Kernel",
    "Input Shapes": "Inputs",
    "Passes": "Passes",
    "Min(us)": "Min, us",
    "Median(us)": "Median",
    "Spread(%)": "Spread, %",
    "Cold Median(us)": "Cold",
    "GFLOP/s": "GFLOP/s",
    "Compute Peak(%)": "% peak",
    "GB/s": "GB/s",
    "Memory Peak(%)": "% peak",
    "Output Differed": "Differed",
}


def _measure_peaks() -> tuple[float, float]:
    """Operations and bytes in a nanosecond. The second is NaN if there is no memory to try."""
    bind = Library("libhostcann.so").bind
    return bind("hc_peak_operations")(), bind("hc_peak_bandwidth")() or math.nan


def _usage(process: Process, passes: Sequence[Record]) -> dict[str, Any]:
    """What the pipes of a user's kernel did. Empty for any other."""
    texts = (process.text(record.detail) for record in passes if record.level == _USAGE)
    usage: dict[str, Any] = json.loads(next(texts, "") or "{}")
    return usage


def _report_pipes(folder: Path, replays: Sequence[tuple[Process, Record, list[Record]]]) -> None:
    rows: list[list[object]] = []
    for process, replay, passes in replays:
        usage = _usage(process, passes)
        for pipe, (calls, size, operations) in usage.get("pipes", {}).items():
            share = round(100 * usage["ub_bytes"] / usage["ub_size"], 1)
            if calls:
                name = process.text(replay.name)
                rows.append([name, pipe, calls, size, operations, usage["ub_bytes"], share])
    if rows:
        columns = ["Op Name", "Pipe", "Calls", "Bytes", "Operations", "UB Bytes", "UB(%)"]
        write_csv(folder / "PipeUtilization.csv", columns, rows)
        print(f"{as_text(Table(columns, rows))}\n")


def _row(
    process: Process, replay: Record, passes: Sequence[Record], peaks: tuple[float, float]
) -> dict[str, object]:
    """A pass's `end` is its duration. A replay's `start` counts operations, and its `end` bytes."""
    warm = [max(p.end, 1) for p in passes if p.level == _WARM]
    cold = [max(p.end, 1) for p in passes if p.level == _COLD]
    low, median, high = statistics.quantiles(warm, method="inclusive")
    operations = replay.start / median
    bandwidth = replay.end / statistics.median(cold)
    peak_operations, peak_bandwidth = peaks

    d = process.description(replay.detail)
    row = {
        "Op Name": process.text(replay.name),
        "Op Type": d.operator or "range",
        "Task Duration(us)": median / 1000,
        "Block Dim": _usage(process, passes).get("blocks", "N/A"),
        "Mix Block Dim": "N/A",
        "Device ID": replay.device,
        "PID": process.pid,
        **dict.fromkeys(("Current Freq", "Rated Freq"), "N/A"),
        "Input Shapes": d.inputs.shapes,
        "Input Data Types": d.inputs.types,
        "Output Shapes": d.outputs.shapes,
        "Output Data Types": d.outputs.types,
        "Passes": len(warm),
        "Min(us)": min(warm) / 1000,
        "Median(us)": median / 1000,
        "Spread(%)": 100 * (high - low) / median,
        "Cold Min(us)": min(cold) / 1000,
        "Cold Median(us)": statistics.median(cold) / 1000,
        "GFLOP/s": operations,
        "Compute Peak(%)": 100 * operations / peak_operations,
        "GB/s": bandwidth,
        "Memory Peak(%)": 100 * bandwidth / peak_bandwidth,
        "Output Differed": "yes" if replay.level else "no",
        "Replay Time(us)": replay.link / 1000,
        "Clock": "CPU time",
    }
    return {key: round(x, 3) if isinstance(x, float) else x for key, x in row.items()}


def _replays(processes: Sequence[Process]) -> Iterator[tuple[Process, Record, list[Record]]]:
    """Each that succeeded, with its passes."""
    for process in processes:
        passes = defaultdict(list)
        for record in process.records[Kind.PASS]:
            passes[record.id].append(record)

        for replay in sorted(process.records[Kind.REPLAY], key=lambda record: record.id):
            if replay.status == 0:
                yield process, replay, passes[replay.id]
            else:
                name, reason = printable(process.text(replay.name)), process.text(replay.detail)
                print(f"msprof: {name} was not replayed: {printable(reason)}", file=sys.stderr)


def _list_names(processes: Sequence[Process]) -> None:
    seen = (p.text(r.name) for p in processes for r in p.records[Kind.SEEN] if r.name)
    names = list(dict.fromkeys(seen))
    listed = "".join(f"\n  {printable(name)}" for name in names[:_MOST_NAMES]) or " none"
    if len(names) > _MOST_NAMES:
        listed += f"\n  and {len(names) - _MOST_NAMES} more"
    print(f"msprof: nothing was replayed. The names seen:{listed}", file=sys.stderr)


def _report(folder: Path) -> Profile:
    profile = read_folder(folder)
    processes = profile.processes
    replays = list(_replays(processes))
    for loss in profile.losses:
        print(f"msprof: {printable(loss)}", file=sys.stderr)
    if not replays:
        _list_names(processes)
        return profile

    peaks = _measure_peaks()
    rows = [_row(*replay, peaks) for replay in replays]
    write_csv(folder / "OpBasicInfo.csv", list(rows[0]), [list(row.values()) for row in rows])

    table = Table(list(_PRINTED.values()), [[row[key] for key in _PRINTED] for row in rows])
    print(f"\n{as_text(table)}\n")
    _report_pipes(folder, replays)
    print(f"This machine's peaks: {peaks[0]:.0f} GFLOP/s in float32, and {peaks[1]:.1f} GB/s.")
    print(NOTICE, f"Results: {folder / 'OpBasicInfo.csv'}", sep="\n")
    return profile


def _create_parser() -> argparse.ArgumentParser:
    purpose = "Reruns chosen kernels in place to time them. The program's results do not change."
    parser = launch.create_parser("msprof op", purpose, "msprof op --kernel-name=Matmul ./app")
    add = parser.add_argument
    add("--kernel-name", default="*", help="how names begin, with | between; * is anything")
    add("--launch-count", type=launch.within(1, 5000), default=1, help="kernels to replay")
    add("--launch-skip-before-match", type=launch.within(0, 10**9), default=0, metavar="COUNT")
    add("--warm-up", type=launch.within(0, 500), default=5, help="passes that are not measured")
    add("--replay-mode", choices=("kernel", "range"), default="kernel")
    add("--mstx", choices=launch.SWITCH, help="implied by --replay-mode=range")
    add("--mstx-include", default="*", help="how the chosen ranges' messages begin")
    launch.accept_without_effect(parser, "aic-metrics kill")
    return parser


def _patterns(beginnings: str) -> str:
    """For the library: fnmatch's patterns, with a line end after each. Only * stays special."""
    escaped = re.sub(r"[][?\\]", r"\\\g<0>", beginnings or "*")
    return "".join(f"{beginning}*\n" for beginning in escaped.split("|") if beginning)


def main(arguments: Sequence[str]) -> int:
    parser = _create_parser()
    options = parser.parse_args(arguments)
    by_range = options.replay_mode == "range"
    if not by_range and (options.mstx == "on" or options.mstx_include != "*"):
        parser.error("mstx ranges are chosen with --replay-mode=range")

    command = launch.command_of(parser, options)
    folder = launch.create_folder(options.output, "OPPROF")
    settings = {
        "RERUN": _patterns(options.mstx_include if by_range else options.kernel_name),
        "RANGES": int(by_range),
        "COUNT": options.launch_count,
        "SKIP": options.launch_skip_before_match,
        "WARM_UP": options.warm_up,
    }

    status = launch.run(command, folder, settings, {})
    is_reported = launch.try_to_report(lambda: _report(folder), folder)
    return status or int(not is_reported)
