"""What a second thread costs while other processes keep every core busy."""

from __future__ import annotations

import os
import sys

import assets
import models
from processes import header, ratio, row, running

# Each keeps to a core, or the scheduler would crowd them together and leave one free.
SPIN = "import os, sys\nos.sched_setaffinity(0, [int(sys.argv[1])])\nwhile True: pass"


def main() -> None:
    header("Model", "Two threads, ms", "One thread", "Ratio (quartiles)")
    spinners = [[sys.executable, "-c", SPIN, str(core)] for core in os.sched_getaffinity(0)]
    for model in assets.resnet50(), assets.mobilenet(), assets.minilm():
        path = model.convert()
        entries = [models.Entry("hostcann", path, threads) for threads in (2, 1)]
        with running(spinners):
            two, one = models.race(model, entries, 2 * models.ROUNDS)
        row(model.name, two.median, one.median, ratio(two.times, one.times))
