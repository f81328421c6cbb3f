"""Runs the benchmarks named, or all of them, and prints Markdown tables."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Callable

import assets
import builds
import busy
import checker
import conversion
import eager
import generation
import growth
import media
import models
import numerics
import operators
import own_kernels
import processes
import profiler
import pytorch
import service
import speech
import sweep


def run_program(name: str, *arguments: object) -> None:
    subprocess.run([processes.program(name), *map(str, arguments)], check=True)


def collectives() -> None:
    command = ["mpirun", "-n", "2", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1"]
    over_tcp = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
    program = processes.program("collectives")
    subprocess.run([*command, "--mca", "btl", "self,vader", program, "one host"], check=True)
    print(flush=True)
    subprocess.run([*command, *over_tcp, program, "TCP"], check=True)


def tiny() -> None:
    import onnxruntime

    library = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
    model = assets.tiny_add()
    run_program("tiny", model.convert(), model.onnx, library)


BENCHMARKS: dict[str, Callable[[], None]] = {
    "models": models.main,
    "speech": speech.main,
    "generation": generation.main,
    "busy": busy.main,
    "tiny": tiny,
    "bfloat16": models.bfloat16,
    "operators": operators.main,
    "sweep": sweep.main,
    "eager": eager.main,
    "torch": pytorch.main,
    "media": media.main,
    "numerics": numerics.main,
    "collectives": collectives,
    "streams": lambda: run_program("streams"),
    "pool": lambda: run_program("pool", assets.resnet50().convert()),
    "profiler": profiler.main,
    "service": service.main,
    "checker": checker.main,
    "kernels": own_kernels.main,
    "conversion": conversion.main,
    "growth": growth.main,
    "builds": builds.main,
}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or BENCHMARKS:
        if chosen not in BENCHMARKS:
            sys.exit(f"There is no benchmark {chosen!r}. There are: {', '.join(BENCHMARKS)}")
        print(f"\n## {chosen}\n", flush=True)
        BENCHMARKS[chosen]()
