"""What ten times as much costs, for each count that a program controls.

usage: growth.py [CASE...]

Each size runs in a process of its own, which reports its CPU time and how far its peak memory rose.
"""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import time

from growth_cases import CASES

ROUNDS = 3
SETTINGS = {"HOSTCANN_CHIP_RULES": "off", "HOSTCANN_MEMORY": "1T", "HOSTCANN_THREADS": "1"}


def peak_mebibytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_here(name: str, count: int) -> None:
    work = CASES[name].prepare(count)
    memory, start = peak_mebibytes(), time.process_time()
    work()
    print((time.process_time() - start) * 1e3, peak_mebibytes() - memory, flush=True)
    os._exit(0)  # tidying up is not part of the work


def measure(name: str, count: int) -> tuple[float, ...]:
    """Milliseconds and MiB."""
    command = [sys.executable, __file__, "--here", name, str(count)]
    output = subprocess.check_output(command, env={**os.environ, **SETTINGS})
    return tuple(map(float, output.split()))


def main(*names: str) -> None:
    print("| Count of | Usual | CPU, ms | At ten times | Ratio | Memory, MiB | At ten times |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in names or CASES:
        count = CASES[name].usual_count
        rounds = [(measure(name, count), measure(name, 10 * count)) for _ in range(ROUNDS)]
        (few_ms, few_mib), (many_ms, many_mib) = (min(size) for size in zip(*rounds))
        times = f"{few_ms:.1f} | {many_ms:.0f} | {many_ms / few_ms:.1f}"
        print(f"| {name} | {count:,} | {times} | {few_mib:.0f} | {many_mib:.0f} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        measure_here(sys.argv[2], int(sys.argv[3]))
    main(*sys.argv[1:])
