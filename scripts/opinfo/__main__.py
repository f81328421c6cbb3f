"""Compares `npu` with `cpu` on PyTorch's operator database, OpInfo.

An entry agrees if all the samples drawn from it do. Random results are compared by type and shape.
The exit status is 1 after a crash or a hang.
"""

from __future__ import annotations

import argparse
import fnmatch
import functools
import os
import random
import sys
import textwrap
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

# Without the task queue, a failure is raised by the call that caused it.
os.environ.setdefault("TASK_QUEUE_ENABLE", "0")
# The children could not use threads that this process had started.
os.environ["OMP_NUM_THREADS"] = "1"

import torch_npu  # noqa: F401
from compare import ENTRIES, Case, Failure, run_case
from workers import CRASHED, HUNG, run_all

from hostcann.report.files import writing

# scripts/coverage.py keeps the page from this line on.
HEADING = "## PyTorch's operator database\n"

Outcomes = dict[Case, "Failure | None"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="opinfo", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=["*"], help="entries, such as add or 'nn.functional.conv*'")
    add("--dtypes", default="float32", help="with commas between them (default: float32)")
    add("--directions", default="forward,backward", help="forward, backward or both (default)")
    add("--backward-dtypes", help="those of --dtypes to run backward too (default: all)")
    add("--samples", type=int, default=8, help="of each entry, or 0 for all (default: 8)")
    add("--entries", type=int, help="draw only this many of the entries")
    add("--seed", type=int, default=0)
    add("--timeout", type=float, default=120, help="in seconds, for each entry (default: 120)")
    add("--write", type=Path, metavar="PAGE", help="put the tables at the end of this page")
    add("--verbose", action="store_true", help="show the samples that fail, and all warnings")
    return parser.parse_args()


def choose_cases(options: argparse.Namespace) -> list[Case]:
    for pattern in options.names:
        if not fnmatch.filter(ENTRIES, pattern):
            sys.exit(f"opinfo: no entry matches {pattern!r}")
    names = sorted({name for pattern in options.names for name in fnmatch.filter(ENTRIES, pattern)})
    if options.entries is not None and options.entries < len(names):
        names = sorted(random.Random(options.seed).sample(names, options.entries))

    dtypes = {"forward": options.dtypes, "backward": options.backward_dtypes or options.dtypes}
    cases = [
        Case(name, dtype, direction)
        for direction in options.directions.split(",")
        for dtype in dtypes[direction].split(",")
        for name in names
    ]
    return [case for case in cases if case.is_supported()]


def percent_agreeing(failures: list[Failure | None]) -> float:
    return 100 * failures.count(None) / len(failures)


def totals(outcomes: Outcomes) -> str:
    groups = defaultdict(list)
    for case, failure in outcomes.items():
        groups[case.dtype, case.direction].append(failure)

    rows = ["| Type | Direction | Entries | Agree | Share |", "|---|---|---|---|---|"]
    for (dtype, direction), failures in groups.items():
        counts = f"{len(failures)} | {failures.count(None)} | {percent_agreeing(failures):.1f}%"
        rows.append(f"| {dtype} | {direction} | {counts} |")
    return "\n".join(rows) + "\n"


def causes(outcomes: Outcomes) -> str:
    entries: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for case, failure in outcomes.items():
        if failure:
            where = case.dtype if case.direction == "forward" else f"{case.dtype} backward"
            entries[failure.cause][case.name].append(where)

    rows = ["| Cause | Entries |", "|---|---|"]
    for cause, names in sorted(entries.items()):
        listed = ", ".join(f"`{name}` ({', '.join(where)})" for name, where in names.items())
        rows.append(f"| {cause} | {listed} |")
    return "\n".join(rows) + "\n"


def write_tables(page: Path, outcomes: Outcomes, samples: int) -> None:
    introduction = (
        f"`make opinfo` compares `npu` with `cpu` on {f'up to {samples}' if samples else 'all'} "
        f"samples of each entry of OpInfo. These are for torch-npu {version('torch-npu')}. "
        "A cause that names PyTorch, torch_npu or the chip lies outside hostcann's operators."
    )
    section = [HEADING, textwrap.fill(introduction, 100) + "\n", totals(outcomes), causes(outcomes)]
    before = page.read_text().partition(HEADING)[0].rstrip()
    with writing(page) as file:
        file.write("\n".join([before + "\n", *section]))


def main() -> int:
    options = parse_arguments()
    cases = choose_cases(options)
    if not cases:
        sys.exit("opinfo: none of those entries supports those types and directions")

    outcomes: Outcomes = {}
    run = functools.partial(run_case, limit=options.samples, seed=options.seed)
    for case, failure in run_all(cases, run, options.timeout, options.verbose):
        outcomes[case] = failure
        if failure:
            detail = failure.detail if options.verbose else failure.detail.partition("\n")[0]
            print(
                f"{case.name} {case.dtype} {case.direction}: {failure.cause}. {detail}", flush=True
            )

    print(f"\n{totals(outcomes)}", end="")
    if options.write:
        write_tables(options.write, outcomes, options.samples)

    return int(any(failure and failure.cause in (CRASHED, HUNG) for failure in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
