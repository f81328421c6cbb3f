"""What an aclnn call costs apart from its arithmetic, and how that grows with its operands."""

from __future__ import annotations

import statistics
import subprocess
from collections.abc import Sequence

from processes import header, program, ratio, row

ROUNDS = 9


def totals(*commands: Sequence[object]) -> list[list[float]]:
    """Runs the commands in turn, and gives each one's microseconds for both phases, by round."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(ROUNDS):
        for command, own in zip(commands, times):
            done = subprocess.run(
                list(map(str, command)), check=True, capture_output=True, text=True
            )
            own.append(sum(map(float, done.stdout.split())) / 1000)
    return times


def compare_small_add(other_build: list[str]) -> None:
    add = [program("eager"), "add"]
    ours, other = totals(add, [*other_build, *add])
    header("Both phases of", "Ours, µs", "The other's", "Ratio (quartiles)")
    row(
        "an add of 4 elements",
        statistics.median(ours),
        statistics.median(other),
        ratio(ours, other),
    )


def main() -> None:
    many, few = totals([program("eager"), "split", 4000], [program("eager"), "split", 400])
    header("Both phases of", "4,000 outputs, µs", "400 outputs", "Ratio (quartiles)")
    row("a split", round(statistics.median(many)), round(statistics.median(few)), ratio(many, few))
