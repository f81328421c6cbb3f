"""Timing whole commands, and summing up interleaved rounds."""

from __future__ import annotations

import contextlib
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import assets


def program(name: str) -> str:
    return str(assets.BUILD / "release" / "bin" / f"bench_{name}")


def measure(*command: object, **options: Any) -> tuple[float, float]:
    """Seconds, and the peak MiB of the largest process."""
    start = time.perf_counter()
    timed = ["time", "--format=%M", *map(str, command)]
    result = subprocess.run(timed, check=True, capture_output=True, text=True, **options)
    return time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024


@contextlib.contextmanager
def running(commands: Sequence[Sequence[str]]) -> Iterator[list[subprocess.Popen[str]]]:
    """Processes that can be asked, and that are killed afterwards."""
    pipe = subprocess.PIPE
    started = [subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True) for words in commands]
    try:
        yield started
    finally:
        for process in started:
            process.kill()
            process.wait()


def ask(process: subprocess.Popen[str], case: str) -> float:
    """A contender is stopped between rounds, so that its spinning threads cannot slow the other."""
    assert process.stdin and process.stdout
    os.kill(process.pid, signal.SIGCONT)
    print(case, file=process.stdin, flush=True)
    answer = float(process.stdout.readline())
    os.kill(process.pid, signal.SIGSTOP)
    return answer


def peak_mebibytes(pid: int | str = "self") -> float:
    """Of resident memory. The peak in getrusage would begin at the parent's."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def median_ratio(ours: Sequence[float], peer: Sequence[float]) -> float:
    return statistics.median(a / b for a, b in zip(ours, peer))


def ratio(ours: Sequence[float], peer: Sequence[float]) -> str:
    low, middle, high = statistics.quantiles([a / b for a, b in zip(ours, peer)])
    return f"{middle:.3f} ({low:.3f} to {high:.3f})"


def count_threads(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")
