"""What hostcann check costs, and whether its memory grows."""

from __future__ import annotations

import statistics
import sys

import assets
import models
import pytorch
from processes import ask, header, measure, program, ratio, row, running


def compare_training(workload: str) -> None:
    plain = [sys.executable, pytorch.WORKER, workload, "npu"]
    with running([["hostcann", "check", *plain], plain]) as workers:
        for worker in 2 * workers:  # to warm up
            ask(worker, "")
        times = list(zip(*([ask(w, "") for w in workers] for _ in range(pytorch.ROUNDS))))
    medians = (f"{statistics.median(each):.1f}" for each in times)
    row(pytorch.WORKLOADS[workload], *medians, ratio(*times))


def main() -> None:
    header("Work", "With, ms", "Without, ms", "Ratio (quartiles)")
    row("MiniLM under hostcann check", *models.under(assets.minilm(), "hostcann", "check"))
    for workload in "language", "convolutional":
        compare_training(workload)
    header("Tasks", "Checked in, s", "Peak, MiB", "For each task, µs")
    for count in (10_000, 100_000, 1_000_000):
        seconds, peak = measure("hostcann", "check", program("workload"), "fills", count, 0)
        row(f"{count:,}", f"{seconds:.2f}", f"{peak:.1f}", f"{seconds / count * 1e6:.1f}")
