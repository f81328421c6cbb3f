"""Whole models, beside ONNX Runtime's CPU provider."""

from __future__ import annotations

import os
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

import assets

ROUNDS = 15


class Contender:
    """Stopped between its rounds, so that its spinning threads cannot slow the other one."""

    def __init__(self, name: str, model: Path, inputs: Path, threads: int) -> None:
        self.output = assets.FOLDER / f"{name}-output.npy"
        worker = Path(__file__).with_name("model_worker.py")
        command = [sys.executable, worker, name, model, inputs, self.output, threads]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True)
        self.times: list[float] = []
        self.peak = 0.0

    def run_round(self) -> None:
        assert self.process.stdin and self.process.stdout
        os.kill(self.process.pid, signal.SIGCONT)
        print(file=self.process.stdin, flush=True)
        milliseconds, self.peak = map(float, self.process.stdout.readline().split())
        os.kill(self.process.pid, signal.SIGSTOP)
        self.times.append(milliseconds)


def compare(model: assets.Model, threads: int) -> str:
    inputs = assets.FOLDER / "inputs.npz"
    np.savez(inputs, **model.inputs)
    ours = Contender("hostcann", model.convert(), inputs, threads)
    peer = Contender("onnxruntime", model.onnx, inputs, threads)
    try:
        for _ in range(ROUNDS):
            peer.run_round()
            ours.run_round()
    finally:
        for contender in (ours, peer):
            contender.process.kill()
            contender.process.wait()
    expected = np.load(peer.output)
    error = np.abs(np.load(ours.output) - expected).max() / np.abs(expected).max()
    low, ratio, high = statistics.quantiles([a / b for a, b in zip(ours.times, peer.times)])
    return (
        f"| {model.name} | {threads} | {statistics.median(ours.times):.1f} "
        f"| {statistics.median(peer.times):.1f} | {ratio:.2f} ({low:.2f} to {high:.2f}) "
        f"| {ours.peak:.0f} | {peer.peak:.0f} | {error:.1e} |"
    )


def main() -> None:
    models = [assets.resnet50(), assets.minilm()]
    print("| Model | Threads | Ours, ms | ONNX Runtime, ms | Ratio (quartiles) ", end="")
    print("| Our peak, MiB | Its peak, MiB | Error |\n" + "|---" * 8 + "|")
    for model in models:
        for threads in (1, 2):
            print(compare(model, threads), flush=True)
