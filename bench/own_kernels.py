"""A user's vector add, built with -O0, against aclnnAdd, and under hostcann check."""

from __future__ import annotations

import statistics
import subprocess
import tempfile
from pathlib import Path

from processes import ask, header, ratio, row, running

ROUNDS = 15


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program, source = f"{folder}/add", Path(__file__).with_name("kernel.asc")
        subprocess.run(["bisheng", "-O0", source, "-lopapi", "-o", program], check=True)
        with running([[program], ["hostcann", "check", program]]) as (plain, checked):
            cases = [(plain, "aclnn"), (plain, "kernel"), (checked, "kernel")]
            rounds = [[ask(*case) for case in cases] for _ in range(ROUNDS + 1)]

    builtin, kernel, under_check = zip(*rounds[1:])
    header("Work", "ms", "Against", "ms", "Ratio (quartiles)")
    for name, ours, peer_name, peer in (
        ("The kernel", kernel, "aclnnAdd", builtin),
        ("The kernel under hostcann check", under_check, "The kernel", kernel),
    ):
        medians = [f"{statistics.median(times):.1f}" for times in (ours, peer)]
        row(name, medians[0], peer_name, medians[1], ratio(ours, peer))
