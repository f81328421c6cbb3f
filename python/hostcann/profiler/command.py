"""The msprof command."""

from __future__ import annotations

import argparse
import re
import sys
import time
from pathlib import Path

from hostcann._output import checks_output

from . import launch, replay
from .analysis import analyze
from .export import export
from .records import Profile

_CALLS, _TASKS, _MEMORY, _MARKS = 1, 2, 4, 8
# Counters that a CPU lacks, and details that are always recorded.
_WITHOUT_EFFECT = """ai-core aic-mode aic-metrics aic-freq aicpu ge-api runtime-api hccl l2
    model-execution dvpp-profiling dvpp-freq instr-profiling instr-profiling-freq llc-profiling
    host-sys host-sys-usage host-sys-usage-freq sys-devices sys-period sys-profiling
    sys-sampling-freq sys-hardware-mem sys-hardware-mem-freq sys-cpu-profiling sys-cpu-freq
    sys-pid-profiling sys-pid-sampling-freq sys-io-profiling sys-io-sampling-freq
    sys-interconnection-profiling sys-interconnection-freq python-path"""


def megabytes(text: str) -> int:
    if not (found := re.fullmatch(r"([1-9]\d{0,9})(MB)?", text, re.IGNORECASE)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 200MB")
    return int(found[1]) << 20


def variables(text: str) -> dict[str, str]:
    pairs = [pair.lstrip().partition("=") for pair in text.split(";") if pair.strip()]
    if not all(name and equals for name, equals, _ in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE;NAME=VALUE")
    return {name: value for name, _, value in pairs}


def domains(text: str) -> set[str]:
    return {name.strip() for name in re.split("[,;\uff0c\uff1b\u3001]", text)} - {""}


def _create_parser() -> argparse.ArgumentParser:
    purpose = "Profiles a program and its children. `msprof op` times single kernels."
    parser = launch.create_parser("msprof", purpose, "msprof --output=profiles ./app model.om")
    add, seconds = parser.add_argument, launch.within(0, 2**32)
    add("--export", choices=launch.SWITCH, help="only report on what is in --output already")
    add("--analyze", choices=launch.SWITCH, help="also list each collective's times, as JSON")
    add("--environment", type=variables, default={}, help="NAME=VALUE;... for the program")
    add("--storage-limit", type=megabytes, default=0, help="for each process, such as 200MB")
    add("--delay", type=seconds, default=0, help="seconds before recording starts")
    add("--duration", type=seconds, help="seconds to record")
    add("--task-time", choices=(*launch.SWITCH, "l0", "l1", "l2", "l3"), help="device tasks")
    add("--ascendcl", choices=launch.SWITCH, help="API calls")
    add("--task-memory", choices=launch.SWITCH, help="device memory in use")
    add("--msproftx", choices=launch.SWITCH, help="marks and ranges")
    add("--mstx-domain-include", type=domains, help="the only domains of marks to report: A,B")
    add("--mstx-domain-exclude", type=domains, default="", help="domains of marks to leave out")
    add("--type", choices=("text",), help=argparse.SUPPRESS)
    launch.accept_without_effect(parser, _WITHOUT_EFFECT)
    return parser


def _names_a_program(options: argparse.Namespace) -> bool:
    return bool(options.command or options.application)


def _export(folder: Path, options: argparse.Namespace, *, must_be_whole: bool) -> bool:
    def keeps(domain: str) -> bool:
        included = options.mstx_domain_include
        is_excluded = domain in options.mstx_domain_exclude
        return not is_excluded and (not included or domain in included)

    def report() -> Profile:
        if options.analyze != "on":
            return export(folder, keeps)
        profile = analyze(folder)
        only_analyzes = options.export != "on" and not _names_a_program(options)
        return profile if only_analyzes else export(folder, keeps)

    return launch.try_to_report(report, folder, must_be_whole)


def _export_existing(options: argparse.Namespace) -> int:
    candidates = [options.output, *sorted(options.output.glob("PROF_*"))]
    folders = [folder for folder in candidates if (folder / "host" / "data").is_dir()]
    if not folders:
        sys.exit(f"msprof: there is no PROF_ folder in {options.output}")

    outcomes = [_export(folder, options, must_be_whole=False) for folder in folders]
    return 0 if all(outcomes) else 1


def _settings(options: argparse.Namespace) -> dict[str, int]:
    parts = {
        _CALLS: options.ascendcl,
        _TASKS: options.task_time,
        _MEMORY: options.task_memory,
        _MARKS: options.msproftx,
    }
    start = time.monotonic_ns() + options.delay * 10**9
    return {
        "PARTS": sum(part for part, choice in parts.items() if choice != "off"),
        "BYTES": options.storage_limit,
        "FROM": start,
        "UNTIL": start + options.duration * 10**9 if options.duration else 2**63 - 1,
    }


@checks_output("msprof")
def main() -> int:
    if sys.argv[1:2] == ["op"]:
        return replay.main(sys.argv[2:])

    parser = _create_parser()
    options = parser.parse_args()
    if options.export == "on" or (options.analyze == "on" and not _names_a_program(options)):
        return _export_existing(options)

    command = launch.command_of(parser, options)
    folder = launch.create_folder(options.output, "PROF_000001")
    settings = _settings(options)
    status = launch.run(command, folder, settings, options.environment)

    has_outlasted_delay = time.monotonic_ns() > settings["FROM"]
    is_reported = _export(folder, options, must_be_whole=has_outlasted_delay)
    return status or int(not is_reported)
