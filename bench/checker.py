"""What hostcann check costs, and whether its memory grows."""

from __future__ import annotations

import assets
import models
from processes import header, measure, program, row


def main() -> None:
    header("Work", "With, ms", "Without, ms", "Ratio (quartiles)")
    row("MiniLM under hostcann check", *models.under(assets.minilm(), "hostcann", "check"))
    header("Tasks", "Checked in, s", "Peak, MiB", "For each task, µs")
    for count in (10_000, 100_000, 1_000_000):
        seconds, peak = measure("hostcann", "check", program("workload"), "fills", count, 0)
        row(f"{count:,}", f"{seconds:.2f}", f"{peak:.1f}", f"{seconds / count * 1e6:.1f}")
