"""The models and operators beside another build of hostcann, to show what a change has cost."""

from __future__ import annotations

import os

import eager
import models
import operators
from processes import header, ratio, row


def compare_models(other_build: list[str]) -> None:
    columns = ("Ours, ms", "The other's", "Ratio (quartiles)", "Our peak, MiB", "The other's")
    header("Model", "Threads", *columns)
    for model in models.benchmark_models():
        builds = [(model.convert(tool=tool), tool) for tool in ([], other_build)]
        for threads in 1, 2:
            entries = [models.Entry("hostcann", path, threads, tool) for path, tool in builds]
            ours, other = models.race(model, entries, models.ROUNDS)
            times = ours.median, other.median, ratio(ours.times, other.times)
            row(model.name, threads, *times, f"{ours.peak:.0f}", f"{other.peak:.0f}")


def main() -> None:
    toolkit = os.environ.get("PEER_TOOLKIT")
    if not toolkit:
        print("Set PEER_TOOLKIT to the folder in which another build is installed.")
        return
    other_build = ["bash", "-c", 'source "$0/set_env.sh" && exec "$@"', toolkit]
    eager.compare_small_add(other_build)
    print()
    compare_models(other_build)
    operators.main(other_build=other_build)
