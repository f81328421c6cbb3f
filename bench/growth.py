"""What ten times as much costs, for each count that a program controls.

usage: growth.py [CASE...]

Each size runs in a process of its own, which reports its CPU time and how far its peak memory rose.
Under a tool, the time is that of the whole command, with its report, less that for a count of 1.
"""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable

from growth_cases import CASES
from processes import header, peak_mebibytes, row

ROUNDS = 3
TOOLS = "hostcann check", "msprof"
SETTINGS = {"HOSTCANN_CHIP_RULES": "off", "HOSTCANN_MEMORY": "1T", "HOSTCANN_THREADS": "1"}


def measure_here(name: str, count: int) -> None:
    work = CASES[name].prepare(count)
    memory, start = peak_mebibytes(), time.process_time()
    work()
    print((time.process_time() - start) * 1e3, peak_mebibytes() - memory, flush=True)
    os._exit(0)  # tidying up is not part of the work


def command_for(name: str, count: int) -> list[str]:
    return [sys.executable, os.path.abspath(__file__), "--here", name, str(count)]


def measure(name: str, count: int) -> tuple[float, ...]:
    """Milliseconds and MiB."""
    output = subprocess.check_output(command_for(name, count), env={**os.environ, **SETTINGS})
    return tuple(map(float, output.split()))


def seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_under(tool: str, name: str, count: int) -> float:
    """Milliseconds. The checker's verdict does not matter, as long as the work was done."""
    command, start = [*tool.split(), *command_for(name, count)], seconds_of_children()
    with tempfile.TemporaryDirectory() as folder:
        variables = {**os.environ, **SETTINGS}
        result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert result.stdout[:1].isdigit(), result.stderr
    return (seconds_of_children() - start) * 1e3


def sweep_tools(names: Iterable[str]) -> None:
    header("Count of", *(title for tool in TOOLS for title in (f"{tool}, ms", "At ten times")))
    for name in names:
        count, cells = CASES[name].usual_count, []
        for tool in TOOLS:
            start_up, few, many = (
                min(measure_under(tool, name, size) for _ in range(ROUNDS))
                for size in (1, count, 10 * count)
            )
            cells += [f"{few - start_up:.0f}", f"{many - start_up:.0f}"]
        row(name, *cells)


def sweep_libraries(names: Iterable[str]) -> None:
    print("| Count of | Usual | CPU, ms | At ten times | Ratio | Memory, MiB | At ten times |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in names:
        count = CASES[name].usual_count
        rounds = [(measure(name, count), measure(name, 10 * count)) for _ in range(ROUNDS)]
        (few_ms, few_mib), (many_ms, many_mib) = (min(size) for size in zip(*rounds))
        times = f"{few_ms:.1f} | {many_ms:.0f} | {many_ms / few_ms:.1f}"
        print(f"| {name} | {count:,} | {times} | {few_mib:.0f} | {many_mib:.0f} |", flush=True)


def main(*names: str) -> None:
    sweep_libraries(names or CASES)
    sweep_tools(names or CASES)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        measure_here(sys.argv[2], int(sys.argv[3]))
    main(*sys.argv[1:])
