"""What msprof costs, and how that grows."""

from __future__ import annotations

import csv
import statistics
import tempfile
from pathlib import Path

import assets
import models
from processes import header, measure, program, ratio, row


def _replay_microseconds(other_mebibytes: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = ("msprof", "op", f"--output={folder}", "--launch-count=20")
        measure(*command, program("workload"), "kernels", 20, other_mebibytes)
        with next(Path(folder).rglob("OpBasicInfo.csv")).open() as file:
            return statistics.median(float(r["Replay Time(us)"]) for r in csv.DictReader(file))


def main() -> None:
    header("Work", "With, ms", "Without, ms", "Ratio (quartiles)")
    with tempfile.TemporaryDirectory() as folder:
        row("MiniLM under msprof", *models.under(assets.minilm(), "msprof", f"--output={folder}"))

    rounds = [(_replay_microseconds(4096), _replay_microseconds(0)) for _ in range(7)]
    beside, alone = zip(*rounds)
    medians = (f"{statistics.median(times) / 1000:.2f}" for times in (beside, alone))
    row("Replaying a small kernel, with 4 GiB of other memory", *medians, ratio(beside, alone))

    header("Tasks", "Recorded and exported, s", "Peak, MiB", "For each task, µs")
    for count in (100_000, 300_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            command = ("msprof", f"--output={folder}", program("workload"), "fills", count, 0)
            seconds, peak = measure(*command)
        row(f"{count:,}", f"{seconds:.1f}", f"{peak:.0f}", f"{seconds / count * 1e6:.1f}")
