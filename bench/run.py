"""Runs the benchmarks named, or all of them, and prints Markdown tables."""

from __future__ import annotations

import subprocess
import sys
from typing import Callable

import assets
import models
import operators


def run_program(name: str, *arguments: object) -> None:
    program = assets.BUILD / "release" / "bin" / f"bench_{name}"
    subprocess.run([program, *map(str, arguments)], check=True)


BENCHMARKS: dict[str, Callable[[], None]] = {
    "models": models.main,
    "operators": operators.main,
    "streams": lambda: run_program("streams"),
    "pool": lambda: run_program("pool", assets.resnet50().convert()),
}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or BENCHMARKS:
        if chosen not in BENCHMARKS:
            sys.exit(f"There is no benchmark {chosen!r}. There are: {', '.join(BENCHMARKS)}")
        print(f"\n## {chosen}\n", flush=True)
        BENCHMARKS[chosen]()
