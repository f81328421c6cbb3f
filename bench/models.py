"""Whole models, beside ONNX Runtime's CPU provider and OpenVINO, all in float32."""

from __future__ import annotations

import contextlib
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import assets
from processes import header, ratio, row

ROUNDS, LOADS = 11, 3


class Contender:
    """Stopped between its rounds, so that its spinning threads cannot slow the others."""

    def __init__(self, name: str, model: Path, threads: int, tool: Sequence[str] = ()) -> None:
        self.output = assets.FOLDER / f"{name}-output.npy"
        worker = Path(__file__).with_name("model_worker.py")
        words = [sys.executable, worker, name, model, assets.FOLDER / "inputs.npz", self.output]
        self.process = subprocess.Popen(
            [*tool, *map(str, words), str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.times: list[float] = []
        self.load_time = self._answer()

    def _answer(self) -> float:
        assert self.process.stdout
        milliseconds, self.peak = map(float, self.process.stdout.readline().split())
        os.killpg(self.process.pid, signal.SIGSTOP)
        return milliseconds

    def run_round(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        print(file=self.process.stdin, flush=True)
        self.times.append(self._answer())

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def median(self) -> str:
        return f"{statistics.median(self.times):.1f}"


Entry = tuple[str, Path, int, Sequence[str]]


def _race(model: assets.Model, entries: Sequence[Entry], rounds: int) -> list[Contender]:
    np.savez(assets.FOLDER / "inputs.npz", **model.inputs)
    with contextlib.ExitStack() as stack:
        contenders = [stack.enter_context(contextlib.closing(Contender(*e))) for e in entries]
        for _ in range(rounds):
            for contender in contenders:
                contender.run_round()
    return contenders


def under(model: assets.Model, *tool: str) -> tuple[str, str, str]:
    """Our median time under a tool and without it, and their ratio."""
    path = model.convert()
    watched, plain = _race(model, [("hostcann", path, 2, t) for t in (tool, ())], 4 * ROUNDS)
    return watched.median, plain.median, ratio(watched.times, plain.times)


def _median_ratio(ours: Contender, peer: Contender) -> float:
    return statistics.median(a / b for a, b in zip(ours.times, peer.times))


def main() -> None:
    models = [assets.resnet50(), assets.mobilenet(), assets.minilm(), assets.minilm(8)]
    models += [assets.vit(), assets.distilgpt2_step()]
    header(
        "Model",
        "Threads",
        "Ours, ms",
        "ONNX Runtime",
        "OpenVINO",
        "Ours ÷ ONNX Runtime",
        "Ours ÷ OpenVINO",
    )
    ratios, costs = [], []
    for model in models:
        paths = {"hostcann": model.convert(), "onnxruntime": model.onnx, "openvino": model.onnx}
        for threads in (1, 2):
            entries = [(name, path, threads, ()) for name, path in paths.items()]
            ours, *peers = _race(model, entries, ROUNDS)
            comparisons = (ratio(ours.times, peer.times) for peer in peers)
            row(model.name, threads, *(c.median for c in (ours, *peers)), *comparisons)
            ratios.append([_median_ratio(ours, peer) for peer in peers])
        loads = zip(*(_race(model, entries[:2], 0) for _ in range(LOADS)))
        times = [f"{statistics.median(c.load_time for c in tries):.0f}" for tries in loads]
        expected = np.load(peers[0].output)
        error = np.abs(np.load(ours.output) - expected).max() / np.abs(expected).max()
        costs.append(
            (model.name, *times, f"{ours.peak:.0f}", f"{peers[0].peak:.0f}", f"{error:.1e}")
        )
    row("Geometric mean", *[""] * 4, *(f"{statistics.geometric_mean(r):.3f}" for r in zip(*ratios)))
    header("Model", "Our load, ms", "ONNX Runtime's", "Our peak, MiB", "ONNX Runtime's", "Error")
    for cells in costs:
        row(*cells)
