"""Whole PyTorch workloads on `npu`, against the same on `cpu`."""

from __future__ import annotations

import statistics
import sys
from pathlib import Path

from processes import ask, header, peak_mebibytes, ratio, row, running

ROUNDS = 15
WORKLOADS = {
    "language": "Training step of a Llama: 4 layers of 512, 4 x 256 tokens, AdamW",
    "convolutional": "Training step of ResNet-18: 8 images of 128 x 128, SGD",
    "generation": "Generating 16 tokens with SmolLM2-135M",
}
WORKER = str(Path(__file__).with_name("pytorch_worker.py"))


def compare(workload: str) -> None:
    commands = [[sys.executable, WORKER, workload, device] for device in ("npu", "cpu")]
    with running(commands) as workers:
        for worker in 2 * workers:  # to warm up
            ask(worker, "")
        on_npu, on_cpu = zip(*([ask(worker, "") for worker in workers] for _ in range(ROUNDS)))
        npu_peak, cpu_peak = (int(peak_mebibytes(worker.pid)) for worker in workers)

    medians = (f"{statistics.median(times):.0f}" for times in (on_npu, on_cpu))
    memory = (npu_peak, cpu_peak, f"{npu_peak / cpu_peak:.2f}")
    row(WORKLOADS[workload], *medians, ratio(on_npu, on_cpu), *memory)


def main() -> None:
    header("Workload", "npu, ms", "cpu", "Ratio (quartiles)", "Peak on npu, MiB", "cpu", "Ratio")
    for workload in WORKLOADS:
        compare(workload)
